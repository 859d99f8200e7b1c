import * as JsonPointer from "effect/JsonPointer";
import { isObject, type JsonObject } from "./Json.ts";

// Everything under another keyword (`default`, `enum`, `examples`) is data, even a "$ref".
const HOLDS_SCHEMAS = new Set([
  "additionalItems",
  "additionalProperties",
  "allOf",
  "anyOf",
  "contains",
  "contentSchema",
  "else",
  "if",
  "items",
  "not",
  "oneOf",
  "prefixItems",
  "propertyNames",
  "then",
  "unevaluatedItems",
  "unevaluatedProperties",
]);
const HOLDS_NAMED_SCHEMAS = new Set(["properties", "patternProperties", "dependentSchemas"]);

/** A few references can expand to billions of nodes. */
const MAX_INLINED_NODES = 5000;

/** The schema that a reference within `root` points to. */
export const followRef = (root: JsonObject, ref: unknown): JsonObject | undefined => {
  const path = typeof ref === "string" ? JsonPointer.parseUriFragment(ref) : undefined;
  if (path === undefined) return undefined;
  let node: unknown = root;
  for (const key of path) {
    const isContainer = isObject(node) || Array.isArray(node);
    node =
      isContainer && Object.hasOwn(node as object, key) ? (node as JsonObject)[key] : undefined;
  }
  return isObject(node) ? node : undefined;
};

/** The same schema with no references, or undefined if it is recursive, broken or too large. */
export const inlineRefs = (root: JsonObject): JsonObject | undefined => {
  let budget = MAX_INLINED_NODES;

  const inline = (node: unknown, within: ReadonlyArray<JsonObject>): unknown => {
    if (Array.isArray(node)) return node.map((item) => inline(item, within));
    if (!isObject(node) || --budget < 0) return node;
    const { $ref: ref, $defs: _defs, definitions: _definitions, ...keywords } = node;
    const own = mapValues(keywords, (value, keyword) => {
      if (HOLDS_SCHEMAS.has(keyword)) return inline(value, within);
      if (!HOLDS_NAMED_SCHEMAS.has(keyword) || !isObject(value)) return value;
      return mapValues(value, (schema) => inline(schema, within));
    });
    if (ref === undefined) return own;
    const target = followRef(root, ref);
    if (target === undefined || within.includes(target) || within.length > 32) {
      budget = -1;
      return node;
    }
    return { ...(inline(target, [...within, target]) as JsonObject), ...own };
  };

  const inlined = inline(root, [root]) as JsonObject;
  return budget < 0 ? undefined : inlined;
};

const mapValues = (
  object: JsonObject,
  transform: (value: unknown, key: string) => unknown,
): JsonObject =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value, key)]));
