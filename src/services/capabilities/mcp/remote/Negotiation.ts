import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import { isObject, type JsonObject } from "../../../../protocol/Json.ts";
import { Limits } from "../../../../protocol/Limits.ts";
import { SESSION_HEADER } from "../../../../protocol/McpHeaders.ts";
import type { RemoteAddress } from "../../../../protocol/RemoteAddress.ts";
import { ErrorCode } from "../../../../protocol/Transport.ts";
import type { Channel, Conversation } from "./Conversation.ts";
import type { Endpoint, Refused } from "./Endpoint.ts";
import { Unreachable } from "./Http.ts";
import * as LegacySse from "./LegacySse.ts";
import * as StreamableHttp from "./StreamableHttp.ts";

/** How a server with only the older transport answers the first POST. */
const ASKS_FOR_SSE = new Set([400, 404, 405]);

const isModernRefusal = ({ body }: Refused): boolean =>
  isObject(body) &&
  isObject(body.error) &&
  (body.error.code === ErrorCode.unsupportedRevision ||
    body.error.code === ErrorCode.headerMismatch);

export interface Transport {
  readonly send: Channel;
  /** To be run once the handshake is over. */
  readonly listen: Effect.Effect<void>;
  readonly hasSession: () => boolean;
  readonly endSession: Effect.Effect<void>;
}

/** Lets the reply to `initialize` decide which transport the server has. */
export const make = Effect.fnUntraced(function* (
  { url, type }: { readonly url: URL; readonly type: RemoteAddress["type"] },
  endpoint: Endpoint,
  conversation: Conversation,
): Effect.fn.Return<Transport, never, Scope.Scope> {
  // Its own, so that a stream opened later still closes after the last cancellations.
  const scope = yield* Scope.fork(yield* Effect.scope);
  const limits = yield* Limits;
  const maxBytes = Math.max(limits.resultBytes, limits.catalogBytes);
  const streamable = StreamableHttp.make(endpoint, conversation, maxBytes);
  let legacy: Channel | undefined;

  const greetOverSse: Channel = (message) =>
    Effect.flatMap(
      Scope.provide(LegacySse.open(url, endpoint, conversation, maxBytes), scope),
      (opened) => (legacy = opened)(message),
    );

  const greet = (message: JsonObject): ReturnType<Channel> => {
    if (type === "sse") return greetOverSse(message);
    return Effect.catchTag(streamable.send(message), "Refused", (refused) => {
      if (type === "http" || !ASKS_FOR_SSE.has(refused.status) || isModernRefusal(refused))
        return Effect.fail(refused);
      return Effect.catchTag(
        greetOverSse(message),
        "Refused",
        ({ reason }) =>
          new Unreachable({
            reason: `${refused.reason}, and when asked for SSE ${reason}. Check its "url"`,
          }),
      );
    });
  };

  const hasSessionId = (): boolean => SESSION_HEADER in endpoint.sessionHeaders;

  return {
    send: (message, routing) =>
      (message.method === "initialize" ? greet : (legacy ?? streamable.send))(message, routing),
    listen: Effect.suspend(() => (legacy === undefined ? streamable.listen : Effect.void)),
    hasSession: () => legacy !== undefined || hasSessionId(),
    endSession: Effect.suspend(() => (hasSessionId() ? endpoint.endSession : Effect.void)),
  };
});
