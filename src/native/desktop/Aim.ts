import * as Effect from "effect/Effect";
import { contains, type Point } from "../../protocol/Elements.ts";
import { refused, type Window } from "../../protocol/Worker.ts";
import type { Attempt } from "./Backend.ts";
import { eventually, type Job } from "./Job.ts";
import { belongsTo, EXCLUDED, findWindow, sortWindows } from "./Windows.ts";

const RAISE_MS = 500;

/** Where real input may go. Its checks are made anew before each event. */
export interface Aim {
  readonly isWindow: boolean;
  readonly toScreen: (point: Point) => Point;
  readonly checkKeyboard: Attempt<void>;
  /** Checks a point in screen coordinates. */
  readonly checkPoint: (point: Point) => Attempt<void>;
}

/** Lets input go anywhere on the screen except to an excluded application. */
export const aimAtScreen = (job: Job): Aim => {
  const { backend } = job;
  let clearedId: number | undefined;
  return {
    isWindow: false,
    toScreen: (point) => point,
    checkKeyboard: Effect.gen(function* () {
      if (job.excludedApps.length === 0) return;
      const focusedId = yield* backend.focusedWindowId;
      if (focusedId !== undefined && focusedId === clearedId) return;
      const { all, excluded } = yield* sortWindows(job);
      const mayHaveFocus = ({ id, isAway }: Window): boolean =>
        focusedId === undefined ? !isAway : belongsTo(all, focusedId, id);
      if (excluded.some(mayHaveFocus)) return yield* refused(`the focus is where ${EXCLUDED}`);
      clearedId = focusedId;
    }),
    checkPoint: Effect.fnUntraced(function* (point: Point) {
      if (job.excludedApps.length === 0) return;
      const { all, allowed, excluded } = yield* sortWindows(job);
      const isUnder = ({ bounds, isAway }: Window): boolean => !isAway && contains(bounds, point);
      const top = all.find(isUnder);
      const isShielded =
        backend.isPartial !== true &&
        top !== undefined &&
        allowed.includes(top) &&
        (yield* backend.isExposedAt(top, point));
      if (isShielded) return;
      for (const window of excluded) {
        if (isUnder(window) || (yield* backend.isExposedAt(window, point)))
          return yield* refused(`the point is where ${EXCLUDED}`);
      }
    }),
  };
};

/** Refuses a screen point outside the window and its open menus. */
export const checkWithin = Effect.fnUntraced(function* (
  { backend }: Job,
  window: Window,
  point: Point,
) {
  if (
    contains(window.bounds, point) ||
    (yield* backend.isInPopup?.(window, point) ?? Effect.succeed(false))
  )
    return;
  return yield* refused("the point is outside the window");
});

/** Brings the window forward, and lets input go to it alone. */
export const aimAtWindow = Effect.fnUntraced(function* (job: Job, target: Window) {
  const { backend } = job;
  const hasFocus = Effect.gen(function* () {
    const focusedId = yield* backend.focusedWindowId;
    if (focusedId === undefined || focusedId === target.id) return focusedId === target.id;
    return belongsTo((yield* sortWindows(job)).allowed, focusedId, target.id);
  });
  if (!(yield* backend.activate(target.id)) && !(yield* hasFocus))
    return yield* refused("the window could not be brought forward");
  // Coming forward may have moved it.
  const window = yield* findWindow(job, target);
  const { bounds } = window;
  const aim: Aim = {
    isWindow: true,
    toScreen: ({ x, y }) => ({ x: bounds.x + x, y: bounds.y + y }),
    checkKeyboard: Effect.flatMap(hasFocus, (has) =>
      has ? Effect.void : refused("the window has lost the focus"),
    ),
    checkPoint: Effect.fnUntraced(function* (point: Point) {
      yield* checkWithin(job, window, point);
      if (backend.isPartial === true) yield* aimAtScreen(job).checkPoint(point);
      if (!(yield* eventually(backend.isExposedAt(window, point), RAISE_MS)))
        return yield* refused("another window covers that point");
    }),
  };
  return aim;
});
