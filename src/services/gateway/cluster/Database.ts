import type * as Cause from "effect/Cause";
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage";
import * as Data from "effect/Data";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Migrator from "effect/sql/Migrator";
import { SqlClient } from "effect/sql/SqlClient";
import type { ClusterSecret } from "./Secret.ts";

export class ClusterFailed extends Data.TaggedError("ClusterFailed")<{ readonly reason: string }> {}

/** Begins the names of Effect Cluster's own tables. */
export const RUNNER_PREFIX = "belay_cluster";

const MIGRATIONS = {
  "1_begin": Effect.gen(function* () {
    const sql = yield* SqlClient;
    yield* sql`CREATE TABLE belay_secret (one boolean PRIMARY KEY DEFAULT true, proof text NOT NULL)`;
    yield* sql`CREATE TABLE belay_nodes (
      id text PRIMARY KEY, address text NOT NULL, configuration text NOT NULL DEFAULT '',
      sessions integer NOT NULL DEFAULT 0, has_room boolean NOT NULL DEFAULT false,
      is_lost boolean NOT NULL DEFAULT false, renewed_at timestamptz NOT NULL DEFAULT now())`;
    yield* sql`CREATE TABLE belay_sessions (name text PRIMARY KEY, node text NOT NULL,
      has_moved boolean NOT NULL DEFAULT false, orphaned_at timestamptz)`;
    yield* sql`CREATE TABLE belay_files (path text PRIMARY KEY, version text NOT NULL, content bytea)`;
    yield* sql`CREATE TABLE belay_journal (node text, number integer, lines bytea NOT NULL,
      written_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (node, number))`;
  }),
  "2_tasks": Effect.flatMap(
    SqlClient,
    (sql) => sql`CREATE TABLE belay_tasks (key text PRIMARY KEY, record bytea NOT NULL,
      saved_at timestamptz NOT NULL DEFAULT now())`,
  ),
  "3_claims": Effect.flatMap(
    SqlClient,
    (sql) => sql`ALTER TABLE belay_sessions ADD claim text NOT NULL DEFAULT md5(random()::text)`,
  ),
};

/** `Effect.timeout` would wait for the query's cancellation, which takes seconds when the database is silent. */
export const within =
  (patience: Duration.Input) =>
  <A, E>(query: Effect.Effect<A, E>): Effect.Effect<A, E | Cause.TimeoutError> =>
    Effect.acquireUseRelease(
      Effect.forkDetach(Effect.interruptible(query), { startImmediately: true }),
      (asking) => Effect.timeout(Fiber.join(asking), patience),
      (asking) => Effect.sync(() => asking.interruptUnsafe()),
    );

/** Brings the tables up to date, and checks that this node belongs here. */
export const prepareDatabase = Effect.fnUntraced(function* (secret: ClusterSecret) {
  const sql = yield* SqlClient;
  const migrate = Effect.andThen(
    Migrator.make({})({ loader: Migrator.fromRecord(MIGRATIONS), table: "belay_migrations" }),
    Effect.scoped(Layer.build(SqlRunnerStorage.layerMigrations({ prefix: RUNNER_PREFIX }))),
  );
  yield* yield* exclusively("migrations", migrate);
  const [latest] = yield* sql<{ id: number }>`SELECT max(migration_id) AS id FROM belay_migrations`;
  if ((latest?.id ?? 0) > Object.keys(MIGRATIONS).length)
    return yield* new ClusterFailed({
      reason: "a newer belay has upgraded its database. Upgrade this one",
    });
  const proof = secret.sign("database");
  const [kept] = yield* sql<{ proof: string }>`INSERT INTO belay_secret (proof) VALUES (${proof})
    ON CONFLICT (one) DO UPDATE SET one = true RETURNING proof`;
  if (kept?.proof !== proof)
    return yield* new ClusterFailed({
      reason: "BELAY_CLUSTER_SECRET is not the secret that its first node had",
    });
});

/** Runs work while no other node runs work of this name, and gives its exit. The work is no part of the transaction that holds the lock. */
export const exclusively = Effect.fnUntraced(function* <A, E, R>(
  name: string,
  work: Effect.Effect<A, E, R>,
) {
  const sql = yield* SqlClient;
  const outside = yield* Effect.context<R>();
  return yield* sql.withTransaction(
    Effect.gen(function* () {
      // A node that freezes with the lock must not keep it for ever.
      yield* sql`SET LOCAL idle_in_transaction_session_timeout = '2min'`;
      yield* sql`SELECT 1 FROM pg_advisory_xact_lock(hashtext(${`belay ${name}`}))`;
      return yield* Effect.exit(Effect.setContext(work, outside));
    }),
  );
});
