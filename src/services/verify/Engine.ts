import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { Timing } from "../../actor/Timing.ts";
import { unlessStopped } from "./EmergencyStop.ts";
import { type Means, targetOf } from "./Gesture.ts";
import type { Guard } from "./Guard.ts";
import { unknownRef } from "./Matching.ts";
import type { Reading } from "./Node.ts";
import { hasChanged } from "./Observation.ts";
import { type Plan, plain, plan, planRest, type Setting } from "./Plan.ts";
import { isOwnState, judge } from "./Postconditions.ts";
import type { Refs } from "./Refs.ts";
import {
  hasSucceeded,
  type Line,
  refuse,
  StepEnded,
  toVerdict,
  type Verdict,
  wasSent,
} from "./Report.ts";
import { DEFAULT_TIMEOUT_MS, type Step } from "./Step.ts";
import type { Surface, Unreadable } from "./Surface.ts";
import { triggersOf } from "./Triggers.ts";

const LONGEST_PAUSE_MS = 100;

export interface Stage {
  readonly surface: Surface;
  /** Those of the observation that the steps were written for. */
  readonly refs: Refs;
  readonly guard: Guard;
  readonly stopFile: string;
}

export interface Outcome {
  readonly lines: ReadonlyArray<Line>;
  /** A reading from after the last input, if one was made. */
  readonly reading: Reading | undefined;
}

/** Looks until `isDone` or the time is up, and gives the last look. It looks at least once. */
export const poll = Effect.fnUntraced(function* <A>(
  look: Effect.Effect<A>,
  isDone: (seen: A) => boolean,
  timeoutMs: number,
): Effect.fn.Return<A> {
  const untilMs = (yield* Clock.currentTimeMillis) + timeoutMs;
  for (let pauseMs = Duration.toMillis((yield* Timing).poll); ; pauseMs *= 2) {
    const seen = yield* look;
    const leftMs = untilMs - (yield* Clock.currentTimeMillis);
    if (isDone(seen) || leftMs <= 0) return seen;
    yield* Effect.sleep(Math.min(pauseMs, LONGEST_PAUSE_MS, leftMs));
  }
});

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

const runStep = Effect.fnUntraced(function* (
  step: Step,
  { surface, refs, guard, stopFile }: Stage,
): Effect.fn.Return<{ readonly verdict: Verdict; readonly reading: Reading | undefined }> {
  const timing = yield* Timing;
  const { expect, timeoutMs = DEFAULT_TIMEOUT_MS } = step;
  let latest: Reading | undefined;
  let used: Means | undefined;
  const read = (withBounds: boolean): Effect.Effect<Reading, Unreadable> =>
    Effect.map(surface.read(withBounds), (reading) => (latest = reading));
  const settingOf = (reading: Reading, means: Means): Setting => ({
    reading,
    means,
    refs,
    locate: surface.locate,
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
    const reading = yield* Effect.mapError(read(means === "real input"), ({ reason }) =>
      refuse(reason),
    );
    const planned = yield* Effect.mapError(
      Effect.fromResult(plan(step, settingOf(reading, means))),
      refuse,
    );
    yield* checkBeforehand(reading, planned);
    return { reading, planned };
  });
  type Planning = typeof planFirst;

  // What a menu or a list holds may take a while to appear.
  const planNext =
    (remaining: ReadonlyArray<string>, before: Reading): Planning =>
    (means) => {
      const attempt = read(means === "real input").pipe(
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
        (found) => Effect.mapError(Effect.fromResult(found), refuse),
      );
    };

  /** Sends one gesture, by real input only if nothing was sent in the background. */
  const send = Effect.fnUntraced(function* (planning: Planning, first: Means, cleared?: string) {
    let means = first;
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
        (label) => cleared === undefined || plain(label) !== plain(cleared),
      );
      if ((yield* guard.check({ ...step, gesture: gestureIn(step), labels, reading })) === "asked")
        continue;
      const obstruction = yield* guard.spending(surface.send(gesture, means, reading)).pipe(
        Effect.tapError((ended) =>
          Effect.sync(() => wasSent(ended) && ([used, latest] = [means, undefined])),
        ),
        Effect.as(undefined),
        Effect.catchIf(
          (ended) => ended.isNotApplicable === true && means === "background",
          Effect.succeed,
        ),
      );
      if (obstruction === undefined) {
        [used, latest] = [means, undefined];
        return { reading, remaining, means };
      }
      [means, obstacle] = ["real input", obstruction.note ?? obstacle];
    }
  });

  const confirm = Effect.fnUntraced(function* (before: Reading): Effect.fn.Return<Verdict> {
    const isDone = (seen: Result.Result<Reading, Unreadable>): boolean => {
      if (Result.isFailure(seen)) return seen.failure.isGone;
      return expect === undefined
        ? hasChanged(before, seen.success)
        : judge(expect, seen.success, refs).holds === true;
    };
    const waitMs =
      expect === undefined ? Math.min(timeoutMs, Duration.toMillis(timing.observe)) : timeoutMs;
    const seen = yield* poll(Effect.result(read(false)), isDone, waitMs);
    if (Result.isFailure(seen)) latest = undefined;
    if (expect === undefined) return { status: "observed" };
    if (Result.isFailure(seen)) return { status: "sent-unconfirmed", note: seen.failure.reason };
    const { holds, found } = judge(expect, seen.success, refs);
    if (holds === true) return { status: "verified" };
    return {
      status: holds === false ? "unmet" : "sent-unconfirmed",
      note: `After ${timeoutMs} ms ${found}`,
    };
  });

  const verdict = yield* Effect.gen(function* () {
    const first = yield* send(planFirst, surface.hasBackground(step) ? "background" : "real input");
    for (let last = first; last.remaining.length > 0;)
      last = yield* send(planNext(last.remaining, last.reading), last.means, last.remaining.at(-1));
    return yield* confirm(first.reading);
  }).pipe(
    Effect.catch((ended) =>
      Effect.succeed<Verdict>(
        used === undefined || wasSent(ended)
          ? toVerdict(ended)
          : {
              status: "interrupted",
              note: `The menu was opened, and nothing was chosen. ${ended.note}`,
            },
      ),
    ),
  );
  if (used === undefined) return { verdict, reading: latest };
  const foreground = (yield* surface.settle) ?? verdict.foreground;
  return {
    verdict: { ...verdict, technique: used, foreground },
    reading: latest,
  };
});

/** Runs steps in order, up to the first that is neither verified nor already satisfied. No input is ever repeated. */
export const runSteps = Effect.fnUntraced(function* (
  steps: ReadonlyArray<Step>,
  stage: Stage,
): Effect.fn.Return<Outcome> {
  const lines: Array<Line> = [];
  let latest: Reading | undefined;
  for (const step of steps) {
    const { verdict, reading } = yield* runStep(step, stage);
    lines.push({ kind: step.kind, ...verdict });
    latest = reading;
    if (!hasSucceeded(verdict)) break;
  }
  return { lines, reading: latest };
});
