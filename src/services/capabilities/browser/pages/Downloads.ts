import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Download as Started } from "playwright-core";
import { Transfers } from "../chromium/Chromium.ts";

export interface Download {
  readonly name: string;
  state: "running" | "saved" | "failed" | "stopped, as it passes browser.maxDownloadBytes";
  path?: string;
}

const safeName = (suggested: string): string =>
  suggested
    .replace(/[\p{Cc}/\\:*?"<>|]/gu, "_")
    .replace(/^\.+/, "")
    .slice(-80) || "download";

/** A session's download quota, and how much is used. */
export interface Budget {
  usedBytes: number;
  maxBytes: number;
}

/** Saves a download in a folder of its own, so that none overwrites another. */
export const keepDownload = (started: Started, folder: string, budget: Budget): Download => {
  const download: Download = { name: safeName(started.suggestedFilename()), state: "running" };
  const browser = started.page().context().browser();
  const transfer = browser ? Transfers.of.get(browser)?.claim(started.url()) : undefined;
  let counted = 0;
  const count = (bytes: number): void => {
    budget.usedBytes += bytes - counted;
    counted = bytes;
  };
  const check = (): void => {
    if (download.state !== "running") return;
    count(transfer?.bytes ?? 0);
    if (budget.usedBytes <= budget.maxBytes) return;
    count(0);
    download.state = "stopped, as it passes browser.maxDownloadBytes";
    started.cancel().catch(() => {});
  };
  if (transfer !== undefined) transfer.onGrowth = check;
  check();

  const save = async (): Promise<string> => {
    await started.path();
    if (download.state !== "running")
      return started.delete().then(() => Promise.reject(new RangeError()));
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const path = join(await mkdtemp(join(folder, "d")), download.name);
    await started.saveAs(path);
    await started.delete();
    return path;
  };
  save().then(
    (path) => Object.assign(download, { path, state: "saved" }),
    () => {
      count(0);
      if (download.state === "running") download.state = "failed";
    },
  );
  return download;
};
