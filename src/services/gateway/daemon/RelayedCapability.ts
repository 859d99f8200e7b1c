import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import {
  type CallError,
  ConnectionLost,
  Unavailable,
  type Undelivered,
} from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { CapabilityConfig } from "../../config/Config.ts";
import type {
  CallContext,
  Capability,
  CapabilityServices,
  CatalogPublisher,
  Channel,
  Freshness,
  Provider,
  Request,
  SessionContext,
  Topic,
} from "../../runtime/Capability.ts";
import { reliesOnState, stateSourceOf } from "../../runtime/Continuity.ts";
import { type DaemonRefused, NO_ANSWER } from "./Client.ts";
import type { DaemonSession, Joined } from "./DaemonSession.ts";
import { packCaller, Relay, type RelayedCall, THE_DAEMON, unpackFailure } from "./Relaying.ts";
import { DaemonTiming } from "./Timing.ts";

const EDITED = "its entry was edited while the call was waiting";
const CANCELLABLE = { cancelReason: () => "cancel" };

const noAnswer = (): Effect.Effect<never, Unavailable> =>
  new Unavailable({ capability: THE_DAEMON, reason: NO_ANSWER });

const failure = (refusal: DaemonRefused, delivery: Undelivered): CallError =>
  unpackFailure(refusal) ??
  new ConnectionLost({
    capability: THE_DAEMON,
    reason:
      refusal.code === undefined
        ? "it has ended, and is started again for the next call"
        : refusal.message,
    delivery,
  });

interface Setting {
  readonly project: string;
  /** Whether its tools are checked against pins. A check holds only for one process in the daemon. */
  readonly isPinned: boolean;
}

/** The same capability, held by the daemon. Where no daemon can be used, it runs in this process after all. */
export const relayed = (
  capability: Capability,
  config: CapabilityConfig,
  daemon: DaemonSession,
  setting: Setting,
): Capability => ({
  ...capability,
  open: (host) => open(capability, config, daemon, setting, host),
});

