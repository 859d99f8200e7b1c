import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as ScopedRef from "effect/ScopedRef";
import * as Semaphore from "effect/Semaphore";
import {
  CallError,
  ConnectionLost,
  LimitExceeded,
  type Undelivered,
} from "../../protocol/Errors.ts";
import { type JsonObject, nestsDeeperThan } from "../../protocol/Json.ts";
import type { Link } from "../../protocol/Link.ts";
import { type ListKind, PROGRESS } from "../../protocol/Mcp.ts";
import { methodNotFound } from "../rpc/Incoming.ts";
import * as Peer from "../rpc/Peer.ts";
import type { CallOptions } from "../runtime/CallPath.ts";
import type { View } from "../runtime/View.ts";
import { type Ask, askOver } from "./Client.ts";

/** What a command needs of a view. Through the daemon, a call cannot have an `accept` step. */
export type CommandView = Pick<View, "call" | "readResource" | "list" | "capabilities">;

const Failure = Schema.suspend(() => Schema.toCodecJson(CallError));

/** The daemon's half: answers one command from a view, until the command has gone. `warnings` go with the next answer. */
export const serveCommand = Effect.fnUntraced(function* (
  link: Link,
  view: View,
  caller: { readonly sessionId: string; readonly cwd: string },
  warnings: Set<string>,
) {
  const cancellations = new Map<unknown, Latch.Latch>();

  const run = (
    method: string,
    params: JsonObject,
    cancel: Effect.Effect<void>,
  ): Effect.Effect<unknown, CallError> | undefined => {
    const { _meta, kind, ...request } = params;
    const onProgress: CallOptions["onProgress"] = (progress) => {
      if (!link.isCongested()) peer.notify(PROGRESS, { ...(_meta as JsonObject), ...progress });
    };
    const options = { ...request, ...caller, cancel, onProgress };
    if (method === "call") return view.call({ ...options, tool: String(request.tool) });
    if (method === "read") return view.readResource({ ...options, uri: String(request.uri) });
    if (method === "list") return view.list(kind as ListKind, request);
    return method === "capabilities" ? view.capabilities : undefined;
  };

  const peer: Peer.Peer = yield* Peer.make(link, {
    facing: "client",
    onRequest: (method, { isCancelled, ...params }, { id }) => {
      const cancelled = Latch.makeUnsafe(isCancelled === true);
      const work = run(method, params, cancelled.await);
      if (work === undefined) return Effect.fail(methodNotFound(method));
      cancellations.set(id, cancelled);
      return work.pipe(
        Effect.ensuring(Effect.sync(() => cancellations.delete(id))),
        Effect.matchEffect({
          onSuccess: (value) => Effect.succeed({ value }),
          onFailure: (error) =>
            Effect.map(Effect.orDie(Schema.encodeEffect(Failure)(error)), (failure) => ({
              failure,
            })),
        }),
        Effect.map((answer) => {
          const told = [...warnings];
          warnings.clear();
          return { ...answer, warnings: told };
        }),
      );
    },
    // Unlike MCP's cancellation this one is answered, with how far the call got.
    onNotification: (method, { id }) => method === "cancel" && cancellations.get(id)?.openUnsafe(),
  });
  yield* peer.closed;
}, Effect.scoped);

type Connection = Effect.Success<ReturnType<typeof askOver>>;

const request = <A>(
  { ask }: Connection,
  ifLost: Undelivered,
  ...question: Parameters<Ask>
): Effect.Effect<A, CallError> =>
  ask(...question).pipe(
    Effect.mapError(
      ({ message }) =>
        new ConnectionLost({ capability: "the daemon", reason: message, delivery: ifLost }),
    ),
    Effect.tap(({ warnings }) =>
      Effect.forEach(warnings as ReadonlyArray<string>, (warning) => Effect.logWarning(warning)),
    ),
    Effect.flatMap(({ value, failure }) =>
      failure === undefined
        ? Effect.succeed(value as A)
        : Effect.flatMap(Effect.orDie(Schema.decodeUnknownEffect(Failure)(failure)), Effect.fail),
    ),
  );

const cancellable = <A>(
  connection: Connection,
  method: string,
  params: JsonObject,
  { cancel = Effect.never, onProgress }: CallOptions<unknown>,
): Effect.Effect<A, CallError> => {
  let id: number | undefined;
  let isCancelled = false;
  const passOnCancel = Effect.sync(() => {
    isCancelled = true;
    if (id !== undefined) connection.notify("cancel", { id });
  });
  // A cancel that comes first goes with the request, so that the call is never dispatched.
  const answer = Effect.suspend(() =>
    request<A>(
      connection,
      "unknown",
      method,
      { ...params, isCancelled },
      { onProgress, onSent: (sent) => (id = sent) },
    ),
  );
  return Effect.raceFirst(
    Effect.andThen(Effect.andThen(cancel, passOnCancel), Effect.never),
    Effect.onInterrupt(answer, () => passOnCancel),
  );
};

/** The command's half. With `reconnect` it outlives its daemon, and still sends no call twice. */
export const viewOver = Effect.fnUntraced(function* (
  link: Link,
  jsonDepth: number,
  reconnect?: Effect.Effect<Link, CallError, Scope.Scope>,
): Effect.fn.Return<CommandView, never, Scope.Scope> {
  const latest = yield* ScopedRef.fromAcquire(askOver(link));
  const connected = Effect.gen(function* () {
    const { isLost, gone } = ScopedRef.getUnsafe(latest);
    if (reconnect !== undefined && isLost()) {
      // One that is closing may have calls left to answer.
      yield* gone;
      yield* ScopedRef.set(latest, Effect.flatMap(Effect.interruptible(reconnect), askOver));
    }
    return ScopedRef.getUnsafe(latest);
  }).pipe(Semaphore.makeUnsafe(1).withPermits(1));

  const look = <A>(method: string, params: JsonObject): Effect.Effect<A, CallError> =>
    connected.pipe(
      Effect.flatMap((connection) => request<A>(connection, "not-sent", method, params)),
      Effect.retry({ times: 1, while: () => ScopedRef.getUnsafe(latest).isLost() }),
    );

  const send = <A>(
    method: string,
    params: JsonObject,
    options: CallOptions<unknown>,
  ): Effect.Effect<A, CallError> => {
    // Too deep to be written down, and so to be refused at the other end.
    if (nestsDeeperThan(params, jsonDepth + 1)) {
      return Effect.fail(
        new LimitExceeded({ limit: "jsonDepth", maximum: jsonDepth, delivery: "not-sent" }),
      );
    }
    const { capability, callId, turnId } = options;
    return Effect.flatMap(connected, (connection) =>
      cancellable<A>(connection, method, { ...params, capability, callId, turnId }, options),
    );
  };

  return {
    call: (call) => send("call", { tool: call.tool, arguments: call.arguments }, call),
    readResource: (read) => send("read", { uri: read.uri }, read),
    list: (kind, options) => look("list", { kind, ...options }),
    capabilities: Effect.orElseSucceed(look("capabilities", {}), () => []),
  };
});
