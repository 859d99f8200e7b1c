import { basename, join } from "node:path";
import * as Result from "effect/Result";
import { isPresent } from "../../../native/files/Files.ts";
import { isIgnored } from "../../../native/process/Git.ts";
import type { Sources } from "../Config.ts";
import { type ConfigFile, readConfigFile, readFoundFile } from "../ConfigFile.ts";
import { DIALECTS } from "../import/Dialects.ts";
import {
  CLAUDE_ADMIN_FOLDER,
  claudeProjectKeys,
  type Client,
  projectFilesOf,
  userFilesOf,
} from "../import/Locations.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import { openForEdit } from "./Edit.ts";
import type { Scope } from "./OwnFile.ts";
import { pointsAtBelay } from "./Pointer.ts";

export const MANAGED_FILE = join(CLAUDE_ADMIN_FOLDER, "managed-mcp.json");

export interface ClientFile {
  readonly path: string;
  readonly scope: Scope;
  readonly content: Result.Result<ConfigFile, string>;
}

/** A client's files that exist, the one that it prefers first. */
export const findClientFiles = (client: Client, sources: Sources): ReadonlyArray<ClientFile> => {
  const at = (scope: Scope, paths: ReadonlyArray<string>): ReadonlyArray<ClientFile> =>
    [...new Set(paths)].filter(isPresent).map((path) => ({
      path,
      scope,
      content: readFoundFile(path, sources, DIALECTS[client]),
    }));
  if (client === "claude-code" && isPresent(MANAGED_FILE)) return at("user", [MANAGED_FILE]);
  return [
    ...at("user", userFilesOf(client, sources)),
    ...at("project", projectFilesOf(client, sources)),
  ];
};

/** The project folder that an entry is limited to, as in Claude Code's local scope. */
export const folderOf = ({ at }: Pick<WrittenServer, "at">): string | undefined =>
  at[0] === "projects" && at.length > 1 ? String(at[1]) : undefined;

/** The other folders that a file has servers for, as Claude Code's does. */
export const otherProjectsIn = ({ document, workspace }: ConfigFile): ReadonlyArray<string> => {
  const own = claudeProjectKeys(workspace);
  return document
    .keysAt(["projects"])
    .filter(
      (folder) =>
        !own.includes(folder) && document.keysAt(["projects", folder, "mcpServers"]).length > 0,
    );
};

/** Whether a project's file is one that its user keeps out of the repository. */
export const isPrivate = (path: string): boolean =>
  basename(path).includes(".local.") || isIgnored(path);

/** The file that `install` and `uninstall` edit: the first that has belay, else the first that exists. */
export const userFileOf = (client: Client, sources: Sources): string => {
  const candidates = userFilesOf(client, sources);
  const present = candidates.filter(isPresent);
  const hasBelay = (path: string): boolean =>
    Result.getOrUndefined(
      Result.map(openClientFile(client, path, sources), (file) => pointerIn(file, sources)),
    ) !== undefined;
  return (
    (present.length > 1 ? present.find(hasBelay) : undefined) ?? present[0] ?? candidates[0] ?? ""
  );
};

export const openClientFile = (
  client: Client,
  path: string,
  sources: Sources,
): Result.Result<ConfigFile, string> =>
  Result.flatMap(openForEdit(path), (document) =>
    readConfigFile(document, sources, undefined, DIALECTS[client]),
  );

/** The entry that starts belay. */
export const pointerIn = ({ servers }: ConfigFile, sources: Sources): WrittenServer | undefined =>
  servers.find(
    ({ name, at, entry }) =>
      folderOf({ at }) === undefined &&
      Result.isSuccess(entry) &&
      pointsAtBelay(name, entry.success, sources),
  );
