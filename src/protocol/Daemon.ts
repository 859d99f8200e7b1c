import * as Schema from "effect/Schema";
import type { Delivery } from "./Errors.ts";
import { IMPLEMENTATION } from "./Mcp.ts";

declare const SOURCES_HASH: string | undefined;

/** A command and a daemon work together only if they are the same build. */
export const BUILD = `${IMPLEMENTATION.version}+${typeof SOURCES_HASH === "string" ? SOURCES_HASH : "source"}`;

// Each connection begins with a greeting from the daemon, a hello, and a welcome. The greeting and
// the hellos `stop` and `retire` must never change: by them one version replaces another.

export const Greeting = Schema.Struct({ belay: Schema.String, pid: Schema.Int });

export type Greeting = typeof Greeting.Type;

const Handover = Schema.Struct({
  settings: Schema.Unknown,
  cwd: Schema.String,
  environment: Schema.Record(Schema.String, Schema.String),
  /** The configuration's file, and the folder that it was read from. */
  place: Schema.String,
  /** Changes when the place's files do. */
  edition: Schema.String,
  /** Differs between clients whose variables differ. */
  variant: Schema.String,
});

export type Handover = typeof Handover.Type;

export const Hello = Schema.Union([
  Schema.Struct({ intent: Schema.Literal("stop") }),
  /** Stop, unless a client is connected. */
  Schema.Struct({ intent: Schema.Literal("retire") }),
  Schema.Struct({ intent: Schema.Literal("control") }),
  Schema.Struct({ intent: Schema.Literal("command"), session: Schema.String, client: Handover }),
  Schema.Struct({
    intent: Schema.Literal("serve"),
    session: Schema.String,
    /** A named session outlives its connection, and may have several. */
    isNamed: Schema.Boolean,
    isResumed: Schema.Boolean,
    client: Handover,
  }),
]);

export type Hello = typeof Hello.Type;

export const Welcome = Schema.Struct({ refusal: Schema.optional(Schema.String) });

/** Between a relay and the daemon. A relay lets no client send these. */
export const RELAY_METHODS = "belay/";
/** For the relay's stderr. */
export const WARNING = `${RELAY_METHODS}warning`;
/** The daemon takes no more requests. */
export const CLOSING = `${RELAY_METHODS}closing`;
/** The client's configuration has been edited. */
export const EDITED = `${RELAY_METHODS}edited`;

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
