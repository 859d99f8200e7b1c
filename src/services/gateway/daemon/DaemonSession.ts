import { isDeepStrictEqual } from "node:util";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import { addUntilClosed } from "../../../internal/Collections.ts";
import { asSentence } from "../../../internal/Format.ts";
import type { EntryPoint } from "../../../native/process/DaemonProcess.ts";
import { Unavailable } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import { LIST_KINDS } from "../../../protocol/Mcp.ts";
import { TASK_NEWS } from "../../../protocol/Tasks.ts";
import { askCaller } from "../../capabilities/mcp/Forwarding.ts";
import type { CapabilityConfig, Config, Sources } from "../../config/Config.ts";
import type { CatalogPublisher, Watcher } from "../../runtime/Capability.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import type { Incarnation } from "../../runtime/Continuity.ts";
import { askOver, type DaemonPeer, joinDaemon } from "./Client.ts";
import { handOver, packSettings } from "./ClientContext.ts";
import { type Publication, Relay, THE_DAEMON } from "./Relaying.ts";
import { DaemonTiming } from "./Timing.ts";

/** What the daemon may say about a call, or a subscription, while it lasts. */
export interface Relayed {
  readonly caller: ClientHandle | undefined;
  readonly watcher?: Watcher | undefined;
  readonly onReady?: () => void;
  readonly onAlive?: () => void;
}

/** One connection to a daemon. */
export interface Joined extends DaemonPeer, Incarnation {
  readonly calls: Map<unknown, Relayed>;
  /** The capabilities that have answered a call since they last started. */
  readonly warm: Set<string>;
}

export interface DaemonSession {
  /** Joins a daemon if need be. Undefined once it has turned out that none can be used. */
  readonly joined: Effect.Effect<Joined | undefined, Unavailable>;
  /** The connection, if there is one now. */
  readonly current: () => Joined | undefined;
  readonly isStandalone: () => boolean;
  /** The capabilities that the daemon is to hold from now on. */
  readonly configure: (held: Config) => void;
  /** Whether the daemon still has this very entry under this name. */
  readonly holds: (name: string, entry: CapabilityConfig) => boolean;
  /** Forwards what the daemon publishes for this capability to `host`. */
  readonly mirror: (
    capability: string,
    host: CatalogPublisher,
  ) => Effect.Effect<void, never, Scope.Scope>;
  /** Records the client that gets the requests and notifications which belong to no call. */
  readonly noteCaller: (caller: ClientHandle | undefined) => void;
}

export interface Options {
  readonly sessionId: string;
  readonly isNamed: boolean;
  readonly sources: Sources;
  readonly warn: (message: string) => void;
}

