import { randomUUID } from "node:crypto";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { carried } from "../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import {
  asLegacyRevision,
  IMPLEMENTATION,
  isLogLevel,
  LEGACY_REVISIONS,
  type ListKind,
  type LogLevel,
  type Revision,
} from "../../protocol/Mcp.ts";
import {
  ELICIT,
  LIST_ROOTS,
  ROOTS_CHANGED,
  type ServerRequest,
} from "../../protocol/ServerRequests.ts";
import { forRevision } from "../../protocol/StrictClients.ts";
import {
  internalError,
  invalidParams,
  type RequestId,
  type RpcError,
} from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import { type Answer, type ClientConnection, progressOf } from "./ClientConnection.ts";
import type { Start } from "./HeldCall.ts";
import { answerLegacyTasks, describeLegacy, LEGACY_TASKS } from "./LegacyTasks.ts";
import { answerCommon, FEATURES, gatherInstructions, LISTED_BY, textParam } from "./Methods.ts";
import { toRpcError } from "./Outcome.ts";
import { makeAnnouncer, type Subscribe } from "./Subscriptions.ts";
import type { Tasks } from "./Tasks.ts";

export interface StatefulHandler {
  readonly answer: Answer;
  readonly onNotification: (method: string) => void;
}

interface Subscription {
  readonly scope: Scope.Closeable;
  /** For each request that asks for it. */
  readonly answer: Deferred.Deferred<void, RpcError>;
}

/** Revision 2025-11-25 wants an id for a page to visit, which a modern server does not give. */
const withElicitationId = ({ method, params }: ServerRequest): ServerRequest =>
  method === ELICIT && params.mode === "url"
    ? { method, params: { elicitationId: randomUUID(), ...params } }
    : { method, params };

