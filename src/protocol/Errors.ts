import * as Data from "effect/Data";
import * as Schema from "effect/Schema";
import { asLeadIn, asSentence, describeCause, formatMillis } from "../internal/Format.ts";
import type { LimitName, LimitValues } from "./Limits.ts";

/** `not-sent`: the peer saw nothing. `unknown`: it may have acted. */
const Undelivered = Schema.Literals(["not-sent", "unknown"]);

export type Undelivered = typeof Undelivered.Type;

export type Delivery = Undelivered | "completed";

/** The key in a result's `_meta` under which a client is told the delivery, and the reason. */
export const OUTCOME = "belay/outcome";

const notSent = Schema.tag("not-sent");

const advice = (delivery: Undelivered): string =>
  delivery === "not-sent"
    ? "Nothing was sent, so it is safe to try again."
    : "The call may have taken effect: check before repeating it.";

export class NotFound extends Schema.TaggedError<NotFound>()("NotFound", {
  delivery: notSent,
  kind: Schema.Literals(["server", "tool", "prompt", "resource"]),
  wanted: Schema.String,
  suggestion: Schema.optional(Schema.String),
  /** Why belay withholds the tool, if its capability does list it. */
  whyWithheld: Schema.optional(Schema.String),
}) {
  override get message(): string {
    if (this.whyWithheld !== undefined)
      return `The tool "${this.wanted}" is withheld: ${asLeadIn(this.whyWithheld)}Nothing was sent. Do not try again until that is fixed.`;
    const hint = this.suggestion === undefined ? "" : ` Did you mean "${this.suggestion}"?`;
    return `There is no ${this.kind} "${this.wanted}".${hint}`;
  }
}

export class InvalidArguments extends Schema.TaggedError<InvalidArguments>()("InvalidArguments", {
  delivery: notSent,
  tool: Schema.String,
  faults: Schema.Array(Schema.Struct({ path: Schema.String, problem: Schema.String })),
}) {
  override get message(): string {
    const faults = this.faults.map(({ path, problem }) => `${path || "(arguments)"}: ${problem}`);
    return `Invalid arguments for ${this.tool}: ${faults.join("; ")}. Nothing was sent: correct them and call again.`;
  }
}

export class Denied extends Schema.TaggedError<Denied>()("Denied", {
  delivery: notSent,
  tool: Schema.String,
  rule: Schema.String,
  /** An argument that could not be judged. */
  unjudged: Schema.optionalKey(Schema.String),
}) {
  override get message(): string {
    if (this.unjudged !== undefined)
      return `The policy rule "${this.rule}" denies ${this.tool}. Nothing was sent. The policy depends on the argument "${this.unjudged}", which is missing or has no single meaning. It may pass as a plain value, or as a full path with no "~" or "..".`;
    return `The policy rule "${this.rule}" denies ${this.tool}. Nothing was sent. Do not try again unless the user changes the policy.`;
  }
}

const REFUSALS = {
  denied: "The user refused it. Nothing was sent. Do not try again unless the user asks for it.",
  unanswered:
    'Nobody answered in time. Nothing was sent. Tell the user, who can answer in the dashboard or with "belay approve", and call again.',
  unreachable:
    "There is nobody to ask. Nothing was sent. Do not try again unless the user changes the policy.",
};

export class NotApproved extends Schema.TaggedError<NotApproved>()("NotApproved", {
  delivery: notSent,
  tool: Schema.String,
  why: Schema.Literals(["denied", "unanswered", "unreachable"]),
}) {
  override get message(): string {
    return `${this.tool} needs the user's approval. ${REFUSALS[this.why]}`;
  }
}

export class NotAccepted extends Schema.TaggedError<NotAccepted>()("NotAccepted", {
  delivery: notSent,
  cause: Schema.Defect(),
}) {
  override get message(): string {
    return `The call was not accepted: ${asLeadIn(describeCause(this.cause))}${advice("not-sent")}`;
  }
}

