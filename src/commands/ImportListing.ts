import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { LIST_KINDS } from "../protocol/Mcp.ts";
import { type Config, loadConfig, mainPath, type Sources } from "../services/config/Config.ts";
import { describeFileError } from "../services/config/TextFile.ts";
import { CatalogCache } from "../services/mcp/CatalogCache.ts";
import { reach } from "../services/mcp/ServerOptions.ts";
import { Belay } from "../services/runtime/Belay.ts";
import { runHere } from "./Here.ts";

const STARTS_AT_ONCE = 4;

/** How many tools a server has, or why that is not known. */
export type Listed = Result.Result<number, ReadonlyArray<string>>;

const cacheKeyOf = (config: Config, name: string, { environment }: Sources): unknown => {
  const server = config.servers.get(name);
  return server !== undefined && Result.isSuccess(server) && !("builtIn" in server.success)
    ? reach({ ...server.success, name }, environment).cacheKey
    : undefined;
};

const listOne = Effect.fnUntraced(function* (
  name: string,
  keys: { readonly tried: unknown; readonly here: unknown },
): Effect.fn.Return<Listed, never, Belay> {
  const belay = yield* Belay;
  const cache = yield* CatalogCache;
  const wanted = { capability: name };
  const dependsOnFolder = keys.here !== undefined && !isDeepStrictEqual(keys.here, keys.tried);
  const tools = yield* Effect.result(belay.list("tools", wanted));
  if (Result.isFailure(tools)) {
    const { failure } = tools;
    return Result.fail([
      `It could not be listed: ${failure._tag === "Unavailable" ? failure.reason : failure.message}`,
      ...(dependsOnFolder
        ? [`That was in an empty folder: "belay list ${name}" tries it in this one`]
        : []),
    ]);
  }
  yield* Effect.forEach(LIST_KINDS, (kind) => Effect.ignore(belay.list(kind, wanted)));
  if (dependsOnFolder) yield* cache.save(keys.here, yield* cache.load(keys.tried));
  return Result.succeed(tools.success.length);
});

/**
 * Starts each of the user's new servers once, so that a client's first list comes from the cache.
 * They start in an empty folder, because `npx` and `python -m` would run a project's code first.
 */
export const listImported = Effect.fnUntraced(function* (
  names: ReadonlyArray<string>,
  sources: Sources,
) {
  const { cache } = sources.folders;
  const empty = yield* Effect.acquireRelease(
    Effect.try({
      try: () => {
        mkdirSync(cache, { recursive: true, mode: 0o700 });
        return mkdtempSync(join(cache, "import-"));
      },
      catch: (error) => `${cache} cannot be written: ${describeFileError(error)}`,
    }),
    (folder) => Effect.ignore(Effect.try(() => rmSync(folder, { recursive: true }))),
  );
  const loadIn = (cwd: string): Effect.Effect<Config, string> =>
    Effect.mapError(
      Effect.fromResult(loadConfig({ ...sources, named: mainPath(sources), cwd })),
      ({ message }) => message,
    );
  const [tried, here] = [yield* loadIn(empty), yield* loadIn(sources.cwd)];
  const list = (name: string): Effect.Effect<readonly [string, Listed], never, Belay> =>
    listOne(name, {
      tried: cacheKeyOf(tried, name, sources),
      here: cacheKeyOf(here, name, sources),
    }).pipe(Effect.map((listed) => [name, listed]));
  return new Map(
    yield* runHere(tried, sources, () =>
      Effect.forEach(names, list, { concurrency: STARTS_AT_ONCE }),
    ),
  );
}, Effect.scoped);
