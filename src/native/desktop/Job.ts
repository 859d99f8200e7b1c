import * as Effect from "effect/Effect";
import { describeCause } from "../../internal/Format.ts";
import {
  afterInput,
  refused,
  type RequestHead,
  type Window,
  WorkerFailure,
} from "../../protocol/Worker.ts";
import { isStopped } from "../files/StopFile.ts";
import type { Attempt, Backend } from "./Backend.ts";
import type { LastAction } from "./Focus.ts";

/** What a worker keeps between requests. */
export interface Memory {
  lastAction?: LastAction;
  /** Set if the hotkey was pressed but the stop file could not be created. */
  isStopped?: boolean;
}

/** One request, and how far it has got. */
export interface Job extends RequestHead {
  readonly backend: Backend;
  readonly memory: Memory;
  /** Time spent starting the backend, which is taken off the deadline. */
  readonly startUpMs: number;
  /** The latest window list. */
  listed?: ReadonlyArray<Window>;
  /** Set just before anything that may have an effect. */
  maySend: boolean;
}

export const checkStop = (job: Job): Attempt<void> =>
  Effect.suspend(() =>
    job.memory.isStopped === true || isStopped(job.stopFile)
      ? new WorkerFailure({
          failure: "stopped",
          reason: "the emergency stop is on, until the user runs `belay resume`",
        })
      : Effect.void,
  );

/** Applies a deadline. A timeout or defect becomes `refused`, or `after-input` if input may have been sent. */
export const within =
  (job: Job, deadlineMs: number) =>
  <A>(work: Attempt<A>): Attempt<A> => {
    const broken = (reason: string): Attempt<never> =>
      job.maySend ? afterInput(reason) : refused(reason);
    return work.pipe(
      Effect.catchDefect((defect) => broken(`the worker failed: ${describeCause(defect)}`)),
      Effect.timeoutOrElse({
        duration: deadlineMs - job.startUpMs,
        orElse: () =>
          broken(`the desktop did not answer within ${Math.round(deadlineMs / 1000)} s`),
      }),
    );
  };

/** Asks until the answer is yes, or the time is up. */
export const eventually = Effect.fnUntraced(function* <R>(
  question: Effect.Effect<boolean, WorkerFailure, R>,
  patienceMs: number,
) {
  const endMs = performance.now() + patienceMs;
  while (!(yield* question)) {
    if (performance.now() >= endMs) return false;
    yield* Effect.sleep(20);
  }
  return true;
});
