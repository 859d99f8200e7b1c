import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import type { DesktopOptions, ExecutorCommand } from "../../protocol/DesktopOptions.ts";
import type { Exposure } from "../runtime/Capability.ts";
import type { ConfigDocument } from "./ConfigDocument.ts";
import { DesktopEntry, GuardEntry, WorkerEntry } from "./ConfigSchema.ts";
import type { Path } from "./JsonSyntax.ts";
import type { Variables } from "./Variables.ts";

export const DESKTOP = "desktop";

export interface DesktopConfig {
  readonly desktop: DesktopOptions & Exposure;
}

type Entry = typeof DesktopEntry.Type;

// The guard is read apart: one that is wrong stops actions, and leaves looking.
const Unguarded = Schema.Struct(Struct.omit(DesktopEntry.fields, ["guard"]));

const readGuard = (document: ConfigDocument): DesktopOptions["guard"] => {
  const at = [DESKTOP, "guard"];
  const [unknown] = document.unknownKeys(at, Object.keys(GuardEntry.fields));
  return unknown?.replace(", and is ignored", "") ?? Result.merge(document.decode(GuardEntry, at));
};

export const desktopWarnings = (document: ConfigDocument): ReadonlyArray<string> => {
  const guard = readGuard(document);
  return [
    ...document.unknownKeys([DESKTOP], Object.keys(DesktopEntry.fields)),
    ...document.unknownKeys([DESKTOP, "worker"], Object.keys(WorkerEntry.fields)),
    ...(typeof guard === "string" ? [`The desktop refuses every action, because of ${guard}`] : []),
  ];
};

/** Undefined if the desktop is off. A failure says what is wrong, and where. */
export const readDesktop = (
  document: ConfigDocument,
  variables: Variables,
  stateFolder: string,
): Result.Result<DesktopConfig, string> | undefined => {
  const isObject =
    document.keysAt([DESKTOP]).length > 0 || JSON.stringify(document.valueAt([DESKTOP])) === "{}";
  if (isObject && (document.valueAt([DESKTOP, "enabled"]) ?? false) === false) return undefined;

  const expand = (value: string | number | boolean, ...at: Path): Result.Result<string, string> =>
    Result.mapError(
      variables.expand(String(value)),
      (problem) => `${document.where([DESKTOP, ...at])}: ${problem}`,
    );
  const expandEnv = (
    env: Entry["env"] = {},
    ...at: Path
  ): Result.Result<Record<string, string>, string> =>
    Result.all(
      Object.fromEntries(
        Object.entries(env).map(([name, value]) => [name, expand(value, ...at, name)]),
      ),
    );

  // The command line is the shell's to expand, so that a variable's value stays data.
  const executor = (
    key: "computerUseCommand" | "recordScreenCommand",
    written: Entry[typeof key],
  ): Result.Result<ExecutorCommand | undefined, string> =>
    Result.gen(function* () {
      if (written === undefined) return undefined;
      const entry = typeof written === "string" ? { command: written } : written;
      const cwd =
        "cwd" in entry && entry.cwd !== undefined
          ? variables.locate(yield* expand(entry.cwd, key, "cwd"))
          : undefined;
      return { ...entry, cwd, env: yield* expandEnv("env" in entry ? entry.env : {}, key, "env") };
    });

  return Result.gen(function* () {
    const repeated = document.repeatedKey([DESKTOP], 3) ?? document.mangledPath([DESKTOP]);
    if (repeated !== undefined) return yield* Result.fail(repeated);
    const entry = yield* document.decode(Unguarded, [DESKTOP]);
    const { command, args = [], ...timeouts } = entry.worker ?? {};
    const program = command === undefined ? undefined : yield* expand(command, "worker", "command");
    const worker = {
      ...timeouts,
      command: program !== undefined && /[\\/]/.test(program) ? variables.locate(program) : program,
      args: yield* Result.all(args.map((arg, index) => expand(arg, "worker", "args", index))),
    };
    return {
      desktop: {
        ...entry,
        worker,
        stateFolder,
        guard: readGuard(document),
        env: yield* expandEnv(entry.env, "env"),
        computerUseCommand: yield* executor("computerUseCommand", entry.computerUseCommand),
        recordScreenCommand: yield* executor("recordScreenCommand", entry.recordScreenCommand),
      },
    };
  });
};
