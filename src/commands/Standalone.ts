import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { Timing } from "../actor/Timing.ts";
import { configuredLayer } from "../layers/Configured.ts";
import { userFolders } from "../native/UserFolders.ts";
import { asSentence, nearest } from "../protocol/Wording.ts";
import { type Config, loadConfig } from "../services/config/Config.ts";
import { Belay } from "../services/runtime/Belay.ts";
import { CommandFailed, ExitCode, wrongUsage } from "./Failure.ts";
import { warn } from "./Terminal.ts";

/** `asked` ends when the process is told to stop. */
export class Shutdown extends Context.Service<Shutdown, { readonly asked: Effect.Effect<void> }>()(
  "belay/Shutdown",
) {}

/** Runs a command on a runtime of its own, which is closed however the command ends. */
export const standalone = Effect.fnUntraced(function* <A, R>(
  flags: { readonly config: string | undefined },
  command: (config: Config) => Effect.Effect<A, CommandFailed, R>,
) {
  const folders = userFolders();
  const sources = {
    named: flags.config,
    folders,
    cwd: process.cwd(),
    environment: process.env,
  };
  const config = yield* Effect.mapError(Effect.fromResult(loadConfig(sources)), ({ message }) =>
    wrongUsage(message),
  );
  config.warnings.forEach(warn);

  return yield* Effect.gen(function* () {
    const belay = yield* Belay;
    const { asked } = yield* Shutdown;
    const timing = yield* Timing;
    // Closing settles the command's call, so the command itself can say how far the call got.
    const stopped = asked.pipe(
      Effect.andThen(Effect.catch(belay.close, ({ message }) => Effect.sync(() => warn(message)))),
      Effect.andThen(Effect.sleep(timing.interrupt)),
      Effect.andThen(
        new CommandFailed({
          exitCode: ExitCode.unknown,
          message: "Stopped before the command had ended.",
        }),
      ),
    );
    return yield* Effect.raceFirst(command(config), stopped);
  }).pipe(
    Effect.provide(configuredLayer(config, folders.cache)),
    Effect.catchTag("InvalidDefinition", ({ message }) => Effect.fail(wrongUsage(message))),
  );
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
