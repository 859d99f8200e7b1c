import * as JsonPointer from "effect/JsonPointer";
import * as Record from "effect/Record";
import { isObject, type JsonObject, jsonBytes } from "./Json.ts";
import { HOLDS_NAMED_SCHEMAS } from "./SchemaParts.ts";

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

export const MAX_REF_DEPTH = 32;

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

/** The same node, with each schema directly within it transformed. */
export const mapSubschemas = (
  node: JsonObject,
  transform: (schema: JsonObject) => JsonObject,
): JsonObject => {
  const each = (value: unknown): unknown => (isObject(value) ? transform(value) : value);
  return Record.map(node, (value, keyword) => {
    if (HOLDS_SCHEMAS.has(keyword)) return Array.isArray(value) ? value.map(each) : each(value);
    return HOLDS_NAMED_SCHEMAS.has(keyword) && isObject(value) ? Record.map(value, each) : value;
  });
};

/** The same schema with no references, or undefined if it is recursive, broken or would be too large. */
export const inlineRefs = (root: JsonObject, maxBytes: number): JsonObject | undefined => {
  // A few references can expand to gigabytes, so the work is held in proportion to the input.
  const ownBytes = jsonBytes(root);
  let budget = Math.min(4 * ownBytes + 8192, maxBytes - ownBytes);

  const inline = (node: JsonObject, within: ReadonlyArray<JsonObject>): JsonObject => {
    if (budget < 0) return node;
    const { $ref: ref, $defs: _defs, definitions: _definitions, ...keywords } = node;
    const own = mapSubschemas(keywords, (schema) => inline(schema, within));
    if (ref === undefined || budget < 0) return own;
    const target = followRef(root, ref);
    if (target === undefined || within.includes(target) || within.length > MAX_REF_DEPTH) {
      budget = -1;
      return node;
    }
    budget -= jsonBytes(target);
    return { ...inline(target, [...within, target]), ...own };
  };

  const inlined = inline(root, [root]);
  return budget < 0 ? undefined : inlined;
};
