import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Control } from "../../../protocol/Reports.ts";
import type { RpcError } from "../../../protocol/Transport.ts";
import type { Config, Sources } from "../../config/Config.ts";
import { openControlSocket } from "../../gateway/daemon/ControlSocket.ts";
import * as KeptSessions from "../../gateway/daemon/KeptSessions.ts";
import { DaemonTiming } from "../../gateway/daemon/Timing.ts";
import type { Runtime } from "../../runtime/Runtime.ts";
import type { ServedView } from "../../runtime/View.ts";
import { currentConfig } from "../../views/ConfigWatch.ts";
import { answerControl } from "../control/Control.ts";
import { DASHBOARD_SESSION, type Source } from "./Source.ts";

/** The runtime of `serve --http`, for the dashboard in its process. */
export const ownSource = Effect.fnUntraced(function* (
  view: ServedView,
  config: Config,
  sources: Sources,
  /** In a cluster: the control of all nodes, once this one has joined. */
  wider: () => Control<RpcError> | undefined = () => undefined,
): Effect.fn.Return<
  Source & { readonly ownControl: Control<RpcError> },
  never,
  Runtime | Scope.Scope
> {
  const { cwd, folders } = sources;
  const timing = yield* DaemonTiming;
  const keptSessions = yield* KeptSessions.make();
  const ownControl = yield* answerControl({ release: keptSessions.release, isKept: () => true });
  const control: Control<RpcError> = (method, params) => (wider() ?? ownControl)(method, params);
  // So that the counts are from the start, and not from the first scrape.
  yield* Effect.orDie(control("metrics", {}));
  yield* openControlSocket(folders.state, control);
  const holder = { session: DASHBOARD_SESSION, cwd, place: "", edition: "", variant: "" };
  return {
    ownControl,
    host: "http",
    stateFolder: folders.state,
    control,
    config: currentConfig(config, sources),
    offered: Effect.map(view.capabilities, (all) =>
      all.map(({ name, state, error, isLent }) => ({
        name,
        state,
        error,
        kind: isLent ? "lent" : "server",
      })),
    ),
    view: Effect.map(
      keptSessions.attach({ ...holder, lease: timing.commandLease }, Effect.void),
      ({ continuity }) =>
        view.seenBy({ sessionId: DASHBOARD_SESSION, continuity, caller: () => undefined }),
    ),
  };
});
