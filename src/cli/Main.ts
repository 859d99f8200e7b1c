import * as Cause from "effect/Cause";
import * as CliConfig from "effect/cli/CliConfig";
import * as CliOutput from "effect/cli/CliOutput";
import * as Command from "effect/cli/Command";
import * as GlobalFlag from "effect/cli/GlobalFlag";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import { asSentence, describeCause } from "../internal/Format.ts";
import type { EntryPoint } from "../native/process/DaemonProcess.ts";
import { IMPLEMENTATION } from "../protocol/Mcp.ts";
import { commandsFor } from "./Commands.ts";
import { completingNames } from "./Completions.ts";
import { ExitCode, type Shutdown } from "./Exit.ts";
import { printError, printLines, warn } from "./render/Terminal.ts";

const printPart = (script: string | undefined): Effect.Effect<void> =>
  script === undefined ? Effect.void : printLines([script]);

const belay = Command.make("belay").pipe(
  Command.withDescription("One supervised runtime for an AI agent's tools"),
);

export const oneLine = (message: string): string => {
  const [problem = "", suggestions] = message
    .split("Did you mean this?")
    .map((part) => part.trim());
  const hint = suggestions ? ` Did you mean ${suggestions.split(/\s+/).join(" or ")}?` : "";
  return asSentence(problem.replace(/\s+/g, " ")) + hint;
};

/** Wrong usage gets a sentence on stderr. The default is the whole help on stdout. */
const presenter: CliOutput.Presenter = {
  present: (event) => {
    if (event._tag !== "InvalidInvocation") return CliOutput.defaultPresenter.present(event);
    const problems = event.errors.map(({ message }) => oneLine(message));
    const isServersFlag =
      event.commandPath.at(-1) === "add" &&
      event.errors.some(({ _tag }) => _tag === "UnrecognizedOption");
    if (isServersFlag)
      problems.push("If it is the server's flag, put -- before the server's command.");
    return printError(`${problems.join(" ")} For help, run: ${event.commandPath.join(" ")} --help`);
  },
};

const presentation = Layer.mergeAll(
  CliConfig.layer({ builtIns: [GlobalFlag.Help, GlobalFlag.Version, GlobalFlag.Completions] }),
  Layer.succeed(CliOutput.Presenter, presenter),
  // Under `serve`, stdout carries protocol only.
  Logger.layer([Logger.make(({ message }) => warn([message].flat().map(describeCause).join(" ")))]),
);

/** Reports a defect. Any path lookup can throw when the working folder is deleted, so that case is explained here. */
const reportDefect = (defect: unknown): Effect.Effect<ExitCode> => {
  const { syscall, code } = (defect ?? {}) as NodeJS.ErrnoException;
  if (syscall !== "uv_cwd")
    return Effect.as(
      printError(`This is a fault in belay: ${asSentence(describeCause(defect))}`),
      ExitCode.unknown,
    );
  const why = code === "ENOENT" ? "has been deleted" : `cannot be used (${code})`;
  return Effect.as(
    printError(`The working folder ${why}. Change to one that exists, and try again.`),
    ExitCode.usage,
  );
};

/** Runs one command line. Whatever goes wrong becomes a sentence and an exit code. */
export const main = (
  args: ReadonlyArray<string>,
): Effect.Effect<ExitCode, never, Shutdown | EntryPoint | Command.Environment> =>
  commandsFor(args).pipe(
    Effect.map((commands) => Command.withSubcommands(belay, commands)),
    Effect.flatMap((command) =>
      Effect.andThen(
        printPart(completingNames(args).before),
        Command.runWith(command, { version: IMPLEMENTATION.version })(args),
      ),
    ),
    Effect.andThen(printPart(completingNames(args).after)),
    Effect.as(ExitCode.done),
    Effect.catch((error): Effect.Effect<ExitCode> => {
      if (error._tag === "ShowHelp")
        return Effect.succeed(error.errors.length === 0 ? ExitCode.done : ExitCode.usage);
      const exitCode = error._tag === "CommandFailed" ? error.exitCode : ExitCode.usage;
      return Effect.as(error.message === "" ? Effect.void : printError(error.message), exitCode);
    }),
    Effect.catchCause((cause) => reportDefect(Cause.squash(cause))),
    Effect.provide(presentation),
  );
