import { fromBinary, fromJsonString, toBinary, toJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import { exactJsonOrNothing } from "../../../../protocol/json/JsonText.ts";
import { mapScalars } from "../../../../protocol/json/PlainJson.ts";
import { isObject, type JsonObject } from "../../../../protocol/Json.ts";
import { JsonNumber } from "../../../../protocol/JsonNumber.ts";
import { DEFAULT_LIMITS } from "../../../../protocol/Limits.ts";
import { propertiesOf } from "../../../../protocol/schema/SchemaParts.ts";
import { followRef } from "../../../../protocol/schema/SchemaRefs.ts";

// A level of JSON takes up to three of protobuf.
const recursionLimit = 4 * DEFAULT_LIMITS.jsonDepth;

const BOUNDS = /^(exclusiveM|m)(in|ax)imum$/;

/** Converts JSON for a `Value`. A bound may be rounded, but a rounded id in an `enum` would be another id. */
function withLargeAsText(this: JsonObject, key: string, value: unknown): unknown {
  const given = this[key];
  if (!(given instanceof JsonNumber)) return value;
  return given.isTooLarge && !(BOUNDS.test(key) && Number.isFinite(Number(given)))
    ? given.digits
    : Number(given);
}

/** JSON as a serialised `google.protobuf.Value`, whose numbers are doubles. */
export const encodeValue = (json: unknown): Uint8Array =>
  toBinary(
    ValueSchema,
    fromJsonString(ValueSchema, JSON.stringify(json, withLargeAsText), { recursionLimit }),
  );

/** A serialised Value as JSON. Bytes that are no Value are read as text. */
export const decodeValue = (bytes: Uint8Array): unknown => {
  try {
    const value = fromBinary(ValueSchema, bytes, { readUnknownFields: false, recursionLimit });
    // Text can pass for a Value, but does not encode back. Order is ignored, as a map has none.
    if (Buffer.compare(toBinary(ValueSchema, value).sort(), Uint8Array.from(bytes).sort()) === 0)
      return toJson(ValueSchema, value);
  } catch {
    // It is text, then.
  }
  return new TextDecoder().decode(bytes);
};

const NEGATIVE_ZERO = new JsonNumber("-0");

export const decodeArguments = (args: Readonly<Record<string, Uint8Array>>): JsonObject =>
  Object.fromEntries(
    Object.entries(args).map(([name, bytes]) => [
      name,
      mapScalars(decodeValue(bytes), (value) => (Object.is(value, -0) ? NEGATIVE_ZERO : value)),
    ]),
  );

/** Whether a double may have lost digits. One with an exponent and few digits, such as 6.022e23, has not. */
const mayBeRounded = (value: unknown): boolean =>
  typeof value === "number" &&
  Math.abs(value) > Number.MAX_SAFE_INTEGER &&
  !/^-?\d(\.\d{1,12})?e/.test(String(value));

/** The first of the decoded arguments with a number that the wire may have rounded. */
export const findRounded = (args: JsonObject): string | undefined =>
  Object.keys(args).find(
    (name) =>
      mapScalars(args[name], (value) => (mayBeRounded(value) ? null : value)) !== args[name],
  );

/** What a string holds as JSON, unless that is a string again. */
const readJson = (value: unknown): unknown => {
  const parsed = typeof value === "string" ? exactJsonOrNothing(value) : undefined;
  return typeof parsed === "string" ? undefined : parsed;
};

/** Whether `typeArguments` could change any, so that the schema is worth fetching. */
export const holdsJsonText = (args: JsonObject): boolean =>
  Object.values(args).some((value) => readJson(value) !== undefined);

const allowsText = (root: JsonObject, start: unknown): boolean => {
  const known = new Map<JsonObject, boolean>();
  const allows = (schema: unknown, depth: number): boolean => {
    // A chain of references can be longer than the stack.
    if (!isObject(schema) || depth > DEFAULT_LIMITS.jsonDepth) return true;
    const earlier = known.get(schema);
    if (earlier !== undefined) return earlier;
    // References can run in a circle.
    known.set(schema, true);
    const { type, anyOf, oneOf, allOf, $ref } = schema;
    const inner = (member: unknown): boolean => allows(member, depth + 1);
    const choices = "const" in schema ? [schema.const] : schema.enum;
    const verdict =
      (type === undefined || [type].flat().includes("string")) &&
      (!Array.isArray(choices) || choices.some((choice) => typeof choice === "string")) &&
      [anyOf, oneOf].every((members) => !Array.isArray(members) || members.some(inner)) &&
      (!Array.isArray(allOf) || allOf.every(inner)) &&
      inner(followRef(root, $ref));
    known.set(schema, verdict);
    return verdict;
  };
  return allows(start, 0);
};

/** Parses a string as JSON only where the schema takes no string, so that `"123"` can stay text. */
export const typeArguments = (args: JsonObject, schema: JsonObject | undefined): JsonObject => {
  if (schema === undefined) return args;
  const properties = propertiesOf(schema);
  const typed = Object.entries(args).map(([name, value]) => {
    const wanted = Object.hasOwn(properties, name) ? properties[name] : schema.additionalProperties;
    const parsed = readJson(value);
    return [name, parsed === undefined || allowsText(schema, wanted) ? value : parsed] as const;
  });
  return Object.fromEntries(typed);
};
