import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type { Node } from "../../steps/Node.ts";
import { poll } from "../../steps/Poll.ts";
import { quote } from "../../steps/Quoting.ts";
import { orRefuse, refuse, StepEnded } from "../../steps/Report.ts";
import { DEFAULT_TIMEOUT_MS } from "../../steps/Step.ts";
import { Gesture, type Surface } from "../../steps/Surface.ts";
import { afterInput, input, prepare, type Sent } from "./Driving.ts";
import { click, drag, locate } from "./Pointer.ts";
import { readTab } from "./Readings.ts";
import type { Tab } from "./Tab.ts";
import { assign, setValue, toPlaywright, typeText } from "./Typing.ts";

/** The real path of a file within the working folder. A link that leads out of it does not count. */
const uploadable = (file: string, cwd: string): Result.Result<string, string> => {
  const found = Result.try(() => {
    const path = realpathSync(resolve(cwd, file));
    const inside = relative(realpathSync(cwd), path);
    const isWithin = inside.split(sep)[0] !== ".." && !isAbsolute(inside);
    return isWithin && statSync(path).isFile() ? path : undefined;
  });
  return Result.fromNullishOr(
    Result.getOrUndefined(found),
    () => `${quote(file)} is no file within the working folder, ${quote(cwd)}`,
  );
};

const WHEEL_PIXELS = 100;
/** How long to wait for a page's requests. A longer one may be a stream that stays open. */
const WORK_MS = 1500;

/** A page, for one call. `css` has the selectors that its steps use. */
export const pageSurface = (
  tab: Tab,
  { cwd, stopFile }: { readonly cwd: string; readonly stopFile: string },
  css: ReadonlyArray<string> = [],
): Surface => {
  const { page, frames } = tab;
  const { mouse, keyboard } = page;
  let earlierRequests = tab.requests.count;

  const upload = Effect.fnUntraced(function* (node: Node, files: ReadonlyArray<string>) {
    const paths = yield* orRefuse(Result.all(files.map((file) => uploadable(file, cwd))));
    const kind = yield* prepare(tab, () => frames.about(node.handle, "kindOf", (id) => id));
    if (kind === "file" && paths.length > 1) return yield* refuse("It takes one file");
    if (kind === "file" || kind === "files")
      return yield* input(tab, () => frames.setFiles(node.handle, paths));
    tab.chooser = undefined;
    yield* click(tab, { node });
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
    yield* afterInput("It was clicked")(input(tab, () => chooser.setFiles(paths)));
  });

  const answer = (accepts: boolean, text: string | undefined): Sent => {
    const { dialog } = tab;
    if (dialog === undefined) return refuse("No dialog is open");
    tab.dismissed();
    return input(tab, () =>
      accepts ? dialog.accept(text ?? dialog.defaultValue()) : dialog.dismiss(),
    );
  };

  const back = Effect.gen(function* () {
    const hasPast = yield* prepare(tab, async () => {
      const { currentIndex, entries } = await (
        await tab.session()
      ).send("Page.getNavigationHistory");
      return /^https?:/.test(entries[currentIndex - 1]?.url ?? "");
    });
    yield* hasPast
      ? input(tab, () => page.goBack({ waitUntil: "commit", timeout: 0 }))
      : refuse("There is no page to go back to");
  });

  const send: Surface["send"] = (gesture) =>
    Gesture.$match(gesture, {
      Click: ({ button, count, ...aim }) =>
        click(tab, aim, button as "left" | "right" | "middle", count),
      Hover: (aim) =>
        Effect.flatMap(locate(tab, aim), ({ x, y }) => input(tab, () => mouse.move(x, y))),
      SetValue: ({ node, value }) => setValue(tab, node, value),
      Type: ({ node, text }): Sent =>
        node === undefined ? refuse("Name the field") : typeText(tab, node, text, stopFile),
      Key: ({ chord }): Sent => {
        const keys = toPlaywright(chord);
        return keys === undefined
          ? refuse("A page cannot be sent that key. For text, use typeText")
          : input(tab, () => keyboard.press(keys));
      },
      Select: ({ option }) =>
        Effect.flatMap(
          prepare(tab, () => frames.about(option.handle, "kindOf", (id) => id)),
          (kind) => (kind === "option" ? assign(tab, option) : click(tab, { node: option })),
        ),
      Secondary: (): Sent => refuse("A page's elements have no other actions"),
      Scroll: ({ x, y, ...aim }) =>
        Effect.andThen(
          Effect.flatMap(locate(tab, aim), (at) => prepare(tab, () => mouse.move(at.x, at.y))),
          input(tab, () => mouse.wheel(x * WHEEL_PIXELS, y * WHEEL_PIXELS)),
        ),
      Drag: ({ from, to }) => drag(tab, from, to),
      Upload: ({ node, files }) => upload(node, files),
      Answer: ({ accepts, text }) => answer(accepts, text),
      Back: () => back,
    });

  return {
    send: (...given) =>
      Effect.suspend(() => ((earlierRequests = tab.requests.count), send(...given))),
    read: (withBounds) => readTab(tab, withBounds, css),
    isPage: true,
    awaitWork: Effect.suspend(() => tab.requests.awaitSince(earlierRequests, WORK_MS)),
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
