import { closeSync, mkdirSync, openSync, statSync } from "node:fs";
import { join, parse, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { describeCause } from "../protocol/Wording.ts";
import { DaemonUnreachable } from "./DaemonSocket.ts";
import { EntryPoint } from "./EntryPoint.ts";

const MAX_LOG_BYTES = 256 * 1024;

// Whoever happens to start the daemon must not turn off everyone's certificate checks, or load code into it.
const ONE_CLIENTS_OWN = { NODE_OPTIONS: undefined, NODE_TLS_REJECT_UNAUTHORIZED: undefined };

// Most commands find a daemon running, and start no process.
const loadSpawn = Effect.promise(() => import("node:child_process"));

export const daemonLogPath = (stateFolder: string): string => join(stateFolder, "daemon.log");

export interface StartedDaemon {
  /** One that finds another daemon running gives way to it. */
  readonly state: () => "running" | "gave way" | "failed";
}

/** Starts a daemon that outlives this process. */
export const spawnDaemon = (
  stateFolder: string,
): Effect.Effect<StartedDaemon, DaemonUnreachable, EntryPoint> =>
  Effect.flatMap(Effect.zip(EntryPoint, loadSpawn), ([entryPoint, { spawn }]) =>
    Effect.try({
      try: () => {
        mkdirSync(stateFolder, { recursive: true, mode: 0o700 });
        const logPath = daemonLogPath(stateFolder);
        const isFull = (statSync(logPath, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES;
        const log = openSync(logPath, isFull ? "w" : "a", 0o600);
        const home = process.env.BELAY_HOME;
        const daemon = spawn(process.execPath, [entryPoint, "daemon", "run"], {
          // It must not keep this client's folder in use.
          cwd: parse(stateFolder).root,
          env: { ...process.env, ...ONE_CLIENTS_OWN, ...(home && { BELAY_HOME: resolve(home) }) },
          detached: true,
          windowsHide: true,
          stdio: ["ignore", "ignore", log],
        });
        closeSync(log);
        let state: ReturnType<StartedDaemon["state"]> = "running";
        daemon.on("error", () => (state = "failed"));
        daemon.on("exit", (code) => (state = code === 0 ? "gave way" : "failed"));
        daemon.unref();
        return { state: () => state };
      },
      catch: (error) => new DaemonUnreachable({ reason: describeCause(error) }),
    }),
  );
