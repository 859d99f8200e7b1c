import { keepNewest } from "../../../internal/Collections.ts";
import { listSegments, type Segment, SegmentReader } from "../../../native/files/SegmentLog.ts";
import { ownedName, ownerOf } from "../../../native/process/Owner.ts";
import {
  type Dispatched,
  isDispatched,
  isSettled,
  JOURNAL_VERSION,
  type RecordedCall,
  type Settled,
} from "../../../protocol/JournalRecord.ts";
import { exactJsonOrNothing } from "../../../protocol/json/JsonText.ts";
import { isObject } from "../../../protocol/Json.ts";

const REMEMBERED_CALLS = 4096;

export interface Query {
  readonly sinceMs: number;
  /** Whether a call matches the query, by what is known when it begins. */
  readonly concerns: (record: Dispatched | Settled) => boolean;
  readonly endedAs: (call: RecordedCall) => boolean;
}

interface Pair {
  dispatched?: Dispatched;
  settled?: Settled;
  /** The latest of the two. */
  record: Dispatched | Settled;
  /** Whether the call ended as the query asks. */
  isWanted?: boolean;
}

const describe = ({ record, dispatched, settled }: Pair, isCutOff: boolean): RecordedCall => ({
  id: record.id,
  tool: record.tool,
  method: record.method ?? "tools/call",
  session: record.session,
  client: record.client ?? null,
  folder: record.folder ?? null,
  delivery: settled?.delivery ?? (isCutOff ? "unknown" : "running"),
  isError: settled === undefined ? isCutOff : settled.isError === true,
  reason: settled === undefined && isCutOff ? "CutOff" : (settled?.reason ?? null),
  startedAt: new Date(record.at).toISOString(),
  startedAtMs: record.at,
  durationMs: settled?.ms ?? null,
  arguments: dispatched?.arguments ?? settled?.arguments,
  result: settled?.result,
  error: settled?.error,
});

/** No call in the segment began after this. File times are coarse: on some systems, to two seconds. */
const lastWriteMs = ({ stats: { mtimeMs } }: Segment): number =>
  mtimeMs + (mtimeMs % 1000 === 0 ? 2000 : 50);

// An id ends in a count, which orders the calls that one process began in the same millisecond.
const countIn = ({ id }: RecordedCall): number => Number(id.slice(id.indexOf("-") + 1));

export const byStart = (one: RecordedCall, other: RecordedCall): number =>
  one.startedAtMs - other.startedAtMs || countIn(one) - countIn(other);

const machineOf = (owner: string): string | undefined => owner.split(".")[0];

/** The calls in a journal. Its methods throw if the folder cannot be read. */
export class History {
  /** Some records were passed over, because a newer belay wrote them. */
  hasNewerRecords = false;
  readonly #folder: string;
  readonly #query: Query;
  readonly #reader = new SegmentReader();
  readonly #machine = machineOf(ownedName());
  /** Those that have been read, and not yet given out as ended. */
  readonly #pairs = new Map<string, Pair>();
  /** A call's end may be read before its beginning, which must not then bring it back. */
  readonly #endedEarly = new Set<string>();

  constructor(folder: string, query: Query) {
    this.#folder = folder;
    this.#query = query;
  }

  /** The calls that began last, oldest first. */
  newest(count: number): ReadonlyArray<RecordedCall> {
    Array.from(this.readBack(count));
    const calls = this.#collect();
    return calls.slice(Math.max(0, calls.length - count));
  }

