import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Child } from "../../actor/Supervisor.ts";
import type { Secrets } from "../../native/Tail.ts";
import {
  type CallError,
  ConnectionLost,
  InvalidResult,
  LimitExceeded,
  ServerError,
  Unavailable,
} from "../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { LinkClosed } from "../../protocol/Link.ts";
import type { ListKind } from "../../protocol/Mcp.ts";
import { methodNotFound } from "../rpc/Incoming.ts";
import type { RequestError } from "../rpc/Outgoing.ts";
import * as Peer from "../rpc/Peer.ts";
import type { CallContext, Request } from "../runtime/Capability.ts";
import { describeSilence, shakeHands } from "./Handshake.ts";
import * as Lister from "./Lister.ts";
import * as Probe from "./Probe.ts";
import type { ServerLink } from "./ProcessLink.ts";

export type StartError = Unavailable | LimitExceeded;

/** One life of one server. */
export interface Connection extends Child<StartError> {
  readonly pid: number | undefined;
  readonly listed: (kind: ListKind, afresh?: boolean) => Effect.Effect<void, Unavailable>;
  readonly isReady: () => boolean;
  readonly ready: Effect.Effect<void, ConnectionLost>;
  readonly send: (
    request: Request,
    context: CallContext,
    callTimeout: Duration.Duration,
  ) => Effect.Effect<JsonObject, CallError>;
}

export const connect = Effect.fnUntraced(function* <R>(options: {
  readonly capability: string;
  readonly secrets: Secrets;
  readonly open: Effect.Effect<ServerLink, LinkClosed | LimitExceeded, R>;
  readonly timeout: Duration.Duration;
  readonly onFetched: (kind: ListKind, fetched: Lister.Fetched) => Effect.Effect<void>;
}): Effect.fn.Return<Connection, StartError, Scope.Scope | R> {
  const { capability, timeout, onFetched, secrets } = options;
  const limits = yield* Limits;
  const unavailable = ({ reason }: { readonly reason: string }): Unavailable =>
    new Unavailable({ capability, reason });
  let opened: ServerLink | undefined;
  let lister: Lister.Lister | undefined;
  let hasAnswered = false;
  const explain = (reason: string): string => opened?.explain?.(reason) ?? reason;

  const { peer, features } = yield* Effect.gen(function* () {
    opened = yield* options.open;
    const started = yield* Peer.make(opened, {
      facing: "server",
      onRequest: (method) => Effect.fail(methodNotFound(method)),
      onNotification: (method) => lister?.onNotification(method),
    });
    return { peer: started, features: yield* shakeHands(started, limits, secrets) };
  }).pipe(
    Effect.timeoutOrElse({
      duration: timeout,
      orElse: () =>
        Effect.fail(new LinkClosed({ reason: explain(describeSilence("initialize", timeout)) })),
    }),
    Effect.catchTag("LinkClosed", (closed) => Effect.fail(unavailable(closed))),
  );
  const { suspect } = yield* Probe.make(peer, (reason) => peer.close(explain(reason)));
  lister = yield* Lister.make({
    peer,
    features,
    timeout,
    onFetched,
    onSilence: suspect(Duration.zero),
    secrets,
  });
  const { listed } = lister;

  const toCallError = (error: RequestError): CallError => {
    hasAnswered ||= error._tag === "RpcError";
    switch (error._tag) {
      case "RpcError":
        return new ServerError({ code: error.code, message: error.message, data: error.data });
      case "LinkClosed":
        return new ConnectionLost({ capability, reason: error.reason, delivery: "unknown" });
      case "RequestFailed":
        return error.delivery === "not-sent"
          ? unavailable(error)
          : new ConnectionLost({ capability, reason: error.reason, delivery: "unknown" });
      case "AnswerTooLarge":
        return new LimitExceeded({
          limit: error.limit,
          maximum: limits[error.limit],
          delivery: "unknown",
        });
      case "AnswerMalformed":
        return new InvalidResult({
          reason: `"${capability}" answered with a line that is not valid JSON, or has neither a result nor an error`,
        });
    }
  };

  const lostUnsent = ({ reason }: LinkClosed): ConnectionLost =>
    new ConnectionLost({ capability, reason, delivery: "not-sent" });

  const send: Connection["send"] = ({ method, params }, context, callTimeout) =>
    Effect.suspend(() => {
      const closed = peer.closedWith();
      if (closed !== undefined) return Effect.fail(lostUnsent(closed));
      return peer.outgoing
        .request(method, params, {
          sizeLimit: "resultBytes",
          onProgress: context.onProgress,
          cancelReason: () => cancelReason(context.stoppedBy()),
        })
        .pipe(
          Effect.onInterrupt(() =>
            // Clients often give up sooner than belay would, so a cancel is a reason to look too.
            suspect(hasRunOut(context.stoppedBy(), callTimeout) ? Duration.zero : callTimeout),
          ),
          Effect.matchEffect({
            onFailure: (error) => Effect.fail(toCallError(error)),
            onSuccess: (result) => {
              hasAnswered = true;
              return checkOutline(capability, method, result);
            },
          }),
        );
    });

  return {
    pid: opened?.pid,
    died: Effect.map(peer.closed, unavailable),
    hasWorked: () => hasAnswered,
    listed: (kind, afresh) => Effect.mapError(listed(kind, afresh), unavailable),
    isReady: peer.isReady,
    ready: Effect.mapError(peer.ready, lostUnsent),
    send,
  };
});

// The caller's own, shorter, deadline says nothing about the server.
const hasRunOut = (stoppedBy: CallError | undefined, callTimeout: Duration.Duration): boolean =>
  stoppedBy?._tag === "DeadlineExceeded" && stoppedBy.afterMs >= Duration.toMillis(callTimeout);

const cancelReason = (stoppedBy: CallError | undefined): string =>
  stoppedBy?._tag === "Interrupted" ? stoppedBy.by : "deadline";

const RESULT_LISTS = {
  "tools/call": "content",
  "resources/read": "contents",
  "prompts/get": "messages",
};

/** Checks only the one list that every caller reads. All else passes through untouched. */
const checkOutline = (
  capability: string,
  method: Request["method"],
  result: JsonObject,
): Effect.Effect<JsonObject, InvalidResult> => {
  const key = RESULT_LISTS[method];
  const list = result[key];
  if (list === undefined && method === "tools/call")
    return Effect.succeed({ ...result, content: [] });
  if (Array.isArray(list) && list.every(isObject)) return Effect.succeed(result);
  return Effect.fail(
    new InvalidResult({ reason: `"${key}" from "${capability}" is not a list of objects` }),
  );
};