const open = Effect.fnUntraced(function* (
  capability: Capability,
  config: CapabilityConfig,
  daemon: DaemonSession,
  { project, isPinned }: Setting,
  host: CatalogPublisher,
): Effect.fn.Return<Provider, never, CapabilityServices> {
  const { name } = capability;
  const timing = yield* DaemonTiming;
  const server = "builtIn" in config ? undefined : config;
  const isStateful = server?.isolation !== "shared";
  const timeout =
    server?.callTimeoutMs === undefined ? undefined : Duration.millis(server.callTimeoutMs);
  const context = yield* Effect.context<CapabilityServices>();
  let opened: Provider | undefined;
  const here = Effect.uninterruptible(
    yield* Effect.cached(
      Effect.map(
        Effect.setContext(capability.open(host), context),
        (provider) => (opened = provider),
      ),
    ),
  );
  yield* daemon.mirror(name, host);

  /** Runs work that sends no call, and so can be abandoned and repeated with the next daemon. */
  const beforeSending = <A, R>(
    viaDaemon: (joined: Joined) => Effect.Effect<A, CallError, R>,
    standalone: (provider: Provider) => Effect.Effect<A, CallError, R>,
    patience: Duration.Duration = timing.daemon,
  ): Effect.Effect<A, CallError, R> => {
    // Joining may include the daemon's start, for which a short deadline leaves no time.
    const joining = Effect.timeoutOrElse(daemon.joined, {
      duration: Duration.max(patience, timing.control),
      orElse: noAnswer,
    });
    const attempt = (isLast: boolean): Effect.Effect<A, CallError, R> =>
      Effect.flatMap(joining, (joined) => {
        if (joined === undefined) return Effect.flatMap(here, standalone);
        const frozen = Effect.flatMap(joined.silentFor(patience), noAnswer);
        return Effect.catchIf(
          Effect.raceFirst(viaDaemon(joined), frozen),
          () => !isLast && joined.isLost(),
          () => attempt(true),
        );
      });
    return attempt(false);
  };

  const look = (
    method: string,
    wanted: { readonly topic: Topic; readonly freshness?: Freshness },
    session: SessionContext | undefined,
    standalone: (provider: Provider) => Effect.Effect<void, CallError>,
  ): Effect.Effect<void, CallError> =>
    beforeSending((joined) => {
      daemon.noteCaller(session?.caller);
      const params = { ...wanted, capability: name, caller: packCaller(session?.caller) };
      return Effect.mapBoth(joined.ask(method, params, CANCELLABLE), {
        onSuccess: () => {},
        onFailure: (refusal) => failure(refusal, "not-sent"),
      });
    }, standalone);

  const discover: Provider["discover"] = (topic, freshness, session) =>
    look(Relay.discover, { topic, freshness }, session, (provider) =>
      provider.discover(topic, freshness, session),
    );

  const entry = stateSourceOf(project, name);
  const verifyState = (
    { method }: Request,
    { state }: CallContext,
    joined?: Joined,
  ): Effect.Effect<void, CallError> => {
    if (!reliesOnState(method)) return Effect.void;
    const isToolCall = method === "tools/call";
    // All that the daemon held for the session goes with it, so the session is told once for all of it.
    if (isStateful) return state.verify(THE_DAEMON, joined, { capability: THE_DAEMON, isToolCall });
    // Before it was shared, it may have been this session's own.
    return state.verify(entry, undefined, { capability: name, isToolCall });
  };

  const acquireFrom = Effect.fnUntraced(function* (
    joined: Joined,
    request: Request,
    call: CallContext,
    isGated: boolean,
  ): Effect.fn.Return<Channel, CallError, Scope.Scope> {
    yield* verifyState(request, call, joined);
    const { callId, turnId, caller, onProgress } = call;
    const {
      method,
      params: { arguments: args, ...params },
    } = request;
    const watcher = method === "resources/subscribe" ? request.watcher : undefined;
    const isReady = Deferred.makeUnsafe<void, CallError>();
    let delivery: Undelivered = "not-sent";

    daemon.noteCaller(caller);
    yield* Scope.addFinalizer(
      watcher?.scope ?? (yield* Effect.scope),
      Effect.sync(() => {
        joined.calls.delete(callId);
        if (watcher !== undefined) joined.notify(Relay.unsubscribe, { callId });
      }),
    );
    joined.calls.set(callId, {
      caller,
      watcher,
      onAlive: call.onAlive,
      onReady: () => Deferred.doneUnsafe(isReady, Effect.void),
    });

    const relayedCall = {
      method,
      capability: name,
      callId,
      turnId,
      isGated,
      params,
      caller: packCaller(caller),
      arguments: args as JsonObject | undefined,
    } satisfies RelayedCall;
    const asked = Effect.mapBoth(
      joined.ask(Relay.call, relayedCall, { ...CANCELLABLE, onProgress }),
      {
        onSuccess: (result) => (joined.warm.add(name), result),
        onFailure: (refusal) => {
          const error = failure(refusal, delivery);
          const isOfDaemon =
            error._tag === "ConnectionLost" && error.capability === THE_DAEMON && joined.isLost();
          if (!isOfDaemon || delivery === "not-sent" || !isStateful || method !== "tools/call")
            return error;
          return call.state.tell(THE_DAEMON, joined, error);
        },
      },
    );
    // The daemon knows only the latest entry, and the call was judged under this one.
    let answered = Effect.suspend(() =>
      daemon.holds(name, config) ? asked : new Unavailable({ capability: name, reason: EDITED }),
    );
    if (isGated) {
      const asking = yield* Effect.forkScoped(
        Effect.tapError(answered, (error) => Deferred.fail(isReady, error)),
        { startImmediately: true },
      );
      yield* Deferred.await(isReady);
      answered = Effect.andThen(
        Effect.sync(() => joined.notify(Relay.go, { callId })),
        Fiber.join(asking),
      );
    }
    return {
      toolsAreCurrent: discover("tools", "announced", call),
      send: Effect.suspend(() => {
        delivery = "unknown";
        if (isStateful && method === "tools/call") call.state.noteUse(THE_DAEMON, joined);
        return answered;
      }),
    };
  });

  const acquireHere = (
    provider: Provider,
    request: Request,
    call: CallContext,
  ): Effect.Effect<Channel, CallError, Scope.Scope> =>
    verifyState(request, call).pipe(
      Effect.andThen(provider.prepare(request, call)),
      Effect.flatMap(({ acquire }) => acquire(call)),
    );

  // A call that may have to wait for a start is sent in two steps, so that it is `not-sent` till then.
  const acquire = (
    request: Request,
    call: CallContext,
  ): Effect.Effect<Channel, CallError, Scope.Scope> =>
    Effect.suspend(() => {
      const joined = daemon.current();
      return joined?.warm.has(name) === true && !isPinned
        ? acquireFrom(joined, request, call, false)
        : beforeSending(
            (next) => acquireFrom(next, request, call, true),
            (provider) => acquireHere(provider, request, call),
            Duration.min(timeout ?? timing.daemon, timing.daemon),
          );
    });

  return {
    discover,
    update: (topic, session) =>
      look(
        Relay.update,
        { topic },
        session,
        (provider) => provider.update?.(topic, session) ?? Effect.void,
      ),
    letGo: Effect.suspend(() => opened?.letGo ?? Effect.void),
    prepare: (request, session) =>
      daemon.isStandalone()
        ? Effect.map(
            Effect.flatMap(here, (provider) => provider.prepare(request, session)),
            (prepared) => ({
              ...prepared,
              acquire: (call) => Effect.andThen(verifyState(request, call), prepared.acquire(call)),
            }),
          )
        : Effect.succeed({
            timeout,
            timeoutSetting: "callTimeoutMs",
            isOrdered: true,
            acquire: (call) => acquire(request, call),
          }),
  };
});
