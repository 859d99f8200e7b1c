import { readdirSync, readFileSync } from "node:fs";
import { orNothing } from "../../internal/OrNothing.ts";

/** One of the files in which Linux describes a process. Empty on other systems, or if it has gone. */
export const readProc = (pid: number, file: string): string =>
  orNothing(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";

interface Stat {
  readonly isZombie: boolean;
  readonly parent: number;
  readonly group: number;
  readonly session: number;
  /** A process whose main thread has ended shows as a zombie while other threads run. */
  readonly threads: number;
  readonly residentPages: number;
  /** When it started, in ticks since the boot. */
  readonly startTicks: number;
}

export const statOf = (pid: number): Stat | undefined => {
  const stat = readProc(pid, "stat");
  // They follow the program's name, which may have spaces and brackets of its own.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 22);
  if (fields.length < 22) return undefined;
  return {
    isZombie: fields[0] === "Z",
    parent: Number(fields[1]),
    group: Number(fields[2]),
    session: Number(fields[3]),
    threads: Number(fields[17]),
    startTicks: Number(fields[19]),
    residentPages: Number(fields[21]),
  };
};

const CLOSE_ON_EXEC = 0o2000000;

/** Those that a child would get unasked. Node marks only the first 16 to be closed. */
export const inheritedDescriptors = (): ReadonlyArray<number> =>
  (orNothing(() => readdirSync("/proc/self/fd")) ?? []).map(Number).filter((fd) => {
    const flags = /^flags:\s*(\d+)/m.exec(readProc(process.pid, `fdinfo/${fd}`))?.[1];
    return flags !== undefined && (Number.parseInt(flags, 8) & CLOSE_ON_EXEC) === 0;
  });
