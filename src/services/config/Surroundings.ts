import { homedir } from "node:os";
import { isWindows } from "../../native/Platform.ts";

export interface Surroundings {
  /** The client's working folder. */
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string | undefined>>;
}

export const homeOf = ({ environment }: Surroundings): string =>
  (isWindows ? environment.USERPROFILE : environment.HOME) || homedir();

export const expandHome = (path: string, surroundings: Surroundings): string =>
  path.replace(/^~(?=$|[\\/])/, () => homeOf(surroundings));
