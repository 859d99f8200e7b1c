import type { Launch } from "../process/Launch.ts";
import { handleAt, library, structure, wide } from "../Ffi.ts";
import { closeHandle } from "./ProcessInfo.ts";

// Node's `detached` does not leave a job, so a process that is to outlive this one is started by hand.

const kernel = library("kernel32.dll");
const createProcess = kernel(
  "int CreateProcessW(str16, void*, void*, void*, int, uint32_t, void*, str16, void*, void*)",
);
const createFile = kernel(
  "intptr_t CreateFileW(str16, uint32_t, uint32_t, void*, uint32_t, uint32_t, void*)",
);
const createPipe = kernel("int CreatePipe(void*, void*, void*, uint32_t)");
const peekPipe = kernel("int PeekNamedPipe(intptr_t, void*, uint32_t, void*, void*, void*)");
const readFile = kernel("int ReadFile(intptr_t, void*, uint32_t, void*, void*)");
const getExitCode = kernel("int GetExitCodeProcess(intptr_t, void*)");
const getLastError = kernel("uint32_t GetLastError()");

const DETACHED_IN_NEW_GROUP_WITH_WIDE_ENV = 0x8 | 0x200 | 0x400;
const BREAKAWAY_FROM_JOB = 0x1000000;
const STARTUP = { bytes: 104, flags: 60, output: 88, error: 96, usesHandles: 0x100 };
const STARTED = { bytes: 24, process: 0, thread: 8, pid: 16 };
const LOG = { appendData: 0x100004, shareAll: 7, openAlways: 4 };
const STILL_ACTIVE = 259;

/** Quotes a word as the C runtime reads it back. */
const quoted = (word: string): string =>
  /^[^\s"]+$/.test(word)
    ? word
    : `"${word.replace(/(\\*)("|$)/g, (_all, slashes, quote) => `${slashes}${slashes}${quote && '\\"'}`)}"`;

export interface Apart {
  readonly pid: number;
  /** Undefined while it runs. */
  readonly exitCode: () => number | undefined;
  /** Its stdout, if it has a log. */
  readonly said: () => string;
  readonly close: () => void;
}

/** Starts a program outside this process's jobs, as far as they let it. Its stderr goes to `logPath`. It may throw. */
export const spawnApart = ({ command, args, env, cwd }: Launch, logPath?: string): Apart => {
  const inheritable = structure(24, { 0: 24, 16: 1 });
  const [reading, writing] = [structure(8), structure(8)];
  const startup = structure(STARTUP.bytes, [STARTUP.bytes]);
  const given: Array<number> = [];
  if (logPath !== undefined) {
    createPipe(reading, writing, inheritable, 0);
    const log = createFile(
      logPath,
      LOG.appendData,
      LOG.shareAll,
      inheritable,
      LOG.openAlways,
      0,
      null,
    );
    given.push(handleAt(writing), log);
    startup.writeUInt32LE(STARTUP.usesHandles, STARTUP.flags);
    writing.copy(startup, STARTUP.output);
    startup.writeBigInt64LE(BigInt(log), STARTUP.error);
  }
  const line = wide([command, ...args].map(quoted).join(" "));
  const variables = wide(
    `${Object.entries(env)
      .map((pair) => pair.join("="))
      .join("\0")}\0`,
  );
  const started = structure(STARTED.bytes);
  const isStarted = [BREAKAWAY_FROM_JOB, 0].some((flag) =>
    createProcess(
      command,
      line,
      null,
      null,
      Number(given.length > 0),
      DETACHED_IN_NEW_GROUP_WITH_WIDE_ENV | flag,
      variables,
      cwd,
      startup,
      started,
    ),
  );
  const code = `error ${getLastError()}`;
  for (const handle of [...given, handleAt(started, STARTED.thread)])
    if (handle) closeHandle(handle);
  const close = (): void => {
    for (const handle of [handleAt(reading), handleAt(started, STARTED.process)])
      if (handle) closeHandle(handle);
  };
  if (!isStarted) {
    close();
    throw Object.assign(new Error(code), { code });
  }
  let said = "";
  const readAll = (): void => {
    const [bytes, count] = [structure(4096), structure(4)];
    while (peekPipe(handleAt(reading), null, 0, null, count, null) && count.readUInt32LE() > 0) {
      readFile(handleAt(reading), bytes, bytes.length, count, null);
      said += bytes.toString("utf8", 0, count.readUInt32LE());
    }
  };
  return {
    close,
    pid: started.readUInt32LE(STARTED.pid),
    exitCode: () => {
      // Node flushes a pipe as it exits, which waits for the reader.
      readAll();
      const exit = structure(4);
      getExitCode(handleAt(started, STARTED.process), exit);
      return exit.readUInt32LE() === STILL_ACTIVE ? undefined : exit.readUInt32LE();
    },
    said: () => (readAll(), said),
  };
};
