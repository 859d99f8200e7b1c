import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Timing } from "../../actor/Timing.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { LogLevel } from "../../protocol/Logging.ts";
import { ROOTS_CHANGED } from "../../protocol/Questions.ts";
import type { Peer } from "../rpc/Peer.ts";
import { refuseContinuation } from "../runtime/Caller.ts";
import type { Manner } from "./Manner.ts";
import { completed } from "./Outline.ts";

const SMALL = { sizeLimit: "resultBytes" } as const;
// Without a cancel, a remote server's reply would be waited for as long as its session lasts.
const WITHDRAWABLE = { ...SMALL, cancelReason: () => "the answer is no longer needed" };

/** A server that has had `initialize`. It keeps one log level and one list of roots, for all callers. */
export const make = Effect.fnUntraced(function* (
  peer: Peer,
  features: JsonObject,
  roots: () => ReadonlyArray<unknown>,
): Effect.fn.Return<Manner> {
  const timing = yield* Timing;
  const clock = yield* Clock.Clock;
  const ask: Manner["ask"] = (method, params, options) =>
    peer.outgoing.request(method, params, options);
  let serverLevel: LogLevel | undefined;
  let knownRoots: string | undefined;
  let rootsTakenAtMs = 0;

  // The level only falls, and each caller's logs are filtered here, so that none silences another.
  const lowerLevel = (wanted: LogLevel | undefined): Effect.Effect<void> => {
    const level = wanted === "debug" ? wanted : "info";
    if (!features.logging || wanted === undefined || [level, "debug"].includes(serverLevel ?? ""))
      return Effect.void;
    serverLevel = level;
    return Effect.ignore(
      Effect.timeout(ask("logging/setLevel", { level }, SMALL), timing.discover),
    );
  };

  // Nothing tells when a server has taken new roots in, and a call that overtakes them is refused.
  const awaitRoots = Effect.suspend(() => {
    const current = JSON.stringify(roots());
    const nowMs = clock.currentTimeMillisUnsafe();
    if (current !== (knownRoots ?? "[]")) {
      if (knownRoots !== undefined) peer.notify(ROOTS_CHANGED);
      rootsTakenAtMs = nowMs + Duration.toMillis(timing.roots);
    }
    knownRoots = current;
    return rootsTakenAtMs > nowMs ? Effect.sleep(rootsTakenAtMs - nowMs) : Effect.void;
  });
  // It asks for the first ones by itself.
  if (roots().length === 0) knownRoots = "[]";

  return {
    ask,
    ping: "ping",
    introduce: (caller) => Effect.andThen(lowerLevel(caller?.logLevel()), awaitRoots),
    converse: (params, caller, exchange) =>
      refuseContinuation(caller).pipe(Effect.andThen(exchange(params)), Effect.flatMap(completed)),
    watch: (uri, onHeld) =>
      Effect.andThen(
        Effect.map(ask("resources/subscribe", { uri }, WITHDRAWABLE), onHeld),
        Effect.never,
      ),
    unwatch: (uri) => ask("resources/unsubscribe", { uri }, WITHDRAWABLE),
    hearChanges: (onListening) => Effect.sync(onListening),
  };
});
