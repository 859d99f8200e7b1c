import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence, nearest } from "../internal/Format.ts";
import { isOrdinaryFile, realPath } from "../native/files/Files.ts";
import { mainPath, namedPath, projectPath, type Sources } from "../services/config/Config.ts";
import type { ConfigFile } from "../services/config/ConfigFile.ts";
import { withEditLock } from "../services/config/edit/Edit.ts";
import { openOwn, type Scope } from "../services/config/edit/OwnFile.ts";
import { entryIn, isBuiltInName } from "../services/config/edit/Switching.ts";
import { readText } from "../services/config/TextFile.ts";
import { Trust } from "../services/config/Trust.ts";
import { type CommandFailed, wrongUsage } from "./Exit.ts";
import { optionalText, runtimeFlags, toggle, word } from "./Flags.ts";

export const editFlags = {
  config: optionalText("config", "FILE", "belay's file, in place of the user's"),
  json: runtimeFlags.json,
};

export const projectFlag = toggle("project", "Edit ./belay.json, not the user's file");

export const dryRunFlag = toggle("dry-run", "Show what would be done, and change nothing");

/** The parameters of a command that edits one entry. */
export const entryParameters = (description: string) => ({
  name: word("name", description),
  project: projectFlag,
  ...editFlags,
});

export const NOT_TRUSTED = "That file is not trusted. Read it, then run: belay trust";

interface FileFlags {
  readonly project: boolean;
  readonly config: string | undefined;
}

export const scopeOf = (flags: FileFlags): Result.Result<Scope, string> =>
  flags.project && flags.config !== undefined
    ? Result.fail("Give --project or --config, not both")
    : Result.succeed(flags.project ? "project" : "user");

/** The file that the flags name. Without flags: the file whose entry of this name is in use, else any that has one. */
export const fileWith = (
  name: string,
  flags: FileFlags,
  sources: Sources,
): Result.Result<{ readonly file: ConfigFile; readonly scope: Scope }, string> =>
  Result.gen(function* () {
    const scope = yield* scopeOf(flags);
    const file = yield* openOwn(scope, sources);
    if (scope === "project" || namedPath(sources) !== undefined) return { file, scope };
    const path = projectPath(sources);
    if (realPath(path) === realPath(file.document.path)) return { file, scope };
    const text = isOrdinaryFile(path) ? Result.getOrUndefined(readText(path))?.text : undefined;
    const isTrusted = text !== undefined && new Trust(path, sources.folders).covers(text);
    const opened = openOwn("project", sources);
    const project = isTrusted ? yield* opened : Result.getOrUndefined(opened);
    if (project === undefined || entryIn(project, name) === undefined) return { file, scope };
    return isTrusted || (entryIn(file, name) === undefined && !isBuiltInName(name))
      ? { file: project, scope: "project" as const }
      : { file, scope };
  });

export const noSuchServer = (
  { document, servers }: ConfigFile,
  name: string,
  { project }: FileFlags,
  sources: Sources,
): string => {
  const other = Result.getOrUndefined(openOwn(project ? "user" : "project", sources));
  const names = servers.map((server) => server.name);
  const near = nearest(name, names);
  const hint = other?.servers.some((server) => server.name === name)
    ? ` It is in ${other.document.path}: ${project ? "leave out" : "pass"} --project.`
    : near && ` Did you mean "${near}"?`;
  return `${document.path} has no server "${name}".${hint ?? ""}`;
};

/** The configuration files that an edit may change. A project's file is created only when asked for. */
export const ownFiles = (sources: Sources, mayMakeProjects = false): ReadonlyArray<string> =>
  mayMakeProjects || isOrdinaryFile(projectPath(sources))
    ? [mainPath(sources), projectPath(sources)]
    : [mainPath(sources)];

/** Runs an edit while no other runs. Its failure is wrong usage or configuration. */
export const edit = <A>(
  sources: Sources,
  paths: ReadonlyArray<string>,
  work: () => Generator<Result.Result<unknown, string>, A>,
): Effect.Effect<A, CommandFailed> => {
  const edited = Effect.suspend(() => Effect.fromResult(Result.gen(work)));
  return Effect.mapError(withEditLock(sources.folders, paths, edited), (problem) =>
    wrongUsage(asSentence(problem)),
  );
};
