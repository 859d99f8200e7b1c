import * as Schema from "effect/Schema";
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
/** The daemon takes no more requests. Commands are told too. */
export const CLOSING = `${RELAY_METHODS}closing`;
/** The client's configuration has been edited. */
export const EDITED = `${RELAY_METHODS}edited`;
