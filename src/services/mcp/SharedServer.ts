import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as RcMap from "effect/RcMap";
import * as Scope from "effect/Scope";
import type * as Supervisor from "../../actor/Supervisor.ts";
import { Timing } from "../../actor/Timing.ts";
import { Processes } from "../../native/Processes.ts";
import { type LimitExceeded, limitPassed, Unavailable } from "../../protocol/Errors.ts";
import { Limits } from "../../protocol/Limits.ts";
import { describeCause } from "../../protocol/Wording.ts";
import { endingWith, type SessionResource, sessionResource } from "../runtime/SessionResources.ts";
import { Supervisors, type Unit } from "../runtime/Unit.ts";
import { Audience } from "./Audience.ts";
import { connect, type Connection, type StartError } from "./Connection.ts";
import * as KnownLists from "./KnownLists.ts";
import { ServerLog } from "./ServerLog.ts";
import type { Reach } from "./ServerOptions.ts";

export type Instance = Supervisor.Supervisor<Connection, StartError>;

export type Roots = ReadonlyArray<unknown>;

/** A session's dealings with a server. */
interface Visit {
  readonly instance: () => Effect.Effect<Instance, LimitExceeded, Scope.Scope>;
  /** Its client's, if the server `keepsRoots`. */
  roots: Roots;
  lastSeen: WeakRef<Connection> | undefined;
}

/** One definition of a server, with its processes, for all who have that definition. */
export interface SharedServer extends Unit {
  readonly audience: Audience;
  /** Serves every session, or where sessions have other instances only gives the lists. */
  readonly common: Instance;
  /** It is offered roots, and is too old to ask for them with each call. */
  readonly keepsRoots: () => boolean;
  readonly visit: SessionResource<Visit>;
  /** To be run when its idle timeout may have become shorter. */
  readonly reconsider: Effect.Effect<void>;
}

export const make = Effect.fnUntraced(function* (
  firstName: string,
  reach: Reach,
  isPrivate: boolean,
): Effect.fn.Return<SharedServer, never, Scope.Scope | Processes> {
  const context = yield* Effect.context<never>();
  const processes = yield* Processes;
  const timing = yield* Timing;
  const limits = yield* Limits;
  const instanceScopes = yield* Scope.fork(yield* Effect.scope, "parallel");
  const audience = new Audience();
  const lists = yield* KnownLists.make(audience, reach.cacheKey);
  const instances = new Supervisors<Connection, StartError>(
    (error) => (error._tag === "Unavailable" ? error.reason : error.message),
    audience.reportStatus,
  );
  const visitors = new Set<string>();
  const log = new ServerLog();
  // A slow server of both eras takes both handshakes: it is remembered as modern, and runs as legacy.
  let hasRunAsLegacy = false;

  const start = (roots: () => Roots): Effect.Effect<Connection, StartError, Scope.Scope> =>
    Effect.suspend(() =>
      connect({
        roots,
        terms: reach.terms,
        memory: lists,
        onInstructions: lists.instruct,
        capability: audience.names[0] ?? firstName,
        open: Effect.tap(reach.open, (link) => Effect.sync(() => log.follow(link.log))),
        timeout: audience.timeouts.connectTimeout,
        onFetched: lists.update,
        secrets: reach.secrets,
      }),
    ).pipe(
      Effect.tap(({ era }) => Effect.sync(() => (hasRunAsLegacy ||= era === "legacy"))),
      Effect.provideService(Processes, processes),
    );

  // A private instance is made during a call, and must not keep that caller's context.
  const supervise = (
    scope: Scope.Scope,
    idle: () => Duration.Duration,
    roots: () => Roots,
  ): Effect.Effect<Instance> =>
    instances
      .add({
        start: start(roots),
        fromDefect: (defect) =>
          new Unavailable({ capability: firstName, reason: describeCause(defect) }),
        idle,
      })
      .pipe(Scope.provide(scope), Effect.setContext(context));

  const idleTimeout = (): Duration.Duration => audience.timeouts.idleTimeout;
  const keepsRoots = (): boolean =>
    reach.terms.roots && (hasRunAsLegacy || lists.era() !== "modern");
  const common = yield* supervise(
    yield* Scope.fork(instanceScopes),
    () => (isPrivate || keepsRoots() ? timing.listOnly : idleTimeout()),
    () => [],
  );

  // It ends with its holder or with this server, whichever is first.
  const otherInstance = (roots: () => Roots): Effect.Effect<Instance, never, Scope.Scope> =>
    Effect.flatMap(
      Effect.acquireRelease(Scope.fork(instanceScopes), (scope) => Scope.close(scope, Exit.void)),
      (scope) => supervise(scope, idleTimeout, roots),
    );

  const byRoots = yield* RcMap.make({
    lookup: (key: string) => otherInstance(() => JSON.parse(key) as Roots),
    capacity: limits.processes,
    idleTimeToLive: idleTimeout,
  });

  const sharedInstance = (roots: Roots): ReturnType<Visit["instance"]> =>
    keepsRoots()
      ? Effect.mapError(RcMap.get(byRoots, JSON.stringify(roots)), () =>
          limitPassed("processes", limits),
        )
      : Effect.succeed(common);

  const visit = sessionResource(
    firstName,
    Effect.fnUntraced(function* (sessionId: string) {
      yield* Effect.addFinalizer(() => Effect.sync(() => visitors.delete(sessionId)));
      visitors.add(sessionId);
      const own = isPrivate ? yield* otherInstance(() => visitor.roots) : undefined;
      const visitor: Visit = {
        instance: () => (own === undefined ? sharedInstance(visitor.roots) : Effect.succeed(own)),
        roots: [],
        lastSeen: undefined,
      };
      return visitor;
    }),
  );

  return {
    audience,
    common,
    keepsRoots,
    visit: endingWith(instanceScopes, visit),
    report: () => ({
      ...instances.report,
      kind: "server",
      names: audience.names,
      cwd: reach.cwd ?? null,
      sessions: [...visitors],
    }),
    reconsider: Effect.suspend(() =>
      Effect.forEach(instances.all, ({ reconsider }) => reconsider, { discard: true }),
    ),
    log: () => log.text(),
    stop: instances.stop,
    restart: instances.restart(common),
  };
});
