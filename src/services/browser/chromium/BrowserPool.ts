import * as Context from "effect/Context";
import * as Layer from "effect/Layer";
import * as Pool from "../../../actor/Pool.ts";
import type { SharedBrowser } from "./SharedBrowser.ts";

/** Lets views with equal launch settings share a browser. Without this service each has its own. */
export class BrowserPool extends Context.Service<BrowserPool, Pool.Pool<SharedBrowser>>()(
  "belay/BrowserPool",
) {
  static readonly layer = Layer.sync(this, Pool.make<SharedBrowser>);
}
