import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as RcMap from "effect/RcMap";
import * as Schedule from "effect/Schedule";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import type { Processes } from "../../../native/process/Processes.ts";
import { limitPassed } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { LIST_ROOTS } from "../../../protocol/ServerRequests.ts";
import { ErrorCode, internalError, type RpcError } from "../../../protocol/Transport.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import { type ManagedProcess, Supervisors } from "../../runtime/ManagedProcess.ts";
import {
  endingWith,
  type SessionResource,
  sessionResource,
} from "../../runtime/SessionResources.ts";
import type { StartError } from "./Connection.ts";
import { askCaller, UNASKED } from "./Forwarding.ts";
import { Holders } from "./Holders.ts";
import * as Instance from "./Instance.ts";
import { ServerLog } from "./Instance.ts";
import * as KnownLists from "./KnownLists.ts";
import type { ServerTransport } from "./ProcessTransport.ts";
import type { ServerAccess } from "./ServerOptions.ts";
import { NO_ROOTS, type Placement, ServerSession } from "./ServerSession.ts";
import { StatusBroadcaster } from "./StatusBroadcaster.ts";
import { McpTiming } from "./Timing.ts";

/** One server definition with its processes, held by every view that has that definition. */
export interface SharedServer extends ManagedProcess {
  readonly holders: Holders;
  /** Publishes the lists that belong to no session. */
  readonly broadcaster: StatusBroadcaster;
  /** The instance that gives those lists. If the server is shared, it also serves the sessions. */
  readonly common: () => Instance.Instance;
  readonly state: SessionResource<ServerSession>;
  /** Whether a shared server has asked for roots. Only sessions with equal roots then share a process. */
  readonly keepsRoots: () => boolean;
  readonly known: KnownLists.KnownLists;
  /** Unless the session's instance runs, gives it the lists that a new one would offer. */
  readonly showExpected: (state: ServerSession) => void;
  /** Whether the cached tools may be for a client with other capabilities than this session's. */
  readonly isNewClient: (state: ServerSession) => boolean;
  /** Rechecks the idle timeout. Run it when that may have become shorter. */
  readonly reconsider: Effect.Effect<void>;
}

interface Common {
  readonly instance: Instance.Instance;
  readonly scope: Scope.Closeable;
  readonly unfollow: () => void;
  /** The session that has taken it for its own. */
  owner?: ServerSession;
}

const ROOTS_RETRIES = 10;
const ROOTS = { method: LIST_ROOTS, params: {} };

