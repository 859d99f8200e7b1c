import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import * as FiberSet from "effect/FiberSet";
import * as Latch from "effect/Latch";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { cutTo, describeCause } from "../../../../internal/Format.ts";
import { CallError, limitPassed } from "../../../../protocol/Errors.ts";
import { withDoubles } from "../../../../protocol/json/PlainJson.ts";
import { jsonBytes, type JsonObject } from "../../../../protocol/Json.ts";
import { Limits } from "../../../../protocol/Limits.ts";
import type { Progress } from "../../../../protocol/Mcp.ts";
import { RecentIds } from "../Link.ts";
import { framesOf } from "../wire/Chunks.ts";
import { type Dialect, FRAME_BYTES, LONGEST_MESSAGE, MAKA, Violation } from "../wire/Dialect.ts";
import { featuresOf } from "../wire/Epochs.ts";
import { onWire, type ProviderFrame } from "../wire/Frames.ts";
import type { JsonSocket } from "../wire/JsonSocket.ts";
import { toMakaResult } from "../wire/Results.ts";

const encodeError = Schema.encodeUnknownOption(Schema.toCodecJson(CallError));

/** The limit on an error's size: an oversized frame would end the link and all its calls. */
const LARGEST_ERROR_BYTES = FRAME_BYTES.belay - 64 * 1024;

export interface Steps {
  /** Sends `accepted`, and ends when the host has admitted the call. No effect may come before. */
  readonly accept: Effect.Effect<void>;
  readonly onProgress: (progress: Progress) => void;
}

/** An invocation's work. If it fails with a string, the host is told only that. */
export type Work = (steps: Steps) => Effect.Effect<JsonObject, CallError | string>;

export interface Invocations {
  readonly start: (invocationId: string, work: Work) => Violation | undefined;
  readonly admit: (invocationId: string) => Violation | undefined;
  /** Stops an invocation. No more frames are sent for it. */
  readonly stop: (invocationId: string) => void;
}

interface Invocation {
  readonly isAdmitted: Latch.Latch;
  isAccepted: boolean;
  fiber?: Fiber.Fiber<unknown>;
}

type Report = { current: number; total?: number; message?: string };

/** Converts progress for epoch 39, which wants rising integers out of a small fixed total. */
const makaReport = ({ progress, total }: Progress, last?: Report): Report | undefined => {
  if (total === undefined || !(total > 0)) return undefined;
  const isUsable = Number.isInteger(total) && total <= MAKA.progressTotal;
  const scale = last?.total ?? (isUsable ? total : MAKA.progressTotal);
  const current = Math.max(0, Math.min(scale, Math.floor((progress * scale) / total)));
  return current > (last?.current ?? -1) ? { current, total: scale } : undefined;
};

const belayReport = ({ progress, total, message }: Progress): Report => ({
  current: progress,
  ...(total !== undefined && { total }),
  ...(typeof message === "string" && message && { message: cutTo(message, LONGEST_MESSAGE) }),
});

/** The lender's half of each invocation on one link. All of them end with the scope. */
export const make = Effect.fnUntraced(function* (
  link: JsonSocket,
  dialect: Dialect,
  epoch: number,
): Effect.fn.Return<Invocations, never, Scope.Scope> {
  const run = yield* FiberSet.makeRuntime<never, void, never>();
  const limits = yield* Limits;
  const features = featuresOf(epoch);
  const live = new Map<string, Invocation>();
  const ended = new RecentIds();
  /** Invocations that gave up waiting, and whose `admitted` may still come. */
  const unanswered = new RecentIds();

  const forget = (invocationId: string): Invocation | undefined => {
    const invocation = live.get(invocationId);
    if (invocation === undefined) return undefined;
    live.delete(invocationId);
    ended.add(invocationId);
    if (invocation.isAccepted && !invocation.isAdmitted.isOpen()) unanswered.add(invocationId);
    return invocation;
  };

  const perform = (invocationId: string, own: Invocation, work: Work): Effect.Effect<void> => {
    const send = (frame: ProviderFrame): void => {
      if (live.has(invocationId)) link.write(onWire(frame));
    };
    let lastReport: Report | undefined;
    const steps: Steps = {
      accept: Effect.suspend(() => {
        own.isAccepted = true;
        const evidence = features.evidence && { admissionEvidence: { kind: "none" } };
        send({ kind: "accepted", invocationId, ...evidence });
        return own.isAdmitted.await;
      }),
      onProgress: (progress) => {
        if (
          !features.progress ||
          link.isCongested() ||
          ![progress.progress, progress.total ?? 0].map(Number).every(Number.isFinite)
        )
          return;
        const report =
          dialect === "maka"
            ? makaReport(withDoubles(progress), lastReport)
            : belayReport(progress);
        if (report !== undefined)
          send({ kind: "progress", invocationId, ...(lastReport = report) });
      },
    };

    const answer = Effect.fnUntraced(function* (result: JsonObject) {
      const shaped = dialect === "maka" ? toMakaResult(result) : Result.succeed(result);
      for (const frame of framesOf(invocationId, yield* Effect.fromResult(shaped)))
        yield* link.whenRoom(() => send(frame));
    });

    const refuse = (failure: unknown): void => {
      const error = dialect === "belay" ? Option.getOrUndefined(encodeError(failure)) : undefined;
      send({
        // To the host a call is accepted from that frame on, whether or not its answer has come.
        kind: own.isAccepted ? "failed" : "rejected",
        invocationId,
        message: cutTo(describeCause(failure).trim(), LONGEST_MESSAGE) || "It failed.",
        ...(error !== undefined && jsonBytes(error) <= LARGEST_ERROR_BYTES && { error }),
      });
    };

    return Effect.suspend(() =>
      live.size > limits.callsInFlight ? limitPassed("callsInFlight", limits) : work(steps),
    ).pipe(
      Effect.flatMap(answer),
      Effect.catchCause((cause) => Effect.sync(() => refuse(Cause.squash(cause)))),
      Effect.ensuring(Effect.sync(() => forget(invocationId))),
    );
  };

  return {
    start: (invocationId, work) => {
      if (live.has(invocationId) || ended.has(invocationId))
        return new Violation({ reason: "an invocation's id is used twice" });
      const invocation: Invocation = { isAdmitted: Latch.makeUnsafe(false), isAccepted: false };
      live.set(invocationId, invocation);
      invocation.fiber = run(perform(invocationId, invocation, work));
      return undefined;
    },
    admit: (invocationId) => {
      const invocation = live.get(invocationId);
      const isExpected = invocation?.isAccepted
        ? invocation.isAdmitted.openUnsafe()
        : unanswered.has(invocationId);
      return isExpected ? undefined : new Violation({ reason: "it admitted a call unasked" });
    },
    stop: (invocationId) => forget(invocationId)?.fiber?.interruptUnsafe(),
  };
});
