import * as JsonSchema from "effect/JsonSchema";
import * as Result from "effect/Result";
import { isObject, type JsonObject } from "./Json.ts";
import { propertiesOf, requiredOf } from "./SchemaParts.ts";
import { followRef, inlineRefs, MAX_REF_DEPTH } from "./SchemaRefs.ts";

export const ROOT_ADDED = "object root added";

export interface Repaired {
  readonly schema: JsonObject;
  readonly repairs: ReadonlyArray<string>;
}

/**
 * Turns a tool's schema into one that every client takes: a plain object root in the default
 * dialect. Clients refuse a whole list over one schema that is not. The result may accept more than
 * the original, which is why arguments are checked against the original. It accepts less only in
 * that a property that some choices define keeps their forms under the other choices too. Undefined
 * if the schema does not describe an object.
 */
export const repairSchema = (original: unknown, maxBytes = Infinity): Repaired | undefined => {
  const given = original === undefined || original === null || original === true ? {} : original;
  if (!isObject(given)) return undefined;
  let schema = given;
  const repairs: Array<string> = [];
  for (const [note, repair] of REPAIRS) {
    const repaired = repair(schema, maxBytes);
    if (repaired === undefined) continue;
    schema = repaired;
    repairs.push(note);
  }
  return schema.type === "object" ? { schema, repairs } : undefined;
};

export const namesOldDraft = (schema: JsonObject): boolean =>
  typeof schema.$schema === "string" && /draft-0\d/.test(schema.$schema);

const fromOldDraft = (schema: JsonObject): JsonObject | undefined => {
  if (!namesOldDraft(schema)) return undefined;
  const converted = Result.try((): JsonObject => {
    const { schema: root, definitions } = JsonSchema.fromSchemaDraft07(schema);
    return Object.keys(definitions).length === 0 ? root : { ...root, $defs: definitions };
  });
  const { $schema: _dialect, ...rest } = Result.getOrElse(converted, () => schema);
  return rest;
};

const withoutRefs = (schema: JsonObject, maxBytes: number): JsonObject | undefined => {
  if (!("$defs" in schema || "definitions" in schema || "$ref" in schema)) return undefined;
  const inlined = inlineRefs(schema, maxBytes);
  if (inlined !== undefined) return inlined;
  // A recursive schema keeps its definitions, but its root has to show its properties.
  const { $ref: ref, ...rest } = schema;
  const target = followRef(schema, ref);
  return target === undefined ? undefined : { ...target, ...rest };
};

export const allowsObject = ({ type }: JsonObject): boolean =>
  type === undefined || [type].flat().includes("object");

const withoutRootCombinators = (root: JsonObject): JsonObject | undefined => {
  if (!("allOf" in root || "anyOf" in root || "oneOf" in root)) return undefined;
  const visited = new Set<JsonObject>();

  const flatten = (schema: JsonObject, depth: number): JsonObject => {
    const { allOf, anyOf, oneOf, ...own } = schema;
    const members = (list: unknown): Array<JsonObject> =>
      (Array.isArray(list) ? list : []).filter(isObject).map((member) => {
        const target = followRef(root, member.$ref) ?? member;
        // Each is merged once, which bounds the work. Leaving one out only accepts more.
        if (visited.has(target) || depth > MAX_REF_DEPTH) return {};
        visited.add(target);
        return flatten(target, depth + 1);
      });
    const offered = [...members(anyOf), ...members(oneOf)];
    const choices = offered.filter(allowsObject);
    const parts = [own, ...members(allOf)];
    const misfit = parts.find((part) => !allowsObject(part));
    if (misfit !== undefined) return misfit;
    if (offered.length > 0 && choices.length === 0) return { type: "null" };

    const demands = choices.map((choice) => new Set(requiredOf(choice)));
    const inEveryChoice = [...(demands[0] ?? [])].filter((key) =>
      demands.every((keys) => keys.has(key)),
    );
    const required = [...new Set([...parts.flatMap(requiredOf), ...inEveryChoice])];
    const entries = parts.map(propertiesOf).flatMap(Object.entries);
    const properties = { ...joinAlternatives(choices), ...Object.fromEntries(entries) };
    return { ...own, type: "object", properties, ...(required.length > 0 && { required }) };
  };

  return flatten(root, 0);
};

/** A property that the choices define differently may take any of those forms. */
const joinAlternatives = (choices: ReadonlyArray<JsonObject>): JsonObject => {
  const forms = new Map<string, Map<string, unknown>>();
  for (const [key, form] of choices.map(propertiesOf).flatMap(Object.entries)) {
    forms.set(key, (forms.get(key) ?? new Map()).set(JSON.stringify(form), form));
  }
  return Object.fromEntries(
    Array.from(forms, ([key, distinct]) => {
      const anyOf = [...distinct.values()];
      return [key, anyOf.length === 1 ? anyOf[0] : { anyOf }];
    }),
  );
};

const withObjectRoot = (schema: JsonObject): JsonObject | undefined =>
  schema.type !== "object" && allowsObject(schema) ? { ...schema, type: "object" } : undefined;

const withWellFormedFields = (schema: JsonObject): JsonObject | undefined => {
  const { properties = {}, required = [] } = schema;
  const isWellFormed =
    isObject(properties) &&
    Object.values(properties).every(isObject) &&
    Array.isArray(required) &&
    required.length === requiredOf(schema).length;
  if (isWellFormed) return undefined;
  const entries = Object.entries(propertiesOf(schema))
    .filter(([, property]) => property !== false)
    .map(([key, property]) => [key, isObject(property) ? property : {}]);
  return { ...schema, properties: Object.fromEntries(entries), required: requiredOf(schema) };
};

/** Each gives undefined where it has nothing to do. */
const REPAIRS: ReadonlyArray<
  readonly [string, (schema: JsonObject, maxBytes: number) => JsonObject | undefined]
> = [
  ["converted from an old draft", fromOldDraft],
  ["references inlined", withoutRefs],
  ["root allOf, anyOf or oneOf merged", withoutRootCombinators],
  [ROOT_ADDED, withObjectRoot],
  ["malformed properties or required corrected", withWellFormedFields],
];
