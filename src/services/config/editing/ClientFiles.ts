import { join } from "node:path";
import * as Result from "effect/Result";
import type { Sources } from "../Config.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import { type ConfigFile, readConfigFile } from "../ConfigFile.ts";
import { DIALECTS } from "../dialects/Dialects.ts";
import {
  CLAUDE_ADMIN_FOLDER,
  type Client,
  projectFilesOf,
  userFilesOf,
} from "../dialects/Locations.ts";
import { isPresent } from "../TextFile.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import type { Scope } from "./OwnFile.ts";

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
      content: Result.flatMap(ConfigDocument.readFound(path), (document) =>
        readConfigFile(document, sources, undefined, DIALECTS[client]),
      ),
    }));
  if (client === "claude-code" && isPresent(MANAGED_FILE)) return at("user", [MANAGED_FILE]);
  return [
    ...at("user", userFilesOf(client, sources)),
    ...at("project", projectFilesOf(client, sources)),
  ];
};

export const belongsToProject = ({ at }: WrittenServer): boolean =>
  at[0] === "projects" && at.length > 1;

/** The other folders that a file has servers for, as Claude Code's does. */
export const otherProjectsIn = ({ document, workspace }: ConfigFile): ReadonlyArray<string> =>
  document
    .keysAt(["projects"])
    .filter(
      (folder) =>
        folder !== workspace && document.keysAt(["projects", folder, "mcpServers"]).length > 0,
    );
