import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { groupBy } from "../../../internal/Collections.ts";
import { shorten } from "../../../native/KnownSecrets.ts";
import {
  type ActivityReport,
  type CallReport,
  type LatencyReport,
  SHOWN_CALLS,
} from "../../../protocol/Reports.ts";
import { callKey } from "../../observers/telemetry/Conventions.ts";
import type { BelayEvent } from "../../runtime/Events.ts";
import { Runtime } from "../../runtime/Runtime.ts";

const SHOWN_TOOLS = 50;

type Sample = Pick<LatencyReport, "tool" | "calls" | "failures" | "durationsMs">;

/** Adds up the samples of each tool, and gives the busiest tools first. */
export const latencyOf = (samples: ReadonlyArray<Sample>): ReadonlyArray<LatencyReport> =>
  Array.from(
    groupBy(samples, ({ tool }) => tool),
    ([tool, own]) => {
      const durationsMs = own
        .flatMap((sample) => sample.durationsMs ?? [])
        .toSorted((one, other) => one - other);
      const quantile = (share: number): number | null =>
        durationsMs[Math.ceil(durationsMs.length * share) - 1] ?? null;
      const total = (key: "calls" | "failures"): number =>
        own.reduce((sum, sample) => sum + sample[key], 0);
      return {
        tool,
        calls: total("calls"),
        failures: total("failures"),
        medianMs: quantile(0.5),
        p95Ms: quantile(0.95),
        durationsMs,
      };
    },
  )
    .toSorted((one, other) => other.calls - one.calls || one.tool.localeCompare(other.tool))
    .slice(0, SHOWN_TOOLS);

const KEPT_CALLS = 2000;
const LONGEST_NAME = 200;

type Dispatched = Extract<BelayEvent, { readonly _tag: "CallDispatched" }>;
type Settled = Extract<BelayEvent, { readonly _tag: "CallSettled" }>;

const labelOf = (event: Dispatched | Settled): string =>
  (event._tag === "CallSettled" ? event.guessedLabel : undefined) ??
  `${event.capability}.${event.name}`;

// A name is whatever a client sent. Its beginning is copied, as a slice would keep all of it in memory.
const kept = (name: string): string =>
  name.length <= LONGEST_NAME ? name : Buffer.from(shorten(name, LONGEST_NAME)).toString();

const describe = (event: Dispatched | Settled, nowMs: number): CallReport => ({
  id: kept(event.callId),
  tool: kept(labelOf(event)),
  session: kept(event.sessionId),
  startedAtMs: event.startedAtMs,
  delivery: event._tag === "CallSettled" ? event.delivery : "running",
  isError: event._tag === "CallSettled" && event.isError,
  reason: event._tag === "CallSettled" ? (event.reason ?? null) : null,
  durationMs: event._tag === "CallSettled" ? event.durationMs : nowMs - event.startedAtMs,
});

const latencyAmong = (calls: ReadonlyArray<CallReport>): ReadonlyArray<LatencyReport> =>
  latencyOf(
    calls
      .filter(({ reason }) => reason !== "NotFound")
      .map(({ tool, isError, delivery, durationMs }) => ({
        tool,
        calls: 1,
        failures: Number(isError),
        durationsMs: delivery === "completed" ? [durationMs] : [],
      })),
  );

/** Keeps the latest calls from the runtime's events, and gives the function that reports them. */
export const followActivity: Effect.Effect<() => ActivityReport, never, Runtime | Scope.Scope> =
  Effect.gen(function* () {
    const runtime = yield* Runtime;
    const clock = yield* Clock.Clock;
    const startedAtMs = clock.currentTimeMillisUnsafe();
    const running = new Map<string, Dispatched>();
    const ring: Array<CallReport> = [];
    let callCount = 0;

    yield* runtime.observe((event) => {
      if (event._tag !== "CallDispatched" && event._tag !== "CallSettled") return;
      const key = callKey(event);
      if (event._tag === "CallDispatched") return void running.set(key, event);
      running.delete(key);
      ring[callCount++ % KEPT_CALLS] = describe(event, 0);
    });

    return () => {
      const nowMs = clock.currentTimeMillisUnsafe();
      const next = callCount % KEPT_CALLS;
      const settled = [...ring.slice(next), ...ring.slice(0, next)].toReversed();
      const inFlight = Array.from(running.values(), (event) => describe(event, nowMs)).toReversed();
      const calls = [...inFlight, ...settled].slice(0, SHOWN_CALLS);
      return { startedAtMs, calls, latency: latencyAmong(settled) };
    };
  });
