import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:dgram";
import { access, constants, stat } from "node:fs/promises";
import type { Server } from "node:net";
import { delimiter, dirname, isAbsolute, resolve } from "node:path";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { canonicalName, isWindows } from "../Platform.ts";

export interface Launch {
  readonly command: string;
  readonly args: ReadonlyArray<string>;
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
  /** In octal. By default this process's. */
  readonly umask?: string | undefined;
  /** On Windows, the arguments are joined as they are, without quoting. */
  readonly isVerbatim?: boolean;
  /** Keeps from it the descriptors that belay's own parent left open. */
  readonly closesInherited?: boolean;
  /** Gives it Node's channel as descriptor 4, and takes the sockets that it sends. Not on Windows. */
  readonly onSocket?: (socket: Server | Socket) => void;
}

export const isShellName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

/** Sends a signal. False if the process does not exist. */
export const trySignal = (pid: number, signal: NodeJS.Signals | 0): boolean => {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
};

/** Whether the child has exited, after which the system may reuse its pid. */
export const hasExited = ({ exitCode, signalCode }: ChildProcess): boolean =>
  exitCode !== null || signalCode !== null;

/** How the platform's shell is given a command line.  */
export const throughShell = (line: string): Pick<Launch, "command" | "args" | "isVerbatim"> =>
  isWindows
    ? {
        command: process.env.ComSpec ?? "cmd.exe",
        args: ["/d", "/s", "/c", `"${line}"`],
        isVerbatim: true,
      }
    : { command: "/bin/sh", args: ["-c", line] };

const POSIX = 'exec "$@" 3<&0 4>&1 </dev/null >&2';

// Windows has no shell that could do the same.
const WINDOWS = `const [command, ...args] = process.argv.slice(1);
const child = require("node:child_process").spawn(command, args, { stdio: ["ignore", "ignore", 2, "pipe", "pipe"] });
process.stdin.pipe(child.stdio[3]);
child.stdio[4].pipe(process.stdout);
child.on("exit", (code) => { process.exitCode = code ?? 1; process.stdin.destroy(); });`;

/** Gives a program its standard input as descriptor 3, and its standard output as 4. */
export const withControlPipes = ({ command, args, ...rest }: Launch): Launch =>
  isWindows
    ? { ...rest, command: process.execPath, args: ["-e", WINDOWS, "--", command, ...args] }
    : { ...rest, command: "/bin/sh", args: ["-c", POSIX, "sh", command, ...args] };

export class LaunchFailed extends Data.TaggedError("LaunchFailed")<{
  readonly problem: string;
  readonly advice?: string;
}> {
  get reason(): string {
    return this.advice === undefined ? this.problem : `${this.problem}. ${this.advice}`;
  }

  override get message(): string {
    return this.reason;
  }
}

type Found = "program" | "not executable" | "folder" | "nothing";

const inspect = (path: string): Effect.Effect<Found> =>
  Effect.promise(async () => {
    const entry = await stat(path).catch(() => undefined);
    if (entry === undefined) return "nothing";
    if (entry.isDirectory()) return "folder";
    return access(path, constants.X_OK).then<Found, Found>(
      () => "program",
      () => "not executable",
    );
  });

const nameIn = (env: Launch["env"], name: string): string | undefined =>
  Object.keys(env).findLast((key) => canonicalName(key) === name);

/**
 * A desktop application's PATH is short. If it lacks a command that lies beside belay's own Node, as
 * `npx` does, that folder is added, and so the command finds `node` too.
 */
export const withOwnNode = (launch: Launch): Effect.Effect<Launch> => {
  if (isAbsolute(launch.command)) return Effect.succeed(launch);
  const name = nameIn(launch.env, "PATH") ?? "PATH";
  const folders = [launch.env[name], dirname(process.execPath)].filter(Boolean).join(delimiter);
  const extended = { ...launch, env: { ...launch.env, [name]: folders } };
  return Effect.firstSuccessOf(
    [launch, extended].map((each) => Effect.as(findCommand(each), each)),
  ).pipe(Effect.orElseSucceed(() => launch));
};

/** Finds the program before spawning, because through the gate's shell a missing one is only "exit code 127". */
export const findCommand = Effect.fnUntraced(function* ({ command, env, cwd }: Launch) {
  if ((yield* inspect(cwd)) !== "folder")
    return yield* new LaunchFailed({ problem: `its working folder ${cwd} does not exist` });
  const variable = (name: string): string | undefined => env[nameIn(env, name) ?? name];
  const isPath = (isWindows ? /[\\/]/ : /\//).test(command);
  const folders = isPath ? [cwd] : (variable("PATH") ?? "").split(delimiter).filter(Boolean);
  const endings = isWindows ? [...(variable("PATHEXT") ?? ".EXE;.CMD").split(";"), ""] : [""];

  let unusable: string | undefined;
  for (const folder of folders) {
    for (const ending of endings) {
      const path = resolve(cwd, folder, command + ending);
      const found = yield* inspect(path);
      if (found === "program") return path;
      if (found === "not executable") unusable ??= path;
    }
  }
  if (unusable !== undefined)
    return yield* new LaunchFailed({ problem: `the command ${unusable} is not executable` });
  // A whole command line may hold a secret, so it is not quoted.
  const where = isPath ? `at ${resolve(cwd, command)}` : `on PATH (${folders.join(delimiter)})`;
  return yield* new LaunchFailed(
    /\s-|=|^[\w.-]+\s/.test(command)
      ? {
          problem: 'its "command" is not a program, and looks like a whole command line',
          advice: 'Put its arguments in "args"',
        }
      : {
          problem: `the command "${command}" was not found ${where}`,
          advice: "Install it, or give its full path",
        },
  );
});
