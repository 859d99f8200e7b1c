import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type { Point } from "../../../protocol/Elements.ts";
import type { Obstacle } from "../../../protocol/Page.ts";
import { unlessStopped } from "../../verify/EmergencyStop.ts";
import { type Aim, Gesture } from "../../verify/Gesture.ts";
import { is, type Node } from "../../verify/Node.ts";
import { poll } from "../../verify/Poll.ts";
import { orRefuse, refuse, StepEnded } from "../../verify/Report.ts";
import { DEFAULT_TIMEOUT_MS } from "../../verify/Step.ts";
import type { Surface } from "../../verify/Surface.ts";
import { isObstacle } from "./Frames.ts";
import { toPlaywright } from "./Keys.ts";
import { readTab } from "./Readings.ts";
import type { PageStopped, Tab } from "./Tab.ts";
import { uploadable } from "./Uploads.ts";

const WHEEL_PIXELS = 100;
const DRAG_MOTIONS = 8;
/** Longer text is put in at once, with no key events. */
const TYPED_CHARACTERS = 200;
/** Before an element that is covered or moving is tried again. */
const SETTLE_MS = 60;

const UNFOCUSED: Obstacle = { obstacle: "The field lost the focus" };

type Sent = Effect.Effect<void, StepEnded>;

const asStale = ({ obstacle, isStale = false }: Obstacle): StepEnded =>
  new StepEnded({ status: "refused", note: obstacle, isStale });

/** In a field of one line, even an inserted line end submits the form, past the guard. */
const checkLines = (node: Node, text: string): Sent =>
  /[\r\n]/.test(text) && !is(node, "multiline")
    ? Effect.fail(refuse('It holds one line. To press Enter, use a "key" step'))
    : Effect.void;

