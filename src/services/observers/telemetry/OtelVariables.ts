import type { Env } from "../../../native/Platform.ts";

export type Signal = "TRACES" | "METRICS";

export type OtelVariables = Readonly<Record<string, string>>;

/** The `OTEL_` variables that are set, in a fixed order. The standard counts an empty one as unset. */
export const otelVariables = (environment: Env): OtelVariables =>
  Object.fromEntries(
    Object.keys(environment)
      .filter((name) => name.startsWith("OTEL_") && environment[name]?.trim())
      .toSorted()
      .map((name) => [name, environment[name]?.trim() ?? ""]),
  );

/** The name of the variable that decides one of the exporter's settings: the signal's own, or the common one. */
export const deciding = (variables: OtelVariables, signal: Signal, setting: string): string => {
  const own = `OTEL_EXPORTER_OTLP_${signal}_${setting}`;
  return own in variables ? own : `OTEL_EXPORTER_OTLP_${setting}`;
};

/** A signal is sent only if it has an endpoint, or its exporter is named. */
export const wantedSignals = (variables: OtelVariables): ReadonlyArray<Signal> =>
  variables.OTEL_SDK_DISABLED?.toLowerCase() === "true"
    ? []
    : (["TRACES", "METRICS"] as const).filter(
        (signal) =>
          variables[`OTEL_${signal}_EXPORTER`]
            ?.toLowerCase()
            .split(",")
            .map((name) => name.trim())
            .includes("otlp") ?? deciding(variables, signal, "ENDPOINT") in variables,
      );
