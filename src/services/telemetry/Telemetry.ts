import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as RcMap from "effect/RcMap";
import * as Scope from "effect/Scope";
import { ClientWarning } from "../../native/ClientWarning.ts";
import type { Witness } from "../runtime/Witness.ts";
import { type OtelVariables, otelVariables, wantedSignals } from "./OtelVariables.ts";

/** Stopping waits for the collector, and so is not left to the client that goes last. */
const LINGER = "10 seconds";

const make = Effect.gen(function* () {
  const context = yield* Effect.context<never>();
  const pool = yield* RcMap.make({
    idleTimeToLive: LINGER,
    lookup: Effect.fnUntraced(function* (key: string) {
      const { startExporters } = yield* Effect.promise(() => import("./Exporters.ts"));
      const scope = yield* Effect.acquireRelease(Scope.fork(running, "parallel"), Scope.close);
      const started = startExporters(JSON.parse(key) as OtelVariables);
      return yield* Effect.setContext(Scope.provide(started, scope), context);
    }),
  });
  // It closes before the pool does, so that at exit all exporters flush side by side.
  const running: Scope.Scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  return { hold: (variables: OtelVariables) => RcMap.get(pool, JSON.stringify(variables)) };
});

/** OTLP exporters, shared by the clients whose `OTEL_` variables are the same. */
export class Telemetry extends Context.Service<Telemetry>()("belay/Telemetry", { make }) {
  static readonly layer = Layer.effect(this, this.make);
}

/** What exports a view's calls, if its client's variables ask for that. Otherwise nothing is loaded. */
export const telemetryWitnesses = Effect.fnUntraced(function* (
  environment: Readonly<Record<string, string | undefined>>,
): Effect.fn.Return<ReadonlyArray<Witness>, never, Scope.Scope> {
  const telemetry = yield* Effect.serviceOption(Telemetry);
  const variables = otelVariables(environment);
  if (Option.isNone(telemetry) || wantedSignals(variables).length === 0) return [];
  const { witnesses, tell } = yield* telemetry.value.hold(variables);
  yield* tell(yield* ClientWarning);
  return witnesses;
});
