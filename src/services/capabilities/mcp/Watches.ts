import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import { LinkClosed } from "../../../protocol/Transport.ts";
import type { RequestError } from "../../rpc/OutgoingRequests.ts";
import type { Watcher } from "../../runtime/Capability.ts";
import type { ProtocolAdapter } from "./ProtocolAdapter.ts";

/** The longest URI of an update, since updates queue in memory for a slow client. */
const LONGEST_URI = 8192;

export interface Watches {
  readonly add: (uri: string, watcher: Watcher) => Effect.Effect<void, RequestError>;
  readonly onUpdated: (uri: string) => void;
}

interface Watch {
  readonly watchers: Set<Watcher>;
  readonly held: Deferred.Deferred<void, RequestError>;
  readonly isOver: Latch.Latch;
  readonly isGone: Latch.Latch;
}

/** Whether an update is for this subscription. A server may name a part of the resource. */
const covers = (watched: string, updated: string): boolean =>
  updated.startsWith(watched) &&
  (updated === watched || watched.endsWith("/") || "/?#".includes(updated.charAt(watched.length)));

/** One subscription at the server for each URI, however many sessions want it. */
export const make = Effect.fnUntraced(function* (
  adapter: ProtocolAdapter,
): Effect.fn.Return<Watches, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const timing = yield* Timing;
  const watches = new Map<string, Watch>();

  const end = ({ held, isOver, watchers }: Watch): void => {
    isOver.openUnsafe();
    const reason = "it ended the subscription";
    Deferred.doneUnsafe(held, new LinkClosed({ reason }));
    for (const { onLost } of watchers) onLost();
  };

  const keep = Effect.fnUntraced(function* (uri: string, watch: Watch, earlier: Watch | undefined) {
    // Over HTTP a subscribe could overtake the unsubscribe before it.
    if (earlier !== undefined) yield* earlier.isGone.await;
    const onHeld = (): void => void Deferred.doneUnsafe(watch.held, Effect.void);
    yield* Effect.raceFirst(watch.isOver.await, adapter.watch(uri, onHeld)).pipe(
      Effect.tap(() => Effect.sync(() => end(watch))),
      Effect.andThen(Effect.timeoutOption(adapter.unwatch(uri), timing.probe)),
      Effect.catch((error) => Deferred.fail(watch.held, error)),
    );
  });

  const begin = (uri: string): Effect.Effect<Watch> =>
    Effect.suspend(() => {
      const earlier = watches.get(uri);
      if (earlier !== undefined && !earlier.isOver.isOpen()) return Effect.succeed(earlier);
      const watch: Watch = {
        watchers: new Set(),
        held: Deferred.makeUnsafe(),
        isOver: Latch.makeUnsafe(false),
        isGone: Latch.makeUnsafe(false),
      };
      watches.set(uri, watch);
      return Effect.map(Effect.forkIn(keep(uri, watch, earlier), scope), (fiber) => {
        fiber.addObserver(() => {
          end(watch);
          if (watches.get(uri) === watch) watches.delete(uri);
          watch.isGone.openUnsafe();
        });
        return watch;
      });
    });

  return {
    add: (uri, watcher) =>
      Effect.acquireRelease(
        Effect.map(begin(uri), (watch) => {
          watch.watchers.add(watcher);
          if (watch.isOver.isOpen()) watcher.onLost();
          return watch;
        }),
        ({ watchers, isOver }) =>
          Effect.sync(() => watchers.delete(watcher) && watchers.size === 0 && isOver.openUnsafe()),
      ).pipe(
        Scope.provide(watcher.scope),
        Effect.flatMap(({ held }) => Deferred.await(held)),
      ),
    onUpdated: (updated) => {
      for (const [uri, { watchers }] of watches) {
        if (!covers(uri, updated)) continue;
        for (const { onUpdated } of watchers)
          onUpdated(updated.length > LONGEST_URI ? uri : updated);
      }
    },
  };
});
