import { resolve } from "node:path";
import * as Result from "effect/Result";
import { isPresent, realPath } from "../../../native/files/Files.ts";
import { type Config, loadConfig, projectPath, type Sources } from "../Config.ts";
import { expandHome } from "../ConfigContext.ts";
import { type ConfigFile, entryNamed, readConfigFile, readFoundFile } from "../ConfigFile.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { DIALECTS } from "../import/Dialects.ts";
import { type Client, projectFilesOf, userFilesOf } from "../import/Locations.ts";
import type { ServerConfig } from "../ServerConfig.ts";
import { variablesIn } from "../Variables.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import { folderOf } from "./ClientFiles.ts";
import { isSameServer, lacksVariables } from "./OwnFile.ts";

// Which of a client's entries belay can take over, and why each of the others stays.

export const LACKS_VARIABLES =
  'client gives it more of its variables than belay does. Set "inheritEnv" to true or false';

export interface Verdict {
  readonly name: string;
  /** The client's entries: one, or for Claude Code one per project. They move together or not at all. */
  readonly entries: ReadonlyArray<WrittenServer>;
  /** How belay serves it, or why it stays. */
  readonly served: Result.Result<ServerConfig, string>;
  readonly notes: ReadonlyArray<string>;
}

/** What a client has in one folder. */
interface Project {
  readonly folder: string;
  /** The entries of the user's file, with what the project's settings turn off. */
  readonly servers: ReadonlyArray<WrittenServer>;
  /** By name, where the project or another user file has a competing entry. */
  readonly rivals: ReadonlyMap<string, string>;
}

const namesIn = (
  path: string,
  dialect: ConfigFile["dialect"],
  sources: Sources,
): ReadonlyArray<readonly [string, string]> =>
  readFoundFile(path, sources, dialect).pipe(
    Result.map(({ servers, document }) =>
      servers.map(({ name, at }) => [name, document.where(at)] as const),
    ),
    Result.getOrElse(() => []),
  );

/** This folder, and each that the client's file remembers, as Claude Code's and Codex's do. */
const projectsOf = (
  client: Client,
  { document }: ConfigFile,
  given: Sources,
): ReadonlyArray<Project> => {
  const dialect = DIALECTS[client];
  const layers = dialect.mergesEntries ? userFilesOf(client, given) : [];
  const remembered = document.keysAt(["projects"]).filter(isPresent);
  return [...new Set([given.cwd, ...remembered.map((folder) => resolve(folder))])].map((folder) => {
    const sources = { ...given, cwd: folder };
    const others = [...layers, ...projectFilesOf(client, sources)].filter(
      (path) => path !== document.path,
    );
    return {
      folder,
      servers:
        Result.getOrUndefined(readConfigFile(document, sources, undefined, dialect))?.servers ?? [],
      rivals: new Map(others.flatMap((path) => namesIn(path, dialect, sources))),
    };
  });
};

const whyDifferent = (
  { entry, off }: WrittenServer,
  mine: ServerEntry,
  silenceMs: number,
  sources: Sources,
): string | undefined => {
  if (off !== undefined) return `it is turned off: ${off}`;
  if (Result.isFailure(entry)) return entry.failure;
  if (!isSameServer(mine, entry.success, sources))
    return "belay has another server of this name, or offers other tools of it";
  if (lacksVariables(mine, entry.success)) return `its ${LACKS_VARIABLES}, and install again`;
  const { callTimeoutMs = 0 } = entry.success;
  return callTimeoutMs > (mine.callTimeoutMs ?? silenceMs)
    ? `belay gives its calls less time. Set "callTimeoutMs" to ${callTimeoutMs}, and install again`
    : undefined;
};

