import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import type { Child } from "../../../actor/Supervisor.ts";
import {
  type CallError,
  ConnectionLost,
  type LimitExceeded,
  ServerError,
  Unavailable,
} from "../../../protocol/Errors.ts";
import {
  EXTENSIONS,
  extensionsOf,
  GET_SKILL,
  LIST_SKILLS,
  READ_DIRECTORY,
} from "../../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { Limits } from "../../../protocol/Limits.ts";
import {
  changeNotification,
  type Era,
  LIST_KINDS,
  type ListKind,
  RESOURCE_UPDATED,
} from "../../../protocol/Mcp.ts";
import { CANCEL_TASK, GET_TASK } from "../../../protocol/Tasks.ts";
import { ErrorCode, type LinkClosed } from "../../../protocol/Transport.ts";
import type { RequestError } from "../../rpc/OutgoingRequests.ts";
import type { Peer } from "../../rpc/Peer.ts";
import type { CallContext, Request } from "../../runtime/Capability.ts";
import { toCallError } from "./Failures.ts";
import * as Forwarding from "./Forwarding.ts";
import * as Handshake from "./Handshake.ts";
import type { Agreement } from "./Handshake.ts";
import * as LegacyAdapter from "./LegacyAdapter.ts";
import * as Lister from "./Lister.ts";
import * as ModernAdapter from "./ModernAdapter.ts";
import * as Probe from "./Probe.ts";
import type { ProtocolAdapter } from "./ProtocolAdapter.ts";
import { RequestCorrelator } from "./RequestCorrelator.ts";
import { validateResult } from "./ResultValidation.ts";
import * as Roots from "./Roots.ts";
import { McpTiming } from "./Timing.ts";
import * as Watches from "./Watches.ts";

export type StartError = Unavailable | LimitExceeded;

/** A connection to one process or remote session of a server, from its start to its end. */
export interface Connection extends Child<StartError> {
  readonly pid: number | undefined;
  readonly era: Era;
  /** Whether the server may keep state between calls. A remote server with no session cannot. */
  readonly isStateful: boolean;
  readonly life: { readonly isOver: () => boolean };
  readonly listed: (kind: ListKind, afresh?: boolean) => Effect.Effect<void, Unavailable>;
  readonly isReady: () => boolean;
  /** Whether the connection has ended, or is only waiting for its last answers. */
  readonly isEnding: () => boolean;
  /** Ends the connection. When this returns, the supervisor will start a new one. */
  readonly retire: (reason: string) => Effect.Effect<void>;
  readonly ready: Effect.Effect<void, ConnectionLost>;
  /** Brings the server up to date with this client's roots and log level, before a call is sent. */
  readonly introduce: ProtocolAdapter["introduce"];
  /** The same for the roots alone, on which the server's lists may depend. */
  readonly catchUpRoots: Roots.Roots["catchUp"];
  readonly hasAskedForRoots: () => boolean;
  readonly send: (
    request: Request,
    context: CallContext,
    callTimeout: Duration.Duration,
  ) => Effect.Effect<JsonObject, CallError>;
}

interface Options<R> extends Handshake.Options<R> {
  readonly capability: string;
  readonly roots: Roots.RootsSource;
  readonly onRootsAsked: Effect.Effect<void>;
  readonly onInitialized: (agreement: Agreement) => Effect.Effect<void>;
  /** `isPristine` if no call can have changed the list. */
  readonly onFetched: (
    kind: ListKind,
    fetched: Lister.Fetched,
    how: { readonly isPristine: boolean; readonly isAskedFor: boolean },
  ) => Effect.Effect<void>;
}

