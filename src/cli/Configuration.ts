import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence, nearest } from "../internal/Format.ts";
import { userFolders } from "../native/files/UserFolders.ts";
import { type Config, loadConfig, type Sources, warningsOf } from "../services/config/Config.ts";
import { type CommandFailed, wrongUsage } from "./Exit.ts";
import { warn } from "./render/Terminal.ts";

export const sourcesHere = (named: string | undefined): Sources => ({
  named,
  folders: userFolders(),
  cwd: process.cwd(),
  environment: process.env,
});

/** Reads this process's configuration, and prints its warnings. */
export const readConfig = Effect.fnUntraced(function* (flags: {
  readonly config: string | undefined;
  readonly profile?: string | undefined;
}) {
  const sources = { ...sourcesHere(flags.config), profile: flags.profile };
  const config = yield* Effect.mapError(Effect.fromResult(loadConfig(sources)), ({ message }) =>
    wrongUsage(message),
  );
  warningsOf(config).forEach(warn);
  return { config, sources };
});

/** Fails with what the configuration says, if it does not have this server ready to run. */
export const requireServer = (config: Config, name: string): Effect.Effect<void, CommandFailed> => {
  const server = config.servers.get(name);
  if (server !== undefined && Result.isSuccess(server)) return Effect.void;
  if (server !== undefined)
    return wrongUsage(`"${name}" is wrongly configured: ${asSentence(server.failure)}`);
  const skipped = config.skipped.get(name);
  if (skipped !== undefined)
    return wrongUsage(`"${name}" is turned off in ${config.path}: ${skipped}.`);
  if (config.names.includes(name)) return wrongUsage(`The profile leaves "${name}" out.`);
  const near = nearest(name, config.servers.keys());
  const hint = near === undefined ? describeServers(config) : `Did you mean "${near}"?`;
  return wrongUsage(`There is no server "${name}". ${hint}`);
};

export const describeServers = ({ servers, skipped, names, path }: Config): string =>
  servers.size > 0
    ? `The servers are: ${[...servers.keys()].join(", ")}.`
    : names.length > skipped.size
      ? `The profile leaves out every server: see "profiles" in ${path}.`
      : `No servers are configured: add some under "mcpServers" in ${path}, or pass --config FILE.`;
