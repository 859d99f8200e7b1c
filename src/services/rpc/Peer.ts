import { randomInt } from "node:crypto";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { describeCause } from "../../internal/Format.ts";
import { limitPassed } from "../../protocol/Errors.ts";
import { isWide } from "../../protocol/json/LazyJson.ts";
import { isObject, type JsonObject, nestsDeeperThan } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { CANCELLED, PROGRESS } from "../../protocol/Mcp.ts";
import { ACKNOWLEDGED } from "../../protocol/Modern.ts";
import {
  type Envelope,
  ErrorCode,
  type Frame,
  invalidParams,
  isRequestId,
  LinkClosed,
  notJson,
  type RequestId,
  RpcError,
  type Transport,
} from "../../protocol/Transport.ts";
import { IncomingRequests, type RequestHandler } from "./IncomingRequests.ts";
import { OutgoingRequests } from "./OutgoingRequests.ts";

export interface Options {
  /**
   * A client's mistakes are answered, and it is not read while it does not read. A server's
   * mistakes are skipped, and it is always read, or two full pipes would wait on each other.
   */
  readonly facing: "client" | "server";
  readonly onRequest: RequestHandler;
  readonly onNotification?: (
    method: string,
    params: JsonObject,
    about: RequestId | undefined,
  ) => void;
}

export interface Peer {
  readonly outgoing: OutgoingRequests;
  readonly incoming: IncomingRequests;
  readonly notify: (method: string, params?: object, about?: RequestId) => void;
  /** Waits while a new request would only pile up behind a full pipe or a flood. */
  readonly ready: Effect.Effect<void, LinkClosed>;
  readonly isReady: () => boolean;
  readonly closed: Effect.Effect<LinkClosed>;
  readonly closedWith: () => LinkClosed | undefined;
  readonly close: (reason: string) => void;
  /** Grows with every message, so it tells whether the other end is alive. */
  readonly messagesHeard: () => number;
}

/**
 * One end of a JSON-RPC conversation, with MCP's progress and cancellation. Unlike the SDK's, it has
 * no timeouts or resends of its own.
 */
