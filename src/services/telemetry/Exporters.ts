import { randomUUID } from "node:crypto";
import { unescape } from "node:querystring";
import * as ConfigProvider from "effect/ConfigProvider";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as HttpClient from "effect/http/HttpClient";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as Metric from "effect/Metric";
import * as OtlpMetrics from "effect/observability/OtlpMetrics";
import * as OtlpSerialization from "effect/observability/OtlpSerialization";
import * as OtlpTracer from "effect/observability/OtlpTracer";
import * as Scope from "effect/Scope";
import * as Tracer from "effect/Tracer";
import { ClientWarning } from "../../native/ClientWarning.ts";
import { noteSecret } from "../../native/KnownSecrets.ts";
import { IMPLEMENTATION } from "../../protocol/Mcp.ts";
import { asSentence, describeCause } from "../../protocol/Wording.ts";
import { credentialsAmong } from "../config/Credentials.ts";
import type { Witness } from "../runtime/Witness.ts";
import { collectorClient } from "./Collector.ts";
import { measureCalls } from "./OperationMetrics.ts";
import { deciding, type OtelVariables, type Signal, wantedSignals } from "./OtelVariables.ts";
import { traceCalls } from "./Spans.ts";

const FLUSH_MS = 1000;
const DEFAULT_TIMEOUT_MS = 10_000;
const DEFAULT_ENDPOINT = "http://localhost:4318";

const SERIALIZATIONS = new Map([
  ["http/protobuf", OtlpSerialization.layerProtobuf],
  ["http/json", OtlpSerialization.layerJson],
]);

type Warn = (message: string) => void;

export interface Exporters {
  readonly witnesses: ReadonlyArray<Witness>;
  /** Tells a client what is wrong now, and what goes wrong until the scope closes. */
  readonly tell: (warn: Warn) => Effect.Effect<void, never, Scope.Scope>;
}

/** Effect reads the variables itself. These are the standard's defaults, where Effect has others or none. */
const withDefaults = (
  variables: OtelVariables,
  signal: Signal,
  instance: string,
): OtelVariables => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: DEFAULT_ENDPOINT,
  OTEL_TRACES_SAMPLER: "parentbased_always_on",
  ...variables,
  OTEL_SDK_DISABLED: "false",
  [`OTEL_${signal}_EXPORTER`]: "otlp",
  // Effect takes this for the wait at exit.
  [`OTEL_EXPORTER_OTLP_${signal}_TIMEOUT`]: String(FLUSH_MS),
  OTEL_RESOURCE_ATTRIBUTES: [
    `service.name=${IMPLEMENTATION.name}`,
    `service.version=${IMPLEMENTATION.version}`,
    `service.instance.id=${instance}`,
    ...(variables.OTEL_RESOURCE_ATTRIBUTES === undefined
      ? []
      : [variables.OTEL_RESOURCE_ATTRIBUTES]),
  ].join(","),
});

const noteHeaders = (headers = ""): void => {
  const pairs = headers.split(",").map((pair) => pair.split(/=(.*)/).map((part) => unescape(part)));
  credentialsAmong(Object.fromEntries(pairs)).forEach(noteSecret);
};

const describeWrongVariable = (defect: unknown): string => {
  const said = describeCause(defect);
  const [, expected, name] = /(Expected [^]*?)\s+at \["(OTEL_\w+)"/.exec(said) ?? [];
  return name === undefined ? said : `${name} is not valid (${expected})`;
};

const start = Effect.fnUntraced(function* (
  variables: OtelVariables,
  signal: Signal,
  instance: string,
  onProblem: (problem: string | undefined) => void,
): Effect.fn.Return<Witness, string, Scope.Scope> {
  const nameOf = (setting: string): string => deciding(variables, signal, setting);
  noteHeaders(variables[nameOf("HEADERS")]);
  const protocol = variables[nameOf("PROTOCOL")] ?? "http/protobuf";
  const serialization = SERIALIZATIONS.get(protocol.toLowerCase());
  if (serialization === undefined)
    return yield* Effect.fail(
      `${nameOf("PROTOCOL")} is "${protocol}". Set it to http/protobuf or http/json, which collectors take on port 4318`,
    );
  const endpoint = URL.parse(variables[nameOf("ENDPOINT")] ?? DEFAULT_ENDPOINT);
  if (endpoint === null || !/^https?:$/.test(endpoint.protocol))
    return yield* Effect.fail(`${nameOf("ENDPOINT")} must start with http:// or https://`);

  let isClosing = false;
  const client = yield* collectorClient({
    timeoutMs: Number(variables[nameOf("TIMEOUT")]) || DEFAULT_TIMEOUT_MS,
    isClosing: () => isClosing,
    onSuccess: () => onProblem(undefined),
    onFailure: (why) => onProblem(`the collector at ${endpoint.origin} ${why}`),
  });
  const registry = Context.make(Metric.MetricRegistry, new Map());
  const surroundings = Layer.mergeAll(
    serialization,
    Layer.succeedContext(registry),
    Layer.succeed(HttpClient.HttpClient, client),
    ConfigProvider.layer(ConfigProvider.fromEnvRecord(withDefaults(variables, signal, instance))),
    // The client has already said what the exporter would log.
    Logger.layer([]),
  );
  const exporter = (signal === "TRACES" ? OtlpTracer : OtlpMetrics).layerFromConfig();
  const built = yield* Layer.build(Layer.fresh(Layer.provide(exporter, surroundings))).pipe(
    Effect.catchDefect((defect) => Effect.fail(describeWrongVariable(defect))),
  );
  yield* Effect.addFinalizer(() => Effect.sync(() => (isClosing = true)));
  return signal === "TRACES"
    ? traceCalls(Context.get(built, Tracer.Tracer))
    : measureCalls(registry);
});

/** Starts an exporter for each signal that is wanted. One that is wrongly set up is left out, with a warning. */
export const startExporters = Effect.fnUntraced(function* (
  variables: OtelVariables,
): Effect.fn.Return<Exporters, never, Scope.Scope> {
  const instance = randomUUID();
  const witnesses: Array<Witness> = [];
  const problems = new Map<Signal, string>();
  const listeners = new Set<{ readonly warn: Warn }>();

  const warnHere = yield* ClientWarning;
  let isStarted = false;
  const announce = (message: string): void => {
    // The last flush comes after the last client has gone.
    if (isStarted && listeners.size === 0) warnHere(message);
    for (const { warn } of listeners) warn(message);
  };

  for (const signal of wantedSignals(variables)) {
    const onProblem = (problem: string | undefined): void => {
      if (problem === undefined) return void problems.delete(signal);
      if (problems.has(signal)) return;
      const message = `Telemetry is not being exported: ${asSentence(problem)} Calls go on.`;
      if (![...problems.values()].includes(message)) announce(message);
      problems.set(signal, message);
    };
    const scope = yield* Scope.fork(yield* Effect.scope);
    yield* Effect.match(Scope.provide(start(variables, signal, instance, onProblem), scope), {
      onSuccess: (witness) => witnesses.push(witness),
      onFailure: onProblem,
    });
  }
  isStarted = true;
  return {
    witnesses,
    tell: (warn) =>
      Effect.suspend(() => {
        const listener = { warn };
        listeners.add(listener);
        for (const message of new Set(problems.values())) warn(message);
        return Effect.addFinalizer(() => Effect.sync(() => listeners.delete(listener)));
      }),
  };
});
