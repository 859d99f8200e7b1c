import { stringifyJson } from "../../../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { isReadOnly, type Tool } from "../../../protocol/Mcp.ts";
import { followRef } from "../../../protocol/schema/SchemaRefs.ts";
import type { Listed } from "../../runtime/Snapshot.ts";
import { RESERVED_NAMES } from "./Prelude.ts";

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const DEEPEST = 16;
const MOST_REFS = 64;

/** What a type does not say, and a caller has to know. */
const TAGS = [
  "default",
  "format",
  "pattern",
  "minimum",
  "maximum",
  "minItems",
  "maxItems",
  "maxLength",
];

const PLAIN: Readonly<Record<string, string>> = {
  string: "string",
  number: "number",
  integer: "number",
  boolean: "boolean",
  null: "null",
};

/** `tools.files.read`, or `tools["my-files"].read`. */
export const pathOf = (...names: ReadonlyArray<string>): string =>
  `tools${names.map((name) => (IDENTIFIER.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`)).join("")}`;

const comment = (...parts: ReadonlyArray<unknown>): string => {
  const text = parts
    .filter((part) => typeof part === "string")
    .join(" ")
    .trim();
  return text === "" ? "" : `/** ${text.replaceAll("*/", "*\\/")} */ `;
};

const noteOn = (schema: unknown): string =>
  isObject(schema)
    ? comment(
        schema.description,
        ...TAGS.map(
          (tag) =>
            tag in schema &&
            Math.abs(Number(schema[tag])) !== Number.MAX_SAFE_INTEGER &&
            `@${tag} ${stringifyJson(schema[tag])}`,
        ),
      )
    : "";

const joined = (types: ReadonlyArray<string>, mark: string): string => {
  const distinct = [...new Set(types)];
  return distinct.length > 1 ? `(${distinct.join(mark)})` : (distinct[0] ?? "never");
};

/** A JSON Schema as a TypeScript type. Where it refers to what it is within, that is `unknown`. */
const typeOfWhole = (root: JsonObject): string => {
  let refsLeft = MOST_REFS;
  const follow: Follow = (ref, within) => {
    const target = refsLeft-- > 0 ? followRef(root, ref) : undefined;
    return within.includes(target) ? undefined : target;
  };
  return typeOf(root, follow, []);
};

type Follow = (ref: unknown, within: ReadonlyArray<unknown>) => unknown;

const typeOf = (schema: unknown, follow: Follow, within: ReadonlyArray<unknown>): string => {
  if (!isObject(schema) || within.length > DEEPEST) return schema === false ? "never" : "unknown";
  const inner = (part: unknown): string => typeOf(part, follow, [...within, schema]);
  const noted = (part: unknown): string => noteOn(part) + inner(part);
  if ("$ref" in schema) return inner(follow(schema.$ref, within));
  if ("const" in schema) return stringifyJson(schema.const);
  if (Array.isArray(schema.enum))
    return joined(
      schema.enum.map((value) => stringifyJson(value)),
      " | ",
    );
  const ofType = (type: unknown): string => {
    if (type === "object") return objectType(schema, inner);
    const tuple = schema.prefixItems ?? schema.items;
    if (type === "array")
      return Array.isArray(tuple) ? `[${tuple.map(noted).join(", ")}]` : `${noted(tuple)}[]`;
    return (Object.hasOwn(PLAIN, String(type)) && PLAIN[String(type)]) || "unknown";
  };
  const types = [schema.type ?? (schema.properties ? "object" : [])].flat();
  if (schema.nullable === true && types.length > 0) types.push("null");
  const choices = schema.anyOf ?? schema.oneOf;
  const parts = [
    ...(types.length > 0 ? [joined(types.map(ofType), " | ")] : []),
    ...(Array.isArray(choices) ? [joined(choices.map(noted), " | ")] : []),
    ...(Array.isArray(schema.allOf) ? schema.allOf.map(noted) : []),
  ];
  return parts.length === 0 ? "unknown" : joined(parts, " & ");
};

const objectType = (
  { properties, required, additionalProperties: others }: JsonObject,
  inner: (schema: unknown) => string,
): string => {
  const members = Object.entries(isObject(properties) ? properties : {}).map(([name, schema]) => {
    const mark = Array.isArray(required) && required.includes(name) ? "" : "?";
    return `${noteOn(schema)}${IDENTIFIER.test(name) ? name : JSON.stringify(name)}${mark}: ${inner(schema)}`;
  });
  if (members.length > 0)
    return `{ ${[...members, ...(isObject(others) || others === true ? ["[other: string]: unknown"] : [])].join("; ")} }`;
  return properties !== undefined && !others ? "{}" : `Record<string, ${inner(others)}>`;
};

/** How a script calls a tool. */
export const declare = ({ capability, name, definition }: Listed<Tool>): string => {
  const { title, description = title, inputSchema, outputSchema } = definition;
  const structured = outputSchema ? `; structuredContent: ${typeOfWhole(outputSchema)}` : "";
  const isReserved = RESERVED_NAMES.includes(capability) || RESERVED_NAMES.includes(name);
  const path = isReserved ? pathOf(definition.name) : pathOf(capability, name);
  return `${comment(description, isReadOnly(definition) && "@readonly")}${path}(args: ${typeOfWhole(inputSchema)}): Promise<{ content: Content[]${structured} }>`;
};
