import * as Result from "effect/Result";
import { nearest } from "../internal/Format.ts";
import { exactJsonOrNothing } from "../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../protocol/Json.ts";
import { asDouble, isNumber, JsonNumber } from "../protocol/JsonNumber.ts";
import {
  alternativesOf,
  choicesOf,
  formatTypes,
  propertiesOf,
  unfolded,
} from "./render/Signature.ts";

const hasType = (value: unknown, type: unknown): boolean => {
  if (isNumber(value))
    return type === "number" || (type === "integer" && Number.isInteger(Number(value)));
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
};

const isChoice = (value: unknown, choice: unknown): boolean => asDouble(value) === asDouble(choice);

/** Parses `text` as a type that these schemas allow. Undefined if it fits none. */
const typeValue = (text: string, alternatives: ReadonlyArray<JsonObject>): unknown => {
  const parsed = exactJsonOrNothing(text);
  const allows = (value: unknown): boolean => alternatives.some(({ type }) => hasType(value, type));
  const isStructure = isObject(parsed) || Array.isArray(parsed);
  if (isStructure && allows(parsed)) return parsed;
  if (allows(text)) return text;
  if (parsed !== undefined && allows(parsed)) return parsed;

  const isUntyped = alternatives.some(({ type }) => type === undefined);
  // With no type to go by, only what reads back the same is taken for more than text.
  const isText = parsed instanceof JsonNumber || typeof parsed === "string";
  if (
    isUntyped &&
    parsed !== undefined &&
    !isText &&
    (!isNumber(parsed) || String(parsed) === text)
  )
    return parsed;
  const list = alternatives.find(({ type }) => type === "array");
  const isMeantAsJson = parsed === undefined && /^\[\s*["{]/.test(text);
  const item = list === undefined || isMeantAsJson ? undefined : valueFor(text, list.items);
  if (item !== undefined) return [item];
  return isUntyped ? text : undefined;
};

/** A value of the right type is sent even if it is not in the schema's `enum`: the server decides. */
const valueFor = (text: string, schema: unknown): unknown => {
  const alternatives = alternativesOf(schema);
  const choices = alternatives.flatMap((one) => choicesOf(one) ?? []);
  if (choices.includes(text)) return text;
  const parsed = exactJsonOrNothing(text);
  if (choices.some((choice) => isChoice(parsed, choice))) return parsed;
  const open = typeValue(
    text,
    alternatives.filter((one) => choicesOf(one) === undefined),
  );
  return open === undefined ? typeValue(text, alternatives.length > 0 ? alternatives : [{}]) : open;
};

const parseObject = (json: string): Result.Result<JsonObject, string> => {
  const value = exactJsonOrNothing(json.replace(/^\uFEFF/, ""));
  return isObject(value)
    ? Result.succeed(value)
    : Result.fail(`--args must be a JSON object, such as '{"path": "notes.txt"}'.`);
};

/** Joins `--args` and `key=value` pairs, which win. Fails with a sentence. */
export const parseArguments = (
  pairs: ReadonlyArray<string>,
  json: string | undefined,
  inputSchema: JsonObject,
): Result.Result<JsonObject, string> =>
  Result.gen(function* () {
    const schema = unfolded(inputSchema);
    const properties = propertiesOf(schema);
    const values = new Map<string, unknown>();
    for (const pair of pairs) {
      const [, key, text] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (key === undefined || text === undefined)
        return yield* Result.fail(`"${pair}" is not an argument. Write key=value.`);
      const wanted = properties.get(key) ?? schema.additionalProperties;
      const value = valueFor(text, wanted);
      if (value === undefined)
        return yield* Result.fail(`"${key}" must be ${formatTypes(wanted, 1).join(" or ")}.`);
      const earlier = values.get(key);
      if (earlier === undefined) values.set(key, value);
      else if (Array.isArray(earlier) && Array.isArray(value))
        values.set(key, earlier.concat(value));
      else return yield* Result.fail(`"${key}" is given twice, and is not a list.`);
    }
    const args = {
      ...(json === undefined ? {} : yield* parseObject(json)),
      ...Object.fromEntries(values),
    };

    // Most servers ignore a key that they do not know, so `dryrun=true` would run for real.
    const takesAnyKey = Boolean(schema.additionalProperties) || "patternProperties" in schema;
    for (const key of takesAnyKey ? [] : values.keys()) {
      if (properties.has(key) || !("properties" in schema)) continue;
      const near = nearest(key, properties.keys());
      const hint =
        near === undefined
          ? `It takes: ${[...properties.keys()].join(", ") || "nothing"}.`
          : `Did you mean "${near}"?`;
      return yield* Result.fail(`The tool has no argument "${key}". ${hint}`);
    }
    return args;
  });
