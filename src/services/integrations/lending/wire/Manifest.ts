import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { sha256 } from "../../../../internal/Digest.ts";
import { jsonBytes, type JsonObject } from "../../../../protocol/Json.ts";
import {
  check,
  type Dialect,
  extra,
  Id,
  jsonObject,
  MAKA,
  perDialect,
  quoted,
  text,
  Violation,
} from "./Dialect.ts";
import { foreignKeywords } from "./StrictSchema.ts";

export const HINTS = [
  "readOnlyHint",
  "destructiveHint",
  "idempotentHint",
  "openWorldHint",
] as const;

const ACTIVITIES = "computer read search websearch webfetch edit command explore browser tool";

const Annotations: Schema.Codec<JsonObject> = Schema.Struct({
  title: Schema.optionalKey(text(128)),
  ...Object.fromEntries(HINTS.map((hint) => [hint, Schema.optionalKey(Schema.Boolean)])),
});

const MANIFESTS = perDialect((dialect) => {
  const inMaka = (most: number): number => (dialect === "maka" ? most : Number.MAX_SAFE_INTEGER);
  const Tool = Schema.Struct({
    serverId: text(128),
    name: text(inMaka(128)),
    inputSchema: jsonObject(dialect, MAKA.schemaBytes).check(
      Schema.makeFilter(({ type }) => type === "object" || 'Expected the type "object"'),
    ),
    description: Schema.optionalKey(text(inMaka(8192))),
    annotations: Schema.optionalKey(dialect === "maka" ? Annotations : jsonObject(dialect, 0)),
    activityKind: Schema.optionalKey(Schema.Literals(ACTIVITIES.split(" "))),
    /** The rest of the tool's MCP definition. */
    details: extra(dialect, jsonObject(dialect, 0)),
  });
  const Offer = Schema.Struct({
    offerId: Id,
    version: text(64),
    affinity: Schema.Literals(["call", "turn", "session"]),
    hostPathAccess: Schema.Literals(["none", "cwd"]),
    label: text(128),
    description: Schema.optionalKey(text(1024)),
    tools: Schema.Array(Tool).check(
      Schema.isMinLength(1),
      Schema.isMaxLength(inMaka(MAKA.toolsPerOffer)),
    ),
  });
  return Schema.Struct({
    registrationId: Id,
    offers: Schema.Array(Offer).check(Schema.isMaxLength(inMaka(MAKA.offers))),
    services: Schema.optionalKey(
      Schema.Array(Schema.Struct({ serviceId: Id, version: text(64) })).check(
        Schema.isMaxLength(MAKA.offers),
      ),
    ),
  });
});

export type Manifest = (typeof MANIFESTS)["belay"]["Type"];
export type Offer = Manifest["offers"][number];
export type LentTool = Offer["tools"][number];

export const Unregistration = Schema.Struct({ registrationId: Id });

const repeats = (keys: ReadonlyArray<string>): boolean => new Set(keys).size < keys.length;

/** What a host of epoch 39 calls a tool before its model. */
export const modelName = ({ serverId, name }: LentTool): string => {
  const parts = [serverId, name].map(
    (part) =>
      part
        .normalize("NFKD")
        .replace(/[^\w-]+/g, "_")
        .replace(/^_+|(?<!_)_+$/g, "") || "unnamed",
  );
  const whole = `mcp__${parts.join("__")}`;
  return whole.length <= 64
    ? whole
    : `${whole.slice(0, 52)}__${sha256(`${serverId}\0${name}`).slice(0, 10)}`;
};

export const hasNameCollision = ({ offers }: Manifest): boolean =>
  repeats(offers.flatMap(({ tools }) => tools.map(modelName)));

const faultOf = (dialect: Dialect, manifest: Manifest): string | false => {
  const { offers, services = [] } = manifest;
  const tools = offers.flatMap((offer) => offer.tools);
  const [keyword] =
    dialect === "maka" ? tools.flatMap(({ inputSchema }) => foreignKeywords(inputSchema)) : [];
  return (
    (keyword !== undefined && `has the keyword ${quoted(keyword)} in a schema`) ||
    (offers.length + services.length === 0 && "offers nothing") ||
    (repeats(offers.map(({ offerId }) => offerId)) && "has an offer twice") ||
    (repeats(tools.map(({ serverId, name }) => JSON.stringify([serverId, name]))) &&
      "has a tool twice") ||
    (repeats(services.map(({ serviceId, version }) => `${serviceId} ${version}`)) &&
      "has a service twice") ||
    (dialect === "maka" &&
      (tools.length > MAKA.tools || jsonBytes(manifest) > MAKA.manifestBytes) &&
      "is too large")
  );
};

export const readManifest = (
  dialect: Dialect,
  input: unknown,
): Result.Result<Manifest, Violation> =>
  Result.flatMap(check("a manifest", MANIFESTS[dialect], input), (manifest) => {
    const fault = faultOf(dialect, manifest);
    return fault === false
      ? Result.succeed(manifest)
      : Result.fail(new Violation({ reason: `a manifest ${fault}` }));
  });

/** A lent tool as MCP describes one. */
export const definitionOf = (tool: LentTool): JsonObject => ({
  ...tool.details,
  ...Struct.omit(tool, ["serverId", "activityKind", "details"]),
});
