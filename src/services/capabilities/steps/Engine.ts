import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence } from "../../../internal/Format.ts";
import type { Output } from "../code/Output.ts";
import { Claims } from "./Claims.ts";
import type { Reading } from "./Node.ts";
import { hasChanged } from "./Observation.ts";
import type { Observation, ObservationState } from "./ObservationState.ts";
import { poll } from "./Poll.ts";
import { judge } from "./Postconditions.ts";
import { oneLine } from "./Quoting.ts";
import { hasSucceeded, type Line, toVerdict, type Verdict, wasSent } from "./Report.ts";
import { sendStep, type Stage, type Trace } from "./Sending.ts";
import { DEFAULT_TIMEOUT_MS, type Step } from "./Step.ts";
import type { Unreadable } from "./Surface.ts";
import { StepTiming } from "./Timing.ts";

export interface Outcome {
  readonly lines: ReadonlyArray<Line>;
  /** A reading from after the last input, if one was made. */
  readonly reading: Reading | undefined;
  /** Whether the last step was refused because nothing could be read. */
  readonly isUnreadable?: boolean | undefined;
}

/** Whether to wait for changes to settle. The first is often only the press or the focus. */
const restsAfterChange = (
  before: Reading,
  restMs: number,
  clock: Clock.Clock,
): ((reading: Reading) => boolean) => {
  let [last, changedAtMs] = [before, Infinity];
  return (reading) => {
    const nowMs = clock.currentTimeMillisUnsafe();
    if (hasChanged(last, reading)) [last, changedAtMs] = [reading, nowMs];
    return nowMs - changedAtMs >= restMs;
  };
};

/** Reads until the postcondition holds, or with none until what changed since `before` is at rest. */
const confirm = Effect.fnUntraced(function* (
  { expect, timeoutMs = DEFAULT_TIMEOUT_MS }: Step,
  { surface, refs }: Stage,
  trace: Trace,
  before: Reading | undefined,
): Effect.fn.Return<Verdict> {
  const observeMs = Duration.toMillis((yield* StepTiming).observe);
  const isAtRest = before && restsAfterChange(before, observeMs / 3, yield* Clock.Clock);
  const isDone = (seen: Result.Result<Reading, Unreadable>): boolean => {
    if (Result.isFailure(seen)) return seen.failure.isGone;
    return expect === undefined
      ? isAtRest?.(seen.success) === true
      : judge(expect, seen.success, refs).holds === true;
  };
  const waitMs = expect === undefined ? Math.min(timeoutMs, observeMs) : timeoutMs;
  const seen = yield* poll(Effect.result(surface.read(false)), isDone, waitMs);
  trace.latest = Result.getOrUndefined(seen);
  if (Result.isFailure(seen) && seen.failure.isLost === true)
    return { status: "unknown", note: seen.failure.reason };
  if (expect === undefined) return { status: "observed" };
  if (Result.isFailure(seen)) return { status: "sent-unconfirmed", note: seen.failure.reason };
  const { holds, found, node } = judge(expect, seen.success, refs);
  trace.judged = node;
  if (holds === true) return { status: "verified" };
  return {
    status: holds === false ? "unmet" : "sent-unconfirmed",
    note: `After ${timeoutMs} ms ${found}`,
  };
});

/** Runs a `wait` step. It sends nothing, so a condition that already holds is enough. */
const wait = (step: Step, stage: Stage, trace: Trace): Effect.Effect<Verdict> =>
  Effect.map(confirm(step, stage, trace, undefined), (verdict) =>
    verdict.status === "sent-unconfirmed" ? { ...verdict, status: "unmet" } : verdict,
  );

const runStep = Effect.fnUntraced(function* (
  step: Step,
  stage: Stage,
  trace: Trace,
): Effect.fn.Return<Verdict> {
  if (step.kind === "wait") return yield* wait(step, stage, trace);
  const verdict = yield* Effect.matchEffect(sendStep(step, stage, trace), {
    onSuccess: (before) => confirm(step, stage, trace, before),
    onFailure: (ended) =>
      Effect.succeed<Verdict>(
        trace.used === undefined || wasSent(ended)
          ? toVerdict(ended)
          : { status: "interrupted", note: `It was opened, and nothing was chosen. ${ended.note}` },
      ),
  });
  if (trace.used === undefined) return verdict;
  return {
    ...verdict,
    technique: trace.used,
    foreground: (yield* stage.surface.settle) ?? verdict.foreground,
  };
});

