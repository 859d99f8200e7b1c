import * as Result from "effect/Result";
import { isObject, type JsonObject } from "./Json.ts";
import { isNumber, JsonNumber } from "./JsonNumber.ts";
import { HOLDS_NAMED_SCHEMAS } from "./schema/SchemaParts.ts";

// Revision 2026-07-28 repeats parts of a request in HTTP headers, for those that route by them.

/** Begins a `Belay-Session` that belay has made up, and that nobody has chosen in order to share it. */
export const PRINTED_SESSION = "auto-";
export const SESSION_HEADER = "mcp-session-id";
export const REVISION_HEADER = "mcp-protocol-version";

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
export const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;

export const HEADER_MARK = "x-mcp-header";
const ENCODED = /^=\?base64\?(.*)\?=$/s;
const PLAIN = /^(?![\t ])[\t\x20-\x7e]*(?<![\t ])$/;

const NAME_KEYS = new Map<unknown, string>([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
]);

/** Keywords whose values are data. There, as among names, the mark is no keyword. */
const DATA = new Set(["const", "default", "enum", "examples"]);

/** By header name, the path of the argument that it repeats. */
export type Mirrors = ReadonlyMap<string, ReadonlyArray<string>>;

/** The arguments that a tool's schema wants in headers, or what is wrong with its wish. */
export const mirrorsOf = (schema: unknown): Result.Result<Mirrors, string> => {
  const mirrors = new Map<string, ReadonlyArray<string>>();
  // A path is kept only through `properties`.
  const waiting: Array<[unknown, ReadonlyArray<string> | undefined]> = [[schema, []]];
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const [node, path] = next;
    if (typeof node !== "object" || node === null) continue;
    for (const [keyword, value] of Object.entries(node)) {
      if (HOLDS_NAMED_SCHEMAS.has(keyword) && isObject(value)) {
        for (const [name, child] of Object.entries(value))
          waiting.push([child, keyword === "properties" && path ? [...path, name] : undefined]);
      } else if (!DATA.has(keyword)) waiting.push([value, undefined]);
    }
    if (!isObject(node) || !(HEADER_MARK in node)) continue;
    const name = node[HEADER_MARK];
    if (typeof name !== "string" || !HEADER_NAME.test(name))
      return Result.fail(`an ${HEADER_MARK} is no name for a header`);
    const header = `mcp-param-${name.toLowerCase()}`;
    if (mirrors.has(header)) return Result.fail(`two arguments have the ${HEADER_MARK} "${name}"`);
    const types = [node.type].flat().filter((type) => type !== "null");
    if (!path?.length || types.length === 0 || !types.every(isPrimitive))
      return Result.fail(
        `the ${HEADER_MARK} "${name}" is not on a string, integer or boolean argument`,
      );
    mirrors.set(header, path);
  }
  return Result.succeed(mirrors);
};

const isPrimitive = (type: unknown): boolean =>
  type === "string" || type === "integer" || type === "boolean";

const mirrorsBySchema = new WeakMap<object, Mirrors | undefined>();

type Mirrored = string | number | boolean | JsonNumber;

/** What each header of this request has to say. `inputSchema` is that of the tool that it calls. */
const mirrored = (
  { method, params }: JsonObject,
  inputSchema: object | undefined,
): ReadonlyArray<readonly [string, Mirrored]> => {
  const fields = isObject(params) ? params : {};
  const values: Array<readonly [string, unknown]> = [["mcp-method", method]];
  const nameKey = NAME_KEYS.get(method);
  if (nameKey !== undefined) values.push(["mcp-name", fields[nameKey]]);
  if (inputSchema !== undefined && !mirrorsBySchema.has(inputSchema))
    mirrorsBySchema.set(inputSchema, Result.getOrUndefined(mirrorsOf(inputSchema)));
  for (const [header, path] of (inputSchema && mirrorsBySchema.get(inputSchema)) ?? []) {
    const at = path.reduce(
      (holder, key) => (isObject(holder) ? holder[key] : undefined),
      fields.arguments,
    );
    values.push([header, at instanceof JsonNumber && !at.isTooLarge ? at.valueOf() : at]);
  }
  return values.filter(
    (pair): pair is readonly [string, Mirrored] =>
      isNumber(pair[1]) || ["string", "boolean"].includes(typeof pair[1]),
  );
};

const inBase64 = (text: string): string => `=?base64?${Buffer.from(text).toString("base64")}?=`;

const encode = (text: string): string =>
  PLAIN.test(text) && !ENCODED.test(text) ? text : inBase64(text);

export const mirrorHeaders = (request: JsonObject, inputSchema?: object): Record<string, string> =>
  Object.fromEntries(
    mirrored(request, inputSchema).map(([header, value]) => [header, encode(String(value))]),
  );

const says = (header: unknown, value: Mirrored): boolean =>
  header === encode(String(value)) ||
  header === inBase64(String(value)) ||
  (typeof value === "number" && /^-?\d+\.0+$/.test(String(header)) && Number(header) === value);

/** The first header that is missing, or that differs from the request's body. */
export const findMismatch = (
  headers: JsonObject,
  request: JsonObject,
  inputSchema: object | undefined,
): string | undefined =>
  mirrored(request, inputSchema).find(([header, value]) => !says(headers[header], value))?.[0];
