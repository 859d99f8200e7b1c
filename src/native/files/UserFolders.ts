import { resolve } from "node:path";
import envPaths from "env-paths";

export interface UserFolders {
  readonly config: string;
  readonly cache: string;
  /** For state that cannot be recreated: trust, tokens, the daemon's socket. */
  readonly state: string;
}

/** `BELAY_HOME`, or else the platform's usual places. */
export const userFolders = (): UserFolders => {
  const home = process.env.BELAY_HOME;
  if (home)
    return { config: resolve(home), cache: resolve(home, "cache"), state: resolve(home, "state") };
  const { config, cache, data } = envPaths("belay", { suffix: "" });
  return { config, cache, state: data };
};
