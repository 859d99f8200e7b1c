import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type { Point } from "../../protocol/Elements.ts";
import {
  type ArgsOf,
  type Button,
  type Foreground,
  type Input,
  inputMs,
  QUIET_MS,
  refused,
  WORKER_MS,
  WorkerFailure,
} from "../../protocol/Worker.ts";
import { type Aim, aimAtScreen, aimAtWindow, checkWithin } from "./Aim.ts";
import type { Attempt } from "./Backend.ts";
import { beginAction, giveBack, hasUserActedSince, type LastAction } from "./Focus.ts";
import { checkStop, eventually, type Job, within } from "./Job.ts";
import { tryToken } from "./Token.ts";
import { findWindow } from "./Windows.ts";

const PACE_MS = 6;
/** How long to wait for the user to be idle. It outlasts one last input by the user or the token's last holder. */
const QUIET_WAIT_MS = QUIET_MS + 1000;
/** An application drops input that it has not handled by the time that it loses the focus. */
const SETTLE_MS = 150;
/** A context menu may first have to ask what is on the clipboard. */
const MENU_MS = 400;
const RELEASE_MS = WORKER_MS.cleanUp / 2;

interface Progress {
  characters: number;
  action?: LastAction;
}

const userActive = (reason: string): WorkerFailure =>
  new WorkerFailure({ failure: "user-active", reason });

const releaseAll = (job: Job): Effect.Effect<void> =>
  job.backend.devices.releaseAll.pipe(Effect.timeout(RELEASE_MS), Effect.ignoreCause);

interface Click {
  readonly _tag: "Click";
  readonly button: Button;
  readonly count: number;
}

/** Joins each press with the release that follows it, and up to three such clicks in a row. */
const withClicks = (inputs: ReadonlyArray<Input>): ReadonlyArray<Input | Click> => {
  const joined: Array<Input | Click> = [];
  for (const each of inputs) {
    const last = joined.at(-1);
    const isRelease = each._tag === "Button" && !each.isDown;
    if (!isRelease || last?._tag !== "Button" || !last.isDown || last.button !== each.button) {
      joined.push(each);
      continue;
    }
    const { button } = each;
    const before = joined.at(-2);
    if (before?._tag === "Click" && before.button === button && before.count < 3)
      joined.splice(-2, 2, { ...before, count: before.count + 1 });
    else joined.splice(-1, 1, { _tag: "Click", button, count: 1 });
  }
  return joined;
};

const send = Effect.fnUntraced(function* (
  job: Job,
  inputs: ReadonlyArray<Input>,
  aim: Aim,
  { atMs }: LastAction,
  progress: Progress,
) {
  const { devices, pointer } = job.backend;
  const held = new Set<Button>();
  let at: Point | undefined;

  const mayGoOn = Effect.gen(function* () {
    yield* checkStop(job);
    if (yield* hasUserActedSince(job, atMs)) return yield* userActive("the user took over");
  });
  const emit = Effect.fnUntraced(function* (check: Attempt<void>, event: () => Attempt<void>) {
    yield* mayGoOn;
    yield* check;
    job.maySend = true;
    yield* event();
  });
  const checkPointer = Effect.suspend(() =>
    at === undefined ? Effect.flatMap(pointer, aim.checkPoint) : aim.checkPoint(at),
  );

  for (const each of withClicks(inputs)) {
    switch (each._tag) {
      case "Move": {
        const to = aim.toScreen(each.to);
        // In a drag, what is dragged may itself cover the point.
        const check = held.size > 0 && aim.isWindow ? Effect.void : aim.checkPoint(to);
        yield* emit(check, () => devices.move(to));
        at = to;
        break;
      }
      case "Button":
        yield* emit(each.isDown ? checkPointer : Effect.void, () =>
          devices.button(each.button, each.isDown),
        );
        held[each.isDown ? "add" : "delete"](each.button);
        break;
      case "Click":
        yield* emit(checkPointer, () => devices.click(each.button, each.count));
        held.delete(each.button);
        break;
      case "Wheel":
        yield* emit(checkPointer, () => devices.wheel(each.x, each.y));
        break;
      case "Key":
        yield* emit(each.isDown ? aim.checkKeyboard : Effect.void, () =>
          devices.key(each.key, each.isDown),
        );
        break;
      case "Text":
        for (const character of each.text) {
          yield* emit(aim.checkKeyboard, () => devices.character(character));
          progress.characters++;
          yield* Effect.sleep(PACE_MS);
        }
        break;
      case "Wait":
        yield* eventually(Effect.as(mayGoOn, false), each.ms);
    }
    yield* Effect.sleep(1);
  }
});

