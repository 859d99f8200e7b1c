import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import * as Supervisor from "../../actor/Supervisor.ts";
import { Timing } from "../../actor/Timing.ts";
import { Processes } from "../../native/Processes.ts";
import { type CallError, DeadlineExceeded, Unavailable } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { describeCause } from "../../protocol/Wording.ts";
import type {
  CallContext,
  Capability,
  Host,
  Provider,
  Request,
  Status,
} from "../runtime/Capability.ts";
import { sessionResource } from "../runtime/SessionResources.ts";
import { checkArguments } from "./Arguments.ts";
import { connect, type Connection, type StartError } from "./Connection.ts";
import * as KnownLists from "./KnownLists.ts";
import { type McpServerOptions, reach } from "./ServerOptions.ts";

type Server = Supervisor.Supervisor<Connection, StartError>;

/** An MCP server as a capability. It is started when it is first needed, and stopped when idle. */
export const mcpServer = (options: McpServerOptions): Capability => {
  const { name, toolPrefix, includeTools, excludeTools } = options;
  return { name, toolPrefix, includeTools, excludeTools, open: (host) => open(options, host) };
};

/** Stands for a server that cannot be run, so that whoever asks for it learns why. */
export const unavailableServer = (name: string, reason: string): Capability => ({
  name,
  open: (host) =>
    Effect.sync(() => {
      host.reportStatus({ state: "failed", error: reason });
      const refuse = (): Effect.Effect<never, Unavailable> =>
        Effect.fail(new Unavailable({ capability: name, reason }));
      return { discover: refuse, prepare: refuse };
    }),
});

const open = Effect.fnUntraced(function* (
  options: McpServerOptions,
  host: Host,
): Effect.fn.Return<Provider, never, Scope.Scope | Processes> {
  const capability = options.name;
  const context = yield* Effect.context<never>();
  const processes = yield* Processes;
  const timing = yield* Timing;
  const isPrivate = options.isolation === "session";
  const connectTimeout = Duration.fromInputUnsafe(options.connectTimeout ?? timing.connect);
  const callTimeout = Duration.fromInputUnsafe(options.callTimeout ?? timing.call);
  const idleTimeout = Duration.fromInputUnsafe(
    options.idleTimeout ?? (isPrivate ? Duration.infinity : timing.idle),
  );
  const { open: openLink, cacheKey } = reach(options);
  const lists = yield* KnownLists.make(host, cacheKey);
  const statuses = new Map<object, Status>();

  // With a server for each session, the capability shows the liveliest of them.
  const showStatus = (): void => {
    const all = [...statuses.values()];
    const inState = (state: Status["state"]): Status | undefined =>
      all.findLast((status) => status.state === state);
    host.reportStatus(
      inState("running") ?? inState("starting") ?? inState("failed") ?? { state: "idle" },
    );
  };

  const supervise = Effect.fnUntraced(function* (
    idle: Duration.Duration,
  ): Effect.fn.Return<Server, never, Scope.Scope> {
    const scope = yield* Effect.scope;
    yield* Effect.addFinalizer(() => Effect.sync(() => statuses.delete(scope) && showStatus()));
    // A private server is made during a call, and must not keep that caller's context.
    return yield* Supervisor.make({
      start: connect({
        capability,
        open: openLink,
        timeout: connectTimeout,
        onFetched: lists.update,
      }).pipe(Effect.provideService(Processes, processes)),
      fromDefect: (defect) => new Unavailable({ capability, reason: describeCause(defect) }),
      idle,
      onChange: (change) => {
        statuses.set(scope, toStatus(change));
        showStatus();
      },
    }).pipe(Scope.provide(scope), Effect.setContext(context));
  });

  const shared = yield* supervise(isPrivate ? timing.listOnly : idleTimeout);
  const visit = sessionResource(capability, () =>
    Effect.map(isPrivate ? supervise(idleTimeout) : Effect.succeed(shared), (server) => ({
      server,
      lastSeen: undefined as WeakRef<Connection> | undefined,
    })),
  );

  /** A connection that will take a request now. Nothing has been sent, so one that ends is replaced. */
  const leaseReady = Effect.fnUntraced(function* (server: Server) {
    const connection = yield* server.lease;
    if (connection.isReady()) return connection;
    const afterMs = Duration.toMillis(callTimeout);
    return yield* Effect.as(connection.ready, connection).pipe(
      Effect.catch(() => Effect.tap(server.lease, (next) => next.ready)),
      Effect.timeoutOrElse({
        duration: callTimeout,
        orElse: () => Effect.fail(new DeadlineExceeded({ afterMs, delivery: "not-sent" })),
      }),
    );
  });

  const acquire = Effect.fnUntraced(function* (request: Request, call: CallContext) {
    const visitor = yield* call.use(visit);
    const connection = yield* leaseReady(visitor.server);
    visitor.lastSeen ??= new WeakRef(connection);
    const send: Effect.Effect<JsonObject, CallError> = Effect.map(
      connection.send(request, call),
      (result) => {
        if (request.method !== "tools/call" || visitor.lastSeen?.deref() === connection)
          return result;
        visitor.lastSeen = new WeakRef(connection);
        return withRestartNote(capability, result);
      },
    );
    return { send };
  });

  return {
    discover: (kind) =>
      Effect.scoped(Effect.flatMap(shared.lease, (connection) => connection.listed(kind))),
    prepare: (request) =>
      Effect.as(
        request.method === "tools/call"
          ? checkArguments(capability, request.tool, request.params.arguments)
          : Effect.void,
        { timeout: callTimeout, acquire: (call) => acquire(request, call) },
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

const withRestartNote = (capability: string, result: JsonObject): JsonObject => {
  const text = `[belay] "${capability}" has been restarted since this session last used it. Whatever it held only in memory is gone.`;
  return {
    ...result,
    content: [...(result.content as ReadonlyArray<unknown>), { type: "text", text }],
  };
};
