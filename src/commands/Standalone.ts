import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { hostLayer } from "../layers/Host.ts";
import { userFolders } from "../native/UserFolders.ts";
import { asSentence, nearest } from "../protocol/Wording.ts";
import { type Config, loadConfig, type Sources } from "../services/config/Config.ts";
import { openConfigured } from "../services/configured/ConfiguredView.ts";
import { Belay, joinView } from "../services/runtime/Belay.ts";
import { doubtRule } from "../services/runtime/Policy.ts";
import { Runtime } from "../services/runtime/Runtime.ts";
import { CommandFailed, ExitCode, wrongUsage } from "./Failure.ts";
import { warn } from "./Terminal.ts";

/** `asked` ends when the process is told to stop. */
export class Shutdown extends Context.Service<Shutdown, { readonly asked: Effect.Effect<void> }>()(
  "belay/Shutdown",
) {}

/** For work that sends no call, and so can simply be dropped on a signal. */
export const unlessStopped = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | CommandFailed, R | Shutdown> =>
  Effect.raceFirst(
    work,
    Effect.flatMap(Shutdown, ({ asked }) =>
      Effect.andThen(
        asked,
        new CommandFailed({ exitCode: ExitCode.notSent, message: "Stopped. Nothing was sent." }),
      ),
    ),
  );

export const sourcesHere = (named: string | undefined): Sources => ({
  named,
  folders: userFolders(),
  cwd: process.cwd(),
  environment: process.env,
});

/** Reads this process's configuration, and prints its warnings. */
export const readConfig = Effect.fnUntraced(function* (flags: {
  readonly config: string | undefined;
}) {
  const sources = sourcesHere(flags.config);
  const config = yield* Effect.mapError(Effect.fromResult(loadConfig(sources)), ({ message }) =>
    wrongUsage(message),
  );
  config.warnings.forEach(warn);
  for (const rule of config.policy) {
    const doubt = doubtRule(rule, [...config.servers.keys(), ...config.skipped.keys()]);
    if (doubt !== undefined)
      warn(`The policy rule "${rule.tools}" seems to match nothing: ${doubt}.`);
  }
  return { config, sources };
});

/** Runs `work` on a runtime in this process, which is closed however the work ends. */
export const runHere = <A, E, R>(
  config: Config,
  sources: Sources,
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, Exclude<R, Belay>> =>
  Effect.gen(function* () {
    const runtime = yield* Runtime;
    const view = yield* openConfigured(config, sources);
    const close = Effect.catch(runtime.close, ({ message }) => Effect.sync(() => warn(message)));
    return yield* Effect.ensuring(
      Effect.provideService(work, Belay, joinView(view, runtime)),
      close,
    );
  }).pipe(Effect.scoped, Effect.provide(hostLayer(sources.folders))) as Effect.Effect<
    A,
    E,
    Exclude<R, Belay>
  >;

/** For a command that never needs the daemon. */
export const standalone = Effect.fnUntraced(function* <A, R>(
  flags: { readonly config: string | undefined },
  command: (config: Config) => Effect.Effect<A, CommandFailed, R>,
) {
  const { config, sources } = yield* readConfig(flags);
  return yield* runHere(config, sources, unlessStopped(command(config)));
});

/** Fails with what the configuration says, if it does not have this server ready to run. */
export const requireServer = (config: Config, name: string): Effect.Effect<void, CommandFailed> => {
  const server = config.servers.get(name);
  if (server !== undefined && Result.isSuccess(server)) return Effect.void;
  if (server !== undefined)
    return Effect.fail(
      wrongUsage(`"${name}" is wrongly configured: ${asSentence(server.failure)}`),
    );
  const skipped = config.skipped.get(name);
  if (skipped !== undefined)
    return Effect.fail(wrongUsage(`"${name}" is turned off in ${config.path}: ${skipped}.`));
  const near = nearest(name, config.servers.keys());
  const hint = near === undefined ? describeServers(config) : `Did you mean "${near}"?`;
  return Effect.fail(wrongUsage(`There is no server "${name}". ${hint}`));
};

export const describeServers = ({ servers, path }: Config): string =>
  servers.size === 0
    ? `No servers are configured: add some under "mcpServers" in ${path}, or pass --config FILE.`
    : `The servers are: ${[...servers.keys()].join(", ")}.`;