export class RuntimeClosed extends Schema.TaggedError<RuntimeClosed>()("RuntimeClosed", {
  delivery: notSent,
}) {
  override get message(): string {
    return "belay has closed. Nothing was sent: start it again, then repeat the call.";
  }
}

export class Unavailable extends Schema.TaggedError<Unavailable>()("Unavailable", {
  delivery: notSent,
  capability: Schema.String,
  reason: Schema.String,
}) {
  override get message(): string {
    return `"${this.capability}" is unavailable: ${asLeadIn(this.reason)}Nothing was sent: try again once that is fixed.`;
  }
}

export class LimitExceeded extends Schema.TaggedError<LimitExceeded>()("LimitExceeded", {
  delivery: Undelivered,
  limit: Schema.String,
  maximum: Schema.Finite,
}) {
  override get message(): string {
    const next =
      this.delivery === "not-sent"
        ? "Nothing was sent: ask for less, or raise the limit."
        : "The call may have taken effect: check before repeating it, and ask for less or raise the limit.";
    return `The limit "${this.limit}" (${this.maximum}) was passed. ${next}`;
  }
}

export const limitPassed = (
  limit: LimitName,
  limits: LimitValues,
  delivery: Undelivered = "not-sent",
): LimitExceeded => new LimitExceeded({ limit, maximum: limits[limit], delivery });

export class DeadlineExceeded extends Schema.TaggedError<DeadlineExceeded>()("DeadlineExceeded", {
  delivery: Undelivered,
  afterMs: Schema.Finite,
  /** The setting that gave this deadline, or with `isSilence` would give another. */
  setting: Schema.optional(Schema.String),
  /** Whether the deadline counted from the call's last progress. */
  isSilence: Schema.optional(Schema.Boolean),
}) {
  override get message(): string {
    const time = formatMillis(this.afterMs);
    const what = this.isSilence
      ? `made no progress for ${time} (to allow longer, set ${this.setting})`
      : `did not end within ${time}${this.setting === undefined ? "" : ` (${this.setting})`}`;
    return `The call ${what}. ${advice(this.delivery)}`;
  }
}

export class Stopped extends Schema.TaggedError<Stopped>()("Stopped", { delivery: Undelivered }) {
  override get message(): string {
    const outcome = this.delivery === "not-sent" ? "Nothing was sent." : advice("unknown");
    return `The emergency stop is on. ${outcome} Only the user may lift it, with: belay resume`;
  }
}

const STATE_IS_GONE = "Whatever it held for this session only in memory is gone.";

/** The process that the session had used has been replaced, and its state is gone. */
export class StateLost extends Schema.TaggedError<StateLost>()("StateLost", {
  delivery: notSent,
  capability: Schema.String,
  /** Whether the old process is still running, for clients with other variables. */
  isElsewhere: Schema.optional(Schema.Boolean),
}) {
  override get message(): string {
    const loss = this.isElsewhere
      ? "is now another process than this session has used, because this client's variables differ. It has nothing that the other holds in memory."
      : `has been restarted since this session last used it. ${STATE_IS_GONE}`;
    return `"${this.capability}" ${loss} Nothing was sent: set up again what the call needs, then repeat it.`;
  }
}

const INTERRUPTIONS = {
  cancel: "its caller cancelled it",
  abort: "its session was aborted",
  release: "its session was released",
  close: "belay is closing",
};

export class Interrupted extends Schema.TaggedError<Interrupted>()("Interrupted", {
  delivery: Undelivered,
  by: Schema.Literals(["cancel", "abort", "release", "close"]),
}) {
  override get message(): string {
    return `The call was stopped because ${INTERRUPTIONS[this.by]}. ${advice(this.delivery)}`;
  }
}

