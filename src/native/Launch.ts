import type { ChildProcess, ChildProcessWithoutNullStreams } from "node:child_process";

export interface Launch {
  readonly command: string;
  readonly args: ReadonlyArray<string>;
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
  /** In octal. By default this process's. */
  readonly umask?: string | undefined;
  /** On Windows, the arguments are joined as they are, without quoting. */
  readonly isVerbatim?: boolean;
}

/** How one operating system starts a process together with its descendants, and ends them all. */
export interface ProcessGroups {
  /** The group's id is its leader's pid. Where the system allows, nothing runs before `begin`. */
  readonly spawn: (launch: Launch) => {
    readonly leader: ChildProcessWithoutNullStreams;
    readonly begin: () => void;
  };
  readonly signal: (group: number, signal: "SIGTERM" | "SIGKILL") => void;
  readonly isAlive: (group: number) => boolean;
  /** A process that reads lines of group ids, and ends those of the last line when its input ends. */
  readonly spawnReaper: () => ChildProcess;
}

/** False if there was nobody to send it to. */
export const trySignal = (pid: number, signal: NodeJS.Signals | 0): boolean => {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
};
