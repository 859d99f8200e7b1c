import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { SqlClient } from "effect/sql/SqlClient";
import { internalError } from "../../../protocol/Transport.ts";
import { type SharedTasks, StoredTask, TASK_KEPT_MS } from "../TaskRecords.ts";
import { within } from "./Database.ts";
import type { ClusterSecret } from "./Secret.ts";
import { ClusterTiming } from "./Timing.ts";

const decode = Schema.decodeEffect(Schema.fromJsonString(StoredTask));

/** Which server has which task, for a session that goes on at another node. */
export const make = Effect.fnUntraced(function* (secret: ClusterSecret) {
  const sql = yield* SqlClient;
  const timing = yield* ClusterTiming;
  const scope = yield* Effect.scope;
  const sweep = sql`DELETE FROM belay_tasks WHERE saved_at < now() - ${TASK_KEPT_MS}::float8 * interval '1 millisecond'`;
  yield* Effect.forkScoped(Effect.repeat(Effect.exit(sweep), Schedule.spaced(timing.sweep)));

  return {
    // The task does not wait for the database.
    save: (key, record) => {
      const sealed = secret.seal(key, Buffer.from(JSON.stringify({ version: 1, ...record })));
      return sql`INSERT INTO belay_tasks (key, record) VALUES (${key}, ${sealed}::bytea) ON CONFLICT DO NOTHING`.pipe(
        within(timing.query),
        Effect.retry(Schedule.spaced(timing.nodeLease)),
        Effect.timeoutOption(timing.sweep),
        Effect.forkIn(scope),
        Effect.asVoid,
      );
    },
    find: (key) =>
      sql<{ record: Uint8Array }>`SELECT record FROM belay_tasks WHERE key = ${key}`.pipe(
        within(timing.query),
        Effect.flatMap(([row]) =>
          row === undefined ? Effect.undefined : decode(secret.open(key, row.record).toString()),
        ),
        Effect.mapError(() =>
          internalError(
            "The cluster's database does not answer, so the task cannot be found now. It may still be running: ask again, and do not repeat its call.",
          ),
        ),
      ),
  } satisfies typeof SharedTasks.Service;
});