export class ConnectionLost extends Schema.TaggedError<ConnectionLost>()("ConnectionLost", {
  delivery: Undelivered,
  capability: Schema.String,
  reason: Schema.String,
  isStateLost: Schema.optional(Schema.Boolean),
}) {
  override get message(): string {
    const state = this.isStateLost ? `${STATE_IS_GONE} ` : "";
    return `The connection to "${this.capability}" was lost: ${asLeadIn(this.reason)}${state}${advice(this.delivery)}`;
  }
}

export class InvalidResult extends Schema.TaggedError<InvalidResult>()("InvalidResult", {
  delivery: Schema.tag("unknown"),
  reason: Schema.String,
}) {
  override get message(): string {
    return `The answer cannot be used: ${asLeadIn(this.reason)}${advice("unknown")}`;
  }
}

/** A server stopped in the middle of a call to ask for something, and did not get it. */
export class InputFailed extends Schema.TaggedError<InputFailed>()("InputFailed", {
  delivery: Schema.tag("unknown"),
  reason: Schema.String,
}) {
  override get message(): string {
    return `The call needed input to go on. ${asLeadIn(this.reason)}${advice("unknown")}`;
  }
}

export class UnsupportedOutput extends Schema.TaggedError<UnsupportedOutput>()(
  "UnsupportedOutput",
  {
    delivery: Schema.tag("unknown"),
    reason: Schema.Literals(["url", "media-type", "not-base64"]),
    mediaType: Schema.String,
  },
) {
  override get message(): string {
    const what = {
      url: "a file by URL, where bytes or base64 are needed",
      "media-type": `a file of type "${this.mediaType}", where an image or audio is needed`,
      "not-base64": "a file whose text is not base64",
    }[this.reason];
    return `The tool returned ${what}. ${advice("unknown")}`;
  }
}

export class ToolCrashed extends Schema.TaggedError<ToolCrashed>()("ToolCrashed", {
  delivery: Undelivered,
  cause: Schema.Defect(),
}) {
  override get message(): string {
    return `The tool crashed: ${asLeadIn(describeCause(this.cause))}${advice(this.delivery)}`;
  }
}

/** The server's own JSON-RPC error, as it sent it. */
export class ServerError extends Schema.TaggedError<ServerError>()("ServerError", {
  delivery: Schema.tag("completed"),
  code: Schema.Finite,
  message: Schema.String,
  // Not `Unknown`, whose codec would walk all of it, and refuse a `JsonNumber`.
  data: Schema.optional(Schema.Any as Schema.Codec<unknown>),
  /** The server's error as it was sent. For belay alone. */
  original: Schema.optional(Schema.Any as Schema.Codec<unknown>),
}) {}

export const CallError = Schema.Union([
  NotFound,
  InvalidArguments,
  Denied,
  NotApproved,
  NotAccepted,
  RuntimeClosed,
  Unavailable,
  LimitExceeded,
  DeadlineExceeded,
  Interrupted,
  Stopped,
  StateLost,
  ConnectionLost,
  InvalidResult,
  InputFailed,
  UnsupportedOutput,
  ToolCrashed,
  ServerError,
]);

export type CallError = typeof CallError.Type;

export const FreeFailure = Schema.Struct({ resource: Schema.String, cause: Schema.Defect() });

export type FreeFailure = typeof FreeFailure.Type;

/** Everything else was freed all the same. */
export class ReleaseFailed extends Schema.TaggedError<ReleaseFailed>()("ReleaseFailed", {
  failures: Schema.Array(FreeFailure),
}) {
  override get message(): string {
    return this.failures
      .map(
        ({ resource, cause }) => `Could not free ${resource}: ${asSentence(describeCause(cause))}`,
      )
      .join(" ");
  }
}

export class InvalidDefinition extends Schema.TaggedError<InvalidDefinition>()(
  "InvalidDefinition",
  { capability: Schema.String, reason: Schema.String },
) {
  override get message(): string {
    return `The capability "${this.capability}" is wrongly defined: ${asSentence(this.reason)}`;
  }
}

/** A configuration file cannot be used. The message says where, and why. */
export class ConfigError extends Data.TaggedError("ConfigError")<{ readonly message: string }> {}
