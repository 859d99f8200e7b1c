import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { isWindows } from "../Platform.ts";
import { errorCode } from "./Files.ts";

interface Options {
  /** By default only the user can read the file. */
  readonly mode?: number | undefined;
  /** By default this process's user. It throws if the owner cannot be set. */
  readonly owner?: { readonly uid: number; readonly gid: number } | undefined;
  /** False skips `fsync`, for a file that can be recreated. */
  readonly flush?: boolean;
}

const IN_USE = { codes: ["EPERM", "EBUSY", "EACCES"], tries: 20, pauseMs: 25 };

/**
 * Windows does not replace a file that anyone has open, as a reader or a virus scanner has for a moment.
 * One that stays open is overwritten, since its new content may exist nowhere else.
 */
const putInPlace = (draft: string, path: string): void => {
  for (let tries = 0; tries < IN_USE.tries; tries++) {
    try {
      return fs.renameSync(draft, path);
    } catch (error) {
      if (!isWindows || !IN_USE.codes.includes(errorCode(error))) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, IN_USE.pauseMs);
    }
  }
  fs.writeFileSync(path, fs.readFileSync(draft), { flush: true });
};

/** A reader sees the old content or the new, whole, even if the writer is killed. It may throw. */
export const replaceFile = (
  path: string,
  content: string | Uint8Array,
  { mode, owner, flush = true }: Options = {},
): void => {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush });
    const made = owner && fs.statSync(draft);
    if (owner && (made?.uid !== owner.uid || made.gid !== owner.gid))
      fs.chownSync(draft, owner.uid, owner.gid);
    if (mode !== undefined) fs.chmodSync(draft, mode & 0o777);
    putInPlace(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
};

/** Creates a private file atomically. False if it exists: of several writers the first wins. It may throw. */
export const createFile = (path: string, content: string): boolean => {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
    fs.linkSync(draft, path);
    return true;
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    return false;
  } finally {
    fs.rmSync(draft, { force: true });
  }
};
