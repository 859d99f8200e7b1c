import * as Context from "effect/Context";
import * as Layer from "effect/Layer";
import * as Pool from "../../actor/Pool.ts";
import type { Worker } from "./Worker.ts";

/** Lets the clients of one display share a worker. Without this service each has its own. */
export class WorkerPool extends Context.Service<WorkerPool, Pool.Pool<Worker>>()(
  "belay/WorkerPool",
) {
  static readonly layer = Layer.sync(this, Pool.make<Worker>);
}
