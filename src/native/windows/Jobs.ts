import { library, structure } from "../Ffi.ts";
import { closeHandle, descendantsOf, startOf, withProcess } from "./ProcessInfo.ts";

const kernel = library("kernel32.dll");
const createJob = kernel("intptr_t CreateJobObjectW(void*, void*)");
const setInformation = kernel("int SetInformationJobObject(intptr_t, int, void*, uint32_t)");
const queryInformation = kernel(
  "int QueryInformationJobObject(intptr_t, int, void*, uint32_t, void*)",
);
const assign = kernel("int AssignProcessToJobObject(intptr_t, intptr_t)");
const isInJob = kernel("int IsProcessInJob(intptr_t, intptr_t, void*)");
const terminate = kernel("int TerminateJobObject(intptr_t, uint32_t)");

const LIMITS = { kind: 9, bytes: 144, flags: 16 };
const MEMBERS = { kind: 3, most: 4096, count: 4, first: 8 };
const THIS_PROCESS = -1;
const KILL_ON_CLOSE = 0x2000;
const BREAKAWAY_OK = 0x800;
const SET_QUOTA_AND_TERMINATE = 0x101;

/**
 * A Job Object. Only this process holds it, so however this process ends, the system ends all that is
 * in it. A descendant can leave on purpose, as with `setsid`.
 */
export class Job {
  readonly #handle = createJob(null, null);

  constructor(flags = KILL_ON_CLOSE | BREAKAWAY_OK) {
    setInformation(
      this.#handle,
      LIMITS.kind,
      structure(LIMITS.bytes, { [LIMITS.flags]: flags }),
      LIMITS.bytes,
    );
  }

  /** Node cannot start a process suspended, so what it has started by now is taken in too. */
  adopt(leader: number): void {
    const add = (pid: number): unknown =>
      withProcess(pid, (handle) => assign(this.#handle, handle), SET_QUOTA_AND_TERMINATE);
    add(leader);
    const sinceMs = startOf(leader) ?? Infinity;
    for (const seen = new Set<number>(); ;) {
      const fresh = descendantsOf(leader, sinceMs).filter((pid) => !seen.has(pid));
      const members = new Set(this.members());
      if (fresh.every((pid) => members.has(pid))) return;
      for (const pid of fresh) if (seen.add(pid) && !members.has(pid)) add(pid);
    }
  }

  members(): ReadonlyArray<number> {
    const list = structure(MEMBERS.first + 8 * MEMBERS.most);
    queryInformation(this.#handle, MEMBERS.kind, list, list.length, null);
    return Array.from({ length: list.readUInt32LE(MEMBERS.count) }, (_, at) =>
      list.readUInt32LE(MEMBERS.first + 8 * at),
    );
  }

  terminate(): void {
    terminate(this.#handle, 1);
  }

  close(): void {
    closeHandle(this.#handle);
  }
}

/** Whether this process is in a job that ends with its maker, or that has no other use than to be ended. */
export const isInEndingJob = (): boolean => {
  const [isInOne, limits] = [structure(4), structure(LIMITS.bytes)];
  isInJob(THIS_PROCESS, 0, isInOne);
  queryInformation(0, LIMITS.kind, limits, LIMITS.bytes, null);
  const flags = limits.readUInt32LE(LIMITS.flags);
  return isInOne.readUInt32LE() !== 0 && (flags === 0 || (flags & KILL_ON_CLOSE) !== 0);
};
