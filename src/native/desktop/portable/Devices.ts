import type { InputSim, MouseButtonName } from "@crowecawcaw/xa11y";
import * as Effect from "effect/Effect";
import type { Point } from "../../../protocol/Elements.ts";
import type { Button } from "../../../protocol/Worker.ts";
import { isLinux, isMac } from "../../Platform.ts";
import { type Attempt, CLICK_MS, type Devices } from "../Backend.ts";
import { readHeld, writeHeld } from "../Held.ts";
import { cannot, type Library, tell } from "./Library.ts";

const MODIFIERS = new Map(
  Object.entries({ Shift: "Shift", Control: "Ctrl", Alt: "Alt", Super: "Meta", Meta: "Meta" }).map(
    ([keysym, name]) => [`${keysym}_L`, name],
  ),
);

const NAMED = new Map([
  ...MODIFIERS,
  ...["Escape", "Tab", "Delete", "Insert", "Home", "End"].map((key) => [key, key] as const),
  ...["Up", "Down", "Left", "Right"].map((key) => [key, `Arrow${key}`] as const),
  ...Object.entries({
    Return: "Enter",
    BackSpace: "Backspace",
    space: "Space",
    " ": "Space",
    Prior: "PageUp",
    Page_Up: "PageUp",
    Next: "PageDown",
    Page_Down: "PageDown",
  }),
]);

const BUTTONS: ReadonlyArray<MouseButtonName> = ["left", "right", "middle"];

// xa11y holds down the key that a character is on, without the Shift that it may need.
const holdable = (key: string): string | undefined =>
  NAMED.get(key) ?? (/^([a-z\d]|F[1-9]|F1[0-2])$/.test(key) ? key : undefined);

// On Linux it types only what is on the keyboard, and fails midway at anything else.
const isTypable = (character: string): boolean =>
  (isLinux ? /^[ -~\n\t]$/ : /^[\P{Cc}\n\t]$/u).test(character);

export const make = (library: Library, isWayland: boolean): Devices => {
  let sim: InputSim | undefined;
  let at: Point | undefined;
  const use = (call: (input: InputSim) => Promise<void>): Attempt<void> =>
    tell(library, async () => call((sim ??= library.inputSim())));

  // A release must not overtake its press, so neither is interrupted.
  const hold = Effect.fnUntraced(function* (name: string, isDown: boolean) {
    const held = readHeld();
    if (isDown) writeHeld(held.add(name));
    const button = BUTTONS.find((each) => each === name);
    yield* use((input) =>
      button === undefined
        ? input[isDown ? "keyDown" : "keyUp"](name)
        : input[isDown ? "mouseDown" : "mouseUp"](button),
    );
    if (!isDown && held.delete(name)) writeHeld(held);
  }, Effect.uninterruptible);

  const character = (each: string): Attempt<void> =>
    use((input) =>
      each === "\n" || each === "\t"
        ? input.press(each === "\n" ? "Enter" : "Tab")
        : input.typeText(each),
    ).pipe(Effect.uninterruptible);

  const checkButton = (button: Button): Attempt<void> =>
    BUTTONS.some((each) => each === button) ? Effect.void : cannot(`press the ${button} button`);

  const click: Devices["click"] = Effect.fnUntraced(function* (name, count) {
    const button = BUTTONS.find((each) => each === name);
    if (button === undefined) return yield* checkButton(name);
    // On macOS a press has to say which of a double click it is. Elsewhere xa11y's click is too quick.
    if (isMac && at !== undefined) {
      const target = [at.x, at.y];
      writeHeld(readHeld().add(name));
      yield* use((input) => input.click(target, { button, count }));
      return writeHeld(new Set([...readHeld()].filter((each) => each !== name)));
    }
    for (let event = 0; event < 2 * count; event++)
      yield* Effect.andThen(Effect.sleep(CLICK_MS), hold(name, event % 2 === 0));
  }, Effect.uninterruptible);

  return {
    check: ({ keys, text }) => {
      if (isWayland) return cannot("use the mouse or keyboard on Wayland");
      const isChord = keys.some((key) => MODIFIERS.has(key));
      const key = keys.find(
        (each) => holdable(each) === undefined && (isChord || !isTypable(each)),
      );
      if (key !== undefined) return cannot(`press the key ${JSON.stringify(key)}`);
      const untypable = Array.from(text).find((each) => !isTypable(each));
      return untypable === undefined ? Effect.void : cannot(`type ${JSON.stringify(untypable)}`);
    },
    checkButton,
    key: (key, isDown) => {
      const name = holdable(key);
      if (name !== undefined) return hold(name, isDown);
      return isDown ? character(key) : Effect.void;
    },
    character,
    move: (to) => {
      at = { x: Math.round(to.x), y: Math.round(to.y) };
      const target = [at.x, at.y];
      return use((input) => input.moveTo(target));
    },
    button: (button, isDown) => Effect.andThen(checkButton(button), hold(button, isDown)),
    click,
    wheel: (x, y) => {
      if (at === undefined) return cannot("scroll before it has moved the pointer");
      const target = [at.x, at.y];
      // Outside Linux xa11y passes on the system's own signs, by which up is positive, and on macOS left.
      return use((input) => input.scroll(target, isMac ? -x : x, isLinux ? y : -y));
    },
    releaseAll: Effect.gen(function* () {
      at = undefined;
      for (const name of [...readHeld()].toReversed()) yield* Effect.ignore(hold(name, false));
      writeHeld(new Set());
    }),
  };
};