export const make = Effect.fnUntraced(function* (
  transport: Transport,
  options: Options,
): Effect.fn.Return<Peer, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const limits = yield* Limits;
  const timing = yield* Timing;
  const facesClient = options.facing === "client";
  // A client outlives a daemon, and its late answer to the last one must fit no request of the next.
  const outgoing = new OutgoingRequests(transport, limits, facesClient ? randomInt(2 ** 30) : 0);
  // More than the runtime admits, so that it is the runtime that names the limit on calls.
  const incoming = new IncomingRequests(transport, options.onRequest, 2 * limits.callsInFlight);
  const ended = Deferred.makeUnsafe<LinkClosed>();
  const calm = Latch.makeUnsafe(true);
  let closedWith: LinkClosed | undefined;
  let messagesHeard = 0;

  const end = (closed: LinkClosed): void => {
    if (closedWith !== undefined) return;
    closedWith = closed;
    // First the owner, so that a caller who tries again at once is not given this peer.
    Deferred.doneUnsafe(ended, Effect.succeed(closed));
    outgoing.close(closed);
  };
  const close = (reason: string): void => end(new LinkClosed({ reason }));

  const complain = (id: RequestId | null, code: number, message: string): void => {
    if (facesClient) incoming.refuse(id, new RpcError({ code, message }));
  };

  const hear = (
    message: unknown,
    bytes: number,
    about: RequestId | undefined,
  ): Effect.Effect<void> | void => {
    if (!isObject(message)) {
      return complain(
        null,
        ErrorCode.invalidRequest,
        "A message must be one JSON object. Batches are not supported.",
      );
    }
    const { jsonrpc, id, method, params } = message;
    const answerTo = isRequestId(id) ? id : null;
    if (jsonrpc !== "2.0")
      return complain(answerTo, ErrorCode.invalidRequest, '"jsonrpc" must be "2.0".');
    messagesHeard++;
    if (method === undefined && (!facesClient || "result" in message || "error" in message))
      return outgoing.answer(message, bytes);
    if (typeof method !== "string")
      return complain(answerTo, ErrorCode.invalidRequest, '"method" must be a string.');
    // A client's calls are checked on their way. What a server says is written out as it is.
    const isTooDeep =
      !facesClient && bytes > 2 * limits.jsonDepth && nestsDeeperThan(params, limits.jsonDepth);
    const isTooWide = !facesClient && isWide(params);
    if (id === undefined)
      return isTooDeep || isTooWide
        ? undefined
        : hearNotification(method, isObject(params) ? params : {}, about);
    if (answerTo === null)
      return complain(null, ErrorCode.invalidRequest, '"id" must be a string or a number.');
    // Answers to a server that asks and never reads would pile up without bound.
    if (!facesClient && transport.isCongested()) return;
    if (isTooWide) return incoming.refuse(answerTo, invalidParams("params has too many members."));
    return isTooDeep
      ? incoming.refuse(answerTo, invalidParams(limitPassed("jsonDepth", limits).message))
      : incoming.serve(answerTo, method, params, about);
  };

  const hearNotification = (
    method: string,
    params: JsonObject,
    about: RequestId | undefined,
  ): void => {
    if (method === PROGRESS) outgoing.progress(params);
    else if (method === CANCELLED) {
      incoming.cancel(params.requestId);
      outgoing.endLongRunning(params.requestId);
    } else if (method === ACKNOWLEDGED) outgoing.acknowledge(params);
    else options.onNotification?.(method, params, about);
  };

  const tooLarge = facesClient
    ? limitPassed("argumentBytes", limits).message
    : `it sent a message that passed the limit "resultBytes" (${limits.resultBytes})`;

  const hearDropped = ({ id, kind }: Envelope): void => {
    if (kind === "response" && id !== undefined) outgoing.dropAnswer(id);
    else if (kind === "request" && id === undefined) return;
    else if (facesClient) complain(id ?? null, ErrorCode.invalidRequest, tooLarge);
    // Somebody is waiting for this answer, and there is no telling who.
    else if (kind === "response") close(tooLarge);
  };

  // It may be only a log line that quotes the answer, so the answer itself gets a while to follow.
  const hearGarbled = (envelope: Envelope | undefined): Effect.Effect<unknown> | void => {
    if (envelope?.kind !== "response" || !outgoing.noteGarbled(envelope.id)) return;
    const giveUp = Effect.sync(() => outgoing.answer({ id: envelope.id }, 0));
    return Effect.forkIn(Effect.delay(giveUp, timing.garbled), scope);
  };

  const watchFlood = Effect.map(Effect.timeoutOption(calm.await, timing.flood), (calmed) => {
    if (Option.isNone(calmed)) close(tooLarge);
  });

  const receive = (frame: Frame): Effect.Effect<unknown> | void => {
    switch (frame._tag) {
      case "Message":
        return hear(frame.value, frame.bytes, frame.about);
      case "NotJson":
        if (!facesClient) return hearGarbled(frame.envelope?.());
        return incoming.refuse(null, notJson());
      case "Failed":
        return outgoing.fail(frame.id, frame.error);
      case "Overflowing":
        if (facesClient) return;
        calm.closeUnsafe();
        return Effect.forkIn(watchFlood, scope, { startImmediately: true });
      case "Dropped":
        return hearDropped(frame);
      case "Recovered":
        return void calm.openUnsafe();
    }
  };

  const readAll = Effect.gen(function* () {
    while (true) {
      for (const frame of yield* transport.read) {
        if (closedWith !== undefined) return;
        if (facesClient && transport.isCongested()) yield* transport.drained;
        const work = receive(frame);
        if (work !== undefined) yield* work;
      }
    }
  }).pipe(
    Effect.catch((closed) => Effect.sync(() => end(closed))),
    // A peer that nobody reads would look alive, and answer nothing.
    Effect.catchDefect((defect) =>
      Effect.sync(() => close(`belay failed on one of its messages (${describeCause(defect)})`)),
    ),
  );

  yield* Effect.addFinalizer(() =>
    Effect.andThen(
      Effect.sync(() => close("belay closed the connection")),
      incoming.cancelAll,
    ),
  );
  yield* Effect.forkScoped(readAll);

  const closed = Deferred.await(ended);
  const isReady = (): boolean =>
    closedWith === undefined && calm.isOpen() && !transport.isCongested();
  const ready: Peer["ready"] = Effect.suspend(() => {
    if (closedWith !== undefined) return Effect.fail(closedWith);
    if (isReady()) return Effect.void;
    return Effect.andThen(
      Effect.raceFirst(Effect.andThen(calm.await, transport.drained), closed),
      ready,
    );
  });

  return {
    outgoing,
    incoming,
    notify: (method, params, about) =>
      transport.write({ jsonrpc: "2.0", method, ...(params && { params }) }, { about }),
    ready,
    isReady,
    closed,
    closedWith: () => closedWith,
    close,
    messagesHeard: () => messagesHeard,
  };
});
