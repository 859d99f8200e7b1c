import { readFileSync } from "node:fs";
import { orNothing } from "../protocol/OrNothing.ts";

/** One of the files in which Linux describes a process. Empty on other systems, or if it has gone. */
export const readProc = (pid: number, file: string): string =>
  orNothing(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";

interface Stat {
  readonly isZombie: boolean;
  readonly session: number;
  /** When it started, in ticks since the boot. */
  readonly startTicks: number;
}

export const statOf = (pid: number): Stat | undefined => {
  const stat = readProc(pid, "stat");
  // They follow the program's name, which may have spaces and brackets of its own.
  const { 0: state, 3: session, 19: start } = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return start === undefined
    ? undefined
    : { isZombie: state === "Z", session: Number(session), startTicks: Number(start) };
};
