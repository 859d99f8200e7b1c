import { isObject, type JsonObject } from "./Json.ts";
import { orNothing } from "./OrNothing.ts";

// For reading a JSON Schema that may be malformed anywhere.

const TYPES = new Set<unknown>([
  "array",
  "boolean",
  "integer",
  "null",
  "number",
  "object",
  "string",
]);

export const HOLDS_NAMED_SCHEMAS: ReadonlySet<string> = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "$defs",
  "definitions",
]);

export const isTypeName = (value: unknown): boolean => TYPES.has(value);

export const isSchema = (value: unknown): boolean => isObject(value) || typeof value === "boolean";

export const recordOf =
  (isItem: (value: unknown) => boolean) =>
  (value: unknown): boolean =>
    isObject(value) && Object.values(value).every(isItem);

export const compiles = (pattern: unknown, flags: "u" | ""): boolean =>
  typeof pattern === "string" && orNothing(() => new RegExp(pattern, flags)) !== undefined;

export const propertiesOf = (schema: JsonObject): JsonObject =>
  isObject(schema.properties) ? schema.properties : {};

export const requiredOf = (schema: JsonObject): ReadonlyArray<string> =>
  Array.isArray(schema.required) ? schema.required.filter((key) => typeof key === "string") : [];
