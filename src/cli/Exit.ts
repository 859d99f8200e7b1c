import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Result from "effect/Result";
import { asSentence } from "../internal/Format.ts";
import type { CallError } from "../protocol/Errors.ts";
import { wordsInJson } from "../protocol/ErrorWords.ts";

export const ExitCode = { done: 0, toolError: 1, usage: 2, notSent: 3, unknown: 4 } as const;

export type ExitCode = (typeof ExitCode)[keyof typeof ExitCode];

/** Ends a command. With no message, it has already said why. */
export class CommandFailed extends Data.TaggedError("CommandFailed")<{
  readonly exitCode: ExitCode;
  readonly message: string;
}> {}

export const wrongUsage = (message: string): CommandFailed =>
  new CommandFailed({ exitCode: ExitCode.usage, message });

/** Fails the command with the sentence that says what is wrong. */
export const orWrongUsage = <A>(
  result: Result.Result<A, string>,
): Effect.Effect<A, CommandFailed> =>
  Effect.mapError(Effect.fromResult(result), (problem) =>
    // A full stop would be copied with the command.
    wrongUsage(/run: belay .*$/i.test(problem) ? problem : asSentence(problem)),
  );

export const notSent = (message: string): CommandFailed =>
  new CommandFailed({ exitCode: ExitCode.notSent, message });

export const fromCallError = (error: CallError): CommandFailed => {
  if (error._tag === "ServerError") {
    const message = `The server answered with error ${error.code}: ${wordsInJson({ message: error.message, data: error.data })}`;
    return new CommandFailed({ exitCode: ExitCode.toolError, message });
  }
  if (error._tag === "NotFound" || error._tag === "InvalidArguments")
    return wrongUsage(error.message);
  const exitCode = error.delivery === "not-sent" ? ExitCode.notSent : ExitCode.unknown;
  return new CommandFailed({ exitCode, message: error.message });
};

/** `asked` ends when the process is told to stop. */
export class Shutdown extends Context.Service<Shutdown, { readonly asked: Effect.Effect<void> }>()(
  "belay/Shutdown",
) {}

/** Runs work that sends no call, and drops it on a signal. */
export const unlessStopped = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | CommandFailed, R | Shutdown> =>
  Effect.raceFirst(
    work,
    Effect.flatMap(Shutdown, ({ asked }) =>
      Effect.andThen(asked, notSent("Stopped. Nothing was sent.")),
    ),
  );

export const cannotJoin = ({ reason }: { readonly reason: string }): CommandFailed =>
  wrongUsage(`Cannot join the cluster: ${reason}.`);
