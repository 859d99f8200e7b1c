import * as PgClient from "@effect/sql-pg/PgClient";
import { it } from "@effect/vitest";
import { Effect, Redacted } from "effect";
import { SqlClient } from "effect/sql/SqlClient";
import { TestClock } from "effect/testing";
import { expect, inject, test } from "vitest";
import { Timing } from "../../../src/actor/Timing.ts";
import { prepareDatabase } from "../../../src/services/gateway/cluster/Database.ts";
import * as Leases from "../../../src/services/gateway/cluster/Leases.ts";
import { ClusterSecret } from "../../../src/services/gateway/cluster/Secret.ts";
import { SECRET } from "../../support/Cluster.ts";
import { startPostgres } from "../../support/Postgres.ts";

/** A node that no other answers. */
const join = (options) =>
  Effect.tap(
    Leases.make({
      id: "own",
      address: "own:1",
      report: () => ({ configuration: "", sessions: 0, hasRoom: true }),
      ask: () => Effect.undefined,
      onLapse: Effect.void,
      warn: () => {},
      ...options,
    }),
    (leases) => leases.join,
  );

it.effect("a node serves for an hour with no database, and again when that is back", () =>
  Effect.gen(function* () {
    let [isAway, lapses] = [false, 0];
    const sql = ([statement]) =>
      Effect.suspend(() =>
        isAway ? Effect.fail("away") : Effect.succeed(statement.startsWith("UPDATE") ? [{}] : []),
      );
    const leases = yield* Effect.provideService(
      join({ onLapse: Effect.sync(() => lapses++) }),
      SqlClient,
      sql,
    );
    isAway = true;
    yield* TestClock.adjust("1 hour");
    expect([leases.isServing(), lapses]).toEqual([true, 0]);
    // A node that it has never met would give it up 12 s after the hour.
    yield* TestClock.adjust("8 seconds");
    expect([leases.isServing(), lapses]).toEqual([false, 1]);
    isAway = false;
    yield* TestClock.adjust("1 second");
    expect(leases.isServing()).toBe(true);
  }),
);

test.skipIf(!inject("hasDesktop"))(
  "a new node gives up one that it has never reached only after that hour",
  async () => {
    const database = await startPostgres();
    const lost = () => database.sql("SELECT id FROM belay_nodes WHERE is_lost");
    await Effect.gen(function* () {
      yield* prepareDatabase(new ClusterSecret(SECRET));
      database.sql(`INSERT INTO belay_nodes (id, address, renewed_at) VALUES
        ('recent', 'recent:1', now() - interval '55 minutes'), ('old', 'old:1', now() - interval '61 minutes')`);
      const leases = yield* join();
      yield* Effect.promise(() => expect.poll(() => leases.members().has("old")).toBe(false));
      expect(lost()).toBe("old");
    }).pipe(
      Effect.scoped,
      Effect.provide([
        PgClient.layer({ url: Redacted.make(database.url) }),
        Timing.layer({ nodeLost: "1 second", query: "1 minute" }),
      ]),
      Effect.runPromise,
    );
  },
);
