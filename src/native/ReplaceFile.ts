import { randomUUID } from "node:crypto";
import * as fs from "node:fs";

interface Options {
  /** By default the file is the user's alone. */
  readonly mode?: number | undefined;
  /** False spares the wait for the disk, for a file that can be made again. */
  readonly flush?: boolean;
}

/** A reader sees the old content or the new, whole, even if the writer is killed. It may throw. */
export const replaceFile = (
  path: string,
  content: string | Uint8Array,
  { mode, flush = true }: Options = {},
): void => {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush });
    if (mode !== undefined) fs.chmodSync(draft, mode & 0o777);
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
};
