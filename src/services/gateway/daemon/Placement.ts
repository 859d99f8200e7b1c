import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import type { EntryPoint } from "../../../native/process/DaemonProcess.ts";
import { BeforeStart } from "../../capabilities/mcp/Instance.ts";
import type { CapabilityConfig, Config } from "../../config/Config.ts";
import type { Capability } from "../../runtime/Capability.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import type { Placement } from "../../views/ConfiguredView.ts";
import { askOver, findAwakeDaemon, introduce, joinDaemon } from "./Client.ts";
import { handOver } from "./ClientContext.ts";
import * as DaemonSession from "./DaemonSession.ts";
import { relayed } from "./RelayedCapability.ts";
import { packCaller } from "./Relaying.ts";
import { DaemonTiming } from "./Timing.ts";

export interface Placing {
  readonly placement: typeof Placement.Service;
  /** Leaves it to the daemon to list these servers, so that the next session finds them in the cache. */
  readonly finishListing: (
    names: ReadonlyArray<string>,
    caller: ClientHandle | undefined,
  ) => Effect.Effect<void, never, EntryPoint>;
}

const only = (
  config: Config,
  isWanted: (name: string, server: CapabilityConfig) => boolean,
): Config => ({
  ...config,
  servers: new Map(
    [...config.servers].filter(
      ([name, server]) => Result.isSuccess(server) && isWanted(name, server.success),
    ),
  ),
});

const briefly = <R>(work: Effect.Effect<unknown, unknown, R>): Effect.Effect<void, never, R> =>
  Effect.flatMap(DaemonTiming, ({ control }) => Effect.ignore(Effect.timeout(work, control)));

const listingSession = (server: string): string => `listing-${server}`;

/** Stops the daemon's copy that was started only to list, which may hold a port or a lock that this session needs. */
const endListing = Effect.fnUntraced(
  function* (stateFolder: string, server: string) {
    const daemon = yield* findAwakeDaemon(stateFolder);
    const transport = daemon && (yield* introduce(daemon, { intent: "control" }));
    if (transport !== undefined)
      yield* (yield* askOver(transport)).ask("release", { name: listingSession(server) });
  },
  Effect.scoped,
  briefly,
);

/** Gives the daemon what is shared or outlives this connection. All else runs in this process. */
export const make = Effect.fnUntraced(function* (
  initial: Config,
  options: DaemonSession.Options,
): Effect.fn.Return<Placing, never, Scope.Scope | EntryPoint> {
  const { isNamed, sources } = options;
  const daemon = yield* DaemonSession.make(initial, options);
  let config = initial;

  return {
    placement: (settings) => {
      config = { ...config, ...settings };
      const held = only(
        config,
        (_name, server) => isNamed || "builtIn" in server || server.isolation === "shared",
      );
      daemon.configure(held);
      return (capability) => {
        const server = held.servers.get(capability.name);
        if (server !== undefined && Result.isSuccess(server))
          return relayed(capability, server.success, daemon, {
            project: sources.cwd,
            isPinned: config.preferences.pinTools === true,
          });
        const open: Capability["open"] = (host) =>
          Effect.provideService(capability.open(host), BeforeStart, (name) =>
            endListing(sources.folders.state, name),
          );
        return { ...capability, open };
      };
    },
    finishListing: (names, caller) => {
      const handOverOne = (name: string): Effect.Effect<unknown, unknown, EntryPoint> => {
        const unfinished = only(config, (each, server) => each === name && !("builtIn" in server));
        if (unfinished.servers.size === 0 || daemon.isStandalone()) return Effect.void;
        return Effect.scoped(
          joinDaemon(sources.folders.state, {
            intent: "list",
            session: listingSession(name),
            client: handOver(unfinished, sources),
            caller: packCaller(caller),
          }),
        );
      };
      return briefly(Effect.forEach(names, handOverOne));
    },
  };
});
