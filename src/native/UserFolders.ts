import { join, resolve } from "node:path";
import envPaths from "env-paths";

export interface UserFolders {
  readonly config: string;
  readonly cache: string;
}

/** `BELAY_HOME`, or else the platform's usual places. */
export const userFolders = (): UserFolders => {
  const home = process.env.BELAY_HOME;
  return home
    ? { config: resolve(home), cache: join(resolve(home), "cache") }
    : envPaths("belay", { suffix: "" });
};
