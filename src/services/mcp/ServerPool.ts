import * as Context from "effect/Context";
import * as Layer from "effect/Layer";
import * as Pool from "../../actor/Pool.ts";
import type { SharedServer } from "./SharedServer.ts";

/** Lets configurations that define a server alike share it. Without this service none is shared. */
export class ServerPool extends Context.Service<ServerPool, Pool.Pool<SharedServer>>()(
  "belay/ServerPool",
) {
  static readonly layer = Layer.sync(this, Pool.make<SharedServer>);
}
