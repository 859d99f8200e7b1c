import { fromBinary, fromJsonString, toBinary, toJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import * as Record from "effect/Record";
import { isObject, type JsonObject } from "../Json.ts";
import { jsonOrNothing } from "../JsonText.ts";
import { DEFAULT_LIMITS } from "../Limits.ts";
import { propertiesOf } from "../SchemaParts.ts";
import { followRef } from "../SchemaRefs.ts";

// A level of JSON takes up to three of protobuf.
const recursionLimit = 4 * DEFAULT_LIMITS.jsonDepth;

/** JSON as a serialised `google.protobuf.Value`. */
export const encodeValue = (json: unknown): Uint8Array =>
  toBinary(ValueSchema, fromJsonString(ValueSchema, JSON.stringify(json), { recursionLimit }));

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

export const decodeArguments = (args: Readonly<Record<string, Uint8Array>>): JsonObject =>
  Record.map(args, decodeValue);

/** What a string holds as JSON, unless that is a string again, or a number that would change. */
const readJson = (value: unknown): unknown => {
  if (typeof value !== "string") return undefined;
  const parsed = jsonOrNothing(value);
  const isInexact = typeof parsed === "number" && Math.abs(parsed) > Number.MAX_SAFE_INTEGER;
  return typeof parsed === "string" || isInexact ? undefined : parsed;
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
  return Record.map(args, (value, name) => {
    const wanted = Object.hasOwn(properties, name) ? properties[name] : schema.additionalProperties;
    const parsed = readJson(value);
    return parsed === undefined || allowsText(schema, wanted) ? value : parsed;
  });
};
