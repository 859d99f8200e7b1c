import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import { ClientWarning } from "../../native/ClientWarning.ts";
import type { CallError } from "../../protocol/Errors.ts";
import type { Dispatched, Settled } from "../../protocol/JournalRecord.ts";
import type { JournalEntry } from "../config/ConfigSchema.ts";
import type { Route } from "../runtime/Router.ts";
import type { Asked, Witness } from "../runtime/Witness.ts";
import { excerpt, shorten, types } from "./Excerpt.ts";
import { Journal } from "./Journal.ts";

const DEFAULT_MAX_BYTES = 32 * 1024 * 1024;
const LONGEST_NAME = 512;
const LONGEST_ERROR = 2048;
/** A failure that comes this long after the last is a new one, and worth a new warning. */
const QUIET_MS = 10 * 60_000;

const AFTER_TYPING = "[left out, for it may repeat what was typed]";

/** A name that a server lists is no secret, though a password such as "postgres" may be part of it. */
const labelOf = ({ capability, name, label, request }: Route): string =>
  "tool" in request && name.length <= LONGEST_NAME
    ? label
    : `${capability}.${shorten(name, LONGEST_NAME)}`;

/** For a name that was not found, perhaps because its server would not start. */
const guessLabel = ({ capability, name }: Asked, error: CallError | undefined): string => {
  const server = capability ?? (error && "capability" in error ? error.capability : undefined);
  if (server === undefined) return shorten(name, LONGEST_NAME);
  const prefix = capability === undefined && name.startsWith(`${server}__`) ? `${server}__` : "";
  return shorten(`${server}.${name.slice(prefix.length)}`, LONGEST_NAME);
};

const record = (
  journal: Journal["Service"],
  settings: JournalEntry,
  warn: (message: string) => void,
): Witness => {
  const { maxBytes = DEFAULT_MAX_BYTES } = settings;
  const keepsContent = settings.arguments === true || settings.results === true;
  let failedAtMs = -Infinity;

  const write = (line: string): boolean => {
    const problem = journal.write(line, maxBytes);
    if (problem === undefined) return true;
    if (performance.now() - failedAtMs > QUIET_MS)
      warn(
        `The journal in ${journal.folder} cannot be written: ${problem}. Calls go on, and are recorded again once it can be.`,
      );
    failedAtMs = performance.now();
    return false;
  };

  const argumentsOf = (route: Route | undefined): ReturnType<typeof excerpt> | undefined =>
    keepsContent && route?.request.params.arguments !== undefined
      ? excerpt(route.request.params.arguments, types(route.label))
      : undefined;

  return (call) => {
    const id = journal.newId();
    const beganMs = performance.now();
    const session = shorten(call.sessionId, LONGEST_NAME);
    const method = call.method === "tools/call" ? undefined : call.method;
    let given: ReturnType<typeof argumentsOf>;
    let isRecorded = false;
    return {
      dispatching: (route) => {
        given = argumentsOf(route);
        isRecorded = write(
          JSON.stringify({
            v: 1,
            id,
            at: call.startedAtMs,
            session,
            tool: labelOf(route),
            method,
            owner: journal.owner(),
            arguments: settings.arguments ? given?.value : undefined,
          } satisfies Dispatched),
        );
      },
      settled: (route, outcome) => {
        given ??= argumentsOf(route);
        const error = Result.isFailure(outcome) ? outcome.failure : undefined;
        const result = Result.getOrUndefined(outcome);
        const kept = <A>(content: () => A): A | string | undefined =>
          settings.results ? (given?.hasTyping ? AFTER_TYPING : content()) : undefined;
        const line = JSON.stringify({
          v: 1,
          id,
          at: call.startedAtMs,
          session,
          tool: route === undefined ? guessLabel(call, error) : labelOf(route),
          method,
          delivery: error?.delivery ?? "completed",
          ms: Math.round((performance.now() - beganMs) * 100) / 100,
          isError: error !== undefined || result?.isError === true || undefined,
          reason: error?._tag,
          arguments: settings.arguments && !isRecorded ? given?.value : undefined,
          // An error's words may quote the arguments, so they count as a result.
          error: error && kept(() => shorten(error.message, LONGEST_ERROR)),
          result: result && kept(() => excerpt(result).value),
        } satisfies Settled);
        if (!write(line)) journal.postpone(line, maxBytes);
      },
    };
  };
};

/** What records a view's calls, if the configuration wants that and this process has a journal. */
export const journalWitnesses = Effect.fnUntraced(function* (
  settings: JournalEntry = {},
): Effect.fn.Return<ReadonlyArray<Witness>> {
  const journal = yield* Effect.serviceOption(Journal);
  if (Option.isNone(journal) || settings.enabled === false) return [];
  return [record(journal.value, settings, yield* ClientWarning)];
});
