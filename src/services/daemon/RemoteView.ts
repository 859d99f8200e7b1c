import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  CallError,
  ConnectionLost,
  LimitExceeded,
  type Undelivered,
} from "../../protocol/Errors.ts";
import { type JsonObject, nestsDeeperThan } from "../../protocol/Json.ts";
import type { Link } from "../../protocol/Link.ts";
import type { ListKind } from "../../protocol/Mcp.ts";
import { methodNotFound } from "../rpc/Incoming.ts";
import * as Peer from "../rpc/Peer.ts";
import type { CallOptions } from "../runtime/CallPath.ts";
import type { View } from "../runtime/View.ts";
import { askOver } from "./Client.ts";

/** What a command needs of a view. Through the daemon, a call cannot have an `accept` step. */
export type CommandView = Pick<View, "call" | "readResource" | "list" | "capabilities">;

const Failure = Schema.toCodecJson(CallError);

/** The daemon's half: answers one command from a view, until the command has gone. `warnings` go with the next answer. */
export const serveCommand = Effect.fnUntraced(function* (
  link: Link,
  view: View,
  caller: { readonly sessionId: string; readonly cwd: string },
  warnings: Set<string>,
) {
  const cancelled = Latch.makeUnsafe(false);

  const run = (
    method: string,
    params: JsonObject,
  ): Effect.Effect<unknown, CallError> | undefined => {
    const { _meta, kind, ...request } = params;
    const onProgress: CallOptions["onProgress"] = (progress) => {
      if (!link.isCongested())
        peer.notify("notifications/progress", { ...(_meta as JsonObject), ...progress });
    };
    const options = { ...request, ...caller, cancel: cancelled.await, onProgress };
    if (method === "call") return view.call({ ...options, tool: String(request.tool) });
    if (method === "read") return view.readResource({ ...options, uri: String(request.uri) });
    if (method === "list") return view.list(kind as ListKind, request);
    return method === "capabilities" ? view.capabilities : undefined;
  };

  const peer: Peer.Peer = yield* Peer.make(link, {
    facing: "client",
    onRequest: (method, params) =>
      run(method, params)?.pipe(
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
      ) ?? Effect.fail(methodNotFound(method)),
    onNotification: (method) => method === "cancel" && cancelled.openUnsafe(),
  });
  yield* peer.closed;
}, Effect.scoped);

/** The command's half. */
export const viewOver = Effect.fnUntraced(function* (
  link: Link,
  jsonDepth: number,
): Effect.fn.Return<CommandView, never, Scope.Scope> {
  const { ask, notify } = yield* askOver(link);

  const request = <A>(
    method: string,
    params: JsonObject,
    ifLost: Undelivered,
    onProgress?: CallOptions["onProgress"],
  ): Effect.Effect<A, CallError> =>
    ask(method, params, onProgress).pipe(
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

  const send = <A>(
    method: string,
    params: JsonObject,
    { capability, cancel, onProgress }: CallOptions<unknown>,
  ): Effect.Effect<A, CallError> => {
    // Too deep to be written down, and so to be refused at the other end.
    if (nestsDeeperThan(params, jsonDepth + 1)) {
      return Effect.fail(
        new LimitExceeded({ limit: "jsonDepth", maximum: jsonDepth, delivery: "not-sent" }),
      );
    }
    const passOnCancel = Effect.andThen(
      Effect.map(cancel ?? Effect.never, () => notify("cancel")),
      Effect.never,
    );
    return Effect.raceFirst(
      passOnCancel,
      request<A>(method, { ...params, capability }, "unknown", onProgress),
    );
  };

  return {
    call: (call) => send("call", { tool: call.tool, arguments: call.arguments }, call),
    readResource: (read) => send("read", { uri: read.uri }, read),
    list: (kind, options) => request("list", { kind, ...options }, "not-sent"),
    capabilities: Effect.orElseSucceed(request("capabilities", {}, "not-sent"), () => []),
  };
});
