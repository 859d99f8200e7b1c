import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { errorCode } from "./Files.ts";

interface Options {
  /** By default the file is the user's alone. */
  readonly mode?: number | undefined;
  /** By default this process's. It throws where the file cannot be given to them. */
  readonly owner?: { readonly uid: number; readonly gid: number } | undefined;
  /** False spares the wait for the disk, for a file that can be made again. */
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

/** Makes a private file, whole. False if there is one: of several writers the first wins. It may throw. */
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
