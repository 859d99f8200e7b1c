import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { unlessStopped } from "./EmergencyStop.ts";
import { type Means, targetOf } from "./Gesture.ts";
import type { Guard } from "./Guard.ts";
import { unknownRef } from "./Matching.ts";
import type { Reading } from "./Node.ts";
import { type Plan, plan, planRest, type Setting, withoutEllipsis } from "./Plan.ts";
import { poll } from "./Poll.ts";
import { isOwnState, judge } from "./Postconditions.ts";
import type { Refs } from "./Refs.ts";
import { orRefuse, refuse, StepEnded, wasSent } from "./Report.ts";
import { locate, type Screenshot } from "./Screenshot.ts";
import { DEFAULT_TIMEOUT_MS, type Step } from "./Step.ts";
import type { Surface, Unreadable } from "./Surface.ts";
import { triggersOf } from "./Triggers.ts";

const MAX_REPLANS = 5;

export interface Stage {
  readonly surface: Surface;
  /** These two are of the observation that the steps were written for. */
  readonly refs: Refs;
  readonly screenshot?: Screenshot | undefined;
  readonly guard: Guard;
  readonly stopFile: string;
}

/** How far a step has got. */
export interface Trace {
  /** Set once something may have been sent. */
  used?: Means;
  /** The last reading, unless there has been input since. */
  latest?: Reading | undefined;
  isUnreadable?: boolean;
  /** An earlier step of its batch has just run, so its target may be yet to appear or be enabled. */
  readonly isFollowing?: boolean;
}

/** A step without what only says how to judge or allow it. */
const gestureIn = ({
  expect: _e,
  timeoutMs: _t,
  refresh: _r,
  fallback: _f,
  confirm: _c,
  accord: _a,
  screenshotId: _s,
  ...rest
}: Step): unknown => rest;

/** Checks a step and sends its input. Gives the reading from just before. */
export const sendStep = Effect.fnUntraced(function* (
  step: Step,
  { surface, refs, screenshot, guard, stopFile }: Stage,
  trace: Trace,
): Effect.fn.Return<Reading, StepEnded> {
  const { expect } = step;
  const read = (means: Means): Effect.Effect<Reading, Unreadable> =>
    Effect.map(
      surface.read(means === "real input" || step.screenshotId !== undefined),
      (reading) => (trace.latest = reading),
    );
  const noteSent = (used: Means): unknown => Object.assign(trace, { used, latest: undefined });
  const settingOf = (reading: Reading, means: Means): Setting => ({
    reading,
    means,
    refs,
    locate: (id, point) => locate(screenshot, surface.geometry(), id, point),
  });

  const checkBeforehand = (reading: Reading, { gesture }: Plan): Effect.Effect<void, StepEnded> => {
    if (expect === undefined) return Effect.void;
    const unknown = unknownRef(expect.selector, refs);
    if (unknown !== undefined) return Effect.fail(refuse(unknown));
    const before = judge(expect, reading, refs);
    if (before.holds === false) return Effect.void;
    if (before.holds && isOwnState(expect, before, targetOf(gesture)))
      return Effect.fail(new StepEnded({ status: "already-satisfied" }));
    const why = before.holds ? "holds already, so it could prove nothing" : "cannot be judged";
    return Effect.fail(refuse(`The postcondition ${why}: ${before.found}`));
  };

  const planFirst = Effect.fnUntraced(function* (means: Means) {
    const seen = yield* poll(
      Effect.result(
        Effect.map(
          read(means),
          (reading) => [reading, plan(step, settingOf(reading, means))] as const,
        ),
      ),
      (look) => Result.isFailure(look) || Result.isSuccess(look.success[1]),
      trace.isFollowing === true ? (step.timeoutMs ?? DEFAULT_TIMEOUT_MS) : 0,
    );
    if (Result.isFailure(seen)) {
      trace.isUnreadable = true;
      return yield* refuse(seen.failure.reason);
    }
    if (trace.isFollowing === true) yield* unlessStopped(stopFile);
    const [reading, found] = seen.success;
    const planned = yield* orRefuse(found);
    yield* checkBeforehand(reading, planned);
    return { reading, planned };
  });
  type Planning = typeof planFirst;

  // What a menu or a list holds may take a while to appear.
  const planNext =
    (remaining: ReadonlyArray<string>, before: Reading): Planning =>
    (means) => {
      const attempt = read(means).pipe(
        Effect.mapError(({ reason }) => reason),
        Effect.flatMap((reading) =>
          Effect.map(
            Effect.fromResult(planRest(remaining, before, settingOf(reading, means))),
            (planned) => ({ reading, planned }),
          ),
        ),
      );
      return Effect.flatMap(
        poll(Effect.result(attempt), Result.isSuccess, DEFAULT_TIMEOUT_MS),
        orRefuse,
      );
    };

  /** Sends one gesture, by real input only if nothing was sent in the background. */
  const send = Effect.fnUntraced(function* (planning: Planning, first: Means, cleared?: string) {
    let means = first;
    let replans = 0;
    let obstacle = "it has no background technique";
    while (true) {
      yield* unlessStopped(stopFile);
      if (means === "real input" && step.fallback === false)
        return yield* refuse(
          `This needs the real mouse or keyboard, which "fallback": false forbids: ${obstacle}`,
        );
      const { reading, planned } = yield* planning(means);
      const { gesture, remaining = [] } = planned;
      // The item at the end of a path is judged before its menu is opened, and so not again.
      const labels = [...triggersOf(gesture, means, reading.front), ...remaining.slice(-1)].filter(
        (label) => cleared === undefined || withoutEllipsis(label) !== withoutEllipsis(cleared),
      );
      if ((yield* guard.check({ ...step, gesture: gestureIn(step), labels, reading })) === "asked")
        continue;
      const obstruction = yield* guard.spending(surface.send(gesture, means, reading)).pipe(
        Effect.tapError((ended) => Effect.sync(() => wasSent(ended) && noteSent(means))),
        Effect.as(undefined),
        Effect.catchIf(
          ({ isNotApplicable, isStale }) =>
            (isStale === true && ++replans <= MAX_REPLANS) ||
            (isNotApplicable === true && means === "background"),
          Effect.succeed,
        ),
      );
      if (obstruction === undefined) {
        noteSent(means);
        return { reading, remaining, means };
      }
      if (obstruction.isStale !== true)
        [means, obstacle] = ["real input", obstruction.note ?? obstacle];
    }
  });

  const first = yield* send(planFirst, surface.hasBackground(step) ? "background" : "real input");
  for (let last = first; last.remaining.length > 0;)
    last = yield* send(planNext(last.remaining, last.reading), last.means, last.remaining.at(-1));
  return first.reading;
});
