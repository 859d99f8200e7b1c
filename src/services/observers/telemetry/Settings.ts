import { unescape } from "node:querystring";
import type * as Layer from "effect/Layer";
import * as OtlpSerialization from "effect/observability/OtlpSerialization";
import * as Result from "effect/Result";
import { noteSecret } from "../../../native/KnownSecrets.ts";
import { basicAuthorization, hasUserInfo, isWebUrl } from "../../../native/socket/WebAddress.ts";
import { IMPLEMENTATION } from "../../../protocol/Mcp.ts";
import { HEADER_NAME, HEADER_VALUE } from "../../../protocol/McpHeaders.ts";
import { credentialsAmong } from "../../config/Credentials.ts";
import { deciding, type OtelVariables, type Signal } from "./OtelVariables.ts";

const FLUSH_MS = 1000;
const DEFAULT_TIMEOUT_MS = 10_000;
const DEFAULT_ENDPOINT = "http://localhost:4318";

const SERIALIZATIONS = new Map([
  ["http/protobuf", OtlpSerialization.layerProtobuf],
  ["http/json", OtlpSerialization.layerJson],
]);

/** Variables that the standard reads in any case. Vendors' guides write `Delta`. */
const CHOICE = /_(COMPRESSION|PREFERENCE|SAMPLER)$/;

interface Settings {
  readonly serialization: Layer.Layer<OtlpSerialization.OtlpSerialization>;
  readonly endpoint: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly timeoutMs: number;
  /** Effect reads the rest itself, more strictly than other SDKs do and with other defaults. */
  readonly forEffect: OtelVariables;
}

/** Parses `a=1, b=2`. A `%` that begins no escape stands for itself. */
const pairsIn = (list = ""): Array<[name: string, value: string | undefined]> =>
  list
    .split(",")
    .filter((pair) => pair.trim() !== "")
    .map((pair) => {
      const [name = "", value] = pair.split(/=(.*)/s).map((part) => unescape(part.trim()));
      return [name, value];
    });

const resourceOf = (variables: OtelVariables, instance: string): string =>
  [
    ["service.name", IMPLEMENTATION.name],
    ["service.version", IMPLEMENTATION.version],
    ["service.instance.id", instance],
    ...pairsIn(variables.OTEL_RESOURCE_ATTRIBUTES),
  ]
    .map((pair) => pair.map((part = "") => encodeURIComponent(part)).join("="))
    .join(",");

/** One signal's settings, whose keys are known secrets from now on; or a clause on what is wrong. */
export const readSettings = (
  variables: OtelVariables,
  signal: Signal,
  instance: string,
): Result.Result<Settings, string> => {
  const nameOf = (setting: string): string => deciding(variables, signal, setting);
  const protocol = variables[nameOf("PROTOCOL")] ?? "http/protobuf";
  const serialization = SERIALIZATIONS.get(protocol.toLowerCase());
  if (serialization === undefined)
    return Result.fail(
      `${nameOf("PROTOCOL")} is "${protocol}". Set it to http/protobuf or http/json, which collectors take on port 4318`,
    );
  const endpoint = URL.parse(variables[nameOf("ENDPOINT")] ?? DEFAULT_ENDPOINT);
  if (endpoint === null || !isWebUrl(endpoint))
    return Result.fail(`${nameOf("ENDPOINT")} must start with http:// or https://`);

  const headers: Record<string, string> = {};
  // `fetch` refuses an address with a user in it.
  if (hasUserInfo(endpoint)) {
    headers.authorization = basicAuthorization(endpoint);
    endpoint.username = endpoint.password = "";
  }
  for (const [name, value] of pairsIn(variables[nameOf("HEADERS")])) {
    if (value === undefined || !HEADER_NAME.test(name) || !HEADER_VALUE.test(value))
      return Result.fail(
        `${nameOf("HEADERS")} must be like name=value,other=value, with no quotes`,
      );
    headers[name.toLowerCase()] = value;
  }
  credentialsAmong(headers).forEach(noteSecret);

  const timeoutMs = Number(variables[nameOf("TIMEOUT")]);
  const choices = Object.entries(variables).filter(([name]) => CHOICE.test(name));
  return Result.succeed({
    serialization,
    endpoint,
    headers,
    timeoutMs: timeoutMs > 0 ? timeoutMs : DEFAULT_TIMEOUT_MS,
    forEffect: {
      OTEL_TRACES_SAMPLER: "parentbased_always_on",
      ...variables,
      ...Object.fromEntries(choices.map(([name, value]) => [name, value.toLowerCase()])),
      [nameOf("ENDPOINT")]: endpoint.href,
      OTEL_SDK_DISABLED: "false",
      [`OTEL_${signal}_EXPORTER`]: "otlp",
      // Effect takes this for the wait at exit.
      [`OTEL_EXPORTER_OTLP_${signal}_TIMEOUT`]: String(FLUSH_MS),
      OTEL_RESOURCE_ATTRIBUTES: resourceOf(variables, instance),
    },
  });
};
