import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import * as ScopedRef from "effect/ScopedRef";
import * as Semaphore from "effect/Semaphore";
import {
  type CallError,
  ConnectionLost,
  limitPassed,
  type Undelivered,
} from "../../../protocol/Errors.ts";
import { type JsonObject, nestsDeeperThan } from "../../../protocol/Json.ts";
import { limitsWith } from "../../../protocol/Limits.ts";
import { type ListKind, PROGRESS } from "../../../protocol/Mcp.ts";
import type { Transport } from "../../../protocol/Transport.ts";
import type { Config } from "../../config/Config.ts";
import { methodNotFound } from "../../rpc/IncomingRequests.ts";
import * as Peer from "../../rpc/Peer.ts";
import type { CallOptions } from "../../runtime/CallPipeline.ts";
import type { View } from "../../runtime/View.ts";
import { type Ask, askOver, type DaemonPeer, NO_ANSWER } from "./Client.ts";
import { packFailure, Relay, THE_DAEMON, unpackFailure } from "./Relaying.ts";
import { DaemonTiming } from "./Timing.ts";

/** What a command needs of a view. Through the daemon, a call cannot have an `accept` step. */
export type CommandView = Pick<View, "call" | "readResource" | "list" | "capabilities">;

/** The daemon's half: answers one command from a view, until the command has gone. `warnings` go before the next answer. */
export const serveCommand = Effect.fnUntraced(function* (
  transport: Transport,
  view: View,
  caller: { readonly sessionId: string; readonly cwd: string },
  warnings: Set<string>,
) {
  const cancellations = new Map<unknown, Latch.Latch>();

  const run = (
    method: string,
    params: JsonObject,
    cancel: Effect.Effect<void>,
  ): Effect.Effect<object, CallError> | undefined => {
    const { _meta, kind, ...request } = params;
    const onProgress: CallOptions["onProgress"] = (progress) => {
      if (!transport.isCongested())
        peer.notify(PROGRESS, { ...(_meta as JsonObject), ...progress });
    };
    const options = { ...request, ...caller, cancel, onProgress };
    if (method === "call") return view.call({ ...options, tool: String(request.tool) });
    if (method === "read") return view.readResource({ ...options, uri: String(request.uri) });
    if (method === "list") return Effect.all({ value: view.list(kind as ListKind, request) });
    return method === "capabilities" ? Effect.all({ value: view.capabilities }) : undefined;
  };

  const peer: Peer.Peer = yield* Peer.make(transport, {
    facing: "client",
    onRequest: (method, { isCancelled, ...params }, { id }) => {
      const cancelled = Latch.makeUnsafe(isCancelled === true);
      const work = run(method, params, cancelled.await);
      if (work === undefined) return methodNotFound(method);
      cancellations.set(id, cancelled);
      return work.pipe(
        Effect.ensuring(
          Effect.sync(() => {
            cancellations.delete(id);
            for (const message of warnings) peer.notify(Relay.warning, { message });
            warnings.clear();
          }),
        ),
        Effect.catch(packFailure),
      );
    },
    // Unlike MCP's cancellation this one is answered, with how far the call got.
    onNotification: (method, { id }) => method === "cancel" && cancellations.get(id)?.openUnsafe(),
  });
  yield* peer.closed;
}, Effect.scoped);

interface Connection extends DaemonPeer {
  readonly warnings: Array<string>;
}

const connectOver = (transport: Transport): Effect.Effect<Connection, never, Scope.Scope> => {
  const warnings: Array<string> = [];
  const onNotification = (method: string, { message }: JsonObject): unknown =>
    method === Relay.warning && warnings.push(String(message));
  return Effect.map(askOver(transport, { onNotification }), (peer) => ({ ...peer, warnings }));
};

