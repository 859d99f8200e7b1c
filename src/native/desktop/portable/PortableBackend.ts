import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { contains, type Point } from "../../../protocol/Elements.ts";
import { refused, type Window, type WorkerFailure } from "../../../protocol/Worker.ts";
import { isLinux, isMac, isWayland } from "../../Platform.ts";
import type { Backend } from "../Backend.ts";
import { eventually } from "../Job.ts";
import * as Devices from "./Devices.ts";
import * as Frames from "./Frames.ts";
import { abandon, cannot, load, read, tell } from "./Library.ts";
import * as Techniques from "./Techniques.ts";
import * as Trees from "./Trees.ts";

const FOCUS_MS = 1000;
const LONGEST_SIDE = 1600;

export const make: Effect.Effect<Backend, WorkerFailure, Scope.Scope> = Effect.gen(function* () {
  const library = yield* load;
  yield* Effect.addFinalizer(() => abandon);
  const frames = Frames.make(library);
  const trees = Trees.make(frames);

  const captureScreen = Effect.fnUntraced(function* (blackedOut: ReadonlyArray<Window>) {
    if (blackedOut.some(({ isAway }) => !isAway))
      return yield* cannot("capture the screen while an excluded application is on it");
    const shot = yield* read(() => library.screenshot());
    const shrink = Math.max(1, shot.width / LONGEST_SIDE, shot.height / LONGEST_SIDE);
    const [width, height] = [Math.round(shot.width / shrink), Math.round(shot.height / shrink)];
    const png = (shrink > 1 ? shot.resize(width, height) : shot).toPng().toString("base64");
    // macOS places the pointer in points, which are larger than its pixels.
    return { png, width, height, scale: shrink / (isMac ? shot.scale : 1) };
  });

  const close = Effect.fnUntraced(function* ({ id }: Window) {
    const { root } = yield* frames.find(id);
    if (!root.actions.includes("close")) return yield* cannot("close this window");
    yield* tell(library, () => root.close());
  });

  const activate = Effect.fnUntraced(function* (id: number) {
    const { root } = yield* frames.find(id);
    if (!(yield* Effect.isSuccess(tell(library, () => root.activate())))) return false;
    return yield* eventually(
      Effect.map(frames.focusedId, (focusedId) => focusedId === id),
      FOCUS_MS,
    );
  });

  const focus = Effect.fnUntraced(function* (window: Window, handle: string) {
    const element = yield* trees.find(window, handle);
    if (element.focused) return;
    yield* tell(library, () => element.focus()).pipe(
      Effect.mapError(() => cannot("focus this element")),
    );
    const isFocused = Effect.map(trees.find(window, handle), ({ focused }) => focused);
    if (!(yield* eventually(isFocused, FOCUS_MS)))
      return yield* refused("the element did not take the focus");
  });

  // The active window is taken to be on top, but for its application's dialogs.
  const isExposedAt = Effect.fnUntraced(function* ({ id, bounds }: Window, point: Point) {
    if (!contains(bounds, point) || (yield* frames.focusedId) !== id) return false;
    return !(yield* frames.beside(id)).some(
      ({ window }) => window.ownerId === id && !window.isAway && contains(window.bounds, point),
    );
  });

  return {
    isPartial: true,
    windows: Effect.map(frames.all, (all) => all.map(({ window }) => window)),
    window: (id) => Effect.map(frames.find(id), ({ window }) => window),
    tree: trees.tree,
    // xa11y copies that part of the screen, and nothing tells whether another window is over it.
    capture: () =>
      cannot("capture a window, as it might show one that covers it. Look at its text"),
    captureScreen,
    perform: Techniques.make(library, trees),
    close,
    focusedWindowId: frames.focusedId,
    activate,
    focus,
    isExposedAt,
    isInMenu: ({ id }) =>
      Effect.map(frames.find(id), ({ popups }) => popups.some(({ visible }) => visible)),
    pointer: cannot("tell where the pointer is"),
    userIdleMs: Effect.undefined,
    devices: Devices.make(library, isLinux && isWayland()),
    watchHotkey: () => Effect.void,
  };
});
