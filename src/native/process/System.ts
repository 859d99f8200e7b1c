import type { ChildProcess, ChildProcessWithoutNullStreams } from "node:child_process";
import * as Effect from "effect/Effect";
import { isWindows } from "../Platform.ts";
import type { Launch } from "./Launch.ts";

/** A process that is to outlive this one. */
export interface Independent {
  readonly pid: number | undefined;
  /** Undefined while it runs. Then what it printed, and how it ended if it failed. */
  readonly ending: () => { readonly said: string; readonly fault?: string } | undefined;
  /** Stops following it. */
  readonly close: () => void;
}

export const follow = (child: ChildProcess): Independent => {
  let said = "";
  let ending: ReturnType<Independent["ending"]>;
  child.stdout?.on("data", (chunk: Buffer) => (said += chunk.toString()));
  child.on(
    "error",
    ({ code }: NodeJS.ErrnoException) =>
      (ending = { said, fault: `could not be started (${code})` }),
  );
  child.on("close", (code, signal) => {
    const fault = code === null ? `was ended by ${signal}` : `exited with code ${code}`;
    ending ??= { said, ...(code !== 0 && { fault }) };
  });
  child.unref();
  return { pid: child.pid, ending: () => ending, close: () => child.stdout?.destroy() };
};

/** How one operating system starts, measures and ends processes together with their descendants. */
export interface OperatingSystem {
  /** The group's id is its leader's pid. Where the system allows, nothing runs before `begin`. */
  readonly spawn: (launch: Launch) => {
    readonly leader: ChildProcessWithoutNullStreams;
    readonly begin: () => void;
    /** For when the group has ended. */
    readonly release?: () => void;
  };
  /** The process groups that remain of a leader and its descendants. */
  readonly groupsOf: (leader: ChildProcess) => Effect.Effect<ReadonlyArray<number>>;
  readonly signal: (group: number, signal: "SIGTERM" | "SIGKILL") => void;
  readonly isAlive: (group: number) => boolean;
  /**
   * A process that reads lines of leaders' ids, and ends the groups of the last line when its input
   * ends. Left out where the system does that itself.
   */
  readonly spawnReaper?: () => ChildProcess;
  /** By a leader's pid, the resident bytes of it and its descendants. */
  readonly memoryByTree: Effect.Effect<ReadonlyMap<number, number>>;
  /** These two may throw. */
  readonly spawnDaemon: (launch: Launch, logPath: string) => Independent;
  readonly spawnApplication: (launch: Launch) => Independent;
  /** A daemon first parts from the client that started it. False if it would still end with that client. */
  readonly becomeIndependent: () => boolean;
}

/** This machine's. It is loaded on demand, since most commands start no process. */
export const System: Effect.Effect<OperatingSystem> = Effect.promise(() =>
  isWindows
    ? import("../windows/WindowsSystem.ts").then(({ windows }) => windows)
    : import("./PosixSystem.ts").then(({ posix }) => posix),
);

export const memoryByTree = Effect.flatMap(System, (system) => system.memoryByTree);
