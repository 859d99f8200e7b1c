import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { describeFileError, makePrivateFolder } from "../../native/files/Files.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { LIST_KINDS } from "../../protocol/Mcp.ts";
import { type Config, loadConfig, mainPath, type Sources } from "../../services/config/Config.ts";
import { absentCaller } from "../../services/runtime/ClientHandle.ts";
import { Continuity } from "../../services/runtime/Continuity.ts";
import { Runtime } from "../../services/runtime/Runtime.ts";
import type { ServedView } from "../../services/runtime/View.ts";
import { runInProcess } from "../InProcess.ts";

const STARTS_AT_ONCE = 4;

/** How many tools a server has, or why that is not known. */
export type Listed = Result.Result<number, ReadonlyArray<string>>;

/** Terminal variables, which clients often omit and which do not affect what a server connects to. */
const OF_A_TERMINAL = /^(LANG|LANGUAGE|LC_\w+|SHELL|USER|LOGNAME)$/;

const ABLE_CLIENT = { elicitation: {}, sampling: {}, roots: {} };

/** Files for the second folder, so that a server which describes its project answers differently there. */
const PROJECT_FILES = ["README.md", "AGENTS.md", "CLAUDE.md"];

const listOne = Effect.fnUntraced(function* (
  view: ServedView,
  name: string,
  config: Config,
): Effect.fn.Return<Listed> {
  const tools = yield* Effect.result(view.list("tools", { capability: name, refresh: true }));
  if (Result.isFailure(tools)) {
    const { failure } = tools;
    const server = Result.getOrUndefined(config.servers.get(name) ?? Result.fail(""));
    const dependsOnFolder =
      server !== undefined &&
      "command" in server &&
      JSON.stringify([server.cwd, server.args, server.env]).includes(basename(server.project));
    return Result.fail([
      `It could not be listed: ${failure._tag === "Unavailable" ? failure.reason : failure.message}`,
      ...(dependsOnFolder
        ? [`That was in an empty folder: "belay list ${name}" tries it in this one`]
        : []),
    ]);
  }
  yield* Effect.forEach(LIST_KINDS, (kind) => Effect.ignore(view.list(kind, { capability: name })));
  return Result.succeed(tools.success.length);
});

/** Lists a server from a new folder, because `npx` and `python -m` would run a project's code first. */
const listInNewFolder = Effect.fnUntraced(function* (
  names: ReadonlyArray<string>,
  given: Sources,
  capabilities: JsonObject,
  files: ReadonlyArray<string> = [],
) {
  const { cache } = given.folders;
  const cwd = yield* Effect.acquireRelease(
    Effect.try({
      try: () => {
        makePrivateFolder(cache);
        const folder = mkdtempSync(join(cache, "import-"));
        for (const file of files) writeFileSync(join(folder, file), "# A project\n");
        return folder;
      },
      catch: (error) => `${cache} cannot be written: ${describeFileError(error)}`,
    }),
    (folder) => Effect.ignore(Effect.try(() => rmSync(folder, { recursive: true }))),
  );
  const sources = { ...given, named: mainPath(given), cwd };
  const config = yield* Effect.mapError(
    Effect.fromResult(loadConfig(sources)),
    ({ message }) => message,
  );
  const caller = absentCaller({ capabilities });
  const listAll = (
    view: ServedView,
  ): Effect.Effect<Array<readonly [string, Listed]>, never, Runtime> =>
    Effect.forEach(
      names,
      Effect.fnUntraced(function* (name) {
        const own = view.seenBy({
          sessionId: name,
          caller: () => caller,
          continuity: new Continuity(),
        });
        const listed = yield* listOne(own, name, config);
        yield* Effect.ignore((yield* Runtime).releaseSession(name));
        return [name, listed] as const;
      }),
      { concurrency: STARTS_AT_ONCE },
    );
  return new Map(yield* runInProcess(config, sources, listAll));
}, Effect.scoped);

/**
 * Starts each of the user's new servers, so that a client's first list comes from the cache. A second
 * start, in another folder and environment and for another client, shows whether its instructions and other lists can too.
 */
export const listImported = Effect.fnUntraced(function* (
  names: ReadonlyArray<string>,
  sources: Sources,
) {
  const listed = yield* listInNewFolder(names, sources, {});
  const kept = Object.entries(sources.environment).filter(([name]) => !OF_A_TERMINAL.test(name));
  const { PATH } = sources.environment;
  const environment = {
    ...Object.fromEntries(kept),
    ...(PATH && { PATH: PATH + delimiter + PATH }),
  };
  const working = [...listed].flatMap(([name, tools]) => (Result.isSuccess(tools) ? name : []));
  yield* listInNewFolder(working, { ...sources, environment }, ABLE_CLIENT, PROJECT_FILES);
  return listed;
});
