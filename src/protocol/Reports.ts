import type * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Delivery } from "./Errors.ts";
import type { JsonObject } from "./Json.ts";

// Between a belay that holds calls and whoever answers for the user. The two may be of different
// versions, so these shapes only ever grow. A connection carries one request and its reply.

export const HeldReport = Schema.Struct({
  id: Schema.String,
  tool: Schema.String,
  session: Schema.String,
  /** The arguments as JSON for a person to read. They may be cut, and known secrets are hidden. */
  arguments: Schema.String,
  heldAtMs: Schema.Finite,
  expiresAtMs: Schema.Finite,
});

export type HeldReport = typeof HeldReport.Type;

export const BrokerRequest = Schema.Struct({
  /** It has come from another machine, and goes no further. */
  isRelayed: Schema.optional(Schema.Boolean),
  answer: Schema.optionalKey(
    Schema.Struct({
      id: Schema.String,
      isApproved: Schema.Boolean,
      /** A belay that was suspended reads the answer after its sender has been told that it failed. */
      validUntilMs: Schema.Finite,
    }),
  ),
});

export type BrokerRequest = typeof BrokerRequest.Type;

/** To an answer, the call that it has decided, if that was here. Otherwise the oldest that wait. */
export const BrokerReply = Schema.Struct({ calls: Schema.Array(HeldReport) });

// What a runtime says of itself, to the commands and the dashboard.

export interface ServerReport {
  /** Tells apart those of one name. */
  readonly id: string;
  /** `server`, or the name of a built-in capability. */
  readonly kind: string;
  readonly names: ReadonlyArray<string>;
  readonly cwd: string | null;
  readonly state: "idle" | "starting" | "running" | "failed";
  readonly pids: ReadonlyArray<number>;
  /** The sessions that have used it. */
  readonly sessions: ReadonlyArray<string>;
  readonly starts: number;
  /** The starts that replaced a process. A session's own first one is not among them. */
  readonly restarts: number;
  readonly lastError: string | null;
  readonly isolation?: "shared" | "session" | undefined;
  /** Equal for servers that would be one process if they were shared. */
  readonly program?: string | undefined;
  /** For a command such as `npx`: the program that belay runs in its place, or null if the launcher runs. */
  readonly launcher?: { readonly name: string; readonly program: string | null } | undefined;
}

export interface SessionReport {
  readonly name: string;
  /** What its MCP client calls itself. */
  readonly client?: string | undefined;
  readonly cwd: string;
  readonly connections: number;
  readonly calls: number;
  /** Null while it has a connection. */
  readonly releasedInMs: number | null;
}

export interface ProcessReport {
  readonly pid: number;
  readonly version: string;
  /** Whether it was started by `daemon start`, and so does not exit when unused. */
  readonly isKept: boolean;
  readonly memoryBytes: number;
  readonly servers: ReadonlyArray<ServerReport>;
  readonly sessions: ReadonlyArray<SessionReport>;
}

export interface ProcessSummary extends Pick<ProcessReport, "pid" | "version" | "memoryBytes"> {
  readonly isDaemon: boolean;
}

/** All of a user's belays as one. The fields of a process are the daemon's, or else the first one's. */
export interface Overview extends ProcessReport {
  readonly processes?: ReadonlyArray<ProcessSummary>;
  /** The ids of those that did not answer. */
  readonly silent?: ReadonlyArray<number>;
}

export interface CallReport {
  readonly id: string;
  /** As in the journal: `server.tool`, `server.prompt` or `server.uri`. */
  readonly tool: string;
  readonly session: string;
  readonly delivery: Delivery | "running";
  readonly isError: boolean;
  /** Why there is no result. */
  readonly reason: string | null;
  readonly startedAtMs: number;
  readonly durationMs: number;
}

export interface LatencyReport {
  readonly tool: string;
  readonly calls: number;
  readonly failures: number;
  /** Of the calls that completed; null if none did. */
  readonly medianMs: number | null;
  readonly p95Ms: number | null;
  /** The samples behind the quantiles, so that those of several processes can be merged. */
  readonly durationsMs?: ReadonlyArray<number>;
}

export const SHOWN_CALLS = 300;

export interface ActivityReport {
  readonly startedAtMs: number;
  /** The latest, and first those that are running. */
  readonly calls: ReadonlyArray<CallReport>;
  readonly latency: ReadonlyArray<LatencyReport>;
}

/** The control socket's answers, by method. Belays of different versions exchange them, so they only gain fields. */
export interface ControlAnswers {
  readonly report: Overview;
  readonly watch: Overview & ActivityReport;
  readonly metrics: { readonly text: string };
  readonly logs: {
    readonly logs: ReadonlyArray<{ readonly cwd: string | null; readonly text: string }>;
  };
  readonly stop: { readonly servers: ReadonlyArray<ServerReport> };
  readonly restart: ControlAnswers["stop"];
  readonly abort: SessionReport;
  readonly release: SessionReport;
}

/** Sends one control request. The answer is `Absent` if no belay is running. */
export type Control<E, R = never, Absent = never> = <Method extends keyof ControlAnswers>(
  method: Method,
  params?: JsonObject,
) => Effect.Effect<ControlAnswers[Method] | Absent, E, R>;
