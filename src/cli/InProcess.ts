import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { closeRuntime, hostLayer } from "../layers/Host.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import { Runtime } from "../services/runtime/Runtime.ts";
import type { ServedView } from "../services/runtime/View.ts";
import { openConfigured } from "../services/views/ConfiguredView.ts";

/** Runs `work` on a runtime in this process, which is closed however the work ends. */
export const runInProcess = <A, E, R>(
  config: Config,
  sources: Sources,
  work: (view: ServedView) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, Exclude<Exclude<R, Scope.Scope>, Runtime>> =>
  Effect.flatMap(openConfigured(config, sources), (view) =>
    Effect.ensuring(work(view), closeRuntime),
  ).pipe(Effect.scoped, Effect.provide(hostLayer(sources.folders)));