/** Judges each name that the user's file has for every project or for this one, and those that belay has for others. */
export const judgeEntries = (
  client: Client,
  { file, own }: Record<"file" | "own", ConfigFile>,
  pointer: WrittenServer | undefined,
  silenceMs: number,
  sources: Sources,
): ReadonlyArray<Verdict> => {
  const projects = projectsOf(client, file, sources);
  const replaced = new Map(
    realPath(projectPath(sources)) === realPath(own.document.path)
      ? []
      : namesIn(projectPath(sources), undefined, sources),
  );
  const configs = new Map<string, Result.Result<Config, { readonly message: string }>>();
  const servedIn = (cwd: string, name: string): Result.Result<ServerConfig, string> => {
    const config = configs.get(cwd) ?? loadConfig({ ...sources, cwd, named: own.document.path });
    configs.set(cwd, config);
    if (Result.isFailure(config)) return Result.fail(config.failure.message);
    const served = config.success.servers.get(name);
    if (served === undefined)
      return Result.fail(
        `belay skips it: ${config.success.skipped.get(name) ?? "it lists belay itself"}`,
      );
    if (Result.isFailure(served)) return Result.fail(`belay cannot start it: ${served.failure}`);
    return "builtIn" in served.success
      ? Result.fail(`belay's own ${name} has that name`)
      : Result.succeed(served.success);
  };
  const everyEntry = projects.flatMap(({ servers }) => servers);
  const clientsOwn = new Set(
    everyEntry.flatMap(({ entry }) => {
      const written = Result.getOrUndefined(entry) ?? {};
      return [...variablesIn(JSON.stringify(written)), ...Object.keys(written.env ?? {})];
    }),
  );

  const judge = (name: string, here: WrittenServer | undefined): Verdict => {
    const notes: Array<string> = [];
    const entries = new Map<string, WrittenServer>();
    const served = Result.gen(function* () {
      if (here?.off !== undefined) return yield* Result.fail(`it is turned off: ${here.off}`);
      if (here !== undefined) yield* here.entry;
      const written = own.servers.find((server) => server.name === name)?.entry;
      if (written === undefined)
        return yield* Result.fail(
          "belay does not have it. To copy it, run belay import, and install again",
        );
      const mine = yield* Result.mapError(written, (why) => `belay cannot start it: ${why}`);
      const folders = mine.onlyIn?.map((folder) => realPath(resolve(expandHome(folder, sources))));
      const isMine = (server: WrittenServer): boolean => {
        const folder = folderOf(server);
        return folder === undefined
          ? folders === undefined
          : folders?.includes(realPath(folder)) === true;
      };
      if (here !== undefined && !isMine(here))
        return yield* Result.fail("belay has it for other folders than the client does");

      for (const { folder, servers, rivals } of projects) {
        const namesakes = servers.filter((server) => server.name === name);
        if (!namesakes.some(isMine)) continue;
        const local = namesakes.find((server) => !isMine(server));
        const rival =
          rivals.get(name) ?? replaced.get(name) ?? (local && file.document.where(local.at));
        if (rival !== undefined) return yield* Result.fail(`${rival} changes or replaces it`);
        for (const server of namesakes) {
          const why = whyDifferent(server, mine, silenceMs, sources);
          if (why !== undefined)
            return yield* Result.fail(folder === sources.cwd ? why : `in ${folder}, ${why}`);
          entries.set(JSON.stringify(server.at), server);
        }
      }

      const server = yield* servedIn(folders?.find(isPresent) ?? sources.cwd, name);
      const inherits = [...entries.values()].some(
        ({ entry }) => Result.getOrUndefined(entry)?.inheritEnv,
      );
      const given = new Set(
        variablesIn(JSON.stringify(own.servers.map(({ entry }) => Result.getOrUndefined(entry)))),
      );
      const lost = (inherits ? (server.withheldEnv ?? []) : []).filter(
        (variable) => given.has(variable) && mine.env?.[variable] !== null,
      );
      const advice = `Name each in its "env", or set it to null there`;
      if (lost.some((variable) => !clientsOwn.has(variable)))
        return yield* Result.fail(
          `belay would keep from it the variables that other servers are given: ${lost.join(", ")}. ${advice}, and install again`,
        );
      if (lost.length > 0)
        notes.push(
          `"${name}" no longer inherits the variables that other servers are given: ${lost.join(", ")}. If it needs one, name it in its "env".`,
        );
      return server;
    });
    return { name, entries: [...entries.values()], served, notes };
  };

  const present = file.servers.filter((server) => server !== pointer);
  const lastNamed = (name: string): WrittenServer | undefined =>
    present.findLast((one) => one.name === name);
  const elsewhere = everyEntry.filter(
    ({ name, at }) => folderOf({ at }) !== undefined && entryNamed(own, name)?.onlyIn !== undefined,
  );
  return [...new Set([...present, ...elsewhere].map(({ name }) => name))]
    .map((name) => judge(name, lastNamed(name)))
    .filter(({ entries, served }) => entries.length > 0 || Result.isFailure(served));
};
