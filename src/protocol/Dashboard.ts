import type { Delivery } from "./Errors.ts";
import type { RecordedCall } from "./JournalRecord.ts";
import type { JsonObject } from "./Json.ts";
import type { ControlAnswers, HeldReport, ServerReport } from "./Reports.ts";

// A call's row in the dashboard. The page draws it, and the journal is searched by the same words.

export type ListedCall = Pick<
  RecordedCall,
  "id" | "tool" | "session" | "delivery" | "isError" | "reason" | "startedAtMs" | "durationMs"
> &
  Partial<Pick<RecordedCall, "client" | "folder">>;

export interface CallFilter {
  readonly words: string;
  readonly onlyFailed: boolean;
  /** The page's. */
  readonly timeZone: string;
}

export const duration = (ms: number | null): string => {
  if (ms === null) return "–";
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  return ms < 5_400_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
};

export const outcomeWord = ({
  delivery,
  isError,
}: Pick<ListedCall, "delivery" | "isError">):
  | "running"
  | "not sent"
  | "unknown"
  | "error"
  | "completed" => {
  if (delivery === "not-sent") return "not sent";
  return delivery === "completed" && isError ? "error" : delivery;
};

const QUARTER_MS = 15 * 60_000;

/** Writes a time as `14:26:11`, `yesterday 14:26:11` or `2026-03-01 14:26:11`. @throws for a zone that is not known. */
export const clockIn = (timeZone: string, nowMs: number): ((atMs: number) => string) => {
  // Sweden writes dates as ISO 8601 does.
  const format = new Intl.DateTimeFormat("sv", {
    timeZone,
    dateStyle: "short",
    timeStyle: "short",
  });
  // Asking for each call is slow, and a zone's offset changes only on the quarter of an hour.
  const starts = new Map<number, number>();
  const local = (atMs: number): string => {
    const quarter = atMs - (atMs % QUARTER_MS);
    const start = starts.get(quarter) ?? Date.parse(`${format.format(quarter).replace(" ", "T")}Z`);
    starts.set(quarter, start);
    return new Date(start + atMs - quarter).toJSON() ?? "";
  };
  const today = local(nowMs).slice(0, 10);
  const yesterday = new Date(Date.parse(today) - 86_400_000).toISOString().slice(0, 10);
  return (atMs) => {
    const text = local(atMs);
    const [day, time] = [text.slice(0, 10), text.slice(11, 19)];
    return day === today ? time : `${day === yesterday ? "yesterday" : day} ${time}`;
  };
};

export const projectOf = (folder: string): string =>
  /[^\\/]+(?=[\\/]*$)/.exec(folder)?.[0] ?? folder;

export const cellsOf = (
  call: ListedCall,
  clock: (atMs: number) => string,
): Readonly<
  Record<"time" | "tool" | "client" | "project" | "session" | "outcome" | "reason" | "took", string>
> => ({
  time: clock(call.startedAtMs),
  tool: call.tool,
  client: call.client ?? "",
  project: projectOf(call.folder ?? ""),
  session: call.session,
  outcome: outcomeWord(call),
  // `DeadlineExceeded` as "deadline exceeded".
  reason: (call.reason ?? "").replace(/\B[A-Z]/g, " $&").toLowerCase(),
  took: duration(call.durationMs),
});

/** Whether a call's row has each of the filter's words. */
export const matching = (
  { words, onlyFailed, timeZone }: CallFilter,
  nowMs: number,
): ((call: ListedCall) => boolean) => {
  const wanted = words.toLowerCase().match(/\S+/g) ?? [];
  const clock = clockIn(timeZone, nowMs);
  return (call) => {
    if (onlyFailed && !call.isError) return false;
    if (wanted.length === 0) return true;
    const row = Object.values(cellsOf(call, clock)).join(" ").toLowerCase();
    return wanted.every((word) => row.includes(word));
  };
};

// Between the dashboard's page and its routes, which are always of one build.

export interface Branch extends Omit<ServerReport, "id" | "kind"> {
  /** Null where there is nothing to steer: it has never been opened, or runs elsewhere. */
  readonly id: string | null;
  /** As in a `ServerReport`, or `lent`. */
  readonly kind: string;
  readonly processes: ReadonlyArray<{ readonly pid: number; readonly memoryBytes: number | null }>;
}

export interface DashboardState {
  readonly host: "daemon" | "http";
  /** Null while no belay is running. */
  readonly runtime: Omit<ControlAnswers["watch"], "servers"> | null;
  /** What is wrong with the configuration's files. */
  readonly faults: ReadonlyArray<string>;
  /** Whether there is a journal. Without one, only the calls that running belays remember are shown. */
  readonly hasJournal: boolean;
  readonly branches: ReadonlyArray<Branch>;
  readonly held: ReadonlyArray<HeldReport>;
  /** The emergency stop. */
  readonly isStopped: boolean;
  readonly nowMs: number;
}

export interface ToolReport {
  readonly capability: string;
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JsonObject;
}

export interface PlaygroundReport {
  readonly delivery: Delivery;
  readonly result: {
    readonly content: ReadonlyArray<JsonObject>;
    readonly structuredContent?: unknown;
    readonly isError?: boolean | undefined;
  };
}
