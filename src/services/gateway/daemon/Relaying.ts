import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { CallError, ServerError } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { LogLevel } from "../../../protocol/Mcp.ts";
import { RpcError } from "../../../protocol/Transport.ts";
import type { Request } from "../../runtime/Capability.ts";
import type { Published } from "../../runtime/CatalogEntry.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";

// What `serve` and the daemon say to each other about the capabilities that the daemon holds. Both are
// of one build, so nothing is checked. A call is known by its `callId`.

export const Relay = {
  /** Requests from `serve`. A call's result is the response itself, so that its bytes pass through. */
  call: "belay/call",
  update: "belay/update",
  discover: "belay/discover",
  /** Sent when a gated call is ready in the daemon, which dispatches it only on `go`. */
  ready: "belay/ready",
  go: "belay/go",
  edited: "belay/edited",
  published: "belay/published",
  warning: "belay/warning",
  /** A server's question, and its notification, for the client. */
  ask: "belay/ask",
  tell: "belay/tell",
  updated: "belay/updated",
  subscriptionLost: "belay/subscriptionLost",
  unsubscribe: "belay/unsubscribe",
} as const;

export const THE_DAEMON = "the daemon";

export interface PackedClient extends Pick<
  ClientHandle,
  "capabilities" | "info" | "defaultLogLevel" | "continuation"
> {
  readonly logLevel: LogLevel | undefined;
}

export interface RelayedCall {
  readonly method: Request["method"];
  readonly capability: string;
  readonly callId: string;
  readonly turnId: string | undefined;
  readonly caller: PackedClient | undefined;
  readonly isGated: boolean;
  readonly arguments: JsonObject | undefined;
  /** The rest of the request's params. */
  readonly params: JsonObject;
}

/** The lists of a capability that have changed. */
export interface Publication extends Published {
  readonly capability: string;
  readonly edits: number;
  readonly isQuiet: boolean;
}

export const packCaller = (caller: ClientHandle | undefined): PackedClient | undefined => {
  if (caller === undefined) return undefined;
  const { capabilities, info, defaultLogLevel, continuation } = caller;
  return { capabilities, info, defaultLogLevel, continuation, logLevel: caller.logLevel() };
};

export const unpackCaller = (
  packed: PackedClient | undefined,
  reach: Pick<ClientHandle, "ask" | "notify">,
): ClientHandle | undefined => packed && { ...packed, ...reach, logLevel: () => packed.logLevel };

const Failure = Schema.suspend(() => Schema.toCodecJson(CallError));

const CALL_FAILED = 1;

export const packFailure = (error: CallError): Effect.Effect<never, RpcError> => {
  // The error as it came holds its data already, and that may be large.
  const isTwice = error._tag === "ServerError" && error.original !== undefined;
  const { code, message, original } = error as ServerError;
  const data = Schema.encodeSync(Failure)(
    isTwice ? new ServerError({ code, message, original }) : error,
  );
  return new RpcError({ code: CALL_FAILED, message: error._tag, data });
};

/** Decodes a call's error. Undefined if the relayed request itself failed. */
export const unpackFailure = (refusal: {
  readonly code?: number;
  readonly data?: unknown;
}): CallError | undefined =>
  refusal.code === CALL_FAILED ? Schema.decodeUnknownSync(Failure)(refusal.data) : undefined;
