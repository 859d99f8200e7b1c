import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { cutTo } from "../../../../internal/Format.ts";
import { stringifyJson } from "../../../../protocol/json/JsonText.ts";
import { mapItemsWith } from "../../../../protocol/json/LazyJson.ts";
import {
  isListOfObjects,
  isObject,
  jsonBytes,
  type JsonObject,
} from "../../../../protocol/Json.ts";
import {
  check,
  type Dialect,
  isBase64,
  isMakaJson,
  MAKA,
  text,
  type Violation,
} from "./Dialect.ts";

const Base64 = Schema.String.check(
  Schema.makeFilter((data) => isBase64(data) || "Expected base64"),
);
const Json = Schema.Unknown.check(
  Schema.makeFilter((value) => isMakaJson(value) || "Expected JSON within the limits"),
);
const mimeType = Schema.optionalKey(text(256));

const Block = Schema.Union([
  Schema.Struct({ type: Schema.Literal("text"), text: Schema.String }),
  Schema.Struct({
    type: Schema.Literal("image"),
    data: Base64,
    mimeType: text(256).check(Schema.isPattern(/^image\/[A-Za-z0-9][\w!#$&^.+-]*$/)),
  }),
  Schema.Struct({ type: Schema.Literal("audio"), data: Base64, mimeType: text(256) }),
  Schema.Struct({
    type: Schema.Literal("resource"),
    uri: text(4096),
    mimeType,
    text: Schema.optionalKey(Schema.String),
    blob: Schema.optionalKey(Base64),
  }),
  Schema.Struct({
    type: Schema.Literal("resource_link"),
    uri: text(4096),
    name: Schema.optionalKey(text(512)),
    description: Schema.optionalKey(text(4096)),
    mimeType,
  }),
  Schema.Struct({ type: Schema.Literal("unknown"), value: Json }),
]);

type Block = typeof Block.Type;

const MakaResult = Schema.Struct({
  content: Schema.Array(Block).check(Schema.isMaxLength(MAKA.blocks)),
  structuredContent: Schema.optionalKey(Json),
});

/** A result between two belays, which is MCP's own. */
const McpResult = Schema.declare(
  (value): value is JsonObject & { readonly content: ReadonlyArray<JsonObject> } =>
    isObject(value) && isListOfObjects(value.content),
  { expected: "an object whose content is a list of objects" },
);

const asText = (value: unknown): Block => ({ type: "text", text: stringifyJson(value) });

const toMcpBlock = (block: Block): object => {
  if (block.type === "unknown") return asText(block.value);
  if (block.type === "resource_link") return { name: block.uri, ...block };
  if (block.type !== "resource") return block;
  const { type, ...resource } = block;
  return { type, resource: resource.blob === undefined ? { text: "", ...resource } : resource };
};

/** Decodes a result from another belay, which may use MCP's blocks or those of epoch 39. */
const fromEitherShape = (block: JsonObject): object =>
  block.type === "unknown" || (block.type === "resource" && "uri" in block)
    ? Result.match(check("", Block, block), { onSuccess: toMcpBlock, onFailure: () => block })
    : block;

/** A lender's result, as an MCP result. */
export const readResult = (
  dialect: Dialect,
  value: unknown,
): Result.Result<JsonObject, Violation> =>
  dialect === "belay"
    ? Result.map(check("a result", McpResult, value), (result) => ({
        ...result,
        content: mapItemsWith(result.content, ["unknown", "resource"], fromEitherShape),
      }))
    : Result.map(check("a result", MakaResult, value), ({ content, structuredContent: data }) => ({
        content: content.map(toMcpBlock),
        ...(data !== undefined && { structuredContent: isObject(data) ? data : { result: data } }),
      }));

const MENDINGS: Readonly<Record<string, (value: string) => string>> = {
  // Padding and line breaks are mended. Anything else is not base64, and is not made to look so.
  data: (data) => (/[^\w\s+/=-]/.test(data) ? "" : Buffer.from(data, "base64").toString("base64")),
  blob: (blob) => MENDINGS.data?.(blob) ?? "",
  mimeType: (type) => type.replace(/;.*/s, "").trimEnd().toLowerCase(),
  name: (name) => cutTo(name, 512),
  description: (description) => cutTo(description, 4096),
};

const toMakaBlock = (block: JsonObject): Block => {
  const fields = isObject(block.resource) ? { ...block.resource, type: block.type } : block;
  const mended = Object.entries(fields).flatMap(([key, value]) => {
    if (typeof value !== "string" || !Object.hasOwn(MENDINGS, key)) return [[key, value]];
    const made = MENDINGS[key]?.(value);
    return made === "" ? [] : [[key, made]];
  });
  return Result.getOrElse(check("", Block, Object.fromEntries(mended), true), (): Block =>
    isMakaJson(block) ? { type: "unknown", value: block } : asText(block),
  );
};

/** An MCP result in the shape of epoch 39, or the message of the `failed` frame that stands for it. */
export const toMakaResult = (result: JsonObject): Result.Result<object, string> => {
  const { structuredContent, isError } = result;
  const blocks = Array.isArray(result.content) ? result.content.filter(isObject) : [];
  const content = blocks.map(toMakaBlock);
  const words = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  if (isError === true)
    return Result.fail(words.join("\n").trim() || "The tool reported an error.");
  const isKept = structuredContent !== undefined && isMakaJson(structuredContent);
  // Tools usually give it as text too.
  if (structuredContent !== undefined && !isKept && words.length === 0)
    content.push(asText(structuredContent));
  const made = { content, ...(isKept && { structuredContent }) };
  const excess =
    (content.length > MAKA.blocks && `${MAKA.blocks} blocks`) ||
    (jsonBytes(made) > MAKA.resultBytes && `${MAKA.resultBytes} bytes`);
  return excess === false
    ? Result.succeed(made)
    : Result.fail(`The tool ran, but its result is over the host's ${excess}. Ask for less.`);
};
