import * as PgClient from "@effect/sql-pg/PgClient";
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Semaphore from "effect/Semaphore";
import { SqlClient } from "effect/sql/SqlClient";
import { describeCause } from "../internal/Format.ts";
import { GrantLock, StoreFailed } from "../services/capabilities/mcp/oauth/GrantStore.ts";
import * as ClusterNode from "../services/gateway/cluster/ClusterNode.ts";
import {
  ClusterFailed,
  exclusively,
  prepareDatabase,
} from "../services/gateway/cluster/Database.ts";
import { ClusterSecret } from "../services/gateway/cluster/Secret.ts";
import * as SharedFiles from "../services/gateway/cluster/SharedFiles.ts";
import * as TaskTable from "../services/gateway/cluster/TaskTable.ts";
import { ClusterTiming } from "../services/gateway/cluster/Timing.ts";
import { SharedTasks } from "../services/gateway/TaskRecords.ts";
import type { Clustering } from "./HttpServer.ts";

interface Options extends Pick<ClusterNode.Options, "config" | "stateFolder" | "warn"> {
  readonly url: string;
  readonly password: string | undefined;
  readonly secret: string;
  /** With no port it is the one that the server listens on. */
  readonly advertise: { readonly host: string; readonly port: number | undefined };
}

const innermost = (error: unknown): unknown =>
  error instanceof Error && error.cause !== undefined ? innermost(error.cause) : error;

const failedWith = (cause: Cause.Cause<unknown>): Effect.Effect<never, ClusterFailed> => {
  const error = Cause.squash(cause);
  return error instanceof ClusterFailed
    ? error
    : new ClusterFailed({
        reason: `its database cannot be used (${describeCause(innermost(error))})`,
      });
};

/** `serve --http --cluster`: connects, and keeps the state folder in step with the database until the scope closes. */
export const connectCluster = Effect.fnUntraced(function* (options: Options) {
  const timing = yield* ClusterTiming;
  const secret = new ClusterSecret(options.secret);
  const database = yield* Layer.build(
    PgClient.layer({
      url: Redacted.make(options.url),
      password: options.password === undefined ? undefined : Redacted.make(options.password),
      applicationName: "belay",
      connectTimeout: timing.probe,
    }),
  );
  const withDatabase = Effect.provideService(SqlClient, Context.get(database, SqlClient));
  yield* withDatabase(prepareDatabase(secret));
  const files = yield* withDatabase(SharedFiles.make(options.stateFolder, secret));
  const { sync } = files;
  yield* sync;
  yield* Effect.forkScoped(Effect.forever(Effect.delay(Effect.exit(sync), timing.heartbeat)));

  // Each holds a connection while it waits for an issuer, and the leases need one too.
  const fewAtATime = Semaphore.makeUnsafe(4).withPermits(1);
  // The next holder has to find the tokens that this one got, or it would refresh with the old ones.
  const grantLock: typeof GrantLock.Service = (server, work) => {
    const isCurrent = Effect.filterOrFail(
      sync,
      (differing) => !differing.some((path) => path.includes(server)),
    );
    const inStep = Effect.andThen(isCurrent, Effect.exit(work)).pipe(Effect.tap(Effect.exit(sync)));
    return withDatabase(exclusively(server, inStep)).pipe(
      fewAtATime,
      Effect.flatten,
      Effect.mapError(() => new StoreFailed({ reason: "the cluster's database does not answer" })),
      Effect.flatten,
    );
  };

  return {
    sync: Effect.catchCause(sync, failedWith),
    layer: Layer.merge(
      Layer.succeed(GrantLock, grantLock),
      Layer.succeed(SharedTasks, yield* withDatabase(TaskTable.make(secret))),
    ),
    join: (server, control) => {
      const { host, port = server.address.port } = options.advertise;
      return Effect.catchCause(
        withDatabase(
          ClusterNode.join(server, control, { ...options, secret, files, address: { host, port } }),
        ),
        failedWith,
      );
    },
  } satisfies Clustering & { readonly sync: unknown };
}, Effect.catchCause(failedWith));
