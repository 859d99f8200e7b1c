import type { JSX } from "preact";
import { parseJson, stringifyJson } from "../../../../protocol/json/JsonText.ts";
import type { JsonObject } from "../../../../protocol/Json.ts";

const DEEPEST = 4;
const MOST_KEYS = 8;
const BLANKS: JsonObject = { string: "", number: 0, integer: 0, boolean: false };

const asObject = (value: unknown): JsonObject =>
  typeof value === "object" && value !== null ? (value as JsonObject) : {};

/** A value of the shape that a schema asks for, to show what to type. Null where it does not say. */
const sketch = (given: unknown, depth = 0): unknown => {
  const schema = asObject(given);
  const { type, properties, required } = schema;
  const [choices, branches] = [schema.enum, schema.anyOf ?? schema.oneOf];
  if (depth > DEEPEST) return null;
  if ("const" in schema) return schema.const;
  if (Array.isArray(choices)) return choices[0];
  if (Array.isArray(branches)) return sketch(branches[0], depth + 1);
  if (type === "array") return [sketch(schema.items, depth + 1)].filter((item) => item !== null);
  if (type !== "object") return BLANKS[String(type)] ?? null;
  const keys = Array.isArray(required) ? required.map(String) : Object.keys(asObject(properties));
  return Object.fromEntries(
    keys.slice(0, MOST_KEYS).map((key) => [key, sketch(asObject(properties)[key], depth + 1)]),
  );
};

export interface Field {
  readonly name: string;
  readonly description: string;
  readonly isRequired: boolean;
  readonly takesNull: boolean;
  /** `text` goes as it is typed. All else is read as JSON. */
  readonly kind: "text" | "number" | "json" | { readonly choices: ReadonlyArray<unknown> };
  readonly hint: string;
}

const kindOf = (schema: JsonObject): Field["kind"] => {
  if (Array.isArray(schema.enum)) return { choices: schema.enum };
  if (schema.type === "boolean") return { choices: [true, false] };
  if (schema.type === "string") return "text";
  return schema.type === "number" || schema.type === "integer" ? "number" : "json";
};

/** For a schema that takes one type or null, the schema of that type. */
const besidesNull = (schema: JsonObject): JsonObject | undefined => {
  const branches = Array.isArray(schema.type)
    ? schema.type.map((type: unknown) => ({ type }))
    : (schema.anyOf ?? schema.oneOf);
  if (!Array.isArray(branches) || branches.length !== 2) return undefined;
  const [only, other] = branches.map(asObject).filter(({ type }) => type !== "null");
  return other === undefined
    ? { ...schema, anyOf: undefined, oneOf: undefined, ...only }
    : undefined;
};

export const fieldsOf = ({ properties, required }: JsonObject): ReadonlyArray<Field> =>
  Object.entries(asObject(properties)).map(([name, property]) => {
    const nullable = besidesNull(asObject(property));
    const schema = nullable ?? asObject(property);
    const kind = kindOf(schema);
    const shape = kind === "json" ? stringifyJson(sketch(schema) ?? undefined) : undefined;
    const usual = kind === "json" ? `JSON${shape === undefined ? "" : `, like ${shape}`}` : "";
    return {
      name,
      kind,
      takesNull: nullable !== undefined,
      description: typeof schema.description === "string" ? schema.description : "",
      isRequired: Array.isArray(required) && required.includes(name),
      hint: schema.default === undefined ? usual : `By default ${stringifyJson(schema.default)}`,
    };
  });

const parse = (what: string, text: string): unknown => {
  try {
    return parseJson(text);
  } catch {
    throw new Error(`${what} is not valid JSON. Text needs double quotes around it.`);
  }
};

/** Normalises what a number field accepts, such as .5 and 007, to JSON. */
const asJsonNumber = (text: string): string =>
  text.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, (_, sign: string) => `${sign}0.`);

/** @throws a sentence for the user. A field that is empty is left out, unless it is required and may be null or text. */
export const readFields = (fields: ReadonlyArray<Field>, form: FormData): JsonObject => {
  if (fields.length === 0)
    return parse("This", (form.get("whole") as string) || "{}") as JsonObject;
  return Object.fromEntries(
    fields.flatMap(({ name, kind, isRequired, takesNull }, index) => {
      const text = form.get(`field-${index}`) as string;
      if (text === "" && isRequired && takesNull) return [[name, null]];
      if (kind === "text") return text !== "" || isRequired ? [[name, text]] : [];
      if (text.trim() === "") return [];
      return [[name, parse(`"${name}"`, kind === "number" ? asJsonNumber(text) : text)]];
    }),
  );
};

// Controls are named by position: a name from a schema could shadow a property of the form.
const Control = ({ field, id }: { readonly field: Field; readonly id: string }): JSX.Element => {
  const { kind, hint, isRequired } = field;
  const shared = { id, name: id, "aria-describedby": `${id}-about`, "aria-required": isRequired };
  if (kind === "number") return <input {...shared} type="number" step="any" placeholder={hint} />;
  if (typeof kind === "string")
    return (
      <textarea {...shared} rows={kind === "json" ? 3 : 1} placeholder={hint} spellcheck={false} />
    );
  return (
    <select {...shared}>
      <option value="">{hint}</option>
      {kind.choices.map((choice, index) => (
        <option key={index} value={stringifyJson(choice)}>
          {typeof choice === "string" ? choice : stringifyJson(choice)}
        </option>
      ))}
    </select>
  );
};

export const Fields = ({ fields }: { readonly fields: ReadonlyArray<Field> }): JSX.Element =>
  fields.length === 0 ? (
    <div class="field">
      <label for="whole">Arguments, if it takes any</label>
      <textarea id="whole" name="whole" rows={2} placeholder="{}" spellcheck={false} />
    </div>
  ) : (
    <>
      {fields.map((field, index) => (
        <div key={field.name} class="field">
          <div>
            <label for={`field-${index}`} class="name">
              {field.name}
            </label>
            {field.isRequired && (
              <span class="muted"> {field.takesNull ? "null if empty" : "required"}</span>
            )}
          </div>
          <Control field={field} id={`field-${index}`} />
          <p id={`field-${index}-about`} class="muted">
            {field.description}
          </p>
        </div>
      ))}
    </>
  );
