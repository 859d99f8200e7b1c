import { stringifyJson } from "../json/JsonText.ts";
import { isObject, jsonBytes, type JsonObject } from "../Json.ts";
import { fromOldDraft } from "./SchemaDrafts.ts";
import { propertiesOf, requiredOf } from "./SchemaParts.ts";
import { followRef, inlineRefs, joinRef, keepingRefs, MAX_REF_DEPTH } from "./SchemaRefs.ts";

/** Members, properties and required names. Leaving the rest out only accepts more. */
const MOST_MERGED = 4000;

const allowsObject = ({ type }: JsonObject): boolean =>
  type === undefined || [type].flat().includes("object");

const demandsObject = ({ type }: JsonObject): boolean => type === "object";

const hasCombinators = (schema: JsonObject): boolean =>
  "allOf" in schema || "anyOf" in schema || "oneOf" in schema;

/** A root with no `allOf`, `anyOf` or `oneOf`, that accepts every object that this one does. */
const withoutRootCombinators = (root: JsonObject): JsonObject | undefined => {
  if (!hasCombinators(root)) return undefined;
  const types = new Map<JsonObject, unknown>();
  let room = Math.min(MOST_MERGED, jsonBytes(root) / 4);

  /** What a member has, if there is room for it. */
  const afforded = (member: JsonObject): JsonObject => {
    if (room > 0) room -= 1 + Object.keys(propertiesOf(member)).length + requiredOf(member).length;
    return room > 0 ? member : { type: member.type };
  };

  const flatten = (schema: JsonObject, depth: number): JsonObject => {
    if (!hasCombinators(schema)) return schema;
    // `unevaluatedProperties` would refuse what the members' other keywords let through.
    const { allOf, anyOf, oneOf, unevaluatedProperties: _others, ...own } = schema;
    const members = (list: unknown): Array<JsonObject> => {
      if (!Array.isArray(list)) return [];
      if (list.length > room) return [{}];
      return (list as Array<unknown>).flatMap((member): Array<JsonObject> => {
        if (!isObject(member)) return member === false ? [] : [{}];
        const target = followRef(root, member.$ref) ?? member;
        // Each is merged once, which bounds the work.
        if (types.has(target) || depth > MAX_REF_DEPTH) return [{ type: types.get(target) }];
        types.set(target, undefined);
        const flat = afforded(flatten(target, depth + 1));
        types.set(target, flat.type);
        return [flat];
      });
    };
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
    const isOfObjects =
      parts.some(demandsObject) || (offered.length > 0 && offered.every(demandsObject));
    return {
      ...own,
      ...(isOfObjects && { type: "object" }),
      properties: Object.fromEntries([...joinAlternatives(choices), ...entries]),
      ...(required.length > 0 && { required }),
    };
  };

  return flatten(root, 0);
};

const ANYTHING = {};

/** Unions that were made here. An outer choice adds to one, so that depth does not nest them. */
const joined = new WeakSet<JsonObject>();

const isClosed = (choice: JsonObject): boolean =>
  choice.additionalProperties === false && !("patternProperties" in choice);

/** A property may take the form that any choice gives it, and any at all if an open one is silent. */
const joinAlternatives = (choices: ReadonlyArray<JsonObject>): Array<[string, unknown]> => {
  const open = choices.filter((choice) => !isClosed(choice)).length;
  const found = new Map<string, { forms: Array<unknown>; inOpen: number }>();
  for (const choice of choices) {
    for (const [key, form] of Object.entries(propertiesOf(choice))) {
      const known = found.get(key) ?? { forms: [], inOpen: 0 };
      known.forms.push(...(isObject(form) && joined.has(form) ? (form.anyOf as []) : [form]));
      if (!isClosed(choice)) known.inOpen++;
      found.set(key, known);
    }
  }
  return Array.from(found, ([key, { forms, inOpen }]) => {
    const all = inOpen < open ? [...forms, ANYTHING] : forms;
    const anyOf = [...new Map(all.map((form) => [stringifyJson(form), form])).values()];
    if (anyOf.length === 1) return [key, anyOf[0]];
    const union = { anyOf };
    joined.add(union);
    return [key, union];
  });
};

/** The original allows other values than objects. */
export const ROOT_ADDED = "object root added";

export interface Repaired {
  readonly schema: JsonObject;
  readonly repairs: ReadonlyArray<string>;
}

/**
 * Turns a tool's schema into one that every client takes: a plain object root in the default
 * dialect. Clients refuse a whole list over one schema that is not. The result accepts every object
 * that the original does, and may accept more, which is why arguments are checked against the
 * original. References are inlined only within `maxBytes`, since a few can expand to gigabytes.
 * Undefined if the schema does not describe an object.
 */
export const repairSchema = (original: unknown, maxBytes?: number): Repaired | undefined => {
  const given = original === undefined || original === null || original === true ? {} : original;
  if (!isObject(given)) return undefined;
  let schema = given;
  const repairs = new Set<string>();
  const apply = (note: string, repaired: JsonObject | undefined): void => {
    if (repaired === undefined) return;
    schema = repaired;
    repairs.add(note);
  };

  apply("converted from an old draft", fromOldDraft(schema));
  if ("$defs" in schema || "definitions" in schema || "$ref" in schema)
    apply(INLINED, inlineRefs(schema, maxBytes ?? 5 * jsonBytes(given) + 8192));
  const whole = schema;
  apply(INLINED, withoutRootRef(schema));
  apply("root allOf, anyOf or oneOf merged", withoutRootCombinators(schema));
  apply(ROOT_ADDED, withObjectRoot(schema));
  apply("malformed properties or required corrected", withWellFormedFields(schema));
  if (schema.type !== "object") return undefined;
  return { schema: schema === whole ? schema : keepingRefs(schema, whole), repairs: [...repairs] };
};

const INLINED = "references inlined";

/** A recursive schema keeps its definitions, but its root has to show its properties. */
const withoutRootRef = (schema: JsonObject): JsonObject | undefined => {
  const target = followRef(schema, schema.$ref);
  if (target === undefined) return undefined;
  const { $ref: _ref, ...own } = schema;
  const { $id: _id, $anchor: _anchor, ...copied } = target;
  return joinRef(copied, own);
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
