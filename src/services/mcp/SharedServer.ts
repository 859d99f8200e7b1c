import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import * as Supervisor from "../../actor/Supervisor.ts";
import { Timing } from "../../actor/Timing.ts";
import { Processes } from "../../native/Processes.ts";
import type { ServerReport } from "../../protocol/Daemon.ts";
import { Unavailable } from "../../protocol/Errors.ts";
import { describeCause } from "../../protocol/Wording.ts";
import type { Status } from "../runtime/Capability.ts";
import { type SessionResource, sessionResource } from "../runtime/SessionResources.ts";
import { Audience } from "./Audience.ts";
import { connect, type Connection, type StartError } from "./Connection.ts";
import * as KnownLists from "./KnownLists.ts";
import type { Reach } from "./ServerOptions.ts";

export type Instance = Supervisor.Supervisor<Connection, StartError>;

/** A session's dealings with a server. */
interface Visit {
  readonly instance: Instance;
  lastSeen: WeakRef<Connection> | undefined;
}

/** One definition of a server, with its processes, for all who have that definition. */
export interface SharedServer {
  readonly audience: Audience;
  /** Serves every session, or under session isolation only gives the lists. */
  readonly common: Instance;
  readonly visit: SessionResource<Visit>;
  readonly report: () => ServerReport;
  /** The end of the stderr of the process that was started last. */
  readonly log: () => string;
  /** To be run when its idle timeout may have become shorter. */
  readonly reconsider: Effect.Effect<void>;
  /** Stops its processes, and starts one to show that it can. */
  readonly restart: Effect.Effect<void, StartError>;
}

export const make = Effect.fnUntraced(function* (
  firstName: string,
  reach: Reach,
  isPrivate: boolean,
): Effect.fn.Return<SharedServer, never, Scope.Scope | Processes> {
  const context = yield* Effect.context<never>();
  const processes = yield* Processes;
  const timing = yield* Timing;
  const instanceScopes = yield* Scope.fork(yield* Effect.scope, "parallel");
  const audience = new Audience();
  const lists = yield* KnownLists.make(audience, reach.cacheKey);
  const instances = new Map<Instance, Status>();
  const visitors = new Set<string>();
  let log: (() => string) | undefined;
  let lastError: string | undefined;
  let starts = 0;

  // With a process for each session, the server shows the liveliest of them.
  const showStatus = (): void => {
    const all = [...instances.values()];
    const inState = (state: Status["state"]): Status | undefined =>
      all.findLast((status) => status.state === state);
    audience.reportStatus(
      inState("running") ?? inState("starting") ?? inState("failed") ?? { state: "idle" },
    );
  };

  const start = Effect.suspend(() => {
    starts++;
    return connect({
      capability: audience.names[0] ?? firstName,
      open: Effect.tap(reach.open, (link) => Effect.sync(() => (log = link.log))),
      timeout: audience.timeouts.connectTimeout,
      onFetched: lists.update,
      secrets: reach.secrets,
    });
  }).pipe(Effect.provideService(Processes, processes));

  const supervise = Effect.fnUntraced(function* (
    scope: Scope.Scope,
    idle: () => Duration.Duration,
  ) {
    yield* Scope.addFinalizer(
      scope,
      Effect.sync(() => instances.delete(instance) && showStatus()),
    );
    // A private instance is made during a call, and must not keep that caller's context.
    const instance: Instance = yield* Supervisor.make({
      start,
      fromDefect: (defect) =>
        new Unavailable({ capability: firstName, reason: describeCause(defect) }),
      idle,
      onChange: (change) => {
        const status = toStatus(change);
        lastError = status.error ?? lastError;
        instances.set(instance, status);
        showStatus();
      },
    }).pipe(Scope.provide(scope), Effect.setContext(context));
    return instance;
  }, Effect.uninterruptible);

  const idleTimeout = (): Duration.Duration => audience.timeouts.idleTimeout;
  const common = yield* supervise(
    yield* Scope.fork(instanceScopes),
    isPrivate ? () => timing.listOnly : idleTimeout,
  );

  // It ends with its session or with this server, whichever is first.
  const ownInstance = Effect.flatMap(
    Effect.acquireRelease(Scope.fork(instanceScopes), (scope) => Scope.close(scope, Exit.void)),
    (scope) => supervise(scope, idleTimeout),
  );

  const visit = sessionResource(
    firstName,
    Effect.fnUntraced(function* (sessionId: string) {
      yield* Effect.addFinalizer(() => Effect.sync(() => visitors.delete(sessionId)));
      visitors.add(sessionId);
      return { instance: isPrivate ? yield* ownInstance : common, lastSeen: undefined } as Visit;
    }),
  );

  return {
    audience,
    common,
    visit,
    report: () => ({
      names: audience.names,
      cwd: reach.cwd ?? null,
      state: audience.status.state,
      pids: [...instances.values()].flatMap(({ pid }) => pid ?? []),
      sessions: [...visitors],
      starts,
      lastError: lastError ?? null,
    }),
    reconsider: Effect.suspend(() =>
      Effect.forEach([...instances.keys()], ({ reconsider }) => reconsider, { discard: true }),
    ),
    log: () => log?.() ?? "",
    restart: Effect.suspend(() => Effect.forEach([...instances.keys()], ({ reset }) => reset)).pipe(
      Effect.andThen(Effect.scoped(common.lease)),
      Effect.asVoid,
    ),
  };
});

const toStatus = (change: Supervisor.Change<Connection, StartError>): Status => {
  switch (change._tag) {
    case "Starting":
      return { state: "starting" };
    case "Running":
      return { state: "running", pid: change.child.pid };
    case "Failed":
      return {
        state: "failed",
        error: change.error._tag === "Unavailable" ? change.error.reason : change.error.message,
      };
    case "Stopped":
      return { state: "idle" };
  }
};
