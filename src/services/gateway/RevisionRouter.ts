import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { shorten } from "../../native/KnownSecrets.ts";
import { limitPassed } from "../../protocol/Errors.ts";
import { nestsDeeperThan } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { dressResult, isModernRequest } from "../../protocol/Modern.ts";
import { TASK_NEWS } from "../../protocol/Tasks.ts";
import { internalError, type RpcError, type Transport } from "../../protocol/Transport.ts";
import { type RequestError, TO_A_CLIENT } from "../rpc/OutgoingRequests.ts";
import * as Peer from "../rpc/Peer.ts";
import { type ClientHandle, nameOf } from "../runtime/ClientHandle.ts";
import { Continuity } from "../runtime/Continuity.ts";
import type { ClientConnection } from "./ClientConnection.ts";
import * as LongResults from "./LongResults.ts";
import * as StatefulHandler from "./StatefulHandler.ts";
import * as StatelessHandler from "./StatelessHandler.ts";
import { forRound, toErrorResult, toRpcError } from "./Outcome.ts";
import * as Subscriptions from "./Subscriptions.ts";
import * as Tasks from "./Tasks.ts";

const LONGEST_NAME = 200;

export interface Options
  extends
    Pick<ClientConnection, "view" | "sessionId" | "cwd">,
    Partial<Pick<ClientConnection, "keepAlive" | "taskRecords">> {
  /** Run at the end, so that calls still in flight are answered with how far they got. */
  readonly abort: Effect.Effect<void>;
  /** For a session whose client may have used it before this conversation. */
  readonly continuity?: Continuity | undefined;
  /** Receives a function that returns the client's name, once the client has given one. */
  readonly onOpen?: (clientName: () => string | undefined) => void;
  /** Ends the conversation from belay's side. Calls that have settled by then are still answered. */
  readonly until?: Effect.Effect<unknown>;
}

const asRefusal = (error: RequestError): RpcError => {
  if (error._tag === "RpcError") return error;
  if (error._tag === "LinkClosed") return internalError("The client has gone.");
  if (error._tag === "RequestFailed") return internalError(error.reason);
  return internalError("The client's answer is malformed or too large.");
};

/** Serves one MCP client as one session, until its transport closes. The caller releases the session. */
export const serve = Effect.fnUntraced(function* (transport: Transport, options: Options) {
  const timing = yield* Timing;
  const limits = yield* Limits;
  const isEnding = Latch.makeUnsafe(false);
  const { sessionId, cwd, continuity = new Continuity() } = options;
  let client: ClientHandle | undefined;
  options.onOpen?.(() => {
    const name = nameOf(client);
    return name && shorten(name, LONGEST_NAME);
  });
  const connection: ClientConnection = {
    sessionId,
    cwd,
    view: options.view.seenBy({ sessionId, continuity, caller: () => client }),
    introduce: (caller) => (client = caller),
    notify: (method, params, about) => peer.notify(method, params, about),
    advise: (method, params, about) =>
      method === TASK_NEWS || transport.isCongested() || peer.notify(method, params, about),
    ask: ({ method, params }, about) =>
      transport.drained.pipe(
        Effect.andThen(() => peer.outgoing.request(method, params, { ...TO_A_CLIENT, about })),
        Effect.mapError(asRefusal),
      ),
    drained: transport.drained,
    ending: isEnding.await,
    isEnding: () => isEnding.isOpen(),
    keepAlive: options.keepAlive ?? (() => () => {}),
    taskRecords: options.taskRecords,
    longResults: yield* LongResults.make(() => options.view.presentation().maxInlineBytes),
  };
  const subscribe = yield* Subscriptions.make(connection);
  const context = yield* Effect.context<Scope.Scope>();
  /** For the parts that most sessions never use, since a process may hold thousands of sessions. */
  const onFirstUse = <A>(make: () => Effect.Effect<A, never, Scope.Scope>): Effect.Effect<A> => {
    let made: Effect.Effect<A> | undefined;
    return Effect.suspend(
      () =>
        made ??
        Effect.flatMap(
          Effect.provideContext(make(), context),
          (part) => (made ??= Effect.succeed(part)),
        ),
    );
  };
  const tasks = onFirstUse(() => Tasks.make(connection));
  const legacy = yield* StatefulHandler.make(connection, subscribe, tasks);
  const modern = onFirstUse(() => StatelessHandler.make(connection, subscribe, tasks));
  const peer: Peer.Peer = yield* Peer.make(transport, {
    facing: "client",
    onRequest: (method, params, { id }) => {
      const isModern = isModernRequest(method, params);
      // What a client says of itself goes on to its servers.
      const declared = isModern ? params._meta : method === "initialize" ? params : undefined;
      if (!nestsDeeperThan(declared, limits.jsonDepth))
        return isModern
          ? Effect.flatMap(modern, (answer) => answer(method, params, id))
          : legacy.answer(method, params, id);
      const error = forRound(params, limitPassed("jsonDepth", limits));
      return method === "tools/call"
        ? Effect.succeed(dressResult(toErrorResult(error)))
        : Effect.fail(toRpcError(error));
    },
    onNotification: legacy.onNotification,
  });

  // `printf ... | belay serve` closes its end before it has the answers.
  const hungUp = peer.closed.pipe(
    Effect.andThen(isEnding.open),
    Effect.andThen(Effect.timeoutOption(peer.incoming.answered, timing.drain)),
  );
  yield* Effect.raceFirst(hungUp, options.until ?? Effect.never);
  isEnding.openUnsafe();
  yield* options.abort;
  yield* Effect.timeoutOption(peer.incoming.answered, timing.exitGrace);
  return { client };
}, Effect.scoped);
