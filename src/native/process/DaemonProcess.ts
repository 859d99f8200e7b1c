import { truncateSync } from "node:fs";
import { getPriority } from "node:os";
import { join, parse, resolve } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../internal/Format.ts";
import { BUILD, DaemonUnreachable } from "../../protocol/Daemon.ts";
import { fileStats, makePrivateFolder } from "../files/Files.ts";
import { type Launch, trySignal } from "./Launch.ts";
import { readProc } from "./Proc.ts";
import { System } from "./System.ts";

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
const ONE_CLIENTS_OWN = /^NODE_(OPTIONS|TLS_REJECT_UNAUTHORIZED)$/i;

export const daemonLogPath = (stateFolder: string): string => join(stateFolder, "daemon.log");

/** What a daemon started on demand writes to stdout if it exits without serving. */
export const ExitReason = {
  gaveWay: "gave way",
  otherBuild: "other build",
  confined: "confined",
} as const;

export interface StartedDaemon {
  readonly state: () => "running" | "failed" | (typeof ExitReason)[keyof typeof ExitReason];
}

/** Starts a daemon that outlives this process. It is followed until the scope closes. */
export const spawnDaemon = (
  stateFolder: string,
): Effect.Effect<StartedDaemon, DaemonUnreachable, EntryPoint | Scope.Scope> =>
  Effect.flatMap(Effect.zip(EntryPoint, System), ([entryPoint, system]) =>
    Effect.try({
      try: () => {
        makePrivateFolder(stateFolder);
        const logPath = daemonLogPath(stateFolder);
        if ((fileStats(logPath)?.size ?? 0) > MAX_LOG_BYTES) truncateSync(logPath);
        const home = process.env.BELAY_HOME;
        const env = Object.entries({ ...process.env, ...(home && { BELAY_HOME: resolve(home) }) });
        const launch = {
          command: process.execPath,
          args: [entryPoint, "daemon", "run", "--build", BUILD],
          env: Object.fromEntries(
            env.filter(([name]) => !ONE_CLIENTS_OWN.test(name)),
          ) as Launch["env"],
          // It must not keep this client's folder in use.
          cwd: parse(stateFolder).root,
        };
        return system.spawnDaemon(launch, logPath);
      },
      catch: (error) => new DaemonUnreachable({ reason: describeCause(error) }),
    }),
  ).pipe(
    (started) => Effect.acquireRelease(started, ({ close }) => Effect.sync(close)),
    Effect.map(({ ending }) => ({
      state: () => {
        const said = ending()?.said.trim();
        if (said === undefined) return "running";
        return Object.values(ExitReason).find((excuse) => excuse === said) ?? "failed";
      },
    })),
  );

/** Whether the system says that this process has been suspended. Only Linux is asked. */
export const isSuspended = (pid: number): boolean =>
  /^State:\s+[Tt]/m.test(readProc(pid, "status"));

/** Kills a daemon that does not answer. False if the pid now belongs to another program. */
export const killDaemon = (pid: number): boolean => {
  const line = readProc(pid, "cmdline");
  return (line === "" || line.includes("\0daemon\0run")) && trySignal(pid, "SIGKILL");
};
