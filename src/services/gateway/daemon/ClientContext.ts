import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import { sha256 } from "../../../internal/Digest.ts";
import type { ClientContext } from "../../../protocol/Daemon.ts";
import { environmentKey, UMASK } from "../../capabilities/mcp/Environment.ts";
import {
  type CapabilityConfig,
  type Config,
  loadConfig,
  type Sources,
} from "../../config/Config.ts";
import type { Settings } from "../../views/ConfiguredView.ts";
import { canBeReadAgain, fingerprint } from "../../views/ConfigWatch.ts";

type Sent = Omit<Settings, "servers"> & {
  readonly servers: ReadonlyArray<readonly [string, CapabilityConfig | string]>;
};

// The client reads its own files. In the daemon, one that blocks would hold up every client.

export const packSettings = (config: Config): Sent => ({
  ...Struct.pick(config, [
    "policy",
    "profiles",
    "profile",
    "limits",
    "preferences",
    "lineage",
    "secrets",
  ]),
  servers: Array.from(config.servers, ([name, server]) => [name, Result.merge(server)]),
});

/** Unpacks settings without validation, since both ends are the same build. */
export const unpackSettings = (packed: unknown): Settings => {
  const { servers, ...rest } = packed as Sent;
  const unpacked = servers.map(
    ([name, server]) =>
      [name, typeof server === "string" ? Result.fail(server) : Result.succeed(server)] as const,
  );
  return { ...rest, servers: new Map<string, Result.Result<CapabilityConfig, string>>(unpacked) };
};

/** All that the daemon needs to run a client's servers as the client would. */
export const handOver = (
  config: Config,
  sources: Sources,
  umask = process.umask().toString(8),
): ClientContext => {
  const settings = packSettings(config);
  const environment = { ...sources.environment, [UMASK]: umask } as Record<string, string>;
  const { named, profile, folders } = sources;
  return {
    settings,
    environment,
    cwd: sources.cwd,
    place: JSON.stringify([config.path, sources.cwd]),
    edition: fingerprint(config),
    files: config.files,
    sources: { named, profile, folders },
    variant: sha256(JSON.stringify([settings, environmentKey(environment)])),
  };
};

/** What the same client would hand over now. Undefined if its files are as they were, or cannot be used. */
export const handOverAgain = (earlier: ClientContext): ClientContext | undefined => {
  if (fingerprint(earlier) === earlier.edition || !canBeReadAgain(earlier)) return undefined;
  const { cwd, environment } = earlier;
  const sources = { named: undefined, ...earlier.sources, cwd, environment };
  const config = Result.getOrUndefined(loadConfig(sources));
  return config && handOver(config, sources, environment[UMASK]);
};