/** A page, for one call. */
export const pageSurface = (
  tab: Tab,
  { cwd, stopFile }: { readonly cwd: string; readonly stopFile: string },
): Surface => {
  const { page, frames } = tab;
  const { mouse, keyboard } = page;

  /** Work that comes before any input. If it fails, the document has most likely changed. */
  const prepare = <A>(work: () => Promise<A | Obstacle>): Effect.Effect<A, StepEnded> =>
    tab.run(work).pipe(
      Effect.mapError(({ kind, reason }) =>
        asStale({ obstacle: reason, isStale: kind === "failed" }),
      ),
      Effect.filterOrElse(
        (answer): answer is A => !isObstacle(answer),
        (obstacle) => Effect.fail(asStale(obstacle as Obstacle)),
      ),
      Effect.tapError(({ isStale }) => (isStale === true ? Effect.sleep(SETTLE_MS) : Effect.void)),
    );

  /** An input that makes its page open a dialog, close or go elsewhere has arrived. */
  const input = (work: () => Promise<unknown>): Sent =>
    Effect.andThen(
      prepare(async () => {}),
      Effect.catch(Effect.asVoid(tab.run(work)), ({ kind, reason }: PageStopped) =>
        kind === "lost" || kind === "failed"
          ? Effect.fail(new StepEnded({ status: "unknown", note: reason }))
          : Effect.void,
      ),
    );

  const locate = ({ node, point }: Aim, how: "at" | "over"): Effect.Effect<Point, StepEnded> =>
    node === undefined
      ? Effect.succeed(point ?? { x: 0, y: 0 })
      : prepare(() => frames.aim(node.handle, how));

  // The pointer's arrival can move things, so the aim is taken again after it.
  const pointAt = Effect.fnUntraced(function* (target: Aim): Effect.fn.Return<Point, StepEnded> {
    const aim = locate(target, "at");
    const { x, y } = yield* aim;
    yield* prepare(() => mouse.move(x, y));
    const again = yield* aim;
    if (Math.hypot(again.x - x, again.y - y) < 1) return { x, y };
    return yield* Effect.delay(
      Effect.fail(asStale({ obstacle: "It keeps moving", isStale: true })),
      SETTLE_MS,
    );
  });

  const click = (aim: Aim, button: "left" | "right" | "middle" = "left", clickCount = 1): Sent =>
    Effect.flatMap(pointAt(aim), ({ x, y }) =>
      input(() => mouse.click(x, y, { button, clickCount })),
    );

  const assign = (node: Node, value?: string): Sent =>
    Effect.suspend(() => {
      let answer: unknown;
      const assigned = input(async () => {
        answer = await frames.about(node.handle, "assign", (id) => ({
          id,
          ...(value !== undefined && { value }),
        }));
      });
      return Effect.flatMap(assigned, () =>
        isObstacle(answer) ? Effect.fail(asStale(answer)) : Effect.void,
      );
    });

  const setValue = Effect.fnUntraced(function* (node: Node, replacement: string) {
    yield* checkLines(node, replacement);
    const way = yield* prepare(() =>
      frames.about(node.handle, "focus", (id) => ({ id, replacement })),
    );
    if (way === "assign") return yield* assign(node, replacement);
    yield* input(() =>
      replacement === "" ? keyboard.press("Delete") : keyboard.insertText(replacement),
    );
  });

  // A line end or a tab goes in as text, because as a key it would press or leave something.
  const type = Effect.fnUntraced(function* (node: Node, text: string) {
    yield* checkLines(node, text);
    yield* prepare(() => frames.about(node.handle, "focus", (id) => ({ id })));
    const characters = Array.from(text);
    if (characters.length > TYPED_CHARACTERS) return yield* input(() => keyboard.insertText(text));
    for (const [sent, character] of characters.entries()) {
      const isKey = /^[!-~]$/.test(character);
      yield* unlessStopped(stopFile).pipe(
        // The focus may go on to the next box of a code. Outside a field, a letter may be a shortcut.
        Effect.andThen(
          prepare(async () => sent === 0 || (await frames.isInField(node.handle)) || UNFOCUSED),
        ),
        Effect.andThen(
          input(() => (isKey ? keyboard.type(character) : keyboard.insertText(character))),
        ),
        Effect.mapError((ended) =>
          sent === 0 || ended.status === "unknown"
            ? ended
            : new StepEnded({
                status: "interrupted",
                note: `${sent} of ${characters.length} characters sent. ${ended.note}`,
              }),
        ),
      );
    }
  });

  const upload = Effect.fnUntraced(function* (node: Node, files: ReadonlyArray<string>) {
    const paths = yield* orRefuse(Result.all(files.map((file) => uploadable(file, cwd))));
    const kind = yield* prepare(() => frames.about(node.handle, "kindOf", (id) => id));
    if (kind === "file" && paths.length > 1) return yield* refuse("It takes one file");
    if (kind === "file" || kind === "files")
      return yield* input(() => frames.setFiles(node.handle, paths));
    tab.chooser = undefined;
    yield* click({ node });
    const chooser = yield* poll(
      Effect.sync(() => tab.chooser),
      Boolean,
      DEFAULT_TIMEOUT_MS,
    );
    if (chooser === undefined || (paths.length > 1 && !chooser.isMultiple()))
      return yield* new StepEnded({
        status: "interrupted",
        note: "It was clicked, and asked for no such files",
      });
    yield* Effect.mapError(
      input(() => chooser.setFiles(paths)),
      (ended) =>
        ended.status === "unknown"
          ? ended
          : new StepEnded({ status: "interrupted", note: `It was clicked. ${ended.note}` }),
    );
  });

  const answer = (accepts: boolean, text: string | undefined): Sent => {
    const { dialog } = tab;
    if (dialog === undefined) return Effect.fail(refuse("No dialog is open"));
    tab.dismissed();
    return input(() => (accepts ? dialog.accept(text ?? dialog.defaultValue()) : dialog.dismiss()));
  };

  const back = Effect.gen(function* () {
    const hasPast = yield* prepare(async () => {
      const session = await page.context().newCDPSession(page);
      const { currentIndex, entries } = await session
        .send("Page.getNavigationHistory")
        .finally(() => session.detach());
      return /^https?:/.test(entries[currentIndex - 1]?.url ?? "");
    });
    yield* hasPast
      ? input(() => page.goBack({ waitUntil: "commit", timeout: 0 }))
      : refuse("There is no page to go back to");
  });

  const send: Surface["send"] = (gesture) =>
    Gesture.$match(gesture, {
      Click: ({ button, count, ...aim }) =>
        click(aim, button as "left" | "right" | "middle", count),
      Hover: (aim) =>
        Effect.flatMap(locate(aim, "over"), ({ x, y }) => input(() => mouse.move(x, y))),
      SetValue: ({ node, value }) => setValue(node, value),
      Type: ({ node, text }): Sent =>
        node === undefined ? refuse("Name the field") : type(node, text),
      Key: ({ chord }): Sent => {
        const keys = toPlaywright(chord);
        return keys === undefined
          ? refuse("A page cannot be sent that key. For text, use typeText")
          : input(() => keyboard.press(keys));
      },
      Select: ({ option }) =>
        Effect.flatMap(
          prepare(() => frames.about(option.handle, "kindOf", (id) => id)),
          (kind) => (kind === "option" ? assign(option) : click({ node: option })),
        ),
      Secondary: (): Sent => refuse("A page's elements have no other actions"),
      Scroll: ({ x, y, ...aim }) =>
        Effect.andThen(
          Effect.flatMap(locate(aim, "over"), (at) => prepare(() => mouse.move(at.x, at.y))),
          input(() => mouse.wheel(x * WHEEL_PIXELS, y * WHEEL_PIXELS)),
        ),
      Drag: ({ from, to }) =>
        input(async () => {
          await mouse.move(from.x, from.y);
          await mouse.down();
          await mouse.move(to.x, to.y, { steps: DRAG_MOTIONS }).finally(() => mouse.up());
        }),
      Upload: ({ node, files }) => upload(node, files),
      Answer: ({ accepts, text }) => answer(accepts, text),
      Back: () => back,
    });

  return {
    send,
    read: (withBounds) => readTab(tab, withBounds),
    capture: Effect.map(
      tab.run(() => page.screenshot({ scale: "css", caret: "initial", timeout: 0 })),
      (png) => ({
        png: png.toString("base64"),
        width: png.readUInt32BE(16),
        height: png.readUInt32BE(20),
        scale: 1,
      }),
    ),
    // The root's description says how far the page is scrolled.
    geometry: () => `${tab.lastReading?.place} ${tab.lastReading?.front[0]?.description}`,
    // Nothing here touches the user's own mouse or keyboard.
    hasBackground: () => true,
    settle: Effect.undefined,
  };
};
