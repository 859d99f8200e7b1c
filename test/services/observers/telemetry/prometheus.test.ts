import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { it } from "@effect/vitest";
import { expect, test } from "vitest";
import { mcpServer } from "../../../../src/services/capabilities/mcp/McpProvider.ts";
import { Runtime } from "../../../../src/services/runtime/Runtime.ts";
import { prometheusMetrics } from "../../../../src/services/observers/telemetry/Prometheus.ts";
import { boundedSeries } from "../../../../src/services/observers/telemetry/Conventions.ts";
import { Workspace } from "../../../support/Workspace.ts";

const SAMPLE = /^[a-z_]+(\{([a-z_]+="([^"\\\n]|\\["\\n])*",?)+\})? [\d.e+-]+$/;

const open = (tools) =>
  Effect.gen(function* () {
    const lists = { tools: tools.map((name) => ({ name, inputSchema: { type: "object" } })) };
    const server = mcpServer({ name: "s", ...new Workspace().fixture("s", { lists }) });
    const { text } = yield* prometheusMetrics;
    const runtime = yield* Runtime;
    const view = yield* runtime.open({ capabilities: [server] });
    const call = (tool, sessionId = "ann", callId = undefined) =>
      Effect.ignore(view.call({ sessionId, callId, capability: "s", tool }));
    return { runtime, call, lines: Effect.map(text, (all) => all.trimEnd().split("\n")) };
  });

it.live("the text has calls, durations, sessions and states, with labels escaped", () =>
  Effect.gen(function* () {
    const odd = 'a"b\\c\nd';
    const { runtime, call, lines } = yield* open(["echo", "hang", "crash", odd]);
    for (const tool of ["echo", "echo", odd, "made-up", "crash"]) yield* call(tool);
    yield* Effect.forkScoped(call("hang", "bob"));
    const busy = yield* Effect.repeat(lines, {
      schedule: Schedule.spaced(10),
      until: (all) => all.includes("belay_calls_in_flight 1"),
    }).pipe(Effect.andThen(lines));
    const tools = 'method="tools/call"';
    expect(busy).toEqual(
      expect.arrayContaining([
        "# TYPE belay_calls_total counter",
        `belay_calls_total{tool="s.echo",${tools},delivery="completed",error="false"} 2`,
        `belay_calls_total{tool="s.crash",${tools},delivery="unknown",error="true"} 1`,
        `belay_calls_total{tool="(unknown)",${tools},delivery="not-sent",error="true"} 1`,
        `belay_call_duration_seconds_bucket{tool="s.echo",${tools},le="300"} 2`,
        String.raw`belay_call_duration_seconds_count{tool="s.a\"b\\c\nd",${tools}} 1`,
        "belay_sessions 2",
        'belay_capability_starts_total{capability="s"} 2',
        'belay_capability_state{capability="s",state="running"} 1',
        'belay_capability_state{capability="s",state="failed"} 0',
      ]),
    );
    expect(busy.filter((line) => !line.startsWith("# ") && !SAMPLE.test(line))).toEqual([]);

    yield* runtime.releaseSession("bob");
    expect(yield* lines).toEqual(
      expect.arrayContaining(["belay_sessions 1", "belay_calls_in_flight 0"]),
    );
  }).pipe(Effect.provide(Runtime.layer)),
);

it.live("a call stays in flight when another session's call of the same id ends", () =>
  Effect.gen(function* () {
    const { call, lines } = yield* open(["echo", "hang"]);
    yield* Effect.forkScoped(call("hang", "ann", "1"));
    yield* Effect.repeat(lines, {
      schedule: Schedule.spaced(10),
      until: (all) => all.includes("belay_calls_in_flight 1"),
    });
    yield* call("echo", "bob", "1");
    expect(yield* lines).toContain("belay_calls_in_flight 1");
  }).pipe(Effect.provide(Runtime.layer)),
);

test("past 2,000 series, more tools are counted together", () => {
  const series = boundedSeries(
    (attributes) => attributes,
    () => ({ tool: "(other)" }),
  );
  const made = Array.from({ length: 2100 }, (_, n) => series({ tool: `t${n}` }));
  expect(new Set(made).size).toBe(2001);
  expect([series({ tool: "t0" }), made.at(-1)]).toEqual([{ tool: "t0" }, { tool: "(other)" }]);
});