const underToken = Effect.fnUntraced(function* (
  job: Job,
  { window, focus, inputs }: ArgsOf<"input">,
  progress: Progress,
) {
  const { backend } = job;
  // A key that a dead worker left down would change this input.
  yield* releaseAll(job);
  const isQuiet = Effect.andThen(checkStop(job), backend.userIdleMs).pipe(
    Effect.map((idleMs) => (idleMs ?? Infinity) >= QUIET_MS),
  );
  if (!(yield* eventually(isQuiet, QUIET_WAIT_MS)))
    return yield* userActive("the user is using the mouse or keyboard. Try again later");
  const target = window === undefined ? undefined : yield* findWindow(job, window);
  const action = yield* beginAction(job);
  progress.action = action;
  if (target === undefined) return yield* send(job, inputs, aimAtScreen(job), action, progress);
  const aim = yield* aimAtWindow(job, target);
  if (focus !== undefined) yield* backend.focus(target, focus);
  yield* send(job, inputs, aim, action, progress);
});

const checkBeforehand = Effect.fnUntraced(function* (job: Job, args: ArgsOf<"input">) {
  const { window, focus, inputs } = args;
  yield* checkStop(job);
  if (window !== undefined) {
    const target = yield* findWindow(job, window);
    const { x, y } = target.bounds;
    for (const each of inputs)
      if (each._tag === "Move")
        yield* checkWithin(job, target, { x: x + each.to.x, y: y + each.to.y });
  } else if (focus !== undefined) return yield* refused("`focus` needs a window");
  const { check, checkButton } = job.backend.devices;
  for (const each of inputs)
    if (each._tag === "Button" && checkButton) yield* checkButton(each.button);
  yield* check({
    keys: inputs.flatMap((each) => (each._tag === "Key" ? [each.key] : [])),
    text: inputs.map((each) => (each._tag === "Text" ? each.text : "")).join(""),
  });
});

const asksForMenu = (each: Input): boolean =>
  (each._tag === "Button" && each.button === "right") ||
  (each._tag === "Key" && each.key === "Menu");

export const input = Effect.fnUntraced(function* (job: Job, args: ArgsOf<"input">) {
  const beganMs = performance.now();
  yield* checkBeforehand(job, args).pipe(within(job, WORKER_MS.action));
  const checkedMs = performance.now() - beganMs;
  if (!(yield* eventually(Effect.andThen(checkStop(job), tryToken), WORKER_MS.token))) {
    const reason = "another belay process is using the mouse and keyboard. Try again later";
    return yield* new WorkerFailure({ failure: "deferred", reason });
  }

  const progress: Progress = { characters: 0 };
  const actionMs = args.inputs.reduce((sum, each) => sum + inputMs(each), WORKER_MS.action);
  const endMs = performance.now() + actionMs - checkedMs - job.startUpMs + WORKER_MS.cleanUp;
  const outcome = yield* underToken(job, args, progress).pipe(
    within(job, actionMs - checkedMs),
    Effect.ensuring(releaseAll(job)),
    Effect.result,
  );

  const { action, characters } = progress;
  let foreground: Foreground = "not-taken";
  if (args.window !== undefined && action !== undefined) {
    if (job.maySend && action.userWindowId !== args.window.id)
      yield* Effect.sleep(args.inputs.some(asksForMenu) ? MENU_MS : SETTLE_MS);
    foreground = yield* giveBack(job, action, { pids: [args.window.pid], hasToken: true, endMs });
  }
  if (Result.isSuccess(outcome)) return { foreground, userWindowId: action?.userWindowId };
  const { failure, reason } = outcome.failure;
  if (!job.maySend) return yield* new WorkerFailure({ failure, reason, foreground });
  const wasBrokenOff = failure === "stopped" || failure === "user-active";
  return yield* new WorkerFailure({
    failure: "after-input",
    reason,
    foreground,
    ...(wasBrokenOff ? { charactersSent: characters } : {}),
  });
}, Effect.scoped);

/** Releases held input. If another process has the token, it released everything when it took it. */
export const release = Effect.fnUntraced(function* (job: Job) {
  if (yield* eventually(tryToken, WORKER_MS.cleanUp)) yield* job.backend.devices.releaseAll;
}, Effect.scoped);
