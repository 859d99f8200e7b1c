import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import { keepNewest } from "../../../internal/Collections.ts";
import { describeFileError } from "../../../native/files/Files.ts";
import { type CallFilter, matching } from "../../../protocol/Dashboard.ts";
import type { RecordedCall } from "../../../protocol/JournalRecord.ts";
import { SHOWN_CALLS } from "../../../protocol/Reports.ts";
import { byStart, History } from "../../observers/journal/History.ts";
import type { Failure } from "./Source.ts";

const KEPT_SEARCHES = 4;
/** A query that no page has repeated for this long is started afresh. */
const STALE_MS = 10_000;
/** A query is also restarted after this long, since files are deleted and "today" becomes "yesterday". */
const LIFETIME_MS = 300_000;

interface Search {
  readonly history: History;
  /** Oldest first. */
  calls: ReadonlyArray<RecordedCall>;
  readonly begunAtMs: number;
  askedAtMs: number;
}

/** Gives the function that finds the journal's newest calls, newest first. Asked again, it reads only what is new. */
export const recentCalls = (
  folder: string,
): ((filter: CallFilter) => Effect.Effect<ReadonlyArray<RecordedCall>, Failure>) => {
  const searches = new Map<string, Search>();
  const turn = Semaphore.makeUnsafe(1);
  const reading = <A>(read: () => A): Effect.Effect<A, Failure> =>
    Effect.try({
      try: read,
      catch: (error) => ({
        message: `The journal in ${folder} cannot be read: ${describeFileError(error)}.`,
      }),
    });

  const begin = Effect.fnUntraced(function* (filter: CallFilter, nowMs: number) {
    const endedAs = yield* Effect.try({
      try: () => matching(filter, nowMs),
      catch: () => ({ message: "The browser's time zone is not known here." }),
    });
    const history = new History(folder, { sinceMs: 0, concerns: () => true, endedAs });
    const pieces = history.readBack(SHOWN_CALLS);
    // In `serve --http`, agents' calls go on meanwhile.
    while ((yield* reading(() => pieces.next())).done !== true) yield* Effect.sleep(1);
    return { history, calls: [], begunAtMs: nowMs, askedAtMs: nowMs } satisfies Search;
  });

  return Effect.fnUntraced(function* (filter) {
    const nowMs = yield* Clock.currentTimeMillis;
    const key = JSON.stringify(filter);
    const known = searches.get(key);
    const isCurrent =
      known !== undefined &&
      nowMs - known.askedAtMs < STALE_MS &&
      nowMs - known.begunAtMs < LIFETIME_MS;
    const search: Search = isCurrent ? known : yield* begin(filter, nowMs);
    const latest = yield* reading(() => search.history.latest());
    const isRunning = ({ delivery }: RecordedCall): boolean => delivery === "running";
    search.calls = [...search.calls, ...latest.filter((call) => !isRunning(call))]
      .toSorted(byStart)
      .slice(-SHOWN_CALLS);
    search.askedAtMs = yield* Clock.currentTimeMillis;
    searches.delete(key);
    keepNewest(searches.set(key, search), KEPT_SEARCHES);
    return [...search.calls, ...latest.filter(isRunning)].slice(-SHOWN_CALLS).toReversed();
  }, turn.withPermits(1));
};
