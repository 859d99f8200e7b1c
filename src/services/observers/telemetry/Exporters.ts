import { randomUUID } from "node:crypto";
import * as ConfigProvider from "effect/ConfigProvider";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as FetchHttpClient from "effect/http/FetchHttpClient";
import * as HttpClient from "effect/http/HttpClient";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as Metric from "effect/Metric";
import * as OtlpMetrics from "effect/observability/OtlpMetrics";
import * as OtlpTracer from "effect/observability/OtlpTracer";
import * as Scope from "effect/Scope";
import * as Tracer from "effect/Tracer";
import { addUntilClosed } from "../../../internal/Collections.ts";
import { asSentence, describeCause, formatMillis } from "../../../internal/Format.ts";
import { ClientWarning } from "../../../native/ClientWarning.ts";
import type { CallObserver } from "../../runtime/CallObserver.ts";
import { measureCalls, withUnits } from "./OperationMetrics.ts";
import { type OtelVariables, type Signal, wantedSignals } from "./OtelVariables.ts";
import { readSettings } from "./Settings.ts";
import { traceCalls } from "./Spans.ts";

interface Options {
  readonly timeoutMs: number;
  readonly isClosing: () => boolean;
  readonly onSuccess: () => void;
  /** Called with a clause that says what is wrong with the collector. */
  readonly onFailure: (why: string) => void;
}

// Only the code: the message of a request that could not be made may quote its headers.
const codeOf = (error: unknown): string | undefined => {
  if (!(error instanceof Error)) return undefined;
  const { code } = error as NodeJS.ErrnoException;
  return typeof code === "string" ? code : codeOf(error.cause);
};

/** The exporters' HTTP client, which has a deadline and says what goes wrong. */
export const collectorClient = (options: Options): Effect.Effect<HttpClient.HttpClient> =>
  Effect.map(
    Effect.provide(HttpClient.HttpClient, FetchHttpClient.layer),
    HttpClient.transformResponse((exchange) =>
      exchange.pipe(
        // A redirect would take the headers, and their keys, to a host that nobody named.
        Effect.provideService(FetchHttpClient.RequestInit, { redirect: "manual" }),
        Effect.tap((response) => Effect.ignore(response.arrayBuffer)),
        Effect.tap(({ status }) =>
          Effect.sync(() =>
            status < 300
              ? options.onSuccess()
              : options.onFailure(`answered with status ${status}`),
          ),
        ),
        Effect.tapError(({ reason }) => {
          options.onFailure(`cannot be reached (${codeOf(reason.cause) ?? reason._tag})`);
          // A defect is not retried, so that a collector that is down does not delay the exit.
          return options.isClosing() ? Effect.die(reason) : Effect.void;
        }),
        Effect.timeoutOrElse({
          duration: options.timeoutMs,
          orElse: () => {
            options.onFailure(`did not answer within ${formatMillis(options.timeoutMs)}`);
            return Effect.die("The collector did not answer.");
          },
        }),
      ),
    ),
  );

type Warn = (message: string) => void;

export interface Exporters {
  readonly observers: ReadonlyArray<CallObserver>;
  /** Tells a client what is wrong now, and what goes wrong until the scope closes. */
  readonly tell: (warn: Warn) => Effect.Effect<void, never, Scope.Scope>;
}

export const describeWrongVariable = (defect: unknown): string => {
  const said = describeCause(defect);
  const [, expected, name] = /(Expected [^]*?)(?<!\s)\s+at \["(OTEL_\w+)"/.exec(said) ?? [];
  return name === undefined ? said : `${name} is not valid (${expected})`;
};

const start = Effect.fnUntraced(function* (
  variables: OtelVariables,
  signal: Signal,
  instance: string,
  onProblem: (problem: string | undefined) => void,
): Effect.fn.Return<CallObserver, string, Scope.Scope> {
  const { serialization, endpoint, headers, timeoutMs, forEffect } = yield* Effect.fromResult(
    readSettings(variables, signal, instance),
  );
  const hint = endpoint.port === "4317" ? ". That is gRPC's port: as a rule, HTTP's is 4318" : "";

  let isClosing = false;
  const client = yield* collectorClient({
    timeoutMs,
    isClosing: () => isClosing,
    onSuccess: () => onProblem(undefined),
    onFailure: (why) => onProblem(`the collector at ${endpoint.origin} ${why}${hint}`),
  });
  const registry = Context.make(Metric.MetricRegistry, new Map());
  const dependencies = Layer.mergeAll(
    Layer.provide(withUnits, serialization),
    Layer.succeedContext(registry),
    Layer.succeed(HttpClient.HttpClient, client),
    ConfigProvider.layer(ConfigProvider.fromEnvRecord(forEffect)),
    // The client has already said what the exporter would log.
    Logger.layer([]),
  );
  const exporter = (signal === "TRACES" ? OtlpTracer : OtlpMetrics).layerFromConfig({ headers });
  const built = yield* Layer.build(Layer.fresh(Layer.provide(exporter, dependencies))).pipe(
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
  const observers: Array<CallObserver> = [];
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
      onSuccess: (observer) => observers.push(observer),
      onFailure: onProblem,
    });
  }
  isStarted = true;
  return {
    observers,
    tell: (warn) =>
      Effect.suspend(() => {
        for (const message of new Set(problems.values())) warn(message);
        return addUntilClosed(listeners, { warn });
      }),
  };
});
