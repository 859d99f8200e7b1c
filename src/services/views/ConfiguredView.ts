import { existsSync } from "node:fs";
import * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { oncePerTick } from "../../internal/Ticks.ts";
import { stopFileIn } from "../../native/files/StopFile.ts";
import { userFolders } from "../../native/files/UserFolders.ts";
import { noteSecret } from "../../native/KnownSecrets.ts";
import { Limits, limitsWith } from "../../protocol/Limits.ts";
import { pinned } from "../access/pins/Pinned.ts";
import { mcpServer, unavailableServer } from "../capabilities/mcp/McpProvider.ts";
import { ClientEnvironment } from "../config/ClientEnvironment.ts";
import type { CapabilityConfig, Config, Sources } from "../config/Config.ts";
import { credentialsInherited } from "../config/Credentials.ts";
import { admits, policiesOf } from "../config/Profiles.ts";
import { builtInOf, toolModeNamed } from "../config/Registry.ts";
import type { Capability } from "../runtime/Capability.ts";
import { Runtime, type ViewOptions } from "../runtime/Runtime.ts";
import type { ServedView } from "../runtime/View.ts";

/** The parts of a configuration that a view needs. */
export interface Settings extends Pick<
  Config,
  "servers" | "policy" | "profiles" | "profile" | "limits" | "preferences" | "lineage" | "secrets"
> {
  /** Capabilities that no file describes, such as those that lenders offer. */
  readonly lent?: ReadonlyArray<Capability> | undefined;
}

/** Given each edition of a configuration, says where each of its capabilities runs. By default here. */
export class Placement extends Context.Reference<
  (config: Settings) => (capability: Capability) => Capability
>("belay/Placement", { defaultValue: () => () => (capability) => capability }) {}

export interface Options extends Pick<ViewOptions<never>, "onStatus" | "superseded"> {
  /** An app's own capabilities, beside those of the file. */
  readonly capabilities?: ReadonlyArray<Capability> | undefined;
  /** Its calls come from another belay, which has judged them and records them. */
  readonly isRelayed?: boolean | undefined;
}

const toCapability = (name: string, server: CapabilityConfig, project: string): Capability =>
  "builtIn" in server
    ? builtInOf(server).make(server.options)
    : mcpServer({
        ...server,
        name,
        project,
        connectTimeout: server.connectTimeoutMs,
        callTimeout: server.callTimeoutMs,
        idleTimeout: server.idleTimeoutMs === 0 ? Duration.infinity : server.idleTimeoutMs,
      });

/** Opens what a configuration describes, for the client whose sources it was read from. */
export const openConfigured = (
  config: Settings,
  { environment, cwd }: Pick<Sources, "environment" | "cwd">,
  options: Options = {},
): Effect.Effect<ServedView, never, Runtime | Scope.Scope> =>
  Effect.gen(function* () {
    const runtime = yield* Runtime;
    const place = (yield* Placement)(config);
    const own = (options.capabilities ?? []).filter(({ name }) => admits(config.profile, name));
    // An edit of the file must not take an app's own capability away.
    const servers = [...config.servers].filter(([name]) => !own.some((each) => each.name === name));
    const configured = servers.map(([name, server]) =>
      Result.isSuccess(server)
        ? place(toCapability(name, server.success, cwd))
        : unavailableServer(name, server.failure),
    );
    // In the daemon, these were read by another process.
    [...credentialsInherited(environment), ...config.secrets].forEach(noteSecret);
    if (options.isRelayed === true)
      return yield* runtime.open({ ...options, capabilities: configured });

    const lent = (config.lent ?? [])
      .filter(({ name }) => admits(config.profile, name))
      .map((capability) => ({ ...capability, isLent: true }));
    const { toolMode, pinTools, results } = config.preferences;
    const stopFile = stopFileIn(userFolders().state);
    return yield* runtime.open({
      ...options,
      capabilities: [...configured, ...lent]
        .map((capability) =>
          pinTools === true ? pinned(capability, config.servers.get(capability.name)) : capability,
        )
        .concat(own)
        .map((capability): Capability => ({
          ...capability,
          toolPrefix: config.profile.toolPrefix ?? capability.toolPrefix,
          isOnlyForReading: config.profile.readOnly,
        })),
      policies: policiesOf(config),
      presentation: {
        toolMode: toolMode === "search" ? toolMode : toolModeNamed(toolMode),
        maxInlineBytes: results?.maxInlineBytes,
      },
      // A state folder that cannot be read must not cost a client the servers that it could run itself.
      isStopped: oncePerTick(() => existsSync(stopFile)),
      observed: { cwd, environment, settings: config.preferences },
    });
  }).pipe(
    Effect.provideService(Limits, limitsWith(config.limits)),
    Effect.provideService(ClientEnvironment, { ...environment, ...config.lineage }),
    // Reading the configuration has already ruled out names that are empty, the same or too many.
    Effect.orDie,
  );
