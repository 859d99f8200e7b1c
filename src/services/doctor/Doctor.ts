import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import { Processes } from "../../native/Processes.ts";
import { type CapabilityConfig, type Config, loadConfig, type Sources } from "../config/Config.ts";
import { Runtime } from "../runtime/Runtime.ts";
import { checkBrowser, checkDesktop, checkStop } from "./BuiltIns.ts";
import { checkConfiguration } from "./Configuration.ts";
import { about, type Finding } from "./Finding.ts";
import { checkDaemon, checkFolders, checkNode } from "./Machine.ts";
import { checkServer } from "./Servers.ts";

/** Each may be a process that is starting. */
const CHECKS_AT_ONCE = 8;

type Examination = Effect.Effect<ReadonlyArray<Finding>, never, Runtime | Processes>;

const checkEntry = (
  name: string,
  entry: Result.Result<CapabilityConfig, string>,
  config: Config,
  sources: Sources,
): Examination => {
  if (Result.isFailure(entry)) {
    const fix = 'Correct that, or turn the entry off with "enabled": false.';
    return Effect.succeed([about("configuration", name).fault(entry.failure, fix)]);
  }
  const server = entry.success;
  if (!("builtIn" in server)) return checkServer(name, server, config, sources);
  return server.builtIn === "browser"
    ? checkBrowser(server.options, sources)
    : checkDesktop(server, config, sources);
};

/**
 * Tries everything that a configuration describes, in processes of its own, and stores nothing.
 * `underWay` holds the names of what is being tried.
 */
export const examine = (
  sources: Sources,
  underWay: Set<string>,
): Effect.Effect<ReadonlyArray<Finding>> =>
  Effect.gen(function* () {
    const loaded = loadConfig(sources);
    const config = Result.getOrUndefined(loaded);
    const entries = Array.from(config?.servers ?? []);
    const hasBuiltIn = entries.some(
      ([, entry]) => Result.isSuccess(entry) && "builtIn" in entry.success,
    );
    const examinations: ReadonlyArray<readonly [string, Examination]> = [
      ["the daemon", checkDaemon(sources.folders)],
      ...(config === undefined
        ? []
        : entries.map(
            ([name, entry]) => [name, checkEntry(name, entry, config, sources)] as const,
          )),
    ];
    const found = yield* Effect.forEach(
      examinations,
      ([name, examination]) =>
        Effect.acquireUseRelease(
          Effect.sync(() => underWay.add(name)),
          () => examination,
          () => Effect.sync(() => underWay.delete(name)),
        ),
      { concurrency: CHECKS_AT_ONCE },
    );
    return [
      checkNode(),
      ...checkConfiguration(loaded, sources),
      ...checkFolders(sources.folders),
      ...found.flat(),
      ...(hasBuiltIn ? checkStop(sources.folders) : []),
    ];
  }).pipe(Effect.provide(Layer.merge(Runtime.layer, Processes.layer)));
