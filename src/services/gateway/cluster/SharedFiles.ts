import { randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Semaphore from "effect/Semaphore";
import { SqlClient } from "effect/sql/SqlClient";
import { replaceFile } from "../../../native/files/AtomicFile.ts";
import {
  fileStamp,
  makePrivateFolder,
  namesIn,
  readStored,
  removeFile,
} from "../../../native/files/Files.ts";
import { setStopped } from "../../../native/files/StopFile.ts";
import { holdLock } from "../../../native/files/TicketLock.ts";
import { withoutKeychain } from "../../capabilities/mcp/oauth/GrantStore.ts";
import { within } from "./Database.ts";
import type { Restriction } from "./Messages.ts";
import type { ClusterSecret } from "./Secret.ts";
import { ClusterTiming } from "./Timing.ts";

const FOLDERS = ["tokens", "oauth", "pins"];
const STOP = "stopped";
const SHARED = new RegExp(`^(${STOP}|(${FOLDERS.join("|")})/[\\w%-][\\w%.-]*\\.json)$`);

/** A version begins with a count, by which a database that has gone back in time is known. */
const countOf = (version: string | undefined): number => Number.parseInt(version ?? "0");

/** Whether a file that is there, or is not, takes something away: a stop, or a revocation. */
const restricts = (path: string, stamp: string | undefined): boolean =>
  path === STOP ? stamp !== undefined : stamp === undefined;

/** For each file, the database's version and the file's own stamp when they were last the same. */
const Synced = Schema.Struct({
  version: Schema.Literal(1),
  files: Schema.Record(
    Schema.String,
    Schema.Struct({ version: Schema.String, stamp: Schema.optional(Schema.String) }),
  ),
});

/**
 * Tokens, sign-ins, pins and the emergency stop are the database's, and each node's state folder has a
 * copy. So commands change them as on one machine, and a node needs no database to serve a call.
 */
export const make = Effect.fnUntraced(function* (stateFolder: string, secret: ClusterSecret) {
  const sql = yield* SqlClient;
  const timing = yield* ClusterTiming;
  const syncedPath = join(stateFolder, "cluster.json");
  const stampOf = (path: string): string | undefined => fileStamp(join(stateFolder, path));
  const write = (path: string, content: Uint8Array | string): void => {
    makePrivateFolder(dirname(path));
    replaceFile(path, content, { mode: 0o600 });
  };

  const compare = Effect.gen(function* () {
    const rows = yield* sql<{
      path: string;
      version: string;
    }>`SELECT path, version FROM belay_files`;
    const versions = new Map(rows.map(({ path, version }) => [path, version]));
    const files = { ...readStored(syncedPath, Synced)?.files };
    const here = FOLDERS.flatMap((folder) =>
      namesIn(join(stateFolder, folder)).map((name) => `${folder}/${name}`),
    );
    const differing = [...new Set([STOP, ...here, ...versions.keys()])].filter(
      (path) =>
        SHARED.test(path) &&
        (versions.get(path) !== files[path]?.version || stampOf(path) !== files[path]?.stamp),
    );
    return { files, versions, differing };
  });

  /** Undefined if another node has changed it meanwhile. */
  const upload = Effect.fnUntraced(function* (
    path: string,
    over: string | undefined,
    last: string | undefined,
  ) {
    const stamp = stampOf(path);
    const text = stamp === undefined ? undefined : readFileSync(join(stateFolder, path), "utf8");
    const content =
      text === undefined ? null : secret.seal(path, Buffer.from(yield* withoutKeychain(text)));
    const version = `${Math.max(countOf(over), countOf(last)) + 1} ${randomUUID()}`;
    const written =
      yield* sql`INSERT INTO belay_files AS old VALUES (${path}, ${version}, ${content}::bytea) ON CONFLICT (path)
      DO UPDATE SET version = excluded.version, content = excluded.content WHERE old.version = ${over ?? ""} RETURNING path`;
    return written.length === 0 ? undefined : { version, stamp };
  });

  const download = Effect.fnUntraced(function* (path: string, isOwn: boolean) {
    const before = stampOf(path);
    const [row] = yield* sql<{
      version: string;
      content: Uint8Array | null;
    }>`SELECT version, content FROM belay_files WHERE path = ${path}`;
    if (row === undefined || stampOf(path) !== before) return undefined;
    const file = join(stateFolder, path);
    if (isOwn && before !== undefined)
      write(join(stateFolder, "replaced", path), readFileSync(file));
    if (row.content === null) rmSync(file, { force: true });
    else write(file, secret.open(path, row.content));
    return { version: row.version, stamp: stampOf(path) };
  });

  const reconcile = Effect.gen(function* () {
    makePrivateFolder(stateFolder);
    yield* holdLock(join(stateFolder, "cluster.lock"));
    const { files, versions, differing } = yield* compare;
    for (const path of differing) {
      const [version, stamp, last] = [versions.get(path), stampOf(path), files[path]];
      const isChanged = stamp !== last?.stamp;
      // Where both have changed the database wins, but never over a stop or a revocation.

      const goesUp =
        version === undefined ||
        countOf(version) < countOf(last?.version) ||
        (isChanged && (version === last?.version || restricts(path, stamp)));
      const synced = yield* Effect.orElseSucceed(
        Effect.sandbox(goesUp ? upload(path, version, last?.version) : download(path, isChanged)),
        () => undefined,
      );
      if (synced !== undefined)
        write(
          syncedPath,
          JSON.stringify({ version: 1, files: Object.assign(files, { [path]: synced }) }),
        );
    }
    return (yield* compare).differing;
  }).pipe(Effect.scoped);

  /** Gives the files that still differ. */
  const sync = Effect.flatMap(compare, ({ differing }) =>
    differing.length === 0 ? Effect.succeed(differing) : reconcile,
  ).pipe(within(timing.probe), Semaphore.makeUnsafe(1).withPermits(1));

  const heeded = new Set<string>();
  return {
    sync,
    /** What the other nodes must hear of even with no database. */
    restrictions: (): Array<typeof Restriction.Type> => {
      const files = { ...readStored(syncedPath, Synced)?.files };
      return [STOP, ...Object.keys(files).filter((path) => path.startsWith("tokens/"))].flatMap(
        (path) => {
          const [stamp, last] = [stampOf(path), files[path]];
          const isNew = stamp !== last?.stamp && restricts(path, stamp);
          return isNew ? { path, id: `${path} ${stamp ?? last?.version}` } : [];
        },
      );
    },
    restrict: ({ path, id }: typeof Restriction.Type): void => {
      if (heeded.has(id) || !SHARED.test(path)) return;
      heeded.add(id);
      if (path !== STOP) removeFile(join(stateFolder, path));
      else if (stampOf(STOP) === undefined) setStopped(join(stateFolder, STOP), true);
    },
  };
});

export type SharedFiles = Effect.Success<ReturnType<typeof make>>;