  /** Reads no further back than the newest calls need, and pauses after each piece. */
  *readBack(count: number): Generator<void> {
    // The calls that began by then are not needed, and their ends may lie in what was not read.
    let floorMs = -Infinity;
    for (const segment of listSegments(this.#folder).toReversed()) {
      // No call in the part that is still unread began after this.
      let latestMs = lastWriteMs(segment);
      const isEnough = (): boolean =>
        latestMs < this.#query.sinceMs || this.#countAfter(latestMs) >= count;
      this.#reader.skip(segment);
      const pieces = this.#reader.readBack(segment);
      for (let piece; !isEnough() && (piece = pieces.next()).done !== true; yield) {
        const records = piece.value.flatMap((line) => this.#decode(line) ?? []);
        for (const record of records) if (record.at > floorMs) this.#note(record);
        // Lines are in the order in which they were written, and an end tells when that was, unless it had to wait.
        const writtenMs = records.reduce(
          (most, record) =>
            "ms" in record && !("late" in record) ? Math.max(most, record.at + record.ms) : most,
          0,
        );
        latestMs = Math.min(latestMs, writtenMs || latestMs);
      }
      if (isEnough()) floorMs = Math.max(floorMs, latestMs);
    }
  }

  /** The calls that are running, and those that have ended since the last look. */
  latest(): ReadonlyArray<RecordedCall> {
    this.#catchUp();
    return this.#collect();
  }

  #countAfter(timeMs: number): number {
    let count = 0;
    for (const { record, isWanted } of this.#pairs.values())
      if (isWanted === true && record.at > timeMs) count++;
    return count;
  }

  #collect(): ReadonlyArray<RecordedCall> {
    const owners = new Set<string>();
    for (const { dispatched, settled } of this.#pairs.values())
      if (dispatched !== undefined && settled === undefined) owners.add(dispatched.owner);
    const gone = new Set([...owners].filter((owner) => this.#isGone(owner)));
    // One that has gone may have written its last lines after they were looked for.
    if (gone.size > 0) this.#catchUp();

    const calls = Array.from(this.#pairs, ([id, pair]) => {
      const call = describe(pair, gone.has(pair.dispatched?.owner ?? ""));
      if (call.delivery !== "running") this.#pairs.delete(id);
      if (pair.dispatched === undefined) this.#endedEarly.add(id);
      return call;
    });
    keepNewest(this.#endedEarly, REMEMBERED_CALLS);
    return calls.filter(this.#query.endedAs).toSorted(byStart);
  }

  // Of a process on another machine nothing can be known, and so its call's outcome is unknown.
  #isGone(owner: string): boolean {
    return machineOf(owner) !== this.#machine || ownerOf(owner) === "dead";
  }

  #catchUp(): void {
    const segments = listSegments(this.#folder);
    this.#reader.retain(segments);
    for (const segment of segments) while (this.#read(segment));
  }

  #read(segment: Segment): boolean {
    return this.#reader.read(segment, (line) => {
      const record = this.#decode(line);
      if (record !== undefined) this.#note(record);
    });
  }

  #decode(line: string): Dispatched | Settled | undefined {
    const record = line === "" ? undefined : exactJsonOrNothing(line);
    if (!isObject(record)) return undefined;
    if (Number(record.v) > JOURNAL_VERSION) this.hasNewerRecords = true;
    const isSound = "delivery" in record ? isSettled(record) : isDispatched(record);
    return isSound ? (record as Dispatched | Settled) : undefined;
  }

  #note(record: Dispatched | Settled): void {
    const { id, at } = record;
    if (at < this.#query.sinceMs || !this.#query.concerns(record)) return;
    if (this.#endedEarly.has(id)) return;
    const pair = this.#pairs.get(id) ?? { record };
    if ("delivery" in record) pair.record = pair.settled = record;
    else pair.dispatched = record;
    if (pair.settled !== undefined) pair.isWanted ??= this.#query.endedAs(describe(pair, false));
    if (pair.isWanted === false && pair.dispatched !== undefined) this.#pairs.delete(id);
    else this.#pairs.set(id, pair);
  }
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

const AGO = /^(\d+(?:\.\d+)?) ?([smhdw])(?:ec|econd|in|inute|our|ay|eek)?s?$/;
const DATE = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;

/** A time such as `10m`, `yesterday`, `2026-03-01` or `2026-03-01T14:30`. With no zone it is local. */
export const parseSince = (text: string, nowMs: number): number | undefined => {
  const daysBack = ["today", "yesterday"].indexOf(text.toLowerCase());
  if (daysBack !== -1) {
    const now = new Date(nowMs);
    return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysBack).getTime();
  }
  const [, amount, unit] = (!text.endsWith("ms") && AGO.exec(text)) || [];
  if (amount !== undefined) return nowMs - Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  if (!DATE.test(text)) return undefined;
  // JavaScript takes a date with no time as UTC.
  const timeMs = Date.parse(/[T ]/.test(text) ? text.replace(" ", "T") : `${text}T00:00`);
  return Number.isNaN(timeMs) ? undefined : timeMs;
};
