import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { UserFolders } from "../native/UserFolders.ts";
import { BrowserPool } from "../services/browser/chromium/BrowserPool.ts";
import { deskLayer } from "../services/control/Desk.ts";
import { WorkerPool } from "../services/desktop/WorkerPool.ts";
import { Journal } from "../services/journal/Journal.ts";
import { CatalogCache } from "../services/mcp/CatalogCache.ts";
import { ServerPool } from "../services/mcp/ServerPool.ts";
import { Runtime } from "../services/runtime/Runtime.ts";
import { Telemetry } from "../services/telemetry/Telemetry.ts";

/** What a process needs to run configurations, be it the daemon or a standalone command. */
export const hostLayer = (folders: UserFolders): Layer.Layer<Runtime | ServerPool> =>
  Layer.mergeAll(
    Layer.provide(Runtime.layer, deskLayer(folders.state)),
    ServerPool.layer,
    WorkerPool.layer,
    BrowserPool.layer,
    CatalogCache.layer(join(folders.cache, "catalogs")),
    // These close last, so that they hear of the calls that closing cuts short.
  ).pipe(Layer.provideMerge(Layer.merge(Journal.layer(folders.state), Telemetry.layer)));

/** For a command that is ending: what cannot be freed is only a warning. */
export const closeRuntime: Effect.Effect<void, never, Runtime> = Runtime.use(({ close }) =>
  Effect.catch(close, ({ message }) => Effect.logWarning(message)),
);
