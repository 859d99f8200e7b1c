import * as Effect from "effect/Effect";
import * as Record from "effect/Record";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { isLinux, isMac, isWayland } from "../../../native/Platform.ts";
import { type BuiltIn, commonFields, type Doctor, type EntryReader } from "../../config/BuiltIn.ts";
import { withHomeReferences } from "../../config/ConfigContext.ts";
import { key, Positive, Scalar, Scalars } from "../../config/ConfigSchema.ts";
import { credentialsAmong } from "../../config/Credentials.ts";
import type { Path } from "../../config/Syntax.ts";
import type { Exposure } from "../../runtime/Capability.ts";
import { guardField, guardWarnings, readGuard } from "../steps/GuardSettings.ts";
import { desktop } from "./DesktopCapability.ts";
import type { DesktopOptions, ExecutorCommand } from "./DesktopOptions.ts";

const fixForDesktop = (options: DesktopOptions, { environment }: Doctor): string => {
  if (options.worker?.command !== undefined)
    return 'Correct "desktop.worker.command", or take it out to use belay\'s own worker.';
  if (isMac)
    return `In Privacy & Security, allow Accessibility and Screen Recording for ${process.execPath}, or with --standalone for the application that starts belay.`;
  if (!isLinux || isWayland() || options.backend === "portable")
    return "Allow accessibility in the system's settings, and install belay with its optional dependencies.";
  const needed = ["DISPLAY", "DBUS_SESSION_BUS_ADDRESS"];
  const unset = needed.filter((name) => !(options.env?.[name] ?? environment[name]));
  return `Put ${(unset.length > 0 ? unset : needed).join(" and ")} in "desktop.env", as a terminal on that desktop has ${unset.length === 1 ? "it" : "them"}. It needs a window manager and at-spi2-core.`;
};

/** Checks the desktop by listing windows, which needs the worker, the display, the accessibility bus and the window manager. */
const checkDesktop: BuiltIn<DesktopOptions & Exposure>["check"] = (options, doctor) =>
  Effect.map(doctor.tryTool("windows"), (problem) => [
    problem === undefined
      ? doctor.ok("The worker runs, and reaches the display and the accessibility bus")
      : // The mark and the advice around a step's reason are for a model.
        doctor.fault(
          problem.replace(/^. windows — \w+: | Nothing was sent\.$/g, ""),
          fixForDesktop(options, doctor),
        ),
  ]);

const ExecutorEntry = Schema.Struct({
  command: Schema.NonEmptyString.annotate({ description: "A line for the platform's shell." }),
  cwd: key(Schema.NonEmptyString, "Its working folder, relative to this file."),
  env: key(Scalars, "More environment variables."),
  timeoutMs: key(Positive, "By default 30000."),
});

const Executor = Schema.Union([Schema.NonEmptyString, ExecutorEntry]);

const WorkerEntry = Schema.Struct({
  command: key(
    Schema.NonEmptyString,
    "A program that speaks the worker's protocol, in place of belay's own.",
  ),
  args: key(Schema.Array(Scalar), "Its arguments."),
  timeoutMs: key(Positive, "For each request, in place of the sum of the worker's own deadlines."),
  idleTimeoutMs: key(Positive, "It is stopped when unused for this long. By default 30000."),
});

const DesktopEntry = Schema.Struct({
  ...commonFields("desktop", "True lets agents see and use your windows."),
  backend: key(
    Schema.Literals(["x11", "win32", "portable"]),
    "By default x11 on Linux with X11, win32 on Windows, and otherwise portable.",
  ),
  rawInput: key(Schema.Boolean, "True offers the computer tool: input by screen coordinates."),
  excludedApps: key(
    Schema.Array(Schema.NonEmptyString),
    "Parts of the names of applications to hide, besides password managers.",
  ),
  guard: guardField,
  env: key(Scalars, "More variables, such as a DISPLAY that the client does not pass on."),
  worker: key(WorkerEntry, "The process that touches the desktop."),
  computerUseCommand: key(Executor, "Replaces the computer tool."),
  recordScreenCommand: key(Executor, "Replaces the record tool."),
});

type Entry = typeof DesktopEntry.Type;

const Unguarded = Schema.Struct(Struct.omit(DesktopEntry.fields, ["guard"]));

const readOptions = (reader: EntryReader): Result.Result<DesktopOptions & Exposure, string> => {
  const { document, variables, expand, program, stateFolder } = reader;
  const expandEnv = (
    env: Entry["env"] = {},
    ...at: Path
  ): Result.Result<Record<string, string>, string> =>
    Result.all(Record.map(env, (value, name) => expand(value, ...at, name)));

  // The command line is the shell's to expand, so that a variable's value stays data.
  const executor = (
    name: "computerUseCommand" | "recordScreenCommand",
    written: Entry[typeof name],
  ): Result.Result<ExecutorCommand | undefined, string> =>
    Result.gen(function* () {
      if (written === undefined) return undefined;
      const entry: typeof ExecutorEntry.Type =
        typeof written === "string" ? { command: written } : written;
      const cwd = entry.cwd && variables.locate(yield* expand(entry.cwd, name, "cwd"));
      return { ...entry, cwd, env: yield* expandEnv(entry.env, name, "env") };
    });

  return Result.gen(function* () {
    const entry = yield* document.decode(Unguarded, ["desktop"]);
    const { command, args = [], ...timeouts } = entry.worker ?? {};
    const worker = {
      ...timeouts,
      command: yield* program(command, "worker", "command"),
      args: yield* Result.all(
        withHomeReferences(command ?? "", args).map((arg, index) =>
          expand(arg, "worker", "args", index),
        ),
      ),
    };
    return {
      ...entry,
      stateFolder,
      guard: readGuard(document, "desktop"),
      worker,
      env: yield* expandEnv(entry.env, "env"),
      computerUseCommand: yield* executor("computerUseCommand", entry.computerUseCommand),
      recordScreenCommand: yield* executor("recordScreenCommand", entry.recordScreenCommand),
    };
  });
};

export const descriptor: BuiltIn<DesktopOptions & Exposure> = {
  name: "desktop",
  settings: DesktopEntry,
  parts: {
    worker: WorkerEntry,
    computerUseCommand: ExecutorEntry,
    recordScreenCommand: ExecutorEntry,
  },
  secrets: ({ env, computerUseCommand, recordScreenCommand }) =>
    [env, computerUseCommand?.env, recordScreenCommand?.env].flatMap(credentialsAmong),
  read: readOptions,
  warnings: guardWarnings,
  make: desktop,
  check: checkDesktop,
};
