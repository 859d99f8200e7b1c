import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { errorCode } from "./Files.ts";

interface Options {
  /** By default only the user can read the file. */
  readonly mode?: number | undefined;
  /** By default this process's user. It throws if the owner cannot be set. */
  readonly owner?: { readonly uid: number; readonly gid: number } | undefined;
  /** False skips `fsync`, for a file that can be recreated. */
  readonly flush?: boolean;
}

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
    fs.renameSync(draft, path);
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
