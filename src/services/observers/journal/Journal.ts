import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import { ClientWarning } from "../../../native/ClientWarning.ts";
import { shorten } from "../../../native/KnownSecrets.ts";
import { type Dispatched, JOURNAL_VERSION, type Settled } from "../../../protocol/JournalRecord.ts";
import { stringifyJson } from "../../../protocol/json/JsonText.ts";
import type { JournalEntry } from "../../config/ConfigSchema.ts";
import {
  type CallObserver,
  guessLabel,
  type ObservedView,
  type ObserverSource,
} from "../../runtime/CallObserver.ts";
import type { Route } from "../../runtime/Router.ts";
import { type Content, contentOf, withoutContent } from "./Content.ts";
import { journalFolder, type JournalWriter, openWriter } from "./JournalWriter.ts";

export const DEFAULT_MAX_BYTES = 32 * 1024 * 1024;
const LONGEST_NAME = 512;
/** A failure that comes this long after the last is a new one, and worth a new warning. */
const QUIET_MS = 10 * 60_000;

/** A name that a server lists is no secret, though a password such as "postgres" may be part of it. */
const labelOf = ({ capability, name, label, request }: Route): string =>
  "tool" in request && name.length <= LONGEST_NAME
    ? label
    : `${capability}.${shorten(name, LONGEST_NAME)}`;

// Importing it opens the process's standard streams, which importing the library must not.
const loadUserFolders = Effect.promise(async () =>
  (await import("../../../native/files/UserFolders.ts")).userFolders(),
);

const record = (
  journal: JournalWriter,
  folder: string,
  settings: JournalEntry,
  warn: (message: string) => void,
): CallObserver => {
  const { maxBytes = DEFAULT_MAX_BYTES } = settings;
  let failedAtMs = -Infinity;

  const complain = (problem: string): void => {
    if (performance.now() - failedAtMs > QUIET_MS)
      warn(
        `The journal in ${journal.folder} cannot be written: ${problem}. Calls go on, and are recorded again once it can be.`,
      );
    failedAtMs = performance.now();
  };

  return (call) => {
    const id = journal.begin();
    const beganMs = performance.now();
    const session = shorten(call.sessionId, LONGEST_NAME);
    const client = call.client && shorten(call.client, LONGEST_NAME);
    const method = call.method === "tools/call" ? undefined : call.method;
    let content: Content | undefined;
    const kept = (isWanted: boolean | undefined, route: Route | undefined): Content | undefined =>
      isWanted ? (content ??= contentOf(route)) : undefined;
    let isRecorded = false;
    return {
      dispatching: (route) => {
        isRecorded = true;
        return journal.write(
          stringifyJson({
            v: JOURNAL_VERSION,
            id,
            at: call.startedAtMs,
            session,
            client,
            folder,
            tool: labelOf(route),
            method,
            owner: journal.owner(),
            arguments: kept(settings.arguments, route)?.arguments,
          } satisfies Dispatched),
          maxBytes,
          (problem) => ((isRecorded = false), complain(problem)),
        );
      },
      settled: (route, outcome) => {
        const error = Result.isFailure(outcome) ? outcome.failure : undefined;
        const result = Result.getOrUndefined(outcome);
        const line = stringifyJson({
          v: JOURNAL_VERSION,
          id,
          at: call.startedAtMs,
          session,
          client,
          folder,
          tool:
            route === undefined
              ? shorten(guessLabel(call.capability, call.name, error), LONGEST_NAME)
              : labelOf(route),
          method,
          delivery: error?.delivery ?? "completed",
          ms: Math.round((performance.now() - beganMs) * 100) / 100,
          isError: error !== undefined || result?.isError === true || undefined,
          reason: error?._tag,
          arguments: kept(settings.arguments && !isRecorded, route)?.arguments,
          error:
            error &&
            (kept(settings.results, route)?.error(error.message) ?? withoutContent(error, route)),
          result: result && kept(settings.results, route)?.result(result),
        } satisfies Settled);
        const written = journal.write(line, maxBytes, (problem) => {
          complain(problem);
          journal.postpone(`${line.slice(0, -1)},"late":true}`, maxBytes);
        });
        journal.end();
        return written;
      },
    };
  };
};

/**
 * Records calls where `belay calls` and the dashboard read them.
 *
 * @example
 * Belay.layer({ capabilities, observers: [Journal] }).pipe(Layer.provide(Journal.layer()));
 */
export class Journal extends Context.Service<Journal, ObserverSource>()("belay/Journal") {
  /** A configuration file's `journal` takes the place of these settings. */
  static layer(
    options: JournalEntry & { readonly stateFolder?: string | undefined } = {},
  ): Layer.Layer<Journal> {
    const make = Effect.gen(function* () {
      const writer = yield* openWriter(
        journalFolder(options.stateFolder ?? (yield* loadUserFolders).state),
      );
      return Effect.fnUntraced(function* ({ cwd, settings }: ObservedView) {
        const own = (settings.journal as JournalEntry | undefined) ?? options;
        return own.enabled === false
          ? []
          : [record(writer, shorten(cwd, LONGEST_NAME), own, yield* ClientWarning)];
      });
    });
    return Layer.effect(Journal, make);
  }
}
