import { closeSync, openSync, statSync } from "node:fs";
import { getPriority } from "node:os";
import { join, parse, resolve } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../internal/Format.ts";
import { BUILD, DaemonUnreachable } from "../../protocol/Daemon.ts";
import { makePrivateFolder } from "../files/Files.ts";
import { isWindows } from "../Platform.ts";
import { trySignal } from "./Launch.ts";
import { readProc } from "./Proc.ts";

/** The script that is the `belay` command. */
export class EntryPoint extends Context.Service<EntryPoint, string>()("belay/EntryPoint") {}

/** The resource limits that a process has and passes on, if they are low enough to matter. */
export type Allowance = Readonly<Record<string, number>>;

// Shells and desktops differ in what they allow above these, and no server needs more.
const AMPLE = {
  cpu_time_seconds: Infinity,
  data_seg_size_kbytes: Infinity,
  file_size_blocks: Infinity,
  virtual_memory_kbytes: Infinity,
  open_files: 4096,
  max_user_processes: 1024,
};

/** Reads this process's limits, which takes some milliseconds. */
export const ownAllowance = (): Allowance => {
  const { userLimits = {} } = process.report.getReport() as {
    readonly userLimits?: Record<string, { readonly soft: number | string }>;
  };
  const limits = Object.entries(AMPLE).flatMap(([name, ample]) => {
    const soft = Number(userLimits[name]?.soft);
    return soft < ample ? [[name, soft] as const] : [];
  });
  return { ...Object.fromEntries(limits), ...(getPriority() > 0 && { priority: -getPriority() }) };
};

/** Whether the `given` limits are at least as generous as this process's. */
export const isEnough = (given: Allowance = {}): boolean => {
  const limits = Object.entries(given);
  if (limits.length === 0) return true;
  const own = ownAllowance();
  return limits.every(([name, limit]) => limit >= (own[name] ?? Infinity));
};

const MAX_LOG_BYTES = 256 * 1024;

// Whoever happens to start the daemon must not turn off everyone's certificate checks, or load code into it.
const ONE_CLIENTS_OWN = { NODE_OPTIONS: undefined, NODE_TLS_REJECT_UNAUTHORIZED: undefined };

// Most commands find a daemon running, and start no process.
const loadSpawn = Effect.promise(() => import("node:child_process"));

export const daemonLogPath = (stateFolder: string): string => join(stateFolder, "daemon.log");

// The shell exits at once, so that the daemon is no descendant of a client that ends its descendants.
// First it lifts the client's limits, as far as the system lets it.
const DETACH = `for limit in t f d v; do
  ulimit -$limit unlimited || ulimit -S -$limit "$(ulimit -H -$limit)"
done 2>/dev/null
{ ulimit -H -n 1048576; taskset -cp 0-1023 $$; ionice -c 0 -p $$; } >/dev/null 2>&1
"$@" &`;

/** What a daemon started on demand writes to stdout if it exits without serving. */
export const ExitReason = { gaveWay: "gave way", otherBuild: "other build" } as const;

export interface StartedDaemon {
  readonly state: () => "running" | "failed" | (typeof ExitReason)[keyof typeof ExitReason];
}

/** Starts a daemon that outlives this process. It is followed until the scope closes. */
export const spawnDaemon = (
  stateFolder: string,
): Effect.Effect<StartedDaemon, DaemonUnreachable, EntryPoint | Scope.Scope> =>
  Effect.flatMap(Effect.zip(EntryPoint, loadSpawn), ([entryPoint, { spawn }]) =>
    Effect.try({
      try: () => {
        makePrivateFolder(stateFolder);
        const logPath = daemonLogPath(stateFolder);
        const isFull = (statSync(logPath, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES;
        const log = openSync(logPath, isFull ? "w" : "a", 0o600);
        const home = process.env.BELAY_HOME;
        const daemonLine = [process.execPath, entryPoint, "daemon", "run", "--build", BUILD];
        const [command = "", ...args] = isWindows
          ? daemonLine
          : ["/bin/sh", "-c", DETACH, "sh", ...daemonLine];
        const starter = spawn(command, args, {
          // It must not keep this client's folder in use.
          cwd: parse(stateFolder).root,
          env: { ...process.env, ...ONE_CLIENTS_OWN, ...(home && { BELAY_HOME: resolve(home) }) },
          detached: true,
          windowsHide: true,
          stdio: ["ignore", "pipe", log],
        });
        closeSync(log);
        let state: ReturnType<StartedDaemon["state"]> = "running";
        let said = "";
        starter.on("error", () => (state = "failed")).unref();
        starter.stdout
          ?.on("data", (chunk: Buffer) => (said += chunk.toString()))
          .on(
            "close",
            () =>
              (state =
                Object.values(ExitReason).find((excuse) => excuse === said.trim()) ?? "failed"),
          );
        return { state: () => state, output: starter.stdout };
      },
      catch: (error) => new DaemonUnreachable({ reason: describeCause(error) }),
    }),
  ).pipe((started) =>
    Effect.acquireRelease(started, ({ output }) => Effect.sync(() => output?.destroy())),
  );

/** Whether the system says that this process has been suspended. Only Linux is asked. */
export const isSuspended = (pid: number): boolean =>
  /^State:\s+[Tt]/m.test(readProc(pid, "status"));

/** Kills a daemon that does not answer. False if the pid now belongs to another program. */
export const killDaemon = (pid: number): boolean => {
  const line = readProc(pid, "cmdline");
  return (line === "" || line.includes("\0daemon\0run")) && trySignal(pid, "SIGKILL");
};
