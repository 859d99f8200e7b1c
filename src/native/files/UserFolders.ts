import { cpSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { isWindows } from "../Platform.ts";
import { isPresent } from "./Files.ts";

export interface UserFolders {
  readonly config: string;
  readonly cache: string;
  /** For state that cannot be recreated: trust, tokens, the daemon's socket. */
  readonly state: string;
}

/**
 * What a packaged application such as Claude Desktop starts writes to a private copy of AppData, so the
 * state lies outside it. Version 0.1.0 kept it there, and that is copied once.
 */
const stateOnWindows = (inAppData: string): string => {
  const state = join(homedir(), ".belay");
  if (isPresent(state) || !isPresent(inAppData)) return state;
  const draft = `${state}.${process.pid}.tmp`;
  try {
    cpSync(inAppData, draft, { recursive: true, preserveTimestamps: true });
    renameSync(draft, state);
  } catch {
    rmSync(draft, { recursive: true, force: true });
  }
  return isPresent(state) ? state : inAppData;
};

/** `BELAY_HOME`, or else the platform's usual places. */
export const userFolders = (): UserFolders => {
  const home = process.env.BELAY_HOME;
  if (home)
    return { config: resolve(home), cache: resolve(home, "cache"), state: resolve(home, "state") };
  const { config, cache, data } = envPaths("belay", { suffix: "" });
  return { config, cache, state: isWindows ? stateOnWindows(data) : data };
};
