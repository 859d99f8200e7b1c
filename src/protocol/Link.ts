import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Undelivered } from "./Errors.ts";

export type RequestId = string | number;

export const isRequestId = (value: unknown): value is RequestId =>
  typeof value === "string" || typeof value === "number";

export const ErrorCode = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  resourceNotFound: -32002,
} as const;

/** A JSON-RPC error, to send or as received. */
export class RpcError extends Data.TaggedError("RpcError")<{
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}> {}

export class LinkClosed extends Data.TaggedError("LinkClosed")<{ readonly reason: string }> {}

/** One request will get no answer, and the link goes on. */
export class RequestFailed extends Data.TaggedError("RequestFailed")<{
  readonly reason: string;
  readonly delivery: Undelivered;
}> {}

/** What is known of a message that was too large to keep. */
export interface Envelope {
  readonly id: RequestId | undefined;
  readonly kind: "request" | "response" | undefined;
}

/** A message that is too large comes as `Overflowing`, `Dropped` and `Recovered`, in that order. */
export type Frame =
  | { readonly _tag: "Message"; readonly value: unknown; readonly bytes: number }
  | { readonly _tag: "NotJson"; readonly envelope?: () => Envelope }
  | { readonly _tag: "Failed"; readonly id: RequestId; readonly error: RequestFailed }
  | { readonly _tag: "Overflowing" }
  | ({ readonly _tag: "Dropped" } & Envelope)
  | { readonly _tag: "Recovered" };

/** Carries JSON messages both ways. Little is read ahead of `read`, which gives backpressure. */
export interface Link {
  readonly read: Effect.Effect<ReadonlyArray<Frame>, LinkClosed>;
  readonly write: (message: object) => void;
  /** True while the other end is far behind in reading, or the link is about to close. */
  readonly isCongested: () => boolean;
  /** Ends when the link is no longer congested, or has broken. */
  readonly drained: Effect.Effect<void>;
}
