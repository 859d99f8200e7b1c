import * as Effect from "effect/Effect";
import type { Element, Point } from "../../protocol/Elements.ts";
import {
  type ArgsOf,
  type Foreground,
  QUIET_MS,
  type Window,
  WORKER_MS,
} from "../../protocol/Worker.ts";
import type { Attempt } from "./Backend.ts";
import type { Job } from "./Job.ts";
import { tryToken } from "./Token.ts";
import { belongsTo } from "./Windows.ts";

/** The longest time spent on giving the focus back. */
const GIVE_BACK_MS = 4000;

/** The user's focus and pointer when an action began. */
export interface LastAction {
  readonly atMs: number;
  readonly userWindowId: number | undefined;
  /** Whether the user's window was the desktop or a panel, which are not listed. */
  readonly isUnlisted?: boolean;
  /** The pointer's position, if the user was active then. */
  readonly busyAt: Point | undefined;
  /** The window that was left with the focus, because it had a menu open. */
  lentTo?: number;
}

interface Taker {
  /** The processes that the action may have given the focus to. */
  readonly pids: ReadonlyArray<number>;
  readonly hasToken: boolean;
  /** When the reply is due. */
  readonly endMs: number;
}

const timeLeftMs = ({ endMs }: Taker): number => Math.min(GIVE_BACK_MS, endMs - performance.now());

const pointerOf = (job: Job): Effect.Effect<Point | undefined> =>
  Effect.orElseSucceed(job.backend.pointer, () => undefined);

export const hasUserActedSince = (job: Job, atMs: number): Attempt<boolean> =>
  Effect.suspend(() => {
    // Taken first, so that a slow answer cannot make old input look new.
    const elapsedMs = performance.now() - atMs;
    return Effect.map(job.backend.userIdleMs, (idleMs) => (idleMs ?? Infinity) < elapsedMs);
  });

export const beginAction = Effect.fnUntraced(function* (job: Job) {
  const focusedId = yield* job.backend.focusedWindowId;
  const last = job.memory.lastAction;
  const isOwed =
    last?.lentTo !== undefined &&
    last.lentTo === focusedId &&
    !(yield* hasUserActedSince(job, last.atMs));
  const isBusy = ((yield* job.backend.userIdleMs) ?? Infinity) < QUIET_MS;
  const action: LastAction = {
    atMs: performance.now(),
    userWindowId: isOwed ? last.userWindowId : focusedId,
    isUnlisted: isOwed
      ? last.isUnlisted === true
      : job.listed?.every(({ id }) => id !== focusedId) === true,
    busyAt: isBusy ? yield* pointerOf(job) : undefined,
  };
  job.memory.lastAction = action;
  return action;
});

/** Whether the user moved the focus. If they were typing and the pointer is still, the action took it. */
const hasUserMovedOn = Effect.fnUntraced(function* (job: Job, { atMs, busyAt }: LastAction) {
  if (!(yield* hasUserActedSince(job, atMs))) return false;
  if (busyAt === undefined) return true;
  const pointer = yield* pointerOf(job);
  return pointer?.x !== busyAt.x || pointer.y !== busyAt.y;
});

const showsMenu = (elements: ReadonlyArray<Element>): boolean => {
  let menuDepth = Infinity;
  return elements.some(({ role, depth, states }) => {
    if (depth <= menuDepth) menuDepth = role === "menu" || role === "menuitem" ? depth : Infinity;
    const isItem = depth > menuDepth && role.startsWith("menuitem");
    const isOpen = isItem || (role === "combobox" && states.includes("expanded"));
    return isOpen && !states.includes("hidden") && !states.includes("offscreen");
  });
};

const hasOpenMenu = Effect.fnUntraced(function* ({ backend }: Job, window: Window) {
  if (backend.isInMenu && (yield* backend.isInMenu(window))) return true;
  return showsMenu((yield* backend.tree(window, false)).elements);
});

const returnFocus = Effect.fnUntraced(function* (job: Job, action: LastAction, taker: Taker) {
  const { backend } = job;
  const { userWindowId } = action;
  const focusedId = yield* backend.focusedWindowId;
  if (focusedId === userWindowId) return "not-taken";
  // The user may have been in a window that the backend cannot see.
  if (userWindowId === undefined) return backend.isPartial === true ? "refused" : "not-taken";
  const windows = yield* backend.windows;
  const hasClosed = action.isUnlisted !== true && !windows.some(({ id }) => id === userWindowId);
  if (hasClosed) return "not-taken";
  const holder = windows.find(({ id }) => id === focusedId);
  // The user's own window has opened a dialog, which is where they would be anyway.
  if (holder !== undefined && belongsTo(windows, holder.id, userWindowId)) return "not-taken";
  if (yield* hasUserMovedOn(job, action)) return "kept-by-user";
  if (holder !== undefined && !taker.pids.includes(holder.pid)) {
    // With no input from the user, real input is what sent it there, as by closing its window.
    const isUsersDoing = !taker.hasToken || (yield* backend.userIdleMs) === undefined;
    if (isUsersDoing) return "kept-by-user";
  }
  if (holder !== undefined) {
    const isMenuOpen = yield* hasOpenMenu(job, holder).pipe(
      Effect.timeout(timeLeftMs(taker) / 3),
      Effect.orElseSucceed(() => false),
    );
    // It would close. The next action gives the focus back instead.
    if (isMenuOpen) {
      action.lentTo = holder.id;
      return "refused";
    }
  }
  // Another process's input would go astray.
  if (!taker.hasToken && !(yield* tryToken)) return "refused";
  return (yield* backend.activate(userWindowId)) ? "restored" : "refused";
}, Effect.scoped);

/** Gives the focus back to the user's window. It never fails, because the action has already happened. */
export const giveBack = (job: Job, action: LastAction, taker: Taker): Effect.Effect<Foreground> =>
  returnFocus(job, action, taker).pipe(
    Effect.timeout(timeLeftMs(taker)),
    Effect.catchDefect(Effect.fail),
    Effect.orElseSucceed((): Foreground => "refused"),
  );

export const restore = (
  job: Job,
  { pid, userWindowId }: ArgsOf<"restore">,
): Effect.Effect<Foreground> => {
  const last = job.memory.lastAction;
  const action =
    last?.userWindowId === userWindowId
      ? last
      : { atMs: performance.now() - QUIET_MS, userWindowId, busyAt: undefined };
  return giveBack(job, action, {
    pids: [pid],
    hasToken: false,
    endMs: performance.now() + WORKER_MS.action - job.startUpMs,
  });
};
