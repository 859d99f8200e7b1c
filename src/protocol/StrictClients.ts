import { stringifyJson } from "./json/JsonText.ts";
import { mapItemsWith } from "./json/LazyJson.ts";
import { isObject, isText, type JsonObject, listOf } from "./Json.ts";
import { isNumber } from "./JsonNumber.ts";
import type { Revision } from "./Mcp.ts";

const oneOf =
  (...allowed: ReadonlyArray<unknown>) =>
  (value: unknown): boolean =>
    allowed.includes(value);
const isFlag = oneOf(true, false);

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** The optional fields of tools, resources and prompts, and of the objects within them. */
const CHECKS = new Map<string, (value: unknown) => boolean>([
  ["title", isText],
  ["description", isText],
  ["mimeType", isText],
  ["size", isNumber],
  ["_meta", isObject],
  ["annotations", isObject],
  ["readOnlyHint", isFlag],
  ["destructiveHint", isFlag],
  ["idempotentHint", isFlag],
  ["openWorldHint", isFlag],
  ["audience", listOf(oneOf("user", "assistant"))],
  ["priority", (value) => isNumber(value) && Number(value) >= 0 && Number(value) <= 1],
  [
    "lastModified",
    (value) =>
      typeof value === "string" && ISO_TIME.test(value) && !Number.isNaN(Date.parse(value)),
  ],
  ["execution", isObject],
  ["taskSupport", oneOf("required", "optional", "forbidden")],
  ["icons", listOf((icon) => isObject(icon) && isText(icon.src))],
  ["sizes", listOf(isText)],
  ["theme", oneOf("light", "dark")],
  ["arguments", listOf((argument) => isObject(argument) && isText(argument.name))],
  ["required", isFlag],
]);

const NESTED = new Set(["annotations", "execution", "icons", "arguments"]);

/** Strict clients refuse a whole list, every server's, over one `"description": null`. */
export const withoutMistypedFields = <Item extends JsonObject>(item: Item): Item =>
  Object.fromEntries(
    Object.entries(item)
      .filter(([key, value]) => CHECKS.get(key)?.(value) ?? true)
      .map(([key, value]) => {
        if (!NESTED.has(key)) return [key, value];
        return [
          key,
          Array.isArray(value)
            ? value.map(withoutMistypedFields)
            : withoutMistypedFields(value as JsonObject),
        ];
      }),
  ) as Item;

// A strict client refuses a whole result over one part that its revision lacks. Each such part is
// given in a form that the revision has, with nothing left out.

const RECAST_TYPES = ["resource_link", "audio"];

const recast = (block: unknown, revision: Revision): unknown => {
  if (!isObject(block)) return block;
  if (block.type !== "resource_link" && (block.type !== "audio" || revision >= "2025-03-26"))
    return block;
  const { type, annotations, _meta, ...fields } = block;
  const common = {
    ...(isObject(annotations) && { annotations }),
    ...(isObject(_meta) && { _meta }),
  };
  if (type === "resource_link")
    return { ...common, type: "text", text: `Resource link: ${stringifyJson(fields)}` };
  const resource = { uri: "belay:audio", mimeType: fields.mimeType, blob: fields.data };
  return { ...common, type: "resource", resource };
};

/** A tool's or a prompt's result, for a client that began with `initialize`. */
export const forRevision = (given: object, revision: Revision): object => {
  let result = given as JsonObject;
  const { structuredContent, content, messages } = result;
  // Some servers write null for "none", and some clients show structured content in place of the rest.
  if (structuredContent === null) result = { ...result, structuredContent: undefined };
  else if (structuredContent !== undefined && !isObject(structuredContent))
    result = { ...result, structuredContent: { result: structuredContent } };
  if (revision >= "2025-06-18") return result;
  const inBlock = (block: unknown): unknown => recast(block, revision);
  const inMessage = (message: JsonObject): JsonObject => {
    const block = inBlock(message.content);
    return block === message.content ? message : { ...message, content: block };
  };
  if (Array.isArray(content))
    return { ...result, content: mapItemsWith(content, RECAST_TYPES, inBlock) };
  return Array.isArray(messages)
    ? { ...result, messages: mapItemsWith(messages, RECAST_TYPES, inMessage) }
    : result;
};
