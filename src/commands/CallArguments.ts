import * as Result from "effect/Result";
import { isObject, type JsonObject } from "../protocol/Json.ts";
import { jsonOrNothing } from "../protocol/JsonText.ts";
import { nearest } from "../protocol/Wording.ts";
import { alternativesOf, choicesOf, propertiesOf } from "./Signature.ts";

const typeOf = (value: unknown): string =>
  value === null ? "null" : Array.isArray(value) ? "array" : typeof value;

const changesWhenRead = (digits: string): boolean =>
  /^-?\d+$/.test(digits)
    ? !Number.isSafeInteger(Number(digits))
    : /\d/.test(digits) && Math.abs(Number(digits)) === Infinity;

/** The value that `text` stands for under a schema. If nothing fits it stays text, for validation to refuse. */
const typeValue = (text: string, schema: unknown): unknown => {
  const alternatives = alternativesOf(schema);
  const choices = alternatives.flatMap((one) => choicesOf(one) ?? []);
  if (choices.includes(text)) return text;
  const parsed = jsonOrNothing(text);
  if (parsed !== undefined && choices.includes(parsed)) return parsed;

  const open = alternatives.filter((one) => choicesOf(one) === undefined);
  const allows = (type: string): boolean =>
    open.some((one) => (one.type === "integer" ? "number" : one.type) === type);
  if (parsed !== undefined) {
    const type = typeOf(parsed);
    if (allows(type) && (type === "array" || type === "object")) return parsed;
    if (allows(type) && !allows("string")) return parsed;
    // With no type to go by, only what reads back the same is taken for more than text.
    const isUntyped = open.some((one) => one.type === undefined) && !allows("string");
    if (isUntyped && type !== "string" && (typeof parsed !== "number" || String(parsed) === text))
      return parsed;
  }
  const list = open.find((one) => one.type === "array");
  const isMeantAsJson = parsed === undefined && /^\[\s*["{]/.test(text);
  return list === undefined || allows("string") || isMeantAsJson
    ? text
    : [typeValue(text, list.items)];
};

const parseObject = (json: string): Result.Result<JsonObject, string> => {
  const value = jsonOrNothing(json.replace(/^\uFEFF/, ""));
  if (!isObject(value))
    return Result.fail(`--args must be a JSON object, such as '{"path": "notes.txt"}'.`);
  const numbers = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, "").match(/[-+.\deE]+/g) ?? [];
  const tooLong = numbers.find(changesWhenRead);
  return tooLong === undefined ? Result.succeed(value) : Result.fail(tooManyDigits(tooLong));
};

const tooManyDigits = (digits: string): string =>
  `${digits} has too many digits to be sent as a number without changing it.`;

/** Joins `--args` and `key=value` pairs, which win. Fails with a sentence. */
export const parseArguments = (
  pairs: ReadonlyArray<string>,
  json: string | undefined,
  schema: JsonObject,
): Result.Result<JsonObject, string> =>
  Result.gen(function* () {
    const properties = propertiesOf(schema);
    const values = new Map<string, unknown>();
    for (const pair of pairs) {
      const [, key, text] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (key === undefined || text === undefined)
        return yield* Result.fail(`"${pair}" is not an argument. Write key=value.`);
      const value = typeValue(text, properties.get(key) ?? schema.additionalProperties);
      if (changesWhenRead(text) && [value].flat().includes(Number(text)))
        return yield* Result.fail(tooManyDigits(text));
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
