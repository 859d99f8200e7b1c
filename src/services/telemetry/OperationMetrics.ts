import type * as Context from "effect/Context";
import * as Metric from "effect/Metric";
import type { Witness } from "../runtime/Witness.ts";
import { DURATION_BUCKETS_S, operationAttributes, outcomeAttributes } from "./Conventions.ts";
import { boundedSeries } from "./Series.ts";

/** The metrics that OTLP carries. They are of a view's own calls, and tell nothing of other clients. */
export const measureCalls = (registry: Context.Context<never>): Witness => {
  const durations = boundedSeries(
    (attributes) =>
      Metric.histogram("mcp.server.operation.duration", {
        description: "From when belay is asked until it answers.",
        boundaries: DURATION_BUCKETS_S,
        attributes: { ...attributes, unit: "s" },
      }),
    () => ({ "otel.metric.overflow": "true" }),
  );
  const active = Metric.counter("belay.calls.active", {
    description: "Calls that have been asked for, and have not ended.",
  });
  return (call) => {
    const beganMs = performance.now();
    active.updateUnsafe(1, registry);
    return {
      settled: (route, outcome) => {
        active.updateUnsafe(-1, registry);
        durations({
          ...operationAttributes(call, route),
          ...outcomeAttributes(outcome),
        }).updateUnsafe((performance.now() - beganMs) / 1000, registry);
      },
    };
  };
};
