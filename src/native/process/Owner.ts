import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { hostname } from "node:os";
import { sha256 } from "../../internal/Digest.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import { errorCode } from "../files/Files.ts";
import { isWindows } from "../Platform.ts";
import { startOf } from "../windows/ProcessInfo.ts";
import { statOf } from "./Proc.ts";

/** `unknown`: the owner is on another machine or container, or a reused pid cannot be ruled out. */
export type OwnerState = "alive" | "dead" | "unknown";

const shortHash = (text: string): string => sha256(text).slice(0, 8);

/** Identifies the pid namespace. Sandboxes share the host's name, but not its pids. */
const machine = (): string =>
  shortHash(hostname() + (orNothing(() => fs.readlinkSync("/proc/self/ns/pid")) ?? ""));

const isRunning = (pid: number): boolean => {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
};

/** On Linux and Windows. `birth` tells a process from a later one that has been given its id. */
const inspect = (pid: number): { birth: string; isZombie: boolean } | undefined => {
  if (isWindows) {
    const startMs = orNothing(() => startOf(pid));
    return startMs === undefined
      ? undefined
      : { birth: shortHash(String(startMs)), isZombie: false };
  }
  const stat = statOf(pid);
  const boot = orNothing(() => fs.readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  if (stat === undefined || !boot) return undefined;
  return { birth: shortHash(`${boot}${stat.startTicks}`), isZombie: stat.isZombie };
};

/** A unique file name from which other processes can tell whether this one is alive. */
export const ownedName = (): string =>
  [machine(), process.pid, randomUUID(), inspect(process.pid)?.birth].filter(Boolean).join(".");

export const ownerOf = (name: string): OwnerState => {
  const [itsMachine, pid, , birth] = name.split(".");
  if (itsMachine !== machine()) return "unknown";
  if (!isRunning(Number(pid))) return "dead";
  const found = inspect(Number(pid));
  if (found === undefined || birth === undefined) return "unknown";
  return found.birth === birth && !found.isZombie ? "alive" : "dead";
};
