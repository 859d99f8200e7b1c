import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Timing } from "../../actor/Timing.ts";
import type { StreamLink } from "../../native/StreamLink.ts";
import { CLOSING, EDITED, RELAY_METHODS, WARNING } from "../../protocol/Daemon.ts";
import {
  type CallError,
  ConnectionLost,
  Interrupted,
  limitPassed,
  Unavailable,
} from "../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import {
  asJson,
  ErrorCode,
  type Frame,
  isRequestId,
  notJson,
  type RequestId,
  RpcError,
} from "../../protocol/Link.ts";
import { CANCELLED } from "../../protocol/Mcp.ts";
import { dressResult, isModernRequest, LISTEN, metaOf } from "../../protocol/Modern.ts";
import { asSentence } from "../../protocol/Wording.ts";
import { forRound, toErrorResult, toRpcError } from "../gateway/Outcome.ts";
import { methodNotFound } from "../rpc/Incoming.ts";
import type { DaemonLink } from "./Client.ts";
import { Standing } from "./Standing.ts";

const THE_DAEMON = "the daemon";

/** Those that have no effect twice that they do not have once, and so can be asked again. */
const HARMLESS =
  /^(initialize|ping|server\/discover|logging\/setLevel|resources\/(un)?subscribe|.*\/list)$/;

const RESTART_NOTE = {
  type: "text",
  text: "[belay] belay's daemon has been restarted, and every server with it. Whatever they held only in memory is gone.",
};

export interface Options<R> {
  /** Fails with why not. */
  readonly reconnect: Effect.Effect<DaemonLink, string, Scope.Scope | R>;
  readonly warn: (message: string) => void;
  /** Runs for as long as the relay does, and gives it the packed settings after each edit. */
  readonly followEdits: (onEdit: (settings: object) => Effect.Effect<void>) => Effect.Effect<never>;
}

/**
 * Passes messages between a client and the daemon, until the client closes its end. If the daemon
 * dies, it answers the requests in flight itself, and tells the next daemon what still stands.
 */