/** Checks again after the page's requests end, since it may undo a change that its server refuses. */
const confirmAgain = Effect.fnUntraced(function* (
  { expect }: Step,
  { surface, refs }: Stage,
  trace: Trace,
): Effect.fn.Return<string | undefined> {
  if (trace.used === undefined || !(yield* surface.awaitWork ?? Effect.succeed(false))) return;
  trace.latest = Result.getOrUndefined(yield* Effect.result(surface.read(false)));
  // What only came or went may well do so for a moment.
  if (expect === undefined || expect.exists !== undefined || trace.latest === undefined) return;
  const { holds, found, node } = judge(expect, trace.latest, refs);
  return holds === false && (node !== undefined || expect.before !== undefined) ? found : undefined;
});

/** Runs steps in order, as long as each is verified or already satisfied, and stays so. No input is ever repeated. */
export const runSteps = Effect.fnUntraced(function* (
  steps: ReadonlyArray<Step>,
  stage: Stage,
): Effect.fn.Return<Outcome> {
  const lines: Array<Line> = [];
  const claims = new Claims();
  const markUndone = (index: number, when: string, found: string): void => {
    lines[index] = {
      ...(lines[index] as Line),
      status: "undone",
      note: `It held, but ${when} ${found}`,
    };
  };
  let trace: Trace = {};
  for (const [index, step] of steps.entries()) {
    const verdict = yield* runStep(step, stage, (trace = { isFollowing: index > 0 }));
    lines.push({ kind: step.kind, ...verdict });
    const isLast = index === steps.length - 1;
    const found =
      isLast && hasSucceeded(verdict) ? yield* confirmAgain(step, stage, trace) : undefined;
    if (found !== undefined) markUndone(index, "once the page had its answer", found);

    if (hasSucceeded(verdict)) claims.withdraw(trace.judged);
    if (index > 0 && trace.sent !== undefined) {
      if (trace.latest === undefined && verdict.status === "interrupted")
        trace.latest = Result.getOrUndefined(yield* Effect.result(stage.surface.read(false)));
      const undone = trace.latest && claims.review(trace.sent, trace.latest, hasSucceeded(verdict));
      for (const [earlier, now] of undone ?? [])
        markUndone(earlier, `after step ${index + 1}`, now);
    }
    if (!lines.every(hasSucceeded)) break;
    claims.add(index, step.expect, trace.judged);
  }
  return { lines, reading: trace.latest, isUnreadable: trace.isUnreadable };
});

export interface Acted {
  readonly lines: ReadonlyArray<Line>;
  readonly shown: ReadonlyArray<Output | string>;
}

/** Runs steps on what has been observed, and gives their lines with the next observation. */
export const actOn = Effect.fnUntraced(function* (
  observations: ObservationState,
  seen: Observation,
  steps: ReadonlyArray<Step>,
  stage: Omit<Stage, "refs" | "screenshot">,
): Effect.fn.Return<Acted> {
  const { surface } = stage;
  const { lines, reading: last, isUnreadable } = yield* runSteps(steps, { ...stage, ...seen });
  const skipped = steps.length - lines.length;
  const notes =
    skipped === 0
      ? []
      : [`${skipped === 1 ? "The last step was" : `The last ${skipped} steps were`} not run.`];

  // After an outcome that is unknown, the model has to look for itself. A hung surface is not waited for twice.
  if (lines.at(-1)?.status === "unknown" || isUnreadable === true)
    return { lines, shown: [...notes, "Look again before acting."] };
  const read =
    last === undefined ? yield* Effect.result(surface.read(false)) : Result.succeed(last);
  if (Result.isFailure(read)) {
    const { reason, isGone } = read.failure;
    if (reason !== lines.at(-1)?.note) notes.push(asSentence(oneLine(reason)));
    return { lines, shown: isGone ? notes : [...notes, "Look again before acting."] };
  }
  const reading = read.success;
  if (reading.place !== seen.reading.place)
    notes.push(
      reading.heading === seen.reading.heading
        ? "It has another document now, with new refs."
        : `Now following ${reading.heading}.`,
    );
  const refresh = steps
    .slice(0, lines.length)
    .findLast((step) => step.refresh !== undefined)?.refresh;
  const since = refresh === undefined || refresh === "image" ? seen.reading : undefined;
  return {
    lines,
    shown: [
      ...notes,
      yield* observations.show(surface, reading, { mode: refresh ?? "text", since }),
    ],
  };
});
