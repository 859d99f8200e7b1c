import * as Effect from "effect/Effect";
import type { CDPSession } from "playwright-core";
import { isMac } from "../../../../native/Platform.ts";
import type { FieldKind, Obstacle } from "../../../../protocol/Page.ts";
import type { Chord } from "../../steps/Chord.ts";
import { is, type Node } from "../../steps/Node.ts";
import { poll } from "../../steps/Poll.ts";
import { refuse, StepEnded, unlessStopped } from "../../steps/Report.ts";
import { DEFAULT_TIMEOUT_MS } from "../../steps/Step.ts";
import { afterInput, asStale, input, prepare, type Sent } from "./Driving.ts";
import { isObstacle } from "./Frames.ts";
import type { Tab } from "./Tab.ts";

const NAMES = new Map(
  Object.entries({
    Control_L: "Control",
    Shift_L: "Shift",
    Alt_L: "Alt",
    Super_L: "Meta",
    Return: "Enter",
    KP_Enter: "NumpadEnter",
    BackSpace: "Backspace",
    space: "Space",
    Prior: "PageUp",
    Next: "PageDown",
    Up: "ArrowUp",
    Down: "ArrowDown",
    Left: "ArrowLeft",
    Right: "ArrowRight",
  }),
);

const SAME = /^([!-~]|F([1-9]|1[0-2])|Escape|Tab|Delete|Insert|Home|End)$/;

/** Converts a chord for Playwright. Undefined for any key that the guard does not know. */
export const toPlaywright = (chord: Chord): string | undefined => {
  const keys = chord.map((key) => NAMES.get(key) ?? (SAME.test(key) ? key : undefined));
  return keys.includes(undefined) ? undefined : keys.join("+");
};

/** The keys of a US keyboard that are no letters: what each gives without and with Shift, its name and its number. */
const KEYS = [
  ...Array.from(
    ")!@#$%^&*(",
    (shifted, digit) => [`${digit}${shifted}`, `Digit${digit}`, 48 + digit] as const,
  ),
  [" ", "Space", 32],
  [";:", "Semicolon", 186],
  ["=+", "Equal", 187],
  [",<", "Comma", 188],
  ["-_", "Minus", 189],
  [".>", "Period", 190],
  ["/?", "Slash", 191],
  ["`~", "Backquote", 192],
  ["[{", "BracketLeft", 219],
  ["\\|", "Backslash", 220],
  ["]}", "BracketRight", 221],
  ["'\"", "Quote", 222],
] as const;

const SHIFT = 8;

const keyOf = (
  character: string,
): { code?: string; windowsVirtualKeyCode?: number; modifiers?: number } => {
  const capital = character.toUpperCase();
  const [gives, code, number] = /^[a-z]$/i.test(character)
    ? [capital.toLowerCase() + capital, `Key${capital}`, capital.charCodeAt(0)]
    : (KEYS.find(([both]) => both.includes(character)) ?? []);
  return gives === undefined || code === undefined
    ? {}
    : { code, windowsVirtualKeyCode: number ?? 0, modifiers: gives[1] === character ? SHIFT : 0 };
};

/** Presses a key for each character, in any script. The browser takes them in order, so none waits for another. */
const strike = (session: CDPSession, text: string): Promise<unknown> =>
  Promise.all(
    Array.from(text).flatMap((key) => {
      // As keys, these would leave the field or press something.
      if (/\p{Cc}/u.test(key)) return session.send("Input.insertText", { text: key });
      const pressed = { key, ...keyOf(key) };
      return [
        session.send("Input.dispatchKeyEvent", { type: "keyDown", text: key, ...pressed }),
        session.send("Input.dispatchKeyEvent", { type: "keyUp", ...pressed }),
      ];
    }),
  );

/** A longer value is put in at once, as a person would paste it. */
const TYPED_CHARACTERS = 200;

const UNFOCUSED: Obstacle = { obstacle: "The field lost the focus" };

const withPlainLineEnds = (text: string): string => text.replace(/\r\n?/g, "\n");

const press = (tab: Tab, keys: string): Sent => input(tab, () => tab.page.keyboard.press(keys));

/** Focuses a field. A line end is refused in a single-line field, where it would submit past the guard. */
const focus = (
  tab: Tab,
  node: Node,
  text: string,
  replacement?: string,
): Effect.Effect<{ readonly kind: FieldKind; readonly hadFocus: boolean }, StepEnded> => {
  if (/[\r\n]/.test(text) && !is(node, "multiline"))
    return refuse('It holds one line. To press Enter, use a "key" step');
  if (is(node, "multiline") && !is(node, "editable")) return refuse("It takes no text");
  return prepare(tab, () =>
    tab.frames.about(node.handle, "focus", (id) => ({
      id,
      ...(replacement !== undefined && { replacement }),
    })),
  );
};

export const assign = (tab: Tab, node: Node, value?: string): Sent =>
  Effect.suspend(() => {
    let answer: unknown;
    const assigned = input(tab, async () => {
      answer = await tab.frames.about(node.handle, "assign", (id) => ({
        id,
        ...(value !== undefined && { value }),
      }));
    });
    return Effect.flatMap(assigned, () => (isObstacle(answer) ? asStale(answer) : Effect.void));
  });

