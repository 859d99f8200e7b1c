import { Effect, Exit, Layer, Logger, Scope } from "effect";
import { onTestFinished } from "vitest";
import { Timing } from "../../../../../src/index.ts";
import { openReloading } from "../../../../../src/services/views/ReloadingView.ts";
import * as LendingHost from "../../../../../src/services/integrations/lending/host/LendingHost.ts";
import { Runtime } from "../../../../../src/services/runtime/Runtime.ts";

/** Builds `layer` for the length of a test, and keeps what is logged. */
export const embed = async (layer, timing = {}) => {
  const scope = Scope.makeUnsafe();
  const logs = [];
  const logger = Logger.layer([Logger.make(({ message }) => logs.push(String(message)))]);
  const all = Layer.provideMerge(layer, Layer.merge(logger, Timing.layer(timing)));
  const context = await Effect.runPromise(Layer.buildWithScope(all, scope));
  const inner = Scope.forkUnsafe(scope);
  const close = () => Effect.runPromise(Scope.close(scope, Exit.void));
  onTestFinished(close);
  const run = (effect) => Effect.runPromiseWith(context)(Scope.provide(effect, inner));
  return { run, logs, close };
};

/** A host in this process, with no capability of its own. */
export const embeddedHost = async (timing) => {
  const app = await embed(Runtime.layer, timing);
  const settings = {
    servers: new Map(),
    policy: [],
    profiles: {},
    profile: {},
    limits: {},
    preferences: {},
    lineage: {},
    secrets: [],
  };
  const view = await app.run(openReloading(settings, { environment: {} }, () => {}));
  return { ...app, view, host: await app.run(LendingHost.make(view, settings)) };
};
