import { randomUUID } from "node:crypto";
import * as fs from "node:fs";

/** Makes a private file, whole. False if there is one: of several writers the first wins. It may throw. */
export const createFile = (path: string, content: string): boolean => {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true });
    fs.linkSync(draft, path);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    return false;
  } finally {
    fs.rmSync(draft, { force: true });
  }
};
