import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import type { LogLevel } from "../../../protocol/Mcp.ts";
import type { Peer } from "../../rpc/Peer.ts";
import { refuseContinuation } from "../../runtime/ClientHandle.ts";
import type { ProtocolAdapter } from "./ProtocolAdapter.ts";
import { completed } from "./ResultValidation.ts";
import * as ServerTasks from "./ServerTasks.ts";
import { McpTiming } from "./Timing.ts";

const SMALL = { sizeLimit: "resultBytes" } as const;
// Without a cancel, a remote server's reply would be waited for as long as its session lasts.
const WITHDRAWABLE = { ...SMALL, cancelReason: () => "the answer is no longer needed" };

/** A server that has had `initialize`. It keeps one log level, for all callers. */
export const make = Effect.fnUntraced(function* (
  peer: Peer,
  features: JsonObject,
  isShared: boolean,
): Effect.fn.Return<ProtocolAdapter, never, Scope.Scope> {
  const timing = yield* McpTiming;
  const tasks = yield* ServerTasks.make(peer);
  const ask: ProtocolAdapter["ask"] = (method, params, options) =>
    peer.outgoing.request(method, params, options);
  let serverLevel: LogLevel | undefined;

  // A shared server's level only falls, and each caller's logs are filtered, so that none silences another.
  const setLevel = (wanted: LogLevel | undefined): Effect.Effect<void> => {
    const level = isShared && wanted !== "debug" ? "info" : wanted;
    const isEnough = level === serverLevel || (isShared && serverLevel === "debug");
    if (!features.logging || wanted === undefined || isEnough) return Effect.void;
    serverLevel = level;
    return Effect.ignore(
      Effect.timeout(ask("logging/setLevel", { level }, SMALL), timing.discover),
    );
  };

  return {
    ask,
    ping: "ping",
    introduce: (caller) => setLevel(caller?.logLevel()),
    converse: (request, call, exchange) => {
      const needsTask =
        request.method === "tools/call" &&
        request.tool.execution?.taskSupport === "required" &&
        isObject(features.tasks);
      const answered = needsTask
        ? Effect.filterOrElse(
            exchange({ ...request.params, task: {} }),
            ({ task }) => !isObject(task),
            ({ task }) => tasks.followLegacy(task as JsonObject, call, exchange),
          )
        : exchange(request.params);
      return refuseContinuation(call.caller).pipe(
        Effect.andThen(answered),
        Effect.flatMap(completed),
      );
    },
    watch: (uri, onHeld) =>
      Effect.andThen(
        Effect.map(ask("resources/subscribe", { uri }, WITHDRAWABLE), onHeld),
        Effect.never,
      ),
    unwatch: (uri) => ask("resources/unsubscribe", { uri }, WITHDRAWABLE),
    hearChanges: (onListening) => Effect.sync(onListening),
  };
});
