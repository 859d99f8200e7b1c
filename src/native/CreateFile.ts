import { randomUUID } from "node:crypto";
import * as fs from "node:fs";

/** Makes a private file, whole, unless there is one: of several writers the first wins. It may throw. */
export const createFile = (path: string, content: string): void => {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
    fs.linkSync(draft, path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    fs.rmSync(draft, { force: true });
  }
};