export const relay = Effect.fnUntraced(function* <R>(
  client: StreamLink,
  first: DaemonLink,
  options: Options<R>,
) {
  const scope = yield* Effect.scope;
  const timing = yield* Timing;
  const limits = yield* Limits;
  const inTurn = Semaphore.makeUnsafe(1).withPermits(1);
  const unanswered = new Map<
    RequestId,
    { readonly request: JsonObject; readonly isRetry: boolean }
  >();
  let daemon: { readonly link: DaemonLink; readonly gone: Effect.Effect<unknown> } | undefined;
  const standing = new Standing(limits.subscriptionsPerSession, options.warn);
  let isDaemonClosing = false;
  let hasClientLeft = false;
  let hasCalled = false;
  let owesNote = false;

  const refuse = (id: RequestId | null, error: RpcError): void =>
    client.write({ jsonrpc: "2.0", id, error: asJson(error) });

  const fail = ({ id, method, params }: JsonObject, cause: CallError): void => {
    if (!isRequestId(id) || method === undefined) return;
    const error = forRound(params, cause);
    if (method !== "tools/call") return refuse(id, toRpcError(error));
    const result = toErrorResult(error);
    client.write({
      jsonrpc: "2.0",
      id,
      result: isModernRequest(method, params) ? dressResult(result) : result,
    });
  };

  const passBack = (message: JsonObject, line: Buffer | undefined): void => {
    const { id, method, params, result } = message;
    if (method === WARNING) return options.warn(String((params as JsonObject).message));
    if (method === CLOSING) return void (isDaemonClosing = true);
    if (!standing.fromDaemon(message)) return;
    const asked =
      method === undefined ? unanswered.get(id as RequestId)?.request.method : undefined;
    if (asked !== undefined) unanswered.delete(id as RequestId);
    if (asked === "tools/call" && isObject(result) && Array.isArray(result.content)) {
      const content = owesNote && [...result.content, RESTART_NOTE];
      [hasCalled, owesNote] = [true, false];
      if (content) return client.write({ ...message, result: { ...result, content } });
    }
    return line === undefined ? client.write(message) : client.pass(line);
  };

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      for (const { request } of unanswered.values())
        fail(request, new Interrupted({ by: "close", delivery: "unknown" }));
    }),
  );

  const mourn: Effect.Effect<void, never, R> = Effect.gen(function* () {
    if (hasClientLeft) return;
    const hasCrashed = !isDaemonClosing;
    const lost = [...unanswered.values()];
    unanswered.clear();
    daemon = undefined;
    isDaemonClosing = false;
    owesNote = hasCalled;
    const reason = "it ended during the call, and is started again for the next";
    for (const withdrawal of standing.withdrawQuestions()) client.write(withdrawal);
    for (const { request, isRetry } of lost) {
      if (HARMLESS.test(String(request.method)) && !isRetry)
        yield* Effect.forkIn(send(request, true), scope);
      else
        fail(request, new ConnectionLost({ capability: THE_DAEMON, reason, delivery: "unknown" }));
    }
    // A client that only listens would never make the request that brings the daemon back.
    if (hasCrashed && standing.isListening)
      yield* Effect.forkIn(Effect.delay(inTurn(listenAgain), timing.restartWait), scope);
  });

  const adopt = Effect.fnUntraced(function* (link: DaemonLink, own: Scope.Closeable) {
    const listen = Effect.gen(function* () {
      for (const frame of yield* link.read)
        if (frame._tag === "Message") passBack(frame.value as JsonObject, frame.line);
      yield* client.drained;
    });
    const listening = yield* Effect.forever(listen, { disableYield: true }).pipe(
      Effect.catch(() => mourn),
      Scope.use(own),
      Effect.forkIn(scope),
    );
    daemon = { link, gone: Fiber.await(listening) };
  });

  const rejoin = Effect.gen(function* () {
    if (daemon !== undefined) return;
    const own = yield* Scope.fork(scope);
    const link = yield* Scope.provide(options.reconnect, own).pipe(
      Effect.tapError(() => Scope.close(own, Exit.void)),
    );
    yield* adopt(link, own);
    for (const request of standing.replay()) link.write(request);
  });

  const listenAgain = Effect.catch(rejoin, (reason) =>
    Effect.sync(() =>
      options.warn(
        `The daemon has ended, and cannot be started again: ${asSentence(reason)} Subscriptions are silent until the client's next request.`,
      ),
    ),
  );

  const send: (message: unknown, isRetry: boolean) => Effect.Effect<void, never, R> =
    Effect.fnUntraced(function* (message: unknown, isRetry: boolean) {
      const fields = isObject(message) ? message : {};
      const { id, method, params } = fields;
      if (daemon?.link.isCongested() === true)
        yield* Effect.raceFirst(daemon.link.drained, daemon.gone);
      if (daemon !== undefined && isDaemonClosing) yield* daemon.gone;
      // A notification or an answer is no reason to start a daemon that has been stopped.
      const isOneWay =
        method === undefined ? "result" in fields || "error" in fields : id === undefined;
      if (daemon === undefined && !isOneWay) {
        const joined = yield* Effect.result(rejoin);
        if (Result.isFailure(joined))
          return fail(fields, new Unavailable({ capability: THE_DAEMON, reason: joined.failure }));
      }
      // Only nesting can make JSON that has been read impossible to write.
      if (Result.isFailure(Result.try(() => daemon?.link.write(message as object))))
        return fail(fields, limitPassed("jsonDepth", limits));
      standing.fromClient(fields);
      if (isRequestId(id) && typeof method === "string" && method !== LISTEN) {
        // A call's arguments can be large, and are not needed again.
        const outline = { id, method, params: { _meta: metaOf(params) } };
        unanswered.set(id, { request: HARMLESS.test(method) ? fields : outline, isRetry });
      } else if (method === CANCELLED && isObject(params)) {
        unanswered.delete(params.requestId as RequestId);
      }
    }, inTurn);

  const hear = (frame: Frame): Effect.Effect<void, never, R> => {
    if (frame._tag === "Message") {
      const { id, method } = isObject(frame.value) ? frame.value : ({} as JsonObject);
      if (typeof method !== "string" || !method.startsWith(RELAY_METHODS))
        return send(frame.value, false);
      if (isRequestId(id)) refuse(id, methodNotFound(method));
    }
    if (frame._tag === "NotJson") refuse(null, notJson());
    if (frame._tag !== "Dropped") return Effect.void;
    const { message } = limitPassed("argumentBytes", limits);
    const error = new RpcError({ code: ErrorCode.invalidRequest, message });
    if (frame.kind !== "response") return Effect.sync(() => refuse(frame.id ?? null, error));
    return send({ jsonrpc: "2.0", id: frame.id, error: asJson(error) }, false);
  };

  const passOn = Effect.gen(function* () {
    for (const frame of yield* client.read) {
      if (client.isCongested()) yield* client.drained;
      yield* hear(frame);
    }
  });

  yield* adopt(first, yield* Scope.fork(scope));
  const passOnEdit = (params: object): Effect.Effect<void> =>
    inTurn(Effect.sync(() => daemon?.link.write({ jsonrpc: "2.0", method: EDITED, params })));
  yield* Effect.forkScoped(options.followEdits(passOnEdit));
  yield* Effect.ignore(Effect.forever(passOn, { disableYield: true }));
  hasClientLeft = true;
  // The daemon gives the last calls a while, answers them, and then closes its end too.
  const last = daemon as typeof daemon;
  last?.link.end();
  yield* Effect.timeoutOption(
    last?.gone ?? Effect.void,
    Duration.sum(timing.drain, timing.finalize),
  );
}, Effect.scoped);
