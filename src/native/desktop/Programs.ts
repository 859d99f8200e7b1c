import { execFile } from "node:child_process";
import { readFileSync, readlinkSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { sha256 } from "../../protocol/Digest.ts";
import { isWindows } from "../Platform.ts";

const isLinux = process.platform === "linux";

const INTERPRETER = /^(python|perl|ruby|node|gjs|java|mono|dotnet|electron|wish|lua)[\d.w-]*$/i;

export const orNothing = <A>(read: () => A): A | undefined => {
  try {
    return read();
  } catch {
    return undefined;
  }
};

/** What a system's own command prints, or nothing if it fails. */
export const printed = (
  command: string,
  args: ReadonlyArray<string>,
  env: NodeJS.ProcessEnv = process.env,
): Effect.Effect<string> =>
  Effect.callback((resume, signal) => {
    execFile(command, args, { env, signal, timeout: 3000, windowsHide: true }, (error, text) =>
      resume(Effect.succeed(error === null ? text.trim() : "")),
    );
  });

const proc = (pid: number, file: string): string =>
  orNothing(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";

const linuxFiles = (pid: number): ReadonlyArray<string> => {
  const program = orNothing(() => readlinkSync(`/proc/${pid}/exe`))?.replace(/ \(deleted\)$/, "");
  if (program === undefined) return [];
  if (!INTERPRETER.test(basename(program))) return [program];
  const script = proc(pid, "cmdline")
    .split("\0")
    .slice(1)
    .filter((word) => word !== "" && !word.startsWith("-"))
    .map((word) => resolve(`/proc/${pid}/cwd`, word))
    .find((path) => orNothing(() => statSync(path).isFile()));
  return script === undefined ? [program] : [program, script];
};

/** A process's program and, on Linux, the script that it interprets. */
export const programFiles = (pid: number): Effect.Effect<ReadonlyArray<string>> => {
  if (isLinux) return Effect.sync(() => linuxFiles(pid));
  const path = isWindows
    ? printed("powershell", ["-NoProfile", "-Command", `(Get-Process -Id ${pid}).Path`])
    : printed("/bin/ps", ["-o", "comm=", "-p", String(pid)]);
  return Effect.map(path, (found) => (found === "" ? [] : [found]));
};

const knownNames = new Map<string, ReadonlyArray<string>>();

export const programNames = Effect.fnUntraced(function* (pid: number, app: string) {
  // A password manager hides its `exe` from other processes, but cannot hide these.
  if (isLinux) {
    const [first = ""] = proc(pid, "cmdline").split("\0");
    return [proc(pid, "comm").trim(), first, ...linuxFiles(pid)].map((path) => basename(path));
  }
  // Elsewhere each answer costs a process.
  const key = `${pid} ${app}`;
  const names = knownNames.get(key) ?? (yield* programFiles(pid)).map((path) => basename(path));
  if (knownNames.size >= 1000) knownNames.clear();
  knownNames.set(key, names);
  return names;
});

/** On Linux: the session that a process is in, and when it started, in ticks since the boot. */
export const originOf = (
  pid: number,
): { readonly session: number; readonly startTicks: number } | undefined => {
  const stat = proc(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return stat === "" ? undefined : { session: Number(fields[3]), startTicks: Number(fields[19]) };
};

export const revisionOf = Effect.fnUntraced(function* (pid: number) {
  const [program, script] = yield* programFiles(pid);
  // An interpreter's version says nothing of the application's.
  if (
    program === undefined ||
    (script === undefined && INTERPRETER.test(basename(program, ".exe")))
  )
    return null;
  // After an upgrade, the link still leads to the file that is running.
  const running = isLinux ? `/proc/${pid}/exe` : program;
  const marks = orNothing(() =>
    (script === undefined ? [running] : [running, script]).map((path) => {
      const { size, mtimeMs } = statSync(path);
      return [size, mtimeMs];
    }),
  );
  return marks === undefined ? null : sha256(JSON.stringify([basename(program), marks]));
});