/** Serves the revisions that begin with `initialize`, and keeps what such a client has settled. */
export const make = Effect.fnUntraced(function* (
  connection: ClientConnection,
  subscribe: Subscribe,
  ownTasks: Effect.Effect<Tasks>,
): Effect.fn.Return<StatefulHandler, never, Scope.Scope> {
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  const timing = yield* Timing;
  const announcer = makeAnnouncer(connection.drained, connection.notify);
  const heldLists = new Set<ListKind>();
  const subscriptions = new Map<string, Subscription>();
  let revision: Revision = LEGACY_REVISIONS[0];
  let capabilities: JsonObject = {};
  let info: JsonObject | undefined;
  // A server that the handshake starts may ask at once, and the client cannot be asked until it ends.
  const isGreeted = Latch.makeUnsafe(true);
  let logLevel: LogLevel | undefined;
  let roots: { answer?: JsonObject } = {};

  yield* connection.view.watchLists((kind) => heldLists.has(kind) && announcer.listChanged(kind));
  yield* Effect.forkScoped(announcer.run);
  const haveRootsChanged = Latch.makeUnsafe(false);
  yield* haveRootsChanged.await.pipe(
    Effect.andThen(haveRootsChanged.close),
    Effect.andThen(connection.view.update("client")),
    Effect.forever,
    Effect.forkScoped,
  );

  const ask = (question: ServerRequest, id: RequestId): Effect.Effect<JsonObject, RpcError> =>
    Effect.flatMap(isGreeted.await, () => {
      if (question.method !== LIST_ROOTS) return connection.ask(withElicitationId(question), id);
      const asked = roots;
      return asked.answer === undefined
        ? Effect.map(connection.ask(question, id), (answer) => (asked.answer = answer))
        : Effect.succeed(asked.answer);
    });

  const callerOf = (id: RequestId): ClientHandle => ({
    capabilities,
    info,
    ask: (question) => ask(question, id),
    logLevel: () => logLevel,
    defaultLogLevel: "info",
    notify: (method, params) => connection.advise(method, params, id),
    continuation: undefined,
  });

  const hasTasks = (): boolean => revision >= "2025-11-25";

  const initialize = Effect.fnUntraced(function* (params: JsonObject, id: RequestId) {
    revision = asLegacyRevision(params.protocolVersion) ?? LEGACY_REVISIONS[0];
    // Only revision 2026-07-28 can carry the Tasks extension.
    capabilities = isObject(params.capabilities) ? carried(params.capabilities, "tasks") : {};
    roots = {};
    info = isObject(params.clientInfo) ? params.clientInfo : undefined;
    isGreeted.closeUnsafe();
    connection.introduce(callerOf(id));
    return {
      protocolVersion: revision,
      capabilities: hasTasks() ? { ...FEATURES, tasks: LEGACY_TASKS } : FEATURES,
      serverInfo: IMPLEMENTATION,
      ...(yield* gatherInstructions(connection)),
    };
  });

  const unsubscribe = (uri: string, held = subscriptions.get(uri)): Effect.Effect<void> => {
    if (subscriptions.get(uri) === held) subscriptions.delete(uri);
    if (held === undefined) return Effect.void;
    // A request that is still waiting for it must not go unanswered.
    Deferred.doneUnsafe(held.answer, Effect.void);
    return Scope.close(held.scope, Exit.void);
  };

  const subscribeOnce = (uri: string, id: RequestId): Effect.Effect<void, RpcError> => {
    const known = subscriptions.get(uri);
    if (known !== undefined) return Deferred.await(known.answer);
    const own: Subscription = { scope: Scope.forkUnsafe(scope), answer: Deferred.makeUnsafe() };
    subscriptions.set(uri, own);
    return subscribe(uri, announcer.resourceUpdated, callerOf(id)).pipe(
      Scope.provide(own.scope),
      Effect.mapError(toRpcError),
      Deferred.into(own.answer),
      Effect.forkIn(own.scope, { startImmediately: true }),
      Effect.andThen(Deferred.await(own.answer)),
      Effect.onError(() => {
        const cancelled = internalError("An earlier request for this subscription was cancelled.");
        Deferred.doneUnsafe(own.answer, Effect.fail(cancelled));
        return unsubscribe(uri, own);
      }),
    );
  };

  const answer: Answer = (method, params, id) => {
    if (method !== "ping") isGreeted.openUnsafe();
    switch (method) {
      case "initialize":
        return initialize(params, id);
      case "ping":
        return Effect.succeed({});
      case "logging/setLevel":
        if (!isLogLevel(params.level))
          return invalidParams('"level" must be a log level, such as "info".');
        logLevel = params.level;
        connection.introduce(callerOf(id));
        return Effect.as(
          Effect.timeoutOption(connection.view.update("client"), timing.refresh),
          {},
        );
      case "resources/subscribe":
        return Effect.flatMap(textParam(params, "uri"), (uri) =>
          Effect.as(subscribeOnce(uri, id), {}),
        );
      case "resources/unsubscribe":
        return Effect.flatMap(textParam(params, "uri"), (uri) => Effect.as(unsubscribe(uri), {}));
    }
    const reply = { caller: callerOf(id), onProgress: progressOf(connection, params, id) };
    connection.introduce(reply.caller);
    const start: Start = (reach) =>
      Effect.map(answerCommon(connection, method, params, reach), (result) => {
        const listed = LISTED_BY.get(method);
        if (listed !== undefined) heldLists.add(listed);
        return forRevision(result, revision);
      });
    const isOfTask = method === "tools/call" ? isObject(params.task) : method.startsWith("tasks/");
    if (!isOfTask || !hasTasks()) return start(reply);
    return Effect.flatMap(ownTasks, (tasks) =>
      method === "tools/call"
        ? Effect.map(tasks.begin(reply, String(params.name), start), (task) => ({
            task: describeLegacy(tasks, task),
          }))
        : (answerLegacyTasks(tasks, method, params, reply.caller) ?? start(reply)),
    );
  };

  return {
    answer,
    onNotification: (method) => {
      isGreeted.openUnsafe();
      if (method !== ROOTS_CHANGED) return;
      roots = {};
      haveRootsChanged.openUnsafe();
    },
  };
});
