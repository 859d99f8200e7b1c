import { join } from "node:path";
import * as Layer from "effect/Layer";
import type { UserFolders } from "../native/UserFolders.ts";
import { BrowserPool } from "../services/browser/chromium/BrowserPool.ts";
import { WorkerPool } from "../services/desktop/WorkerPool.ts";
import { CatalogCache } from "../services/mcp/CatalogCache.ts";
import { ServerPool } from "../services/mcp/ServerPool.ts";
import { Runtime } from "../services/runtime/Runtime.ts";

/** What a process needs to run configurations, be it the daemon or a standalone command. */
export const hostLayer = (folders: UserFolders): Layer.Layer<Runtime | ServerPool> =>
  Layer.mergeAll(
    Runtime.layer,
    ServerPool.layer,
    WorkerPool.layer,
    BrowserPool.layer,
    CatalogCache.layer(join(folders.cache, "catalogs")),
  );
