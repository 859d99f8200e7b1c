import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import {
  CallError,
  ConnectionLost,
  limitPassed,
  NotAccepted,
  ToolCrashed,
} from "../../../../protocol/Errors.ts";
import { jsonBytes, type JsonObject, nestsDeeperThan } from "../../../../protocol/Json.ts";
import type { LimitValues } from "../../../../protocol/Limits.ts";
import type { Progress } from "../../../../protocol/Mcp.ts";
import { Assembly } from "../wire/Chunks.ts";
import { type Dialect, MAKA, Violation } from "../wire/Dialect.ts";
import type { ProviderFrame } from "../wire/Frames.ts";
import { readResult } from "../wire/Results.ts";

const decodeError = Schema.decodeUnknownOption(Schema.toCodecJson(CallError));

export type Answer = Extract<ProviderFrame, { invocationId: string }>;

type Phase = "dispatched" | "accepted" | "chunks" | "over";

const EXPECTED: Readonly<Record<Phase, ReadonlyArray<Answer["kind"]>>> = {
  dispatched: ["accepted", "rejected"],
  accepted: ["failed", "progress", "result", "result_start"],
  chunks: ["failed", "progress", "result_chunk"],
  over: [],
};

export interface Terms {
  readonly capability: string;
  readonly limits: LimitValues;
  readonly onProgress: ((progress: Progress) => void) | undefined;
}

/** The host's half of one invocation: what the lender may say next, and how it has ended. */
export class Invocation {
  readonly #dialect: Dialect;
  readonly #settings: Terms;
  readonly #acceptance = Deferred.makeUnsafe<void, CallError>();
  readonly #outcome = Deferred.makeUnsafe<JsonObject, CallError>();
  #phase: Phase = "dispatched";
  #assembly: Assembly | undefined;
  #lastProgress: Progress | undefined;
  /** Whether the lender has sent its final frame, and so needs no `cancel`. */
  isAnswered = false;

  readonly accepted: Effect.Effect<void, CallError> = Deferred.await(this.#acceptance);
  readonly outcome: Effect.Effect<JsonObject, CallError> = Deferred.await(this.#outcome);

  constructor(dialect: Dialect, settings: Terms) {
    this.#dialect = dialect;
    this.#settings = settings;
  }

  get isOver(): boolean {
    return this.#phase === "over";
  }

  lose(reason: string): void {
    const delivery = this.#phase === "dispatched" ? "not-sent" : "unknown";
    this.#fail(new ConnectionLost({ capability: this.#settings.capability, reason, delivery }));
  }

  receive(frame: Answer): Violation | void {
    if (this.#phase === "over") return;
    if (!EXPECTED[this.#phase].includes(frame.kind))
      return new Violation({ reason: `a "${frame.kind}" frame is out of turn` });
    switch (frame.kind) {
      case "accepted":
        this.#phase = "accepted";
        return void Deferred.doneUnsafe(this.#acceptance, Effect.void);
      case "rejected":
      case "failed":
        this.isAnswered = true;
        // Epoch 39 has no other way for a tool to answer with an error.
        return frame.kind === "failed" && this.#dialect === "maka"
          ? this.#succeed({ content: [{ type: "text", text: frame.message }], isError: true })
          : this.#fail(errorOf(frame));
      case "progress":
        return this.#report({
          progress: frame.current,
          total: frame.total,
          message: frame.message,
        });
      case "result": {
        const bytes = jsonBytes(frame.result ?? null);
        if (this.#dialect === "maka" && bytes > MAKA.inlineBytes)
          return new Violation({ reason: "a result that large has to come in chunks" });
        return this.#fits(bytes) ? this.#finish(frame.result) : undefined;
      }
      case "result_start":
        return this.#begin(frame.byteLength, frame.chunkCount);
      case "result_chunk": {
        const added = this.#assembly?.add(frame.index, frame.data) ?? Result.succeed(undefined);
        if (Result.isFailure(added)) return added.failure;
        return added.success && this.#finish(added.success.value);
      }
    }
  }

  #begin(byteLength: number, chunkCount: number): Violation | void {
    if (this.#dialect === "maka" && byteLength > MAKA.resultBytes)
      return new Violation({ reason: `a result is over ${MAKA.resultBytes} bytes` });
    const assembly = Assembly.start(byteLength, chunkCount);
    if (Result.isFailure(assembly)) return assembly.failure;
    if (!this.#fits(byteLength)) return;
    this.#assembly = assembly.success;
    this.#phase = "chunks";
  }

  #report(report: Progress): Violation | void {
    const { progress, total = 0 } = report;
    const last = this.#lastProgress;
    this.#lastProgress = report;
    if (this.#dialect === "maka") {
      const isSteady = last === undefined || (total === last.total && progress >= last.progress);
      if (!isSteady || total < 1 || total > MAKA.progressTotal || progress > total)
        return new Violation({ reason: "its progress falls, or does not fit its total" });
      if (progress === last?.progress) return;
    }
    this.#settings.onProgress?.(report);
  }

  #fits(bytes: number): boolean {
    const { limits } = this.#settings;
    if (bytes > limits.resultBytes) this.#fail(limitPassed("resultBytes", limits, "unknown"));
    return bytes <= limits.resultBytes;
  }

  #finish(value: unknown): Violation | void {
    const { limits } = this.#settings;
    this.isAnswered = true;
    if (nestsDeeperThan(value, limits.jsonDepth))
      return this.#fail(limitPassed("jsonDepth", limits, "unknown"));
    const result = readResult(this.#dialect, value);
    return Result.isFailure(result) ? result.failure : this.#succeed(result.success);
  }

  #succeed(result: JsonObject): void {
    this.#phase = "over";
    Deferred.doneUnsafe(this.#outcome, Effect.succeed(result));
  }

  #fail(error: CallError): void {
    this.#phase = "over";
    Deferred.doneUnsafe(this.#outcome, Effect.fail(error));
    Deferred.doneUnsafe(this.#acceptance, Effect.fail(error));
  }
}

/** Decodes a lender's error. An error that this belay does not know is reduced to its message. */
const errorOf = (frame: Extract<Answer, { kind: "rejected" | "failed" }>): CallError => {
  const own = Option.getOrUndefined(decodeError(frame.error));
  if (frame.kind === "failed")
    return own ?? new ToolCrashed({ delivery: "unknown", cause: frame.message });
  return own?.delivery === "not-sent" ? own : new NotAccepted({ cause: frame.message });
};
