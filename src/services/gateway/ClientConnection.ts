import type * as Effect from "effect/Effect";
import type { JsonObject } from "../../protocol/Json.ts";
import { type Progress, PROGRESS } from "../../protocol/Mcp.ts";
import { metaOf } from "../../protocol/Modern.ts";
import type { ServerRequest } from "../../protocol/ServerRequests.ts";
import { isRequestId, type RequestId, type RpcError } from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import type { ServedView } from "../runtime/View.ts";
import type { LongResults } from "./LongResults.ts";
import type { TaskRecords } from "./TaskRecords.ts";

/** One client's connection, and the session behind it. `about` is the client's request that a message belongs to. */
export interface ClientConnection {
  readonly view: ServedView;
  readonly sessionId: string;
  readonly cwd: string;
  /** Records the current client, for servers that its handshake or its lists start. */
  readonly introduce: (caller: ClientHandle) => void;
  readonly notify: (method: string, params: JsonObject | undefined, about?: RequestId) => void;
  /** Like `notify`, but the message is dropped if the client is behind in reading. */
  readonly advise: (method: string, params: JsonObject, about: RequestId) => void;
  readonly ask: (question: ServerRequest, about: RequestId) => Effect.Effect<JsonObject, RpcError>;
  readonly drained: Effect.Effect<void>;
  /** Completes just before the conversation ends. */
  readonly ending: Effect.Effect<void>;
  readonly isEnding: () => boolean;
  /** Keeps the session from expiring, until the function that it returns is called. */
  readonly keepAlive: () => () => void;
  readonly taskRecords: TaskRecords | undefined;
  readonly longResults: LongResults;
}

export type Answer = (
  method: string,
  params: JsonObject,
  id: RequestId,
) => Effect.Effect<object, RpcError>;

/** Undefined if the request did not ask for progress. */
export const progressOf = (
  connection: ClientConnection,
  params: JsonObject,
  id: RequestId,
): ((progress: Progress) => void) | undefined => {
  const { progressToken } = metaOf(params);
  return isRequestId(progressToken)
    ? (progress) => connection.advise(PROGRESS, { progressToken, ...progress }, id)
    : undefined;
};
