import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics";
import type * as Scope from "effect/Scope";
import type { CapabilityInfo } from "../../runtime/CatalogEntry.ts";
import type { BelayEvent } from "../../runtime/Events.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import { type Attributes, boundedSeries, callKey, DURATION_BUCKETS_S } from "./Conventions.ts";

const STATES = ["idle", "starting", "running", "failed"] as const;
const MAX_CAPABILITIES = 1000;
const OTHER = "(other)";

const newRegistry = (): Context.Context<never> => Context.make(Metric.MetricRegistry, new Map());

const otherTool = (attributes: Attributes): Attributes => ({ ...attributes, tool: OTHER });

// Names that no server lists, and URIs, are left out: a caller can make up any number of them.
const toolOf = (event: BelayEvent & { _tag: "CallSettled" }): string => {
  const { method, capability, name, reason } = event;
  if (capability === undefined || reason === "NotFound") return "(unknown)";
  return method === "tools/call" || method === "prompts/get" ? `${capability}.${name}` : capability;
};

/** What is so at this moment. A registry of its own each time, so that what has gone is not shown. */
const gauges = (
  callsInFlight: number,
  sessions: number,
  capabilities: ReadonlyArray<CapabilityInfo>,
): string => {
  const registry = newRegistry();
  const set = (name: string, description: string, value: number, attributes?: Attributes): void =>
    Metric.gauge(name, { description, attributes }).updateUnsafe(value, registry);
  set("belay_calls_in_flight", "Calls that have been sent, and have not ended.", callsInFlight);
  set("belay_sessions", "Sessions that have made a call, and have not been released.", sessions);
  const current = new Set(capabilities.map(({ name, state }) => `${state} ${name}`));
  const names = [...new Set(capabilities.map(({ name }) => name))];
  for (const capability of names.slice(0, MAX_CAPABILITIES)) {
    for (const state of STATES) {
      const isSo = Number(current.has(`${state} ${capability}`));
      set("belay_capability_state", "1 for the state that it is in.", isSo, { capability, state });
    }
  }
  return PrometheusMetrics.formatUnsafe(registry);
};

/** Counts what the runtime does from now until the scope closes. `text` is in Prometheus's text format, 0.0.4. */
export const prometheusMetrics: Effect.Effect<
  { readonly text: Effect.Effect<string> },
  never,
  Runtime | Scope.Scope
> = Effect.gen(function* () {
  const runtime = yield* Runtime;
  const registry = newRegistry();
  const inFlight = new Set<string>();
  const sessions = new Set<string>();
  // Each view of a shared server reports its start.
  const starting = new Set<string>();

  const counter =
    (name: string, description: string) =>
    (attributes: Attributes): Metric.Counter<number> =>
      Metric.counter(name, { description, attributes, incremental: true });
  const calls = boundedSeries(counter("belay_calls_total", "Calls that have ended."), otherTool);
  const starts = boundedSeries(
    counter("belay_capability_starts_total", "Attempts to start it."),
    () => ({ capability: OTHER }),
  );
  const durations = boundedSeries(
    (attributes) =>
      Metric.histogram("belay_call_duration_seconds", {
        description: "From when belay is asked until it answers.",
        boundaries: DURATION_BUCKETS_S,
        attributes,
      }),
    otherTool,
  );

  yield* runtime.observe((event) => {
    if (event._tag === "CallDispatched") inFlight.add(callKey(event));
    else if (event._tag === "SessionStarted") sessions.add(event.sessionId);
    else if (event._tag === "SessionReleased") sessions.delete(event.sessionId);
    else if (event._tag === "CallSettled") {
      const { method, delivery, isError } = event;
      const tool = toolOf(event);
      inFlight.delete(callKey(event));
      calls({ tool, method, delivery, error: String(isError) }).updateUnsafe(1, registry);
      durations({ tool, method }).updateUnsafe(event.durationMs / 1000, registry);
    } else if (event._tag === "CapabilityChanged") {
      const { capability, state } = event;
      if (state !== "starting") return void starting.delete(capability);
      if (!starting.has(capability)) starts({ capability }).updateUnsafe(1, registry);
      starting.add(capability);
    }
  });

  return {
    text: Effect.sync(
      () =>
        PrometheusMetrics.formatUnsafe(registry) +
        gauges(inFlight.size, sessions.size, runtime.capabilities()),
    ),
  };
});
