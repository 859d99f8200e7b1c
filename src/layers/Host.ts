import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { UserFolders } from "../native/files/UserFolders.ts";
import { Limits, limitsWith } from "../protocol/Limits.ts";
import { approvalBrokerLayer } from "../services/access/ApprovalBroker.ts";
import { CatalogCache } from "../services/capabilities/mcp/CatalogCache.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import { exposeRuntime } from "../services/gateway/daemon/ControlSocket.ts";
import { Journal } from "../services/observers/journal/Journal.ts";
import { Telemetry } from "../services/observers/telemetry/Telemetry.ts";
import { Belay, makeBelay } from "../services/runtime/Belay.ts";
import type { ObserverSource } from "../services/runtime/CallObserver.ts";
import type { Capability } from "../services/runtime/Capability.ts";
import { Runtime } from "../services/runtime/Runtime.ts";
import { followEdits } from "../services/views/ConfigWatch.ts";
import { openReloading } from "../services/views/ReloadingView.ts";

/** What a process needs to run configurations, be it the daemon or a standalone command. */
export const hostLayer = (
  { state, cache }: UserFolders,
  observers: ReadonlyArray<Effect.Effect<ObserverSource>> = [],
): Layer.Layer<Runtime> =>
  Runtime.layerWith<Journal | Telemetry>([Journal, Telemetry, ...observers]).pipe(
    Layer.provide([
      Journal.layer({ stateFolder: state }),
      Telemetry.layer,
      approvalBrokerLayer(state),
    ]),
    Layer.merge(CatalogCache.layer(join(cache, "catalogs"))),
  );

export const closeRuntime: Effect.Effect<void, never, Runtime> = Runtime.use(
  ({ closeQuietly }) => closeQuietly,
);

/** A configuration as `Belay`. It follows the edits of its files. */
export const configuredLayer = (
  config: Config,
  sources: Sources,
  warn: (message: string) => void,
  capabilities?: ReadonlyArray<Capability>,
): Layer.Layer<Belay, never, Runtime> =>
  Layer.effect(
    Belay,
    Effect.gen(function* () {
      const view = yield* openReloading(config, sources, warn, { capabilities });
      yield* Effect.forkScoped(followEdits(config, sources, { ...view, warn }), {
        startImmediately: true,
      });
      // Sessions are released before the view's capabilities close.
      yield* Effect.addFinalizer(() => closeRuntime);
      return yield* makeBelay(view);
    }),
  ).pipe(Layer.provideMerge(Layer.succeed(Limits, limitsWith(config.limits))));

/** A configuration that runs wholly in this process, where commands such as `belay status` reach it. */
export const standaloneLayer = (
  config: Config,
  sources: Sources,
  warn: (message: string) => void,
  own: {
    readonly capabilities?: ReadonlyArray<Capability>;
    readonly observers?: ReadonlyArray<Effect.Effect<ObserverSource>>;
  } = {},
): Layer.Layer<Belay> =>
  configuredLayer(config, sources, warn, own.capabilities).pipe(
    Layer.provide(Layer.effectDiscard(exposeRuntime(sources.folders.state, sources.cwd))),
    Layer.provide(hostLayer(sources.folders, own.observers)),
  );
