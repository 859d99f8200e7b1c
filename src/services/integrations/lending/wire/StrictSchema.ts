import { isText, type JsonObject, listOf } from "../../../../protocol/Json.ts";
import { asDouble } from "../../../../protocol/JsonNumber.ts";
import {
  compiles,
  isSchema,
  isTypeName,
  mapSubschemas,
  recordOf,
} from "../../../../protocol/schema/SchemaParts.ts";
import { followRef } from "../../../../protocol/schema/SchemaRefs.ts";

type Test = (value: unknown) => boolean;

const isAnything: Test = () => true;
const isCount: Test = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
const isFilled: Test = (value) => Array.isArray(value) && value.length > 0;
const isDistinct: Test = (value) => Array.isArray(value) && new Set(value).size === value.length;
const areSchemas: Test = (value) => isFilled(value) && listOf(isSchema)(value);
const namesSchemas: Test = recordOf(isSchema);

// With and without the Unicode flag, since a host may compile it either way.
const isPattern: Test = (value) => compiles(value, "") && compiles(value, "u");

const each = (keywords: string, test: Test): ReadonlyArray<[string, Test]> =>
  keywords.split(" ").map((keyword) => [keyword, test]);

const KEYWORDS = new Map<string, Test>([
  ...each("$defs definitions properties", namesSchemas),
  ...each("additionalProperties propertyNames", isSchema),
  ...each("allOf anyOf oneOf", areSchemas),
  ...each("const default", isAnything),
  ...each("description format title", isText),
  ...each("exclusiveMaximum exclusiveMinimum maximum minimum", Number.isFinite),
  ...each("maxItems maxLength maxProperties minItems minLength minProperties", isCount),
  ["$ref", (value) => typeof value === "string" && /^#\/(\$defs|definitions)\/[^/]+$/.test(value)],
  ["enum", isFilled],
  ["examples", Array.isArray],
  ["items", (value) => isSchema(value) || areSchemas(value)],
  ["multipleOf", (value) => Number.isFinite(value) && (value as number) > 0],
  ["pattern", isPattern],
  ["required", (value) => isDistinct(value) && listOf(isText)(value)],
  ["type", (v) => isTypeName(v) || (isFilled(v) && isDistinct(v) && listOf(isTypeName)(v))],
  ["uniqueItems", (value) => typeof value === "boolean"],
]);

/** Drops keywords that would reject valid input once a keyword that they depend on is removed. */
const loosen = (node: JsonObject): JsonObject => {
  const loose = { ...node };
  if ("patternProperties" in node) delete loose.additionalProperties;
  if (Array.isArray(node.prefixItems)) loose.items = node.prefixItems;
  for (const key of ["required", "type"])
    if (Array.isArray(node[key])) loose[key] = [...new Set(node[key])];
  return loose;
};

/** A schema with only what epoch 39 allows, and the keywords that went. */
export const strictSchema = (root: JsonObject): { schema: JsonObject; dropped: Set<string> } => {
  const dropped = new Set<string>();
  const keptRoot = Object.fromEntries(
    ["$defs", "definitions"].map((key) => [key, namesSchemas(root[key]) ? root[key] : {}]),
  );
  const clean = (node: JsonObject): JsonObject => {
    const kept = Object.fromEntries(
      Object.entries(loosen(node)).filter(
        ([keyword, value]) =>
          KEYWORDS.get(keyword)?.(asDouble(value)) === true &&
          (keyword !== "$ref" || followRef(keptRoot, value) !== undefined),
      ),
    );
    for (const keyword of Object.keys(node))
      if (!Object.hasOwn(kept, keyword)) dropped.add(keyword);
    return mapSubschemas(kept, clean);
  };
  return { schema: clean(root), dropped };
};

/** The keywords that epoch 39 does not allow, whatever their values. */
export const foreignKeywords = (root: JsonObject): ReadonlyArray<string> =>
  [...strictSchema(root).dropped].filter((keyword) => !KEYWORDS.has(keyword));
