import type { Delivery } from "./Errors.ts";

// What a runtime says of itself, to the commands and the dashboard.

export interface ServerReport {
  /** Tells apart those of one name. */
  readonly id: string;
  readonly kind: "server" | "browser" | "desktop";
  readonly names: ReadonlyArray<string>;
  readonly cwd: string | null;
  readonly state: "idle" | "starting" | "running" | "failed";
  readonly pids: ReadonlyArray<number>;
  /** Those that have used it. */
  readonly sessions: ReadonlyArray<string>;
  readonly starts: number;
  /** The starts that replaced a process. A session's own first one is not among them. */
  readonly restarts: number;
  readonly lastError: string | null;
}

export interface SessionReport {
  readonly name: string;
  readonly cwd: string;
  readonly connections: number;
  readonly calls: number;
  /** Null while it has a connection. */
  readonly releasedInMs: number | null;
}

export interface DaemonReport {
  readonly pid: number;
  readonly version: string;
  /** It was started by `daemon start`, and does not exit when unused. */
  readonly isKept: boolean;
  readonly memoryBytes: number;
  readonly servers: ReadonlyArray<ServerReport>;
  readonly sessions: ReadonlyArray<SessionReport>;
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
}

export interface ActivityReport {
  readonly startedAtMs: number;
  /** The latest, and first those that are running. */
  readonly calls: ReadonlyArray<CallReport>;
  readonly latency: ReadonlyArray<LatencyReport>;
}
