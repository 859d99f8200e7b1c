import { join } from "node:path";
import * as Duration from "effect/Duration";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import type { InvalidDefinition } from "../protocol/Errors.ts";
import { Limits } from "../protocol/Limits.ts";
import type { Config } from "../services/config/Config.ts";
import type { ServerConfig } from "../services/config/ServerConfig.ts";
import { CatalogCache } from "../services/mcp/CatalogCache.ts";
import { mcpServer, unavailableServer } from "../services/mcp/McpServer.ts";
import { Belay } from "../services/runtime/Belay.ts";
import type { Capability } from "../services/runtime/Capability.ts";

const toCapability = (name: string, server: ServerConfig): Capability =>
  mcpServer({
    ...server,
    name,
    connectTimeout: server.connectTimeoutMs,
    callTimeout: server.callTimeoutMs,
    idleTimeout: server.idleTimeoutMs === 0 ? Duration.infinity : server.idleTimeoutMs,
  });

/** The runtime that a configuration file describes. */
export const configuredLayer = (
  config: Config,
  cacheFolder: string,
): Layer.Layer<Belay, InvalidDefinition> => {
  const capabilities = Array.from(config.servers, ([name, server]) =>
    Result.isSuccess(server)
      ? toCapability(name, server.success)
      : unavailableServer(name, server.failure),
  );
  return Belay.layer({ capabilities, policy: config.policy }).pipe(
    Layer.provide(CatalogCache.layer(join(cacheFolder, "catalogs"))),
    Layer.provideMerge(Limits.layer(config.limits)),
  );
};
