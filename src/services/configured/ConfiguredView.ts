import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { noteSecret } from "../../native/KnownSecrets.ts";
import { Limits, limitsWith } from "../../protocol/Limits.ts";
import { browser } from "../browser/BrowserCapability.ts";
import type { BuiltInConfig } from "../config/BuiltIns.ts";
import type { CapabilityConfig, Config, Sources } from "../config/Config.ts";
import { credentialsInherited } from "../config/Credentials.ts";
import { desktop } from "../desktop/DesktopCapability.ts";
import { journalWitnesses } from "../journal/Recorder.ts";
import { ClientEnvironment } from "../mcp/Environment.ts";
import { mcpServer, unavailableServer } from "../mcp/McpServer.ts";
import { pinned } from "../pins/Pinned.ts";
import type { Capability } from "../runtime/Capability.ts";
import { Runtime, type ViewOptions } from "../runtime/Runtime.ts";
import type { ServedView } from "../runtime/View.ts";
import { telemetryWitnesses } from "../telemetry/Telemetry.ts";

/** What is left of a configuration once it has been read. */
export interface Settings extends Pick<
  Config,
  "servers" | "policy" | "limits" | "preferences" | "lineage" | "secrets"
> {
  /** Capabilities that no file describes, such as those that lenders offer. */
  readonly guests?: ReadonlyArray<Capability> | undefined;
}

const toBuiltIn = (config: BuiltInConfig): Capability =>
  config.builtIn === "desktop" ? desktop(config.options) : browser(config.options);

const toCapability = (name: string, server: CapabilityConfig): Capability =>
  "builtIn" in server
    ? toBuiltIn(server)
    : mcpServer({
        ...server,
        name,
        connectTimeout: server.connectTimeoutMs,
        callTimeout: server.callTimeoutMs,
        idleTimeout: server.idleTimeoutMs === 0 ? Duration.infinity : server.idleTimeoutMs,
      });

/** Opens what a configuration describes, for the client whose sources it was read from. */
export const openConfigured = (
  config: Settings,
  { environment }: Pick<Sources, "environment">,
  options: Pick<ViewOptions<never>, "onStatus" | "superseded"> = {},
): Effect.Effect<ServedView, never, Runtime | Scope.Scope> => {
  const configured = Array.from(config.servers, ([name, server]) =>
    Result.isSuccess(server)
      ? toCapability(name, server.success)
      : unavailableServer(name, server.failure),
  );
  const guests = (config.guests ?? []).map((guest) => ({ ...guest, isLent: true }));
  const { toolMode, pinTools } = config.preferences;
  const capabilities = [...configured, ...guests].map((capability) =>
    pinTools === true ? pinned(capability, config.servers.get(capability.name)) : capability,
  );
  return Effect.gen(function* () {
    // In the daemon, these were read by another process.
    [...credentialsInherited(environment), ...config.secrets].forEach(noteSecret);
    const witnesses = [
      ...(yield* journalWitnesses(config.preferences.journal)),
      ...(yield* telemetryWitnesses(environment)),
    ];
    const runtime = yield* Runtime;
    return yield* runtime.open({
      ...options,
      capabilities,
      policy: config.policy,
      toolMode,
      witnesses,
    });
  }).pipe(
    Effect.provideService(Limits, limitsWith(config.limits)),
    Effect.provideService(ClientEnvironment, { ...environment, ...config.lineage }),
    // Reading the configuration has already ruled out names that are empty, the same or too many.
    Effect.orDie,
  );
};
