import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { SqlClient } from "effect/sql/SqlClient";
import { groupBy } from "../../../internal/Collections.ts";
import { replaceFile } from "../../../native/files/AtomicFile.ts";
import { readStored, tryFiles } from "../../../native/files/Files.ts";
import { listSegments, SegmentReader, SegmentWriter } from "../../../native/files/SegmentLog.ts";
import { ownedName } from "../../../native/process/Owner.ts";
import type { Dispatched, Settled } from "../../../protocol/JournalRecord.ts";
import { exactJsonOrNothing, stringifyJson } from "../../../protocol/json/JsonText.ts";
import { journalFolder } from "../../observers/journal/JournalWriter.ts";
import { within } from "./Database.ts";
import type { Leases } from "./Leases.ts";
import type { ClusterSecret } from "./Secret.ts";
import { ClusterTiming } from "./Timing.ts";

/** Begins the line of a record that has come from another node. */
const COPIED = '{"isCopy":true';
const BATCH_LINES = 20_000;
const BATCHES_AT_ONCE = 64;
/** Of the journal's size. One write must not overfill a segment. */
const WRITE_SHARE = 1 / 512;

const PAST_ALL = 2 ** 31 - 1;

/** The last batch that has been copied from each node. */
const Cursors = Schema.Struct({
  version: Schema.Literal(1),
  cursors: Schema.Record(Schema.String, Schema.Int),
});

interface Options {
  readonly self: string;
  readonly address: string;
  readonly stateFolder: string;
  readonly maxBytes: number;
}

interface Row {
  readonly node: string;
  readonly number: number;
  readonly lines: Uint8Array;
}

/** Copies this node's new records to the others' journals, and theirs to its own. No call waits for that. */
export const shareJournal = Effect.fnUntraced(function* (
  { self, address, stateFolder, maxBytes }: Options,
  leases: Leases,
  secret: ClusterSecret,
) {
  const sql = yield* SqlClient;
  const timing = yield* ClusterTiming;
  const folder = journalFolder(stateFolder);
  const cursorsPath = join(stateFolder, "cluster-journal.json");
  const reader = new SegmentReader();
  const writer = yield* Effect.acquireRelease(
    Effect.sync(() => new SegmentWriter(folder)),
    (own) => Effect.sync(() => own.close()),
  );
  // A copied call shows as running for as long as this process is there to learn of its end.
  const owner = ownedName();
  const running = new Map<string, { readonly node: string; readonly record: Dispatched }>();
  const earlier = yield* sql<
    Omit<Row, "lines">
  >`SELECT node, max(number) AS number FROM belay_journal GROUP BY node`;
  // A node that is restarted goes on where it was, and has its earlier self's records already.
  const kept = readStored(cursorsPath, Cursors)?.cursors;
  const cursors = Object.fromEntries(
    earlier.map(({ node, number }) => [node, kept === undefined ? number : (kept[node] ?? 0)]),
  );
  const keepCursors = (): unknown =>
    tryFiles("Its place in the journal cannot be kept", () =>
      replaceFile(
        cursorsPath,
        JSON.stringify({ version: 1, cursors: { ...cursors, [self]: PAST_ALL } }),
        { mode: 0o600, flush: false },
      ),
    );
  keepCursors();
  for (const segment of listSegments(folder)) reader.skip(segment);
  let unsent: Array<string> = [];
  let number = 1;

  const readNew = (): void => {
    const segments = listSegments(folder);
    const take = (line: string): unknown =>
      line !== "" && !line.startsWith(COPIED) && unsent.push(line);
    reader.retain(segments);
    for (const segment of segments)
      while (unsent.length < BATCH_LINES && reader.read(segment, take));
  };

  const upload = Effect.gen(function* () {
    // A batch that may have arrived is sent again as it was.
    if (unsent.length === 0) readNew();
    if (unsent.length === 0) return;
    const lines = secret.seal("journal", Buffer.from([address, ...unsent].join("\n")));
    yield* sql`INSERT INTO belay_journal (node, number, lines) VALUES (${self}, ${number}, ${lines}) ON CONFLICT DO NOTHING`;
    [unsent, number] = [[], number + 1];
    if (number % 100 === 2)
      yield* sql`DELETE FROM belay_journal WHERE written_at < now() - interval '10 minutes'`;
  });

  const append = (records: ReadonlyArray<object>): void => {
    let length = 0;
    const lines = records.map((record) => stringifyJson({ isCopy: true, ...record, late: true }));
    for (const part of groupBy(lines, (line) =>
      Math.floor((length += line.length) / (maxBytes * WRITE_SHARE)),
    ).values())
      writer.append(part.join("\n"), maxBytes);
  };

  const copy = ({ node, lines }: Row): void => {
    const [from, ...rest] = secret.open("journal", lines).toString().split("\n");
    append(
      rest.flatMap((line) => {
        const written = exactJsonOrNothing(line) as Dispatched | Settled | undefined;
        if (written === undefined) return [];
        const record = { ...written, session: `${written.session}@${from}` };
        if (!("owner" in record)) return (running.delete(record.id), record);
        running.set(record.id, { node, record });
        return { ...record, owner };
      }),
    );
  };

  const download = Effect.gen(function* () {
    const cutOff = [...running.values()].filter(({ node }) => !leases.members().has(node));
    const rows = yield* sql<Row>`SELECT node, number, lines FROM belay_journal
      WHERE node <> ${self} AND number > coalesce((${JSON.stringify(cursors)}::text::jsonb ->> node)::integer, 0)
      ORDER BY written_at LIMIT ${BATCHES_AT_ONCE}`;
    for (const row of rows) {
      cursors[row.node] = row.number;
      copy(row);
      yield* Effect.yieldNow;
    }
    if (rows.length > 0) keepCursors();
    if (rows.length === BATCHES_AT_ONCE) return;
    append(
      cutOff
        .filter(({ record }) => running.delete(record.id))
        .map(({ record: { owner: _owner, ...record } }) => ({
          ...record,
          delivery: "unknown",
          ms: 0,
          isError: true,
          reason: "CutOff",
        })),
    );
  });

  const attempt = (work: Effect.Effect<void, unknown>): Effect.Effect<unknown> =>
    Effect.exit(within(timing.query)(work));
  yield* Effect.addFinalizer(() => attempt(upload));
  yield* Effect.forkScoped(
    Effect.forever(
      Effect.delay(Effect.andThen(attempt(upload), attempt(download)), timing.heartbeat),
    ),
  );
});
