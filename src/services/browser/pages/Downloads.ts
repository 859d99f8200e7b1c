import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Download as Started } from "playwright-core";

export interface Download {
  readonly name: string;
  state: "running" | "saved" | "failed";
  path?: string;
}

const safeName = (suggested: string): string =>
  suggested
    .replace(/[\p{Cc}/\\:*?"<>|]/gu, "_")
    .replace(/^\.+/, "")
    .slice(-80) || "download";

/** Each goes to a folder of its own, so that none overwrites another. */
export const keepDownload = (started: Started, folder: string): Download => {
  const download: Download = { name: safeName(started.suggestedFilename()), state: "running" };
  const save = async (): Promise<string> => {
    await started.path();
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const path = join(await mkdtemp(join(folder, "d")), download.name);
    await started.saveAs(path);
    await started.delete();
    return path;
  };
  save().then(
    (path) => Object.assign(download, { path, state: "saved" }),
    () => (download.state = "failed"),
  );
  return download;
};
