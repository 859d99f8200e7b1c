import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { join } from "node:path";
import crossSpawn from "cross-spawn";
import * as Effect from "effect/Effect";
import { hasExited, type Launch, trySignal } from "../process/Launch.ts";
import { follow, type Independent, type OperatingSystem } from "../process/System.ts";
import { spawnApart } from "./Breakaway.ts";
import { hasFfi } from "../Ffi.ts";
import { isInEndingJob, Job } from "./Jobs.ts";
import { residentBytesByTree } from "./ProcessInfo.ts";

/** By their leaders' ids. Without koffi there are none, and only a living leader's tree can be ended. */
const jobs = new Map<number, Job>();

const leaders = new WeakMap<object, Job>();

const killTree = (pid: number): void => {
  const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
  spawn(taskkill, ["/T", "/F", "/PID", String(pid)], { stdio: "ignore", windowsHide: true }).on(
    "error",
    () => {},
  );
};

const independent = (launch: Launch, logPath?: string): Independent => {
  if (!hasFfi()) {
    const { command, args, env, cwd } = launch;
    const output = logPath === undefined ? "ignore" : "pipe";
    return follow(
      spawn(command, args, { env, cwd, detached: true, stdio: ["ignore", output, "ignore"] }),
    );
  }
  const { pid, exitCode, said, close } = spawnApart(launch, logPath);
  const ending: Independent["ending"] = () => {
    const code = exitCode();
    return code === undefined
      ? undefined
      : { said: said(), ...(code !== 0 && { fault: `exited with code ${code}` }) };
  };
  return { pid, ending, close };
};

export const windows: OperatingSystem = {
  spawn: ({ command, args, env, cwd, isVerbatim = false }) => {
    const job = hasFfi() ? new Job() : undefined;
    // cross-spawn quotes arguments for the .cmd files that stand for npx and its like.
    const leader = crossSpawn(command, args, {
      env,
      cwd,
      windowsHide: true,
      windowsVerbatimArguments: isVerbatim,
    }) as ChildProcessWithoutNullStreams;
    const { pid } = leader;
    if (pid === undefined) job?.close();
    if (pid === undefined || job === undefined) return { leader, begin: () => {} };
    job.adopt(pid);
    jobs.set(pid, job);
    const release = (): void => {
      if (jobs.get(pid) === job) jobs.delete(pid);
      job.close();
    };
    leaders.set(leader, job);
    return { leader, begin: () => {}, release };
  },
  groupsOf: (leader) =>
    Effect.sync(() => {
      const { pid = 0 } = leader;
      const job = leaders.get(leader);
      // If its id has been given to another leader, `release` ends what is left.
      const isLeft =
        job === undefined ? !hasExited(leader) : jobs.get(pid) === job && job.members().length > 0;
      return isLeft ? [pid] : [];
    }),
  // Windows has no signal that a process could catch. The end of its input was its notice.
  signal: (pid) => (jobs.has(pid) ? jobs.get(pid)?.terminate() : killTree(pid)),
  isAlive: (pid) => (jobs.has(pid) ? jobs.get(pid)?.members().length !== 0 : trySignal(pid, 0)),
  memoryByTree: Effect.sync(() => (hasFfi() ? residentBytesByTree() : new Map())),
  spawnDaemon: independent,
  spawnApplication: independent,
  becomeIndependent: () => !hasFfi() || !isInEndingJob(),
};
