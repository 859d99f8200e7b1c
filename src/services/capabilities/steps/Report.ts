import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Result from "effect/Result";
import { asSentence } from "../../../internal/Format.ts";
import { isStopped } from "../../../native/files/StopFile.ts";
import type { Foreground } from "../../../protocol/Worker.ts";
import { oneLine } from "./Quoting.ts";

export const unlessStopped = (stopFile: string): Effect.Effect<void, StepEnded> =>
  Effect.suspend(() =>
    isStopped(stopFile)
      ? new StepEnded({
          status: "stopped",
          note: "The emergency stop is on. Only the user may lift it, with: belay resume",
        })
      : Effect.void,
  );

const MARKS = {
  verified: "✓",
  opened: "✓",
  completed: "✓",
  "already-satisfied": "=",
  observed: "~",
  "sent-unconfirmed": "~",
  interrupted: "~",
  undone: "~",
  prompted: "~",
  unknown: "~",
  unmet: "✗",
  refused: "✗",
  "confirmation-required": "✗",
  deferred: "✗",
  "user-active": "✗",
  stopped: "✗",
} as const;

export type Status = keyof typeof MARKS;

/** How a step ended. */
export interface Verdict {
  readonly status: Status;
  readonly technique?: string | undefined;
  readonly foreground?: Foreground | undefined;
  readonly note?: string | undefined;
}

export interface Line extends Verdict {
  readonly kind: string;
}

/** Ends a step before its postcondition is polled. */
export class StepEnded extends Data.TaggedError("StepEnded")<
  Verdict & {
    /** Nothing was sent, and another input method may be tried. */
    readonly isNotApplicable?: boolean;
    /** Nothing was sent, because the element had been replaced since it was read. */
    readonly isStale?: boolean;
  }
> {}

export const refuse = (note: string): StepEnded => new StepEnded({ status: "refused", note });

/** The value, or a refusal with the reason why there is none. */
export const orRefuse = <A>(result: Result.Result<A, string>): Effect.Effect<A, StepEnded> =>
  Effect.mapError(Effect.fromResult(result), refuse);

export const toVerdict = (ended: Verdict): Verdict => {
  const { status, technique, foreground, note } = ended;
  return { status, technique, foreground, note };
};

export const hasSucceeded = ({ status }: Verdict): boolean => "✓=".includes(MARKS[status]);

export const wasSent = ({ status }: Verdict): boolean =>
  "✓~".includes(MARKS[status]) || status === "unmet";

export const isFailure = ({ status }: Verdict): boolean =>
  MARKS[status] === "✗" || status === "unknown";

const adviceFor = (verdict: Verdict): string | undefined => {
  if (hasSucceeded(verdict) || verdict.status === "observed" || verdict.status === "prompted")
    return undefined;
  if (!wasSent(verdict)) return "Nothing was sent.";
  return `The input ${verdict.status === "unknown" ? "may have been" : "was"} sent: look before trying again.`;
};

export const formatLine = (line: Line): string => {
  const { kind, status, technique, foreground = "not-taken", note } = line;
  const how = [technique, foreground !== "not-taken" && `foreground taken, ${foreground}`].filter(
    Boolean,
  );
  const said = [note && asSentence(oneLine(note)), kind !== "wait" && adviceFor(line)]
    .filter(Boolean)
    .join(" ");
  return `${MARKS[status]} ${kind} — ${status}${how.length > 0 ? ` (${how.join(", ")})` : ""}${said && `: ${said}`}`;
};