export const make = Effect.fnUntraced(function* (
  name: string,
  access: ServerAccess,
  isShared: boolean,
): Effect.fn.Return<SharedServer, never, Scope.Scope | Processes> {
  const context = yield* Effect.context<Processes>();
  const timing = yield* McpTiming;
  const limits = yield* Limits;
  const instanceScopes = yield* Scope.fork(yield* Effect.scope, "parallel");
  const holders = new Holders();
  const broadcaster = new StatusBroadcaster();
  const known = yield* KnownLists.make(access.cacheKeys);
  const log = new ServerLog();
  const states = new Map<string, ServerSession>();
  const supervisors = new Supervisors<Instance.Running, StartError>(
    (error) => (error._tag === "Unavailable" ? error.reason : error.message),
    holders.reportStatus,
  );

  const idleTimeout = (): Duration.Duration => holders.timeouts.idle;
  const keepsRoots = (): boolean => isShared && known.facts().asksForRoots === true;
  let common: Common;

  const expectedFor = (client: ClientHandle | undefined): KnownLists.Expected =>
    known.expect(Instance.clientKey(access, isShared ? undefined : () => client));
  const show = (to: StatusBroadcaster, client: ClientHandle | undefined): void => {
    const { lists, instructions } = expectedFor(client);
    if (instructions !== undefined) to.instruct(instructions ?? undefined);
    to.publish(lists);
  };
  const onRemembered = (): void => {
    if (common.instance.running() === undefined) show(broadcaster, undefined);
  };
  let launcher: ServerTransport["launcher"];
  const onStarted = (transport: ServerTransport): void => {
    log.follow(transport.log);
    launcher = transport.launcher;
  };
  const server = { name, access, holders, known, supervisors, onStarted, onRemembered };

  // An instance is made during a call, and must not keep that caller's context.
  const supervise = (
    scope: Scope.Scope,
    purpose: Instance.Purpose,
  ): Effect.Effect<Instance.Instance> =>
    Effect.setContext(Scope.provide(Instance.make(server, purpose), scope), context);

  /** It ends with its holder or with this server, whichever is first. */
  const hold = (scope: Scope.Closeable): Effect.Effect<Scope.Scope, never, Scope.Scope> =>
    Effect.as(
      Effect.addFinalizer(() => Scope.close(scope, Exit.void)),
      scope,
    );

  const forOwner = (owner: () => ServerSession | undefined): Instance.Purpose => ({
    owner: () => owner()?.client,
    idle: () => (owner() === undefined ? timing.listOnly : idleTimeout()),
    hasRoots: () => owner()?.hasRoots === true,
    roots: {
      asked: (addressee) => {
        const state = owner();
        const caller = addressee === "several" ? undefined : addressee;
        if (state === undefined || !caller?.capabilities.roots) return askCaller(caller, ROOTS);
        // A client over HTTP cannot be asked until it has opened its stream, nor a modern one between calls.
        const isOutOfReach = ({ code }: RpcError): boolean => code === ErrorCode.internal;
        const times = caller.continuation === undefined ? ROOTS_RETRIES : 0;
        return state.askRoots(caller).pipe(
          Effect.retry({ times, while: isOutOfReach, schedule: Schedule.spaced(timing.relist) }),
          Effect.catchIf(isOutOfReach, () => Effect.succeed(state.roots)),
        );
      },
      current: (caller) => owner()?.currentRoots(caller) ?? Effect.succeed(NO_ROOTS),
    },
  });

  // A server that first asks during a call gets that caller's roots, and is then of no use to others.
  let hasCommonRoots = false;
  const forAll: Instance.Purpose = {
    owner: undefined,
    idle: () => (keepsRoots() && !isCommonInUse() ? timing.listOnly : idleTimeout()),
    hasRoots: () => hasCommonRoots,
    roots: {
      asked: (addressee) => {
        if (addressee === "several") return internalError(UNASKED.several);
        if (!addressee?.capabilities.roots) return Effect.succeed(NO_ROOTS);
        hasCommonRoots = true;
        return askCaller(addressee, ROOTS);
      },
    },
  };
  const isCommonInUse = (): boolean =>
    [...states.values()].some(({ instance, hasUsed }) => hasUsed && instance === common.instance);

  const renewCommon = Effect.gen(function* () {
    const scope = yield* Scope.fork(instanceScopes);
    const instance = yield* supervise(scope, isShared ? forAll : forOwner(() => made.owner));
    const made: Common = { scope, instance, unfollow: instance.broadcaster.add(broadcaster) };
    common = made;
  });
  yield* renewCommon;
  show(broadcaster, undefined);

  const byRoots = yield* RcMap.make({
    lookup: (key: string) => {
      const roots = JSON.parse(key) as JsonObject;
      const purpose = {
        owner: undefined,
        idle: idleTimeout,
        hasRoots: () => true,
        roots: { asked: () => Effect.succeed(roots) },
      };
      return Effect.flatMap(Effect.flatMap(Scope.fork(instanceScopes), hold), (scope) =>
        supervise(scope, purpose),
      );
    },
    capacity: limits.processes,
    idleTimeToLive: idleTimeout,
  });

  const placeShared: Placement = (state) =>
    keepsRoots() ? placeByRoots(state) : Effect.succeed(common.instance);

  const placeByRoots: Placement = Effect.fnUntraced(function* (state) {
    yield* Effect.ignore(state.currentRoots());
    const key = JSON.stringify({ roots: state.roots.roots ?? [] });
    if (key === JSON.stringify(NO_ROOTS) && !hasCommonRoots) return common.instance;
    // Once this session has moved, the common instance may have nobody left.
    if (state.instance === common.instance) yield* Effect.addFinalizer(() => reconsider);
    return yield* Effect.mapError(RcMap.get(byRoots, key), () => limitPassed("processes", limits));
  });

  const makeOwn = Effect.fnUntraced(
    function* (state: ServerSession) {
      if (state.client !== undefined)
        return yield* supervise(
          yield* hold(yield* Scope.fork(instanceScopes)),
          forOwner(() => state),
        );
      // A process that was started to be listed is what this session would start, so it takes that.
      const taken = common;
      taken.owner = state;
      taken.unfollow();
      yield* hold(taken.scope);
      yield* renewCommon;
      return taken.instance;
    },
    Effect.uninterruptible,
    Semaphore.makeUnsafe(1).withPermits(1),
  );

  const state = sessionResource(
    name,
    Effect.fnUntraced(function* (sessionId: string) {
      const scope = yield* Effect.scope;
      const own = yield* Effect.cached(Effect.suspend(() => Scope.provide(makeOwn(each), scope)));
      const each: ServerSession = new ServerSession(
        isShared ? placeShared : () => Effect.uninterruptible(own),
      );
      states.set(sessionId, each);
      yield* Effect.addFinalizer(() => Effect.sync(() => (each.end(), states.delete(sessionId))));
      return each;
    }),
  );

  const reconsider: Effect.Effect<void> = Effect.suspend(() =>
    Effect.forEach(supervisors.all, (each) => each.reconsider, { discard: true }),
  );
  const users = (): ReadonlyArray<readonly [string, ServerSession]> =>
    [...states].filter(([, { hasUsed }]) => hasUsed);

  return {
    holders,
    broadcaster,
    known,
    keepsRoots,
    reconsider,
    common: () => common.instance,
    state: endingWith(instanceScopes, state),
    showExpected: (each) => {
      if (each.instance?.running() === undefined) show(each.broadcaster, each.client);
    },
    isNewClient: ({ client, instance }) =>
      client !== undefined &&
      instance?.running() === undefined &&
      expectedFor(client).hasOtherClientsTools,
    report: () => ({
      ...supervisors.report,
      kind: "server",
      names: holders.names,
      cwd: access.cwd ?? null,
      launcher,
      sessions: users().map(([sessionId]) => sessionId),
      isolation: isShared ? "shared" : "session",
      // Shared, it would still run once for each set of roots.
      program: known.facts().asksForRoots === true ? undefined : access.program,
    }),
    log: () => log.text(),
    stop: supervisors.stop,
    restart: Effect.suspend(() =>
      supervisors.restart(
        ((isShared ? undefined : users().at(-1)?.[1].instance) ?? common.instance).supervisor,
      ),
    ),
  };
});
