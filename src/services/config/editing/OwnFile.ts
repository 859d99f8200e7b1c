import { join, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Result from "effect/Result";
import { mainPath, projectPath, type Sources } from "../Config.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import { type ConfigFile, readConfigFile } from "../ConfigFile.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { isPresent, linkTarget, realPath } from "../TextFile.ts";
import { Trust } from "../Trust.ts";
import { applyChanges, openForEdit, save } from "./Edit.ts";
import { stowSecrets, withSecrets } from "./Secrets.ts";

export type Scope = "user" | "project";

export const pathOf = (scope: Scope, sources: Sources): string =>
  scope === "user" ? mainPath(sources) : projectPath(sources);

/** One of belay's own files, to be edited. */
export const openOwn = (scope: Scope, sources: Sources): Result.Result<ConfigFile, string> =>
  Result.gen(function* () {
    const path = pathOf(scope, sources);
    // A repository could otherwise have its servers written into any file of the user's.
    if (scope === "project" && !linkTarget(path).startsWith(join(realPath(sources.cwd), sep)))
      return yield* Result.fail(
        `${path} is a link that leads out of the project, so it is not edited`,
      );
    const isFound = scope === "project" && isPresent(path);
    const document = yield* isFound ? ConfigDocument.readFound(path) : openForEdit(path);
    const file = yield* readConfigFile(document, sources);
    if (file.dialect === undefined) return file;
    return yield* Result.fail(
      `${path} is in the format of ${file.dialect.title}, and only belay's own files are edited. To copy its servers, run: belay import --from FILE`,
    );
  });

/** Sets each entry, with its secrets stowed. Undefined removes one. Gives the edited file. */
export const writeEntries = (
  { document, containers: [container = []] }: ConfigFile,
  entries: ReadonlyMap<string, ServerEntry | undefined>,
  { folders }: Sources,
): Result.Result<ConfigDocument, string> =>
  Result.gen(function* () {
    const changes = [];
    for (const [name, entry] of entries)
      changes.push({
        at: [...container, name],
        value: entry && (yield* stowSecrets(name, entry, folders)),
      });
    const edited = yield* applyChanges(document, changes);
    yield* save(document, edited);
    return edited;
  });

/** An edit that the user typed: a project's file that was trusted, or is new, stays trusted. */
export const writeTypedEntry = (
  file: ConfigFile,
  name: string,
  entry: ServerEntry | undefined,
  sources: Sources,
): Result.Result<{ readonly awaitsTrust: boolean }, string> =>
  Result.gen(function* () {
    const path = projectPath(sources);
    const trust = new Trust(path, sources.folders);
    const isProjects = realPath(file.document.path) === realPath(path);
    // A new file in place of one that was trusted would lift that one's rules.
    const wasTrusted = isPresent(path)
      ? trust.covers(file.document.file.text)
      : trust.record() === undefined;
    const edited = yield* writeEntries(file, new Map([[name, entry]]), sources);
    if (isProjects && wasTrusted) yield* trust.grant(yield* readConfigFile(edited, sources));
    return { awaitsTrust: isProjects && !wasTrusted };
  });

/** Whether two entries start the same server and offer the same tools. Tuning may differ. */
export const isSameServer = (
  one: ServerEntry,
  other: ServerEntry,
  { folders }: Sources,
): boolean => {
  const essence = (entry: ServerEntry): unknown => {
    const {
      command,
      args = [],
      env = {},
      envFile,
      cwd,
      url,
      headers = {},
      oauth,
      enabled = true,
    } = withSecrets(entry, folders);
    const tools = [entry.includeTools?.toSorted(), entry.excludeTools?.toSorted() ?? []];
    return [command, args, env, envFile, cwd, url, headers, oauth && { ...oauth }, enabled, tools];
  };
  return isDeepStrictEqual(essence(one), essence(other));
};
