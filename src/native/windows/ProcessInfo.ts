import { orNothing } from "../../internal/OrNothing.ts";
import { filledText, library, structure } from "../Ffi.ts";

const kernel = library("kernel32.dll");
export const closeHandle = kernel("int CloseHandle(intptr_t)");
const openProcess = kernel("intptr_t OpenProcess(uint32_t, int, uint32_t)");
const getProcessTimes = kernel("int GetProcessTimes(intptr_t, void*, void*, void*, void*)");
const queryImageName = kernel("int QueryFullProcessImageNameW(intptr_t, uint32_t, void*, void*)");
const getModelId = kernel("int GetApplicationUserModelId(intptr_t, void*, void*)");
const getMemoryInfo = kernel("int K32GetProcessMemoryInfo(intptr_t, void*, uint32_t)");
const createSnapshot = kernel("intptr_t CreateToolhelp32Snapshot(uint32_t, uint32_t)");
const firstProcess = kernel("int Process32FirstW(intptr_t, void*)");
const nextProcess = kernel("int Process32NextW(intptr_t, void*)");

const QUERY_LIMITED_INFORMATION = 0x1000;
const SNAP_PROCESSES = 2;
const ENTRY = { bytes: 568, pid: 8, parent: 32 };
const COUNTERS = { bytes: 72, workingSet: 16 };
const MS_FROM_1601_TO_1970 = 11_644_473_600_000;

/** Undefined if the process has gone, or may not be opened. */
export const withProcess = <A>(
  pid: number,
  use: (handle: number) => A,
  access = QUERY_LIMITED_INFORMATION,
): A | undefined => {
  const handle = openProcess(access, 0, pid);
  if (handle === 0) return undefined;
  try {
    return use(handle);
  } finally {
    closeHandle(handle);
  }
};

/** When a process started, in ms since 1970. */
export const startOf = (pid: number): number | undefined =>
  withProcess(pid, (handle) => {
    const [created, unused] = [structure(8), structure(8)];
    getProcessTimes(handle, created, unused, unused, unused);
    return Number(created.readBigUInt64LE() / 10n) / 1000 - MS_FROM_1601_TO_1970;
  });

export const programOf = (pid: number): string | undefined =>
  withProcess(pid, (handle) =>
    filledText(2048, (text, length) => queryImageName(handle, 0, text, structure(4, [length]))),
  ) || undefined;

/** The id of a Store application. */
export const storeIdOf = (pid: number): string | undefined =>
  withProcess(pid, (handle) =>
    orNothing(() =>
      filledText(256, (text, length) => getModelId(handle, structure(4, [length]), text)),
    ),
  ) || undefined;

export const residentBytesOf = (pid: number): number =>
  withProcess(pid, (handle) => {
    const counters = structure(COUNTERS.bytes);
    getMemoryInfo(handle, counters, COUNTERS.bytes);
    return Number(counters.readBigUInt64LE(COUNTERS.workingSet));
  }) ?? 0;

export const listProcesses = (): ReadonlyArray<{
  readonly pid: number;
  readonly parent: number;
}> => {
  const snapshot = createSnapshot(SNAP_PROCESSES, 0);
  const entry = structure(ENTRY.bytes, [ENTRY.bytes]);
  const all = [];
  for (let more = firstProcess(snapshot, entry); more; more = nextProcess(snapshot, entry))
    all.push({ pid: entry.readUInt32LE(ENTRY.pid), parent: entry.readUInt32LE(ENTRY.parent) });
  closeHandle(snapshot);
  return all;
};

/** A process keeps its parent's id when that is given out again, so only those that started later count. */
export const descendantsOf = (ancestor: number, sinceMs: number): ReadonlyArray<number> => {
  const all = listProcesses();
  const family = new Set([ancestor]);
  for (const member of family)
    for (const { pid, parent } of all)
      if (parent === member && (startOf(pid) ?? 0) >= sinceMs) family.add(pid);
  return [...family].slice(1);
};

export const residentBytesByTree = (): ReadonlyMap<number, number> => {
  const all = new Map(
    listProcesses().map(({ pid, parent }) => [pid, { parent, startMs: startOf(pid) }]),
  );
  const bytes = new Map<number, number>();
  for (const [pid, { startMs = 0 }] of all) {
    const own = residentBytesOf(pid);
    const lineage = new Set([pid]);
    for (const member of lineage) {
      bytes.set(member, (bytes.get(member) ?? 0) + own);
      const parent = all.get(member)?.parent ?? -1;
      if ((all.get(parent)?.startMs ?? Infinity) <= startMs) lineage.add(parent);
    }
  }
  return bytes;
};