/** Pastes text into an editor, which would close brackets, indent lines or format Markdown if it were typed. */
const paste = (tab: Tab, { handle }: Node, text: string): Sent =>
  input(tab, async () => {
    const isTaken = await tab.frames.about(handle, "paste", (id) => ({ id, text }));
    if (isTaken === false) await tab.page.keyboard.insertText(text);
  });

const copy = (tab: Tab, { handle }: Node, isAll: boolean) =>
  prepare(tab, () => tab.frames.about(handle, "copy", (id) => ({ id, isAll })));

/** The whole text of a code editor that has the focus. If need be it is selected and copied, and the selection put back. */
const learn = Effect.fnUntraced(function* (tab: Tab, node: Node) {
  const known = (yield* copy(tab, node, false)).whole;
  if (known !== undefined) return known;
  yield* press(tab, "ControlOrMeta+a");
  const { whole } = yield* copy(tab, node, true);
  yield* press(tab, "ControlOrMeta+u");
  return whole;
});

/** Makes sure that the page's script knows a code editor's whole text. */
export const revealCode = (tab: Tab, node: Node): Sent =>
  Effect.andThen(
    prepare(tab, () => tab.frames.about(node.handle, "focus", (id) => ({ id }))),
    Effect.asVoid(learn(tab, node)),
  );

/** Rereads an editor until it has the text, since a paste may take a moment. */
const learnUntil = (
  tab: Tab,
  node: Node,
  isDone: (text: string) => boolean,
): Effect.Effect<string | undefined> =>
  poll(
    Effect.orElseSucceed(learn(tab, node), () => undefined),
    (text) => text === undefined || isDone(text),
    DEFAULT_TIMEOUT_MS,
  );

const replaceCode = Effect.fnUntraced(function* (tab: Tab, node: Node, text: string) {
  yield* press(tab, "ControlOrMeta+a");
  const { whole = "", copied } = yield* copy(tab, node, false);
  if (whole !== "" && copied !== "" && copied !== whole)
    return yield* refuse("The editor does not select all of its text, so that cannot be replaced");
  yield* text === "" ? press(tab, "Delete") : paste(tab, node, text);
  const now = yield* learnUntil(tab, node, (held) => held === text);
  if (now !== undefined && now !== text)
    return yield* new StepEnded({
      status: "unmet",
      note: "The editor holds another text than it was given",
    });
});

export const setValue = Effect.fnUntraced(function* (tab: Tab, node: Node, value: string) {
  const { frames, page } = tab;
  const { kind } = yield* focus(tab, node, value, value);
  const text = withPlainLineEnds(value);
  if (kind === "assign") return yield* assign(tab, node, value);
  if (kind === "code") return yield* replaceCode(tab, node, text);
  // It may only feed an editor, which has a selection of its own.
  if (kind === "area") yield* press(tab, "ControlOrMeta+a");
  tab.typedInto = kind === "line" ? node : undefined;
  if (text === "") return yield* press(tab, "Delete");
  if (kind === "rich") return yield* paste(tab, node, text);
  if (kind === "area" || text.length > TYPED_CHARACTERS)
    return yield* input(tab, () => page.keyboard.insertText(text));
  let strays: unknown;
  yield* input(tab, async () => {
    const session = await tab.session();
    await frames.about(node.handle, "fence", () => true);
    await strike(session, text);
    // The last key may have sent the page elsewhere.
    strays = await frames.about(node.handle, "fence", () => false).catch(() => 0);
  });
  if (Number(strays) > 0)
    return yield* new StepEnded({ status: "interrupted", note: UNFOCUSED.obstacle });
});

export const typeText = Effect.fnUntraced(function* (
  tab: Tab,
  node: Node,
  given: string,
  stopFile: string,
) {
  const { kind, hadFocus } = yield* focus(tab, node, given);
  const text = withPlainLineEnds(given);
  tab.typedInto = kind === "line" ? node : undefined;
  if (kind === "code") {
    if (!hadFocus) yield* press(tab, isMac ? "Meta+ArrowDown" : "Control+End");
    yield* paste(tab, node, text);
    return yield* Effect.asVoid(learnUntil(tab, node, (held) => held.includes(text)));
  }
  const characters = Array.from(text);
  for (const [sent, character] of characters.entries()) {
    const typed = unlessStopped(stopFile).pipe(
      // The focus may go on to the next box of a code. Outside a field, a letter may be a shortcut.
      Effect.andThen(
        prepare(
          tab,
          async () => sent === 0 || (await tab.frames.isInField(node.handle)) || UNFOCUSED,
        ),
      ),
      // An editor knows a line end only as a key. Without Shift, that would send a chat's message.
      Effect.andThen(
        character === "\n" && kind === "rich"
          ? press(tab, "Shift+Enter")
          : input(tab, async () => strike(await tab.session(), character)),
      ),
    );
    yield* sent === 0
      ? typed
      : afterInput(`${sent} of ${characters.length} characters sent`)(typed);
  }
});
