import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import { COMMAND_SESSION } from "../../../protocol/Daemon.ts";
import {
  type CallError,
  ConnectionLost,
  DeadlineExceeded,
  Unavailable,
} from "../../../protocol/Errors.ts";
import { LIST_SKILLS } from "../../../protocol/Extensions.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { LOG_MESSAGE, type Tool } from "../../../protocol/Mcp.ts";
import { TASK_NEWS } from "../../../protocol/Tasks.ts";
import { ClientEnvironment } from "../../config/ClientEnvironment.ts";
import type {
  CallContext,
  Capability,
  CapabilityServices,
  CatalogPublisher,
  Provider,
  Request,
  SessionContext,
} from "../../runtime/Capability.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import { reliesOnState, stateSourceOf } from "../../runtime/Continuity.ts";
import { ProcessPool } from "../../runtime/ManagedProcess.ts";
import { endingWith, sessionResource } from "../../runtime/SessionResources.ts";
import { checkArguments } from "./Arguments.ts";
import type { Instance, Running } from "./Instance.ts";
import { lookUp } from "./Lookup.ts";
import { accessTo, type McpServerOptions, type ServerAccess } from "./ServerOptions.ts";
import type { ServerSession } from "./ServerSession.ts";
import * as SharedServer from "./SharedServer.ts";

const SETTING = "callTimeoutMs";

/**
 * An MCP server as a capability. It is started when it is first needed.
 *
 * @example
 * mcpServer({ name: "docs", url: "https://example.com/mcp" });
 */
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
      const refuse = (): Unavailable => new Unavailable({ capability: name, reason });
      return { discover: refuse, prepare: refuse };
    }),
});

const findOrMake = Effect.fnUntraced(function* (options: McpServerOptions, access: ServerAccess) {
  const isShared = options.isolation === "shared";
  const create = SharedServer.make(options.name, access, isShared);
  if (access.shareKey === undefined) return yield* create;
  // These are enforced as a server's messages are read, once for all who share it.
  const { resultBytes, catalogBytes, jsonDepth, toolsPerServer, resourcesPerServer } =
    yield* Limits;
  const limits = [resultBytes, catalogBytes, jsonDepth, toolsPerServer, resourcesPerServer];
  // Two entries are two servers, however alike they are, unless they say that they can be shared.
  const key = JSON.stringify([access.shareKey, isShared || options.name, limits]);
  return yield* (yield* ProcessPool).hold(`server ${key}`, create);
});

