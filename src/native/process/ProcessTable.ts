import { execFile } from "node:child_process";
import { readlinkSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import * as Effect from "effect/Effect";
import { orNothing } from "../../internal/OrNothing.ts";
import { isLinux, isMac } from "../Platform.ts";
import { statOf } from "./Proc.ts";

export interface ListedProcess {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly session: number;
  readonly residentBytes: number;
}

type Table = ReadonlyArray<ListedProcess>;

const READS_PER_TURN = 100;
const MOST_PASSES = 3;

const readProcFolder = async (): Promise<Table> => {
  // In a /proc of another namespace, the same ids are other processes.
  const self = orNothing(() => readlinkSync("/proc/self")) === String(process.pid);
  const ownPages = self ? statOf(process.pid)?.residentPages : undefined;
  if (!ownPages) return [];
  const pageBytes = 2 ** Math.round(Math.log2(process.memoryUsage.rss() / ownPages));
  const table: Array<ListedProcess> = [];
  const seen = new Set<number>();
  // One that has gone before it is read may have left a child that was not listed.
  for (let pass = 0, isWhole = false; !isWhole && pass < MOST_PASSES; pass++) {
    isWhole = true;
    for (const pid of (await readdir("/proc").catch(() => [])).map(Number)) {
      if (Number.isNaN(pid) || seen.has(pid)) continue;
      if (seen.add(pid).size % READS_PER_TURN === 0) await nextTurn();
      const stat = statOf(pid);
      if (stat === undefined || (stat.isZombie && stat.threads <= 1)) {
        isWhole = false;
        continue;
      }
      const { parent, group, session, residentPages } = stat;
      table.push({ pid, parent, group, session, residentBytes: residentPages * pageBytes });
    }
  }
  return table;
};

/** The numbers in each line that a program prints. None if it fails. */
const numbersFrom = (program: string, args: ReadonlyArray<string>): Promise<Array<Array<number>>> =>
  new Promise<string>((resolve) => {
    execFile(program, args, { timeout: 5000, maxBuffer: 2 ** 24 }, (error, text) =>
      resolve(error ? "" : text),
    );
  }).then(
    (text) => text.match(/\S.*/g)?.map((line) => line.split(/\s+/).map(Number)) ?? [],
    () => [],
  );

// On macOS ps gives every session as 0 and pgrep has no -s, but osascript can call the C library.
const MAC_SESSIONS = `ObjC.bindFunction("getsid", ["int", ["int"]]);
ObjC.bindFunction("getpgid", ["int", ["int"]]);
function run(pids) { return pids.map((pid) => $.getsid(+pid) + " " + $.getpgid(+pid)).join("\\n") }`;

/** Reads the table from `ps`. If sessions are not available, a process is assigned that of its group's leader. */
const askPs = async (): Promise<Table> => {
  const rows = await numbersFrom("ps", ["-A", "-o", "pid=,ppid=,pgid=,rss="]);
  const pids = rows.map(([pid]) => String(pid));
  const sessions = isMac
    ? await numbersFrom("/usr/bin/osascript", ["-l", "JavaScript", "-e", MAC_SESSIONS, ...pids])
    : [];
  return rows.map(([pid = 0, parent = 0, listedGroup = 0, kibibytes = 0], at) => {
    const [session = listedGroup, group = listedGroup] = sessions[at] ?? [];
    return { pid, parent, group, session, residentBytes: kibibytes * 1024 };
  });
};

let latest: Promise<unknown> = Promise.resolve();
let next: Promise<Table> | undefined;

/**
 * A fresh list of the machine's processes. Requests made during one read share the next, so that stopping
 * a hundred servers does not take a hundred reads.
 */
export const processTable: Effect.Effect<Table> = Effect.promise(
  () =>
    (latest = next ??= latest.then(() => {
      next = undefined;
      return (isLinux ? readProcFolder() : askPs()).catch(() => []);
    })),
);

// A program's name may look like the fields after it, but is too short to stand for them all.
const LINUX_FUNCTION = String.raw`read -r self _ </proc/self/stat
sessions() {
  [ "$self" = $$ ] && cat /proc/[0-9]*/stat | sed -n 's/.*) . [0-9]* \([0-9]*\) \([0-9]*\) [^)]\{40,\}$/\2 \1/p'
}`;

/** For a shell that outlives belay. Defines `sessions`, which prints each process's session and group. */
export const SESSIONS_FUNCTION = isMac
  ? `sessions() { osascript -l JavaScript -e '${MAC_SESSIONS}' $(ps -A -o pid=); }`
  : LINUX_FUNCTION;

/**
 * By the pid of a session's leader, the resident bytes of that session and of each that descends
 * from it, as a browser's does from the server that starts it.
 */
export const memoryByTree: Effect.Effect<ReadonlyMap<number, number>> = Effect.map(
  processTable,
  (table) => {
    const byPid = new Map(table.map((listed) => [listed.pid, listed]));
    const bytes = new Map<number, number>();
    for (const { session, residentBytes } of table) {
      // A set, since an id that is used again while the table is read can make a circle.
      const lineage = new Set([session]);
      for (const leader of lineage) {
        bytes.set(leader, (bytes.get(leader) ?? 0) + residentBytes);
        const parent = byPid.get(byPid.get(leader)?.parent ?? NaN);
        if (parent !== undefined) lineage.add(parent.session);
      }
    }
    return bytes;
  },
);
