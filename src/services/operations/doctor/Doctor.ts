import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import { addUntilClosed } from "../../../internal/Collections.ts";
import { isStopped, stopFileIn } from "../../../native/files/StopFile.ts";
import type { UserFolders } from "../../../native/files/UserFolders.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { about, type Finding } from "../../../protocol/Finding.ts";
import { textOf } from "../../../protocol/Mcp.ts";
import type { BuiltInConfig, Doctor } from "../../config/BuiltIn.ts";
import {
  type CapabilityConfig,
  type Config,
  loadConfig,
  type Sources,
} from "../../config/Config.ts";
import { builtInOf } from "../../config/Registry.ts";
import { ProcessPool } from "../../runtime/ManagedProcess.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import { openConfigured } from "../../views/ConfiguredView.ts";
import { checkConfiguration } from "./Configuration.ts";
import { checkDaemon, checkFolders, checkNode } from "./Machine.ts";
import { checkServer } from "./Servers.ts";

/** How many checks run at once. Each may start a process. */
const CHECKS_AT_ONCE = 8;

type Examination = Effect.Effect<ReadonlyArray<Finding>, never, Runtime | Processes | ProcessPool>;

const checkBuiltIn = Effect.fnUntraced(function* (
  entry: BuiltInConfig,
  config: Config,
  sources: Sources,
) {
  const { builtIn: capability } = entry;
  const runtime = yield* Runtime;
  const options = { ...entry.options, includeTools: undefined, excludeTools: undefined };
  const servers = new Map([[capability, Result.succeed({ ...entry, options })]]);
  const tryTool: Doctor["tryTool"] = (tool) =>
    openConfigured({ ...config, servers, policy: [], preferences: {} }, sources).pipe(
      Effect.flatMap((view) => view.call({ sessionId: "doctor", capability, tool })),
      Effect.match({
        onFailure: ({ message }) => message,
        onSuccess: (result) => (result.isError === true ? textOf(result) : undefined),
      }),
      Effect.provideService(Runtime, runtime),
    );
  return yield* builtInOf(entry).check(options, {
    ...about(capability),
    environment: sources.environment,
    tryTool,
  });
}, Effect.scoped);

const checkStop = ({ state }: UserFolders): ReadonlyArray<Finding> =>
  isStopped(stopFileIn(state))
    ? [
        about("stop").fault(
          "The emergency stop is on, so no tool acts",
          "To lift it, run: belay resume",
        ),
      ]
    : [];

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
  return "builtIn" in server
    ? checkBuiltIn(server, config, sources)
    : checkServer(name, server, config, sources);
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
        Effect.scoped(Effect.andThen(addUntilClosed(underWay, name), examination)),
      { concurrency: CHECKS_AT_ONCE },
    );
    return [
      checkNode(),
      ...checkConfiguration(loaded, sources),
      ...checkFolders(sources.folders),
      ...found.flat(),
      ...checkStop(sources.folders),
    ];
  }).pipe(Effect.provide(Layer.mergeAll(Runtime.layer, Processes.layer, ProcessPool.layer)));
