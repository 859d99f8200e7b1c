import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Timing } from "../../actor/Timing.ts";
import { CLOSING, EDITED, RELAY_METHODS, WARNING } from "../../protocol/Daemon.ts";
import {
  type CallError,
  ConnectionLost,
  Interrupted,
  LimitExceeded,
  Unavailable,
} from "../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import {
  ErrorCode,
  type Frame,
  isRequestId,
  type Link,
  type RequestId,
} from "../../protocol/Link.ts";
import { toErrorResult, toRpcError } from "../gateway/Outcome.ts";
import { methodNotFound } from "../rpc/Incoming.ts";
import type { DaemonLink } from "./Client.ts";

const THE_DAEMON = "the daemon";

/** Those that reach no server, and so can be asked again. */
const HARMLESS = /^(initialize|ping|.*\/list)$/;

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
 * Passes messages between a client and the daemon, until the client closes its end. It remembers
 * only which requests are unanswered, so that it can answer them itself if the daemon dies.
 */
export const relay = Effect.fnUntraced(function* <R>(
  client: Link,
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
  let isDaemonClosing = false;
  let hasClientLeft = false;
  let hasCalled = false;
  let owesNote = false;

  const refuse = (
    id: RequestId | null,
    { code, message, data }: { code: number; message: string; data?: unknown },
  ): void => client.write({ jsonrpc: "2.0", id, error: { code, message, data } });

  const fail = ({ id, method }: JsonObject, error: CallError): void => {
    if (!isRequestId(id) || method === undefined) return;
    if (method === "tools/call") client.write({ jsonrpc: "2.0", id, result: toErrorResult(error) });
    else refuse(id, toRpcError(error));
  };

  const passBack = (message: JsonObject): void => {
    const { id, method, params, result } = message;
    if (method === WARNING) return options.warn(String((params as JsonObject).message));
    if (method === CLOSING) return void (isDaemonClosing = true);
    const asked =
      method === undefined ? unanswered.get(id as RequestId)?.request.method : undefined;
    if (asked !== undefined) unanswered.delete(id as RequestId);
    if (asked !== "tools/call" || !isObject(result)) return client.write(message);
    const content = owesNote && [...(result.content as ReadonlyArray<unknown>), RESTART_NOTE];
    client.write(content ? { ...message, result: { ...result, content } } : message);
    [hasCalled, owesNote] = [true, false];
  };

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      for (const { request } of unanswered.values())
        fail(request, new Interrupted({ by: "close", delivery: "unknown" }));
    }),
  );

  const mourn = Effect.suspend(() => {
    if (hasClientLeft) return Effect.void;
    const lost = [...unanswered.values()];
    unanswered.clear();
    daemon = undefined;
    isDaemonClosing = false;
    owesNote = hasCalled;
    const reason = "it ended during the call, and is started again for the next";
    return Effect.forEach(lost, ({ request, isRetry }) =>
      HARMLESS.test(String(request.method)) && !isRetry
        ? Effect.forkIn(send(request, true), scope)
        : Effect.sync(() =>
            fail(
              request,
              new ConnectionLost({ capability: THE_DAEMON, reason, delivery: "unknown" }),
            ),
          ),
    );
  });

  const adopt = Effect.fnUntraced(function* (link: DaemonLink, own: Scope.Closeable) {
    const listen = Effect.gen(function* () {
      for (const frame of yield* link.read)
        if (frame._tag === "Message") passBack(frame.value as JsonObject);
      yield* client.drained;
    });
    const listening = yield* Effect.forever(listen, { disableYield: true }).pipe(
      Effect.catch(() => mourn),
      Scope.use(own),
      Effect.forkIn(scope),
    );
    daemon = { link, gone: Fiber.await(listening) };
  });

  const send: (message: unknown, isRetry: boolean) => Effect.Effect<void, never, R> =
    Effect.fnUntraced(function* (message: unknown, isRetry: boolean) {
      const fields = isObject(message) ? message : {};
      const isNotification = typeof fields.method === "string" && fields.id === undefined;
      if (daemon?.link.isCongested() === true)
        yield* Effect.raceFirst(daemon.link.drained, daemon.gone);
      if (daemon !== undefined && isDaemonClosing) yield* daemon.gone;
      if (daemon === undefined) {
        // A notification is no reason to start a daemon that has been stopped.
        if (isNotification) return;
        const own = yield* Scope.fork(scope);
        const joined = yield* Effect.result(Scope.provide(options.reconnect, own));
        if (Result.isFailure(joined)) {
          yield* Scope.close(own, Exit.void);
          return fail(fields, new Unavailable({ capability: THE_DAEMON, reason: joined.failure }));
        }
        yield* adopt(joined.success, own);
      }
      if (Result.isFailure(Result.try(() => daemon?.link.write(message as object)))) {
        // Only nesting can make JSON that has been read impossible to write.
        return fail(
          fields,
          new LimitExceeded({
            limit: "jsonDepth",
            maximum: limits.jsonDepth,
            delivery: "not-sent",
          }),
        );
      }
      if (isRequestId(fields.id) && typeof fields.method === "string") {
        const request = HARMLESS.test(fields.method)
          ? fields
          : { id: fields.id, method: fields.method };
        unanswered.set(fields.id, { request, isRetry });
      } else if (fields.method === "notifications/cancelled" && isObject(fields.params)) {
        unanswered.delete(fields.params.requestId as RequestId);
      }
    }, inTurn);

  const hear = (frame: Frame): Effect.Effect<void, never, R> => {
    if (frame._tag === "Message") {
      const { id, method } = isObject(frame.value) ? frame.value : ({} as JsonObject);
      if (typeof method !== "string" || !method.startsWith(RELAY_METHODS))
        return send(frame.value, false);
      if (isRequestId(id)) refuse(id, methodNotFound(method));
    }
    if (frame._tag === "NotJson")
      refuse(null, { code: ErrorCode.parse, message: "The line is not valid JSON." });
    if (frame._tag === "Dropped" && frame.kind !== "response") {
      const { message } = new LimitExceeded({
        limit: "argumentBytes",
        maximum: limits.argumentBytes,
        delivery: "not-sent",
      });
      refuse(frame.id ?? null, { code: ErrorCode.invalidRequest, message });
    }
    return Effect.void;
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
