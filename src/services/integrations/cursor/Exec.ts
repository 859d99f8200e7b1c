import * as Effect from "effect/Effect";
import { asSentence } from "../../../internal/Format.ts";
import { type CallError, Interrupted } from "../../../protocol/Errors.ts";
import type { Tools } from "./Options.ts";
import type { ExecAnswer } from "./wire/Messages.ts";

const LONGEST_CALL_ID = 200;

export interface ExecContext {
  readonly tools: Tools;
  readonly sessionId: string;
  /** Ends when the server aborts this request, or the turn is given up. */
  readonly cancel: Effect.Effect<void>;
}

/** A request that belay serves from the runtime. */
export interface Exec {
  readonly run: (context: ExecContext) => Effect.Effect<ExecAnswer, CallError>;
  /** This request kind's failure answer. */
  readonly failed: (error: string) => ExecAnswer;
  /** Whether it acts on the screen, where order matters. */
  readonly isOnScreen?: boolean;
}

/** An error as text for the model. A server's own error gets a prefix that says whose it is. */
export const inWords = (error: CallError): string =>
  error._tag === "ServerError"
    ? `The server answered with error ${error.code}: ${asSentence(error.message)}`
    : error.message;

/** Runs a wait that sends no call, and drops it if the request is cancelled. */
export const unlessCancelled = <A>(
  wait: Effect.Effect<A, CallError>,
  { cancel }: ExecContext,
): Effect.Effect<A, CallError> =>
  Effect.raceFirst(
    Effect.andThen(
      cancel,
      Effect.failSync(() => new Interrupted({ by: "cancel", delivery: "not-sent" })),
    ),
    wait,
  );

export const asCallId = (toolCallId: string): string | undefined =>
  toolCallId.slice(0, LONGEST_CALL_ID) || undefined;

export const textOrNothing = (value: unknown): string | undefined =>
  typeof value === "string" ? value : undefined;
