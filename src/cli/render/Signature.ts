import { stringifyJson } from "../../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { mapSubschemas } from "../../protocol/schema/SchemaParts.ts";
import { followRef } from "../../protocol/schema/SchemaRefs.ts";

const MAX_DEPTH = 2;
const MAX_NESTED_REFS = 4;
const MAX_REFS = 2000;

/** Follows `$ref`s. Where a schema refers to itself, only its type is shown. */
export const unfolded = (root: JsonObject): JsonObject => {
  let followed = 0;
  const unfold = (node: JsonObject, within: ReadonlyArray<JsonObject>): JsonObject => {
    const { $ref, $defs: _defs, definitions: _definitions, ...own } = node;
    const rest = mapSubschemas(own, (inner) => unfold(inner, within));
    const target = followRef(root, $ref);
    if (target === undefined) return rest;
    // Parameters themselves are always followed, however many there are.
    const isCut =
      within.includes(target) ||
      within.length > MAX_NESTED_REFS ||
      (within.length > 1 && ++followed > MAX_REFS);
    return { ...(isCut ? { type: target.type } : unfold(target, [...within, target])), ...rest };
  };
  return unfold(root, [root]);
};

export const propertiesOf = (schema: unknown): ReadonlyMap<string, unknown> =>
  new Map(isObject(schema) && isObject(schema.properties) ? Object.entries(schema.properties) : []);

/** The schemas that a value may fit, with unions spread out. Each has one `type` at most. */
export const alternativesOf = (schema: unknown): ReadonlyArray<JsonObject> => {
  if (!isObject(schema)) return [{}];
  const members = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (schema.type === undefined && Array.isArray(members)) return members.flatMap(alternativesOf);
  return Array.isArray(schema.type)
    ? schema.type.map((type: unknown) => ({ ...schema, type }))
    : [schema];
};

/** The only values that a schema allows, if it names them. */
export const choicesOf = (schema: JsonObject): ReadonlyArray<unknown> | undefined =>
  "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : undefined;

/** An object schema's properties as parameters: `path: string, depth?: number = 1`. */
export const formatParameters = (schema: unknown, depth = 0): string => {
  const required: ReadonlyArray<unknown> =
    isObject(schema) && Array.isArray(schema.required) ? schema.required : [];
  return Array.from(propertiesOf(schema), ([name, property]) => {
    const preset =
      depth === 0 && isObject(property) && "default" in property
        ? ` = ${stringifyJson(property.default)}`
        : "";
    return `${name}${required.includes(name) ? "" : "?"}: ${formatTypes(property, depth + 1).join(" | ")}${preset}`;
  }).join(", ");
};

export const formatTypes = (schema: unknown, depth: number): ReadonlyArray<string> => [
  ...new Set(
    alternativesOf(schema).flatMap(
      (one) => choicesOf(one)?.map((choice) => stringifyJson(choice)) ?? formatType(one, depth),
    ),
  ),
];

const formatType = (schema: JsonObject, depth: number): string => {
  if (schema.type === "array") {
    const items = formatTypes(schema.items, depth);
    return items.length === 1 ? `${items.join("")}[]` : `(${items.join(" | ")})[]`;
  }
  if (propertiesOf(schema).size > 0 && depth <= MAX_DEPTH)
    return `{ ${formatParameters(schema, depth)} }`;
  return typeof schema.type === "string" ? schema.type : "any";
};
