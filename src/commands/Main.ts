import * as Cause from "effect/Cause";
import * as CliConfig from "effect/cli/CliConfig";
import * as CliOutput from "effect/cli/CliOutput";
import * as Command from "effect/cli/Command";
import * as GlobalFlag from "effect/cli/GlobalFlag";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import type { EntryPoint } from "../native/DaemonProcess.ts";
import { IMPLEMENTATION } from "../protocol/Mcp.ts";
import { asSentence, describeCause } from "../protocol/Wording.ts";
import { add } from "./Add.ts";
import { approve } from "./Approve.ts";
import { call } from "./Call.ts";
import { calls } from "./Calls.ts";
import { cursor } from "./Cursor.ts";
import { daemon } from "./Daemon.ts";
import { doctor } from "./Doctor.ts";
import { ExitCode } from "./Failure.ts";
import { importCommand } from "./Import.ts";
import { install } from "./Install.ts";
import { lend } from "./Lend.ts";
import { list } from "./List.ts";
import { loginCommands } from "./Login.ts";
import { prompts } from "./Prompts.ts";
import { read } from "./Read.ts";
import { remove } from "./Remove.ts";
import { resources } from "./Resources.ts";
import { serve } from "./Serve.ts";
import { logs, restart, status } from "./Servers.ts";
import { abort, release, sessions } from "./Sessions.ts";
import type { Shutdown } from "./Standalone.ts";
import { resume, stop } from "./Stop.ts";
import { printError, warn } from "./Terminal.ts";
import { token } from "./Token.ts";
import { trust } from "./Trust.ts";
import { ui } from "./Ui.ts";

const belay = Command.make("belay").pipe(
  Command.withDescription("One supervised runtime for an AI agent's tools"),
  Command.withSubcommands([
    serve,
    list,
    call,
    resources,
    read,
    prompts,
    status,
    logs,
    restart,
    sessions,
    abort,
    release,
    calls,
    approve,
    ui,
    doctor,
    daemon,
    stop,
    resume,
    importCommand,
    add,
    remove,
    trust,
    install,
    ...loginCommands,
    token,
    lend,
    cursor,
  ]),
);

const oneLine = (message: string): string => {
  const [problem = "", suggestions] = message.trim().split(/\s*Did you mean this\?\s*/);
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

/** Runs one command line. Whatever goes wrong becomes a sentence and an exit code. */
export const main = (
  args: ReadonlyArray<string>,
): Effect.Effect<ExitCode, never, Shutdown | EntryPoint | Command.Environment> =>
  Command.runWith(belay, { version: IMPLEMENTATION.version })(args).pipe(
    Effect.as(ExitCode.done),
    Effect.catch((error): Effect.Effect<ExitCode> => {
      if (error._tag === "ShowHelp")
        return Effect.succeed(error.errors.length === 0 ? ExitCode.done : ExitCode.usage);
      const exitCode = error._tag === "CommandFailed" ? error.exitCode : ExitCode.usage;
      return Effect.as(error.message === "" ? Effect.void : printError(error.message), exitCode);
    }),
    Effect.catchCause((cause) =>
      Effect.as(
        printError(`This is a fault in belay: ${asSentence(describeCause(Cause.squash(cause)))}`),
        ExitCode.unknown,
      ),
    ),
    Effect.provide(presentation),
  );
