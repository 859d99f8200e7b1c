import { randomUUID } from "node:crypto";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { SqlClient } from "effect/sql/SqlClient";
import { keepNewest } from "../../../internal/Collections.ts";
import { reject, type Rejection } from "../http/Authentication.ts";
import { within } from "./Database.ts";
import type { Leases, Member } from "./Leases.ts";
import { ClusterTiming } from "./Timing.ts";

const REMEMBERED_NAMES = 100_000;

export interface Home {
  readonly node: string;
  /** Whether a session of this name has lost its state at another node. */
  readonly hasMoved: boolean;
  /** New each time that the name is given to a node. */
  readonly claim: string;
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
  const homes = new Map<string, Home>();
  /** The claims that this node has handed on. It never serves them, whatever a late answer of the database says. */
  const renounced = new Set<string>();
  // A name is kept for a month after its node, so that a client that comes back is told of its loss.
  const sweep = Effect.andThen(
    sql`UPDATE belay_sessions SET orphaned_at = now() WHERE orphaned_at IS NULL AND node NOT IN (SELECT id FROM belay_nodes WHERE NOT is_lost)`,
    sql`DELETE FROM belay_sessions WHERE orphaned_at < now() - interval '30 days'`,
  );
  yield* Effect.forkScoped(Effect.repeat(Effect.exit(sweep), Schedule.spaced(timing.sweep)));

  /** With no database that cannot be told, and there are none. */
  const withRoom = (): Array<Member> =>
    [...leases.members().values()].filter(
      ({ id, hasRoom, silentMs }) =>
        leases.hasDatabase() &&
        hasRoom &&
        silentMs < Duration.toMillis(timing.query) &&
        !leases.isUnreachable(id),
    );

  /** The node with the fewest sessions, or else this one. */
  const roomiest = (): string => {
    const [best] = withRoom().toSorted(
      (one, other) =>
        one.sessions - other.sessions || Number(other.id === self) - Number(one.id === self),
    );
    // Until the next report, so that a burst is spread too.
    if (best !== undefined) best.sessions++;
    return best?.id ?? self;
  };

  /** A name stays where it is, unless its node is gone or has renounced this claim. */
  const enter = (name: string, from: Home | undefined): Effect.Effect<Home, unknown> => {
    const isGone = sql`NOT EXISTS (SELECT 1 FROM belay_nodes WHERE id = old.node AND NOT is_lost)`;
    return sql`INSERT INTO belay_sessions AS old (name, node, claim) VALUES (${name}, ${roomiest()}, ${randomUUID()})
      ON CONFLICT (name) DO UPDATE SET node = excluded.node, claim = excluded.claim, orphaned_at = NULL,
      has_moved = ${from?.hasMoved === true} OR ${isGone} WHERE old.claim = ${from?.claim ?? "none"} OR ${isGone}`.pipe(
      Effect.andThen(
        sql<Home>`SELECT node, has_moved AS "hasMoved", claim FROM belay_sessions WHERE name = ${name}`,
      ),
      Effect.flatMap(([home]) => Effect.fromNullishOr(home)),
      within(timing.query),
    );
  };

  const isRenounced = (home: Home | undefined): boolean =>
    home?.node === self && renounced.has(home.claim);

  const askNodes = (name: string): Effect.Effect<Home, Rejection> =>
    Effect.mapError(
      Effect.raceAll(
        Array.from(leases.members().keys(), (node) =>
          Effect.as(
            Effect.filterOrFail(holds(node, name), (isThere) => isThere),
            { node, hasMoved: false, claim: "" },
          ),
        ),
      ),
      unsure,
    );

  return {
    roomiest,
    hasRoomElsewhere: (): boolean => withRoom().some(({ id }) => id !== self),
    holds: (name: string): boolean =>
      homes.get(name)?.node === self && !isRenounced(homes.get(name)),
    /** Has the next `homeOf` give away a name that has no session here. */
    renounce: (name: string, home: Home, hasLostState: boolean): void => {
      keepNewest(renounced.add(home.claim), REMEMBERED_NAMES);
      homes.set(name, { ...home, hasMoved: home.hasMoved || hasLostState });
    },
    /** Only this node knows what it holds. Of others it may have heard what is no longer so. */
    doubt: (name: string): void => {
      if (homes.get(name)?.node !== self) homes.delete(name);
    },
    isRenounced,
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
      const from = isRenounced(known) ? known : undefined;
      if (known !== undefined && from === undefined && leases.members().has(known.node))
        return Effect.succeed(known);
      return Effect.tap(
        Effect.catchCause(enter(name, from), () => askNodes(name)),
        (home) => Effect.sync(() => keepNewest(homes.set(name, home), REMEMBERED_NAMES)),
      );
    },
  };
});

export type Directory = Effect.Success<ReturnType<typeof make>>;
