import { randomBytes } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { keepNewest } from "../../../internal/Collections.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { findCommand, findRisk, findWarning, type GuardPatterns } from "./GuardPatterns.ts";
import { is, isShown, type Node, type Reading } from "./Node.ts";
import { quote, word } from "./Quoting.ts";
import { refuse, StepEnded, wasSent } from "./Report.ts";
import { StepTiming } from "./Timing.ts";

const OPEN_TOKENS = 32;
const SUMMARISED_FIELDS = 8;

/** A session's tokens, each with what it allows and until when. */
export type ConfirmationTokens = Map<
  string,
  { readonly subject: string; readonly untilMs: number }
>;

/** A gesture that is about to be sent. */
export interface Intent {
  /** Identifies the gesture: equal, as JSON, for two attempts at it. */
  readonly gesture: unknown;
  readonly labels: ReadonlyArray<string>;
  /** The labels of plain links, which are mostly the titles of pages. */
  readonly titles?: ReadonlyArray<string> | undefined;
  /** The questions that the gesture would answer with yes. */
  readonly questions?: ReadonlyArray<string> | undefined;
  readonly reading: Reading;
  readonly confirm?: boolean | undefined;
  readonly accord?: string | undefined;
}

export interface Guard {
  /** Fails unless the gesture may be sent. After `asked`, time has passed: read again, and check again. */
  readonly check: (intent: Intent) => Effect.Effect<"clear" | "asked", StepEnded>;
  /** Runs input, which uses up all tokens and approvals unless it is known not to have been sent. */
  readonly spending: <A>(send: Effect.Effect<A, StepEnded>) => Effect.Effect<A, StepEnded>;
}

const fieldsIn = ({ front }: Reading): ReadonlyArray<Node> =>
  front.filter(
    (node) =>
      isShown(node) &&
      !/^(text|scrollbar|progressbar)$/.test(node.role) &&
      (node.value !== undefined || is(node, "checked") || is(node, "selected")),
  );

const summarise = (label: string, reading: Reading): string => {
  const fields = fieldsIn(reading).filter(
    ({ role, name, value }) => role !== "document" && (value ?? name) !== "",
  );
  const listed = fields
    .slice(0, SUMMARISED_FIELDS)
    .map(
      ({ role, name, value }) =>
        `${name === "" ? word(role) : quote(name, 40)} ${value === undefined ? "on" : `= ${quote(value, 80)}`}`,
    );
  const rest =
    fields.length > listed.length ? ` and ${fields.length - listed.length} more fields` : "";
  return `This may trigger ${quote(label)} in ${reading.heading}${listed.length > 0 ? `, with ${listed.join(", ")}${rest}` : ""}.`;
};

const needsConsent = (note: string): StepEnded =>
  new StepEnded({ status: "confirmation-required", note });

/** The guard of one call. `askPerson` is there if its client can ask, and gives whether they agree. */
export const make = (options: {
  readonly patterns: Result.Result<GuardPatterns, string>;
  readonly confirmations: ConfirmationTokens;
  readonly askPerson: ((message: string) => Effect.Effect<boolean>) | undefined;
}): Guard => {
  const { patterns, confirmations, askPerson } = options;
  let approved: string | undefined;

  const check: Guard["check"] = Effect.fnUntraced(function* (intent) {
    const { gesture, labels, titles = [], questions = [], reading, confirm, accord } = intent;
    if (Result.isFailure(patterns))
      return yield* refuse(`The guard's patterns cannot be read: ${patterns.failure}`);
    const risk = (phrases: ReadonlyArray<string>): string | undefined =>
      findRisk(phrases, labels) ?? findCommand(phrases, titles);
    const outward = risk(patterns.success.outward);
    if (outward === undefined) {
      const irreversible =
        risk(patterns.success.irreversible) ?? findWarning(patterns.success.warnings, questions);
      if (irreversible === undefined || confirm === true) return "clear";
      return yield* needsConsent(
        `${summarise(irreversible, reading)} It cannot be undone. If the user wants that, repeat it with "confirm": true`,
      );
    }

    const fields = fieldsIn(reading).map(({ role, name, value }) => [role, name, value]);
    const subject = sha256(JSON.stringify([gesture, outward, reading.place, fields]));
    const summary = `${summarise(outward, reading)} It acts on the outside world.`;
    if (askPerson !== undefined) {
      if (approved === subject) return "clear";
      if (approved !== undefined)
        return yield* refuse("The window changed while the user was being asked");
      if (!(yield* askPerson(`${summary} Allow it?`)))
        return yield* refuse(`${summary} The user did not agree`);
      approved = subject;
      return "asked";
    }

    const nowMs = yield* Clock.currentTimeMillis;
    const held = confirmations.get(accord ?? "");
    const isValid = held?.subject === subject && nowMs < held.untilMs;
    if (isValid && confirm === true) return "clear";
    const token = isValid && accord !== undefined ? accord : randomBytes(4).toString("hex");
    if (!isValid)
      confirmations.set(token, {
        subject,
        untilMs: nowMs + Duration.toMillis((yield* StepTiming).accord),
      });
    keepNewest(confirmations, OPEN_TOKENS);
    const stale =
      accord === undefined || isValid
        ? ""
        : " That accord is spent, has expired, or was for something else.";
    return yield* needsConsent(
      `${summary}${stale} Tell the user. If they agree, repeat this step alone with "confirm": true and "accord": "${token}"`,
    );
  });

  return {
    check,
    // Taken beforehand, so that two racing calls cannot share one token.
    spending: (send) =>
      Effect.suspend(() => {
        const taken = { confirmations: [...confirmations], approved };
        confirmations.clear();
        approved = undefined;
        return Effect.tapError(send, (ended) =>
          Effect.sync(() => {
            if (wasSent(ended)) return;
            approved = taken.approved;
            for (const [token, held] of taken.confirmations) confirmations.set(token, held);
          }),
        );
      }),
  };
};
