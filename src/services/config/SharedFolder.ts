import { join, sep } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";
import { makePrivateFolder } from "../../native/files/Files.ts";
import type { Sources } from "./Config.ts";
import { homeOf } from "./ConfigContext.ts";
import type { LocalServer } from "./ServerConfig.ts";
import { literal } from "./Variables.ts";

// The `cwd` that belay gives shared servers. Many a server may reach all that is under its working
// folder, so the home folder would not do.

const folderOf = ({ folders }: Sources): string => join(folders.state, "shared");

/** As an entry has it. From `~`, so that the file also works on the user's other machines. */
export const sharedFolder = (sources: Sources): string => {
  const [folder, home] = [folderOf(sources), join(homeOf(sources), sep)];
  return literal(folder.startsWith(home) ? `~${sep}${folder.slice(home.length)}` : folder);
};

/** Makes that folder if it is this server's. If that fails, the server's start says that it is missing. */
export const provideSharedFolder = ({ cwd, hasFixedCwd }: LocalServer, sources: Sources): void => {
  if (hasFixedCwd && cwd === folderOf(sources)) orNothing(() => makePrivateFolder(cwd));
};
