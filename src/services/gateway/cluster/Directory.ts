import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { SqlClient } from "effect/sql/SqlClient";
import { keepNewest } from "../../../internal/Collections.ts";
import { reject, type Rejection } from "../http/Authentication.ts";
import type { Leases } from "./Leases.ts";
import { ClusterTiming } from "./Timing.ts";

const REMEMBERED_NAMES = 100_000;
const REMEMBERED_NODES = 1024;

export interface Home {
  readonly node: string;
  /** Whether a node that is gone had a session of this name. */
  readonly hasMoved: boolean;
}

const unsure = (): Rejection =>
  reject(
    503,
    "The cluster's database does not answer, and this session's node is not known. Nothing was sent.",
  );

/** Which node has which session. A named one is entered in the database once, and an id names its node itself. */
export const make = Effect.fnUntraced(function* (
  self: string,
  leases: Leases,
  holds: (node: string, name: string) => Effect.Effect<boolean>,
) {
  const sql = yield* SqlClient;
  const timing = yield* ClusterTiming;
  const clock = yield* Clock.Clock;
  const homes = new Map<string, Home>();
  /** Until when. Such a node may well reach the database, and so seem to have room. */
  const avoidedMs = new Map<string, number>();
  // A name is kept for a month after its node, so that a client that comes back is told of its loss.
  const sweep = Effect.andThen(
    sql`UPDATE belay_sessions SET orphaned_at = now() WHERE orphaned_at IS NULL AND node NOT IN (SELECT id FROM belay_nodes WHERE NOT is_lost)`,
    sql`DELETE FROM belay_sessions WHERE orphaned_at < now() - interval '30 days'`,
  );
  yield* Effect.forkScoped(Effect.repeat(Effect.exit(sweep), Schedule.spaced(timing.sweep)));

  /** The node with the fewest sessions. With no database that cannot be told, and it is this one. */
  const roomiest = (): string => {
    const ready = [...leases.members().values()].filter(
      ({ id, hasRoom, silentMs }) =>
        (avoidedMs.get(id) ?? 0) < clock.currentTimeMillisUnsafe() &&
        leases.hasDatabase() &&
        hasRoom &&
        silentMs < Duration.toMillis(timing.query),
    );
    const [best] = ready.toSorted(
      (one, other) =>
        one.sessions - other.sessions || Number(other.id === self) - Number(one.id === self),
    );
    // Until the next report, so that a burst is spread too.
    if (best !== undefined) best.sessions++;
    return best?.id ?? self;
  };

  const enter = (name: string): Effect.Effect<Home, unknown> => {
    const isGone = sql`NOT EXISTS (SELECT 1 FROM belay_nodes WHERE id = old.node AND NOT is_lost)`;
    return sql<Home>`INSERT INTO belay_sessions AS old (name, node) VALUES (${name}, ${roomiest()})
      ON CONFLICT (name) DO UPDATE SET node = excluded.node, has_moved = true, orphaned_at = NULL WHERE ${isGone}`.pipe(
      Effect.andThen(
        sql<Home>`SELECT node, has_moved AS "hasMoved" FROM belay_sessions WHERE name = ${name}`,
      ),
      Effect.flatMap(([home]) => Effect.fromNullishOr(home)),
      Effect.timeout(timing.query),
    );
  };

  const askNodes = (name: string): Effect.Effect<Home, Rejection> =>
    Effect.mapError(
      Effect.raceAll(
        Array.from(leases.members().keys(), (node) =>
          Effect.as(
            Effect.filterOrFail(holds(node, name), (isThere) => isThere),
            { node, hasMoved: false },
          ),
        ),
      ),
      unsure,
    );

  return {
    roomiest,
    /** Gives no new session for a while to a node that has not answered this one. */
    avoid: (node: string): void =>
      keepNewest(
        avoidedMs.set(node, clock.currentTimeMillisUnsafe() + Duration.toMillis(timing.avoidance)),
        REMEMBERED_NODES,
      ),
    holds: (name: string): boolean => homes.get(name)?.node === self,
    /** A node that has only just joined may not have been listed yet. */
    isMember: (node: string): Effect.Effect<boolean, Rejection> =>
      leases.members().has(node)
        ? Effect.succeed(true)
        : Effect.mapBoth(leases.relist, {
            onSuccess: () => leases.members().has(node),
            onFailure: unsure,
          }),
    homeOf: (name: string): Effect.Effect<Home, Rejection> => {
      const known = homes.get(name);
      if (known !== undefined && leases.members().has(known.node)) return Effect.succeed(known);
      return Effect.map(
        Effect.catchCause(enter(name), () => askNodes(name)),
        (home) => {
          keepNewest(homes.set(name, home), REMEMBERED_NAMES);
          return home;
        },
      );
    },
  };
});
