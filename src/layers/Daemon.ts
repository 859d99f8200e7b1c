import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { UserFolders } from "../native/files/UserFolders.ts";
import { DaemonUnreachable } from "../protocol/Daemon.ts";
import { runDaemon } from "../services/gateway/daemon/Daemon.ts";
import { hostLayer } from "./Host.ts";

export class Daemon extends Context.Service<Daemon, { readonly hasServed: boolean }>()(
  "belay/Daemon",
) {
  /** `belay daemon run`. Building it takes until the daemon has stopped, or has given way to another. */
  static layer(
    folders: UserFolders,
    until: Effect.Effect<void>,
  ): Layer.Layer<Daemon, DaemonUnreachable> {
    const run = Effect.all({ hasServed: runDaemon(folders.state, until) });
    return Layer.provide(Layer.effect(Daemon, run), hostLayer(folders));
  }
}