const open = Effect.fnUntraced(function* (
  options: McpServerOptions,
  host: CatalogPublisher,
): Effect.fn.Return<Provider, never, CapabilityServices> {
  const capability = options.name;
  const timing = yield* Timing;
  const isShared = options.isolation === "shared";
  const callTimeout = Duration.fromInputUnsafe(options.callTimeout ?? timing.call);
  const patience = Duration.isFinite(callTimeout) ? callTimeout : timing.silence;
  const entry = stateSourceOf(options.project, capability);
  // Commands that name no session have no conversation to go on with, so to them another program is another server.
  const stateSourceFor = (sessionId: string): string =>
    sessionId === COMMAND_SESSION && "command" in options ? entry + options.command : entry;
  const access = accessTo(options, yield* ClientEnvironment);
  const server = yield* findOrMake(options, access);
  const holder = {
    name: capability,
    onStatus: host.reportStatus,
    connectTimeout: Duration.fromInputUnsafe(options.connectTimeout ?? timing.connect),
    idleTimeout: Duration.fromInputUnsafe(
      options.idleTimeout ?? (isShared ? timing.idle : Duration.infinity),
    ),
  };
  server.holders.add(holder);
  const stopPublishing = server.broadcaster.add(host);
  yield* Effect.addFinalizer(
    () => (stopPublishing(), server.holders.remove(holder), server.reconsider),
  );

  // The server may have been started by someone who has another name for it.
  const underOwnName = Effect.mapError((error: CallError): CallError => {
    if (error._tag === "Unavailable") return new Unavailable({ capability, reason: error.reason });
    if (error._tag !== "ConnectionLost") return error;
    const { reason, delivery, isStateLost } = error;
    return new ConnectionLost({ capability, reason, delivery, isStateLost });
  });

  const beforeSending = Effect.timeoutOrElse({
    duration: patience,
    orElse: () =>
      new DeadlineExceeded({
        afterMs: Duration.toMillis(patience),
        delivery: "not-sent",
        setting: SETTING,
      }),
  });

  const lease = (instance: Instance): ReturnType<Instance["lease"]> => instance.lease(access);

  /** Leases a connection that can take a request now. One that ends meanwhile is replaced: nothing was sent. */
  const leaseReady = (instance: Instance): Effect.Effect<Running, CallError, Scope.Scope> =>
    Effect.filterOrElse(
      lease(instance),
      (connection) => connection.isReady(),
      (connection) =>
        Effect.as(connection.ready, connection).pipe(
          Effect.catch(() => Effect.tap(lease(instance), (next) => next.ready)),
          beforeSending,
        ),
    );

  /** Puts the server's name on logs and on news of tasks, since a client sees belay as one server. */
  const signed = (caller: ClientHandle): ClientHandle => ({
    ...caller,
    notify: (method, params) => {
      const logger =
        typeof params.logger === "string" ? `${capability}/${params.logger}` : capability;
      const name = method === LOG_MESSAGE ? { logger } : method === TASK_NEWS && { capability };
      caller.notify(method, name ? { ...params, ...name } : params);
    },
  });

  const listScope = yield* Scope.fork(yield* Effect.scope);
  const ownLists = endingWith(
    listScope,
    sessionResource(
      capability,
      Effect.fnUntraced(function* (sessionId: string) {
        // It ends with the session or with this view, whichever is first.
        const scope = yield* Effect.acquireRelease(Scope.fork(listScope), (own) =>
          Scope.close(own, Exit.void),
        );
        const lists = yield* Scope.provide(host.forSession(sessionId), scope);
        let unfollow: (() => void) | undefined;
        yield* Scope.addFinalizerExit(scope, () => Effect.sync(() => unfollow?.()));
        return (state: ServerSession): void => {
          if (unfollow !== undefined) return;
          server.showExpected(state);
          unfollow = state.broadcaster.add(lists);
        };
      }),
    ),
  );

  const enter = Effect.fnUntraced(function* ({ use, caller }: SessionContext) {
    const state = yield* use(server.state);
    if (caller !== undefined) state.client = signed(caller);
    (yield* use(ownLists))(state);
    return state;
  });

  /** Connects a second time if the first start shows that a shared server depends on roots. */
  const connectFor = Effect.fnUntraced(function* (
    state: ServerSession,
    prepare: (connection: Running) => Effect.Effect<void, CallError>,
  ) {
    state.hasUsed = true;
    while (true) {
      const keptRoots = server.keepsRoots();
      const connection = yield* leaseReady(yield* state.place);
      yield* prepare(connection);
      if (keptRoots === server.keepsRoots()) return connection;
    }
  });

  const acquire = Effect.fnUntraced(function* (request: Request, call: CallContext) {
    const state = yield* enter(call);
    const caller = call.caller && signed(call.caller);
    const connecting = connectFor(state, ({ introduce }) => introduce(caller));
    // A subscription keeps its server running.
    const connection = yield* request.method === "resources/subscribe"
      ? Scope.provide(connecting, request.watcher.scope)
      : connecting;
    const { incarnation } = connection;
    const stateSource = stateSourceFor(call.sessionId);
    const isToolCall = request.method === "tools/call";
    const isOwnState = !isShared && connection.isStateful;
    if (reliesOnState(request.method))
      yield* call.state.verify(stateSource, incarnation, { capability, isToolCall });

    const tellOfLoss = (error: CallError): CallError => {
      const isLoss = error._tag === "ConnectionLost" || error._tag === "Unavailable";
      if (!isLoss || !isToolCall || !isOwnState || !connection.isEnding()) return error;
      return call.state.tell(stateSource, incarnation, error);
    };
    const send: Effect.Effect<JsonObject, CallError> = Effect.suspend(() => {
      if (isToolCall && isOwnState) call.state.noteUse(stateSource, incarnation);
      return Effect.mapError(connection.send(request, { ...call, caller }, patience), tellOfLoss);
    });
    const toolsAreCurrent = Effect.suspend(() => underOwnName(connection.listed("tools")));
    return { send: underOwnName(send), toolsAreCurrent };
  }, underOwnName);

  const { discover, update } = lookUp(server, { isShared, enter, lease, connectFor, listScope });

  /** A schema from the cache may be out of date, and must not refuse what the server now takes. */
  const validate = (
    tool: Tool,
    args: unknown,
    session: SessionContext,
  ): Effect.Effect<void, CallError> =>
    Effect.catch(checkArguments(capability, tool, args), () =>
      Effect.flatMap(
        Effect.andThen(underOwnName(discover("tools", "current", session)), enter(session)),
        ({ broadcaster }) =>
          checkArguments(
            capability,
            broadcaster.lists.tools?.find(({ name }) => name === tool.name) ?? tool,
            args,
          ),
      ),
    );

  const timeoutSetting =
    options.callTimeout !== undefined || !Duration.isFinite(callTimeout) ? SETTING : "Timing.call";
  return {
    discover: (...wanted) => underOwnName(discover(...wanted)),
    update: (...wanted) => underOwnName(update(...wanted)),
    letGo: Effect.suspend(() => (server.holders.letGo(holder), server.reconsider)),
    prepare: (request, session) =>
      Effect.as(
        request.method === "tools/call" && options.validateArguments === true
          ? validate(request.tool, request.params.arguments, session)
          : Effect.void,
        {
          timeout: callTimeout,
          timeoutSetting,
          isOrdered: true,
          // Clients ask for skills unprompted, which must not start every server.
          acquire: (call) =>
            request.method === LIST_SKILLS && server.known.facts().hasSkills === false
              ? Effect.succeed({ send: Effect.succeed({ skills: [] }) })
              : acquire(request, call),
        },
      ),
  };
});