/** Sends a request. The daemon keeps a call's deadlines, so the command watches for a frozen daemon itself. */
const request = (
  { ask, silentFor, warnings }: Connection,
  delivery: Undelivered,
  patience: Duration.Duration,
  ...question: Parameters<Ask>
): Effect.Effect<JsonObject, CallError> => {
  const lost = (reason: string): CallError =>
    new ConnectionLost({ capability: THE_DAEMON, reason, delivery });
  return ask(...question).pipe(
    Effect.mapError((refusal) => unpackFailure(refusal) ?? lost(refusal.message)),
    Effect.raceFirst(Effect.flatMap(silentFor(patience), () => Effect.fail(lost(NO_ANSWER)))),
    Effect.ensuring(
      Effect.suspend(() =>
        Effect.forEach(warnings.splice(0), (warning) => Effect.logWarning(warning)),
      ),
    ),
  );
};

const cancellable = (
  connection: Connection,
  patience: Duration.Duration,
  method: string,
  params: JsonObject,
  { cancel = Effect.never, onProgress }: CallOptions<unknown>,
): Effect.Effect<JsonObject, CallError> => {
  let id: number | undefined;
  let isCancelled = false;
  const passOnCancel = Effect.sync(() => {
    isCancelled = true;
    if (id !== undefined) connection.notify("cancel", { id });
  });
  // A cancel that comes first goes with the request, so that the call is never dispatched.
  const answer = Effect.suspend(() =>
    request(
      connection,
      "unknown",
      patience,
      method,
      { ...params, isCancelled },
      { onProgress, onSent: (sent) => (id = sent) },
    ),
  );
  return Effect.raceFirst(
    Effect.andThen(Effect.andThen(cancel, passOnCancel), Effect.never),
    Effect.onError(answer, () => passOnCancel),
  );
};

/** The command's half. With `reconnect` it outlives its daemon, and still sends no call twice. */
export const viewOver = Effect.fnUntraced(function* (
  transport: Transport,
  config: Pick<Config, "limits" | "servers">,
  reconnect?: Effect.Effect<Transport, CallError, Scope.Scope>,
): Effect.fn.Return<CommandView, never, Scope.Scope> {
  const timing = yield* DaemonTiming;
  const limits = limitsWith(config.limits);
  const latest = yield* ScopedRef.fromAcquire(connectOver(transport));
  const connected = Effect.gen(function* () {
    const { isLost, gone } = ScopedRef.getUnsafe(latest);
    if (reconnect !== undefined && isLost()) {
      // One that is closing may have calls left to answer.
      yield* gone;
      yield* ScopedRef.set(latest, Effect.flatMap(Effect.interruptible(reconnect), connectOver));
    }
    return ScopedRef.getUnsafe(latest);
  }).pipe(Semaphore.makeUnsafe(1).withPermits(1));

  const look = <A>(method: string, params: JsonObject): Effect.Effect<A, CallError> =>
    connected.pipe(
      Effect.flatMap((connection) =>
        request(connection, "not-sent", timing.daemon, method, params),
      ),
      Effect.map(({ value }) => value as A),
      Effect.retry({ times: 1, while: () => ScopedRef.getUnsafe(latest).isLost() }),
    );

  const send = <A>(
    method: string,
    params: JsonObject,
    options: CallOptions<unknown>,
  ): Effect.Effect<A, CallError> => {
    // Too deep to be written down, and so to be refused at the other end.
    if (nestsDeeperThan(params, limits.jsonDepth + 1)) return limitPassed("jsonDepth", limits);
    const { capability, callId, turnId } = options;
    const server = Result.getOrUndefined(config.servers.get(capability ?? "") ?? Result.fail(""));
    const timeoutMs = server && "callTimeoutMs" in server ? server.callTimeoutMs : undefined;
    const patience = Duration.min(Duration.millis(timeoutMs ?? Infinity), timing.daemon);
    return Effect.flatMap(connected, (connection) =>
      cancellable(connection, patience, method, { ...params, capability, callId, turnId }, options),
    ) as Effect.Effect<A, CallError>;
  };

  return {
    call: (call) => send("call", { tool: call.tool, arguments: call.arguments }, call),
    readResource: (read) => send("read", { uri: read.uri }, read),
    list: (kind, options) => look("list", { kind, ...options }),
    capabilities: Effect.orElseSucceed(look("capabilities", {}), () => []),
  };
});