export const connect = Effect.fnUntraced(function* <R>(
  options: Options<R>,
): Effect.fn.Return<Connection, StartError, Scope.Scope | R> {
  const { capability, clientFeatures, owner } = options;
  const limits = yield* Limits;
  const timing = yield* McpTiming;
  const clock = yield* Clock.Clock;
  const unavailable = ({ reason }: { readonly reason: string }): Unavailable =>
    new Unavailable({ capability, reason });
  const correlator = new RequestCorrelator(
    () => clock.currentTimeMillisUnsafe(),
    Duration.toMillis(timing.straggler),
  );
  let initialized: Peer | undefined;
  const roots = yield* Roots.make(options.roots, () => initialized);
  const forwarding = Forwarding.make({
    clientFeatures,
    correlator,
    owner,
    answerRoots: (addressee) => Effect.andThen(options.onRootsAsked, roots.answer(addressee)),
  });
  let lister: Lister.Lister | undefined;
  let watches: Watches.Watches | undefined;
  let hasAnswered = false;
  let hasBeenCalled = false;

  const { transport, peer, era, features, instructions } = yield* Handshake.greet(options, {
    onRequest: forwarding.onRequest,
    onNotification: (method, params, about) => {
      if (method === RESOURCE_UPDATED && typeof params.uri === "string")
        watches?.onUpdated(params.uri);
      lister?.onNotification(method);
      forwarding.onNotification(method, params, about);
    },
  }).pipe(Effect.catchTag("LinkClosed", (closed) => Effect.fail(unavailable(closed))));
  initialized = peer;
  const { life, end } = lifeOf(peer);
  yield* Effect.addFinalizer(() => Effect.sync(end));
  yield* options.onInitialized({ era, features, instructions });
  const adapter = yield* era === "modern"
    ? ModernAdapter.make(peer, features, clientFeatures, owner)
    : LegacyAdapter.make(peer, features, owner === undefined);
  const { suspect } = yield* Probe.make(peer, adapter, (reason) =>
    peer.close(transport.explain?.(reason) ?? reason),
  );

  // Listening comes before listing, so that no change falls between the two.
  const isListening = Latch.makeUnsafe(false);
  yield* Effect.forkScoped(
    adapter.hearChanges(() => (lister === undefined ? isListening.openUnsafe() : lister.refresh())),
    { startImmediately: true },
  );
  yield* Effect.timeoutOption(isListening.await, timing.discover);
  const { listed, onNotification } = (lister = yield* Lister.make({
    ...options,
    peer,
    ask: adapter.ask,
    features,
    era,
    onFetched: (kind, fetched, isAskedFor) =>
      options.onFetched(kind, fetched, { isAskedFor, isPristine: !hasBeenCalled }),
    // One that has been called may be at work that it holds the only copy of.
    onSilence: Effect.suspend(() =>
      suspect(hasBeenCalled && owner ? timing.silence : Duration.zero),
    ),
  }));
  const { add: watch } = (watches = yield* Watches.make(adapter));

  const lostUnsent = ({ reason }: LinkClosed): ConnectionLost =>
    new ConnectionLost({ capability, reason, delivery: "not-sent" });

  const exchange = (
    request: Request,
    params: JsonObject,
    context: CallContext,
    callTimeout: Duration.Duration,
    method: string = request.method,
  ): Effect.Effect<JsonObject, CallError> =>
    Effect.suspend(() => {
      const closed = peer.closedWith();
      if (closed !== undefined) return Effect.fail(lostUnsent(closed));
      hasBeenCalled ||= request.method === "tools/call";
      let sentAs = 0;
      const settle = (exit: Exit.Exit<JsonObject, RequestError>): Effect.Effect<void> => {
        const error = Exit.isFailure(exit) ? Exit.findErrorOption(exit) : undefined;
        const refusal = error?._tag === "Some" && error.value._tag === "RpcError" && error.value;
        const wasAnswered = Exit.isSuccess(exit) || refusal !== false;
        hasAnswered ||= wasAnswered;
        correlator.leave(sentAs, wasAnswered);
        if (refusal !== false) {
          forwarding.noteError(refusal, context.caller);
          if (refusal.code === ErrorCode.headerMismatch)
            onNotification(changeNotification("tools"));
        }
        // Clients often give up sooner than belay would, so a cancel is a reason to look too.
        return Exit.hasInterrupts(exit)
          ? suspect(hasRunOut(context.stoppedBy(), callTimeout) ? Duration.zero : callTimeout)
          : Effect.void;
      };
      return peer.outgoing
        .request(method, params, {
          sizeLimit: "resultBytes",
          inputSchema:
            request.method === "tools/call" && method === request.method
              ? request.tool.inputSchema
              : undefined,
          onSent: (id) => correlator.enter((sentAs = id), context),
          onProgress: method === request.method ? context.onProgress : undefined,
          cancelReason: () => cancelReason(context.stoppedBy()),
        })
        .pipe(
          Effect.onExit(settle),
          Effect.mapError((error) => toCallError(capability, error, limits)),
        );
    });

  // Older servers may exit on a method that they lack, so none is sent that they did not announce.
  const send: Connection["send"] = (request, context, callTimeout) => {
    if (request.method === "completion/complete" && !features.completions)
      return Effect.succeed({ completion: { values: [] } });
    if (lacksExtensionFor(request.method, era, features)) {
      const message = `"${capability}" does not offer ${request.method}.`;
      return request.method === LIST_SKILLS
        ? Effect.succeed({ skills: [] })
        : new ServerError({ code: ErrorCode.invalidParams, message });
    }
    if (request.method !== "resources/subscribe") {
      return adapter
        .converse(request, context, (params, method) =>
          exchange(request, params, context, callTimeout, method),
        )
        .pipe(Effect.flatMap((result) => validateResult(capability, request.method, result)));
    }
    if (!isObject(features.resources) || !features.resources.subscribe) {
      const message = `"${capability}" does not offer subscriptions to its resources.`;
      return new ServerError({ code: ErrorCode.invalidParams, message });
    }
    // A legacy server may log what is subscribed to, which is this session's business alone.
    if (era === "legacy") correlator.enter(request, context);
    return watch(String(request.params.uri), request.watcher).pipe(
      Effect.onExit((exit) =>
        Effect.sync(() => correlator.leave(request, !Exit.hasInterrupts(exit))),
      ),
      Effect.mapBoth({
        onSuccess: () => ({}),
        onFailure: (error) => toCallError(capability, error, limits),
      }),
    );
  };

  // A client would have listed before it called. By then a server that wants roots at its start has
  // asked for them, and its lists are known as they are before any call.
  const warmUp = yield* Effect.ignore(listed("tools")).pipe(
    Effect.timeoutOption(timing.refresh),
    Effect.andThen(
      Effect.timeoutOption(
        Effect.forEach(LIST_KINDS.slice(1), (kind) => Effect.ignore(listed(kind)), {
          concurrency: "unbounded",
        }),
        timing.relist,
      ),
    ),
    Effect.forkScoped({ startImmediately: true }),
  );

  return {
    pid: transport.pid,
    era,
    isStateful:
      !clientFeatures.isRemote || (era === "legacy" && transport.hasSession?.() !== false),
    life,
    died: Effect.map(peer.closed, unavailable),
    hasWorked: () => hasAnswered,
    listed: (kind, afresh) => Effect.mapError(listed(kind, afresh), unavailable),
    isReady: peer.isReady,
    isEnding: () => life.isOver() || transport.isRetired?.() === true,
    retire: (reason) => Effect.sync(() => peer.close(reason)),
    ready: Effect.mapError(peer.ready, lostUnsent),
    catchUpRoots: roots.catchUp,
    hasAskedForRoots: roots.hasAsked,
    introduce: (caller) => {
      const told = Effect.andThen(adapter.introduce(caller), roots.catchUp(caller));
      return warmUp.pollUnsafe() ? told : Effect.andThen(Fiber.await(warmUp), told);
    },
    send: (request, context, callTimeout) =>
      Effect.suspend(() => send(request, context, callTimeout)),
  };
});

const lacksExtensionFor = (method: string, era: Era, features: JsonObject): boolean => {
  const skills = extensionsOf(features)[EXTENSIONS.skills];
  if (method === LIST_SKILLS || method === GET_SKILL) return !isObject(skills);
  if (method === READ_DIRECTORY) return !isObject(skills) || skills.directoryRead !== true;
  return era === "legacy" && (method === GET_TASK || method === CANCEL_TASK);
};

// Made apart, so that a session which remembers a dead server does not keep its buffers.
const lifeOf = (connected: Peer | undefined): Pick<Connection, "life"> & { end: () => void } => ({
  life: { isOver: () => connected === undefined || connected.closedWith() !== undefined },
  end: () => (connected = undefined),
});

// The caller's own, shorter, deadline says nothing about the server.
const hasRunOut = (stoppedBy: CallError | undefined, callTimeout: Duration.Duration): boolean =>
  stoppedBy?._tag === "DeadlineExceeded" && stoppedBy.afterMs >= Duration.toMillis(callTimeout);

const cancelReason = (stoppedBy: CallError | undefined): string =>
  stoppedBy?._tag === "Interrupted" ? stoppedBy.by : "deadline";