/** A `serve`'s session in the daemon. It outlasts any one daemon, and starts none before it is needed. */
export const make = Effect.fnUntraced(function* (
  initial: Config,
  { sessionId, isNamed, sources, warn }: Options,
): Effect.fn.Return<DaemonSession, never, Scope.Scope | EntryPoint> {
  const scope = yield* Effect.scope;
  const context = yield* Effect.context<EntryPoint>();
  const mirrors = new Set<{ capability: string; host: CatalogPublisher; edits: number }>();
  let config = initial;
  let edits = 0;
  let latest: ClientHandle | undefined;
  let current: Joined | undefined;
  let joining: Deferred.Deferred<Joined | undefined, Unavailable> | undefined;
  let isStandalone = false;
  /** Subscriptions that wait for the next daemon, since renewing them would restart one that the user stopped. */
  let dormant: ReadonlyArray<Watcher> = [];

  const show = (publication: Publication): void => {
    for (const { capability, host, edits: own } of mirrors) {
      if (capability !== publication.capability || own > publication.edits) continue;
      host.instruct(publication.instructions);
      host.publish(publication.lists, undefined, publication.isQuiet);
      for (const kind of LIST_KINDS) host.reportList(kind, publication.listProblems[kind]);
      host.reportStatus(publication.status);
    }
  };

  const connect = Effect.gen(function* () {
    const [calls, warm] = [new Map<unknown, Relayed>(), new Set<string>()];
    const sentEdits = edits;
    const client = handOver(config, sources);
    const transport = yield* joinDaemon(sources.folders.state, {
      intent: "serve",
      session: sessionId,
      isNamed,
      isRejoining: current !== undefined,
      edits,
      client,
    });
    const peer = yield* askOver(transport, {
      onRequest: (_ask, { callId, method, params }) =>
        askCaller(calls.get(callId)?.caller ?? latest, {
          method: String(method),
          params: params as JsonObject,
        }),
      onNotification: (method, params) => {
        const call = calls.get(params.callId);
        if (params.method === TASK_NEWS) call?.onAlive?.();
        if (method === Relay.ready) call?.onReady?.();
        else if (method === Relay.tell)
          (call?.caller ?? latest)?.notify(String(params.method), params.params as JsonObject);
        else if (method === Relay.updated) call?.watcher?.onUpdated(String(params.uri));
        else if (method === Relay.subscriptionLost && current?.wasStopped() !== true)
          call?.watcher?.onLost();
        else if (method === Relay.warning) warn(String(params.message));
        else if (method === Relay.published) {
          const publication = params as unknown as Publication;
          if (publication.status.state !== "running") warm.delete(publication.capability);
          show(publication);
        }
      },
    });
    current = { ...peer, calls, warm, isGone: peer.isLost };
    if (sentEdits !== edits) tellOfEdit();
    return current;
  });

  const tellOfEdit = (): void =>
    current?.notify(Relay.edited, { settings: packSettings(config), edits });

  const mourn = ({ calls, wasStopped }: Joined): void => {
    for (const { host } of mirrors) host.reportStatus({ state: "idle" });
    const watchers = [...calls.values()].flatMap(({ watcher }) => watcher ?? []);
    if (wasStopped()) dormant = [...dormant, ...watchers];
    else for (const { onLost } of watchers) onLost();
  };

  const join = Effect.gen(function* () {
    // One that is closing may have calls left to answer, and holds what its successor will want.
    if (current !== undefined)
      yield* Effect.raceFirst(current.gone, current.silentFor((yield* DaemonTiming).control));
    const own = yield* Scope.fork(scope);
    const joined = yield* Effect.onError(Scope.provide(connect, own), () =>
      Scope.close(own, Exit.void),
    );
    yield* Effect.forkIn(
      Scope.use(
        Effect.map(joined.gone, () => mourn(joined)),
        own,
      ),
      scope,
    );
    return joined;
  }).pipe(
    Effect.catchTags({
      DaemonRefused: ({ message }) => new Unavailable({ capability: THE_DAEMON, reason: message }),
      DaemonUnreachable: ({ reason }) =>
        Effect.sync(() => {
          isStandalone = true;
          warn(`Running standalone, because the daemon cannot be used: ${asSentence(reason)}`);
          return undefined;
        }),
    }),
    Effect.tap(() =>
      Effect.sync(() => {
        for (const { onLost } of dormant) onLost();
        dormant = [];
      }),
    ),
    Effect.setContext(context),
  );

  return {
    joined: Effect.suspend(() => {
      if (isStandalone) return Effect.undefined;
      if (current?.isLost() === false) return Effect.succeed(current);
      if (joining !== undefined) return Deferred.await(joining);
      // In a fiber of its own, so that cancelling the first call does not fail the others.
      const attempt = (joining = Deferred.makeUnsafe());
      const settle = Effect.flatMap(
        Effect.exit(join),
        (exit) => ((joining = undefined), Deferred.done(attempt, exit)),
      );
      return Effect.andThen(
        Effect.uninterruptible(Effect.forkIn(settle, scope)),
        Deferred.await(attempt),
      );
    }),
    current: () => (current?.isLost() === false ? current : undefined),
    isStandalone: () => isStandalone,
    holds: (name, entry) => {
      const held = config.servers.get(name);
      const now = held && Result.getOrUndefined(held);
      return now === entry || isDeepStrictEqual(now, entry);
    },
    configure: (held) => {
      config = held;
      edits++;
      current?.warm.clear();
      tellOfEdit();
    },
    mirror: (capability, host) => addUntilClosed(mirrors, { capability, host, edits }),
    noteCaller: (caller) => (latest = caller ?? latest),
  };
});
