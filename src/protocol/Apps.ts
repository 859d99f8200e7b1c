import { isObject, type JsonObject } from "./Json.ts";
import type { Tool } from "./Mcp.ts";
import { metaOf } from "./Modern.ts";

// MCP Apps: a tool names a page, which a client shows with its result, and which may call tools itself.

/** Older names of `_meta.ui.resourceUri`, which clients still read. */
const FLAT_KEYS = ["ui/resourceUri", "openai/outputTemplate"];

const uiOf = (tool: object): JsonObject => {
  const { ui } = metaOf(tool);
  return isObject(ui) ? ui : {};
};

export const isPageUri = (uri: unknown): uri is string =>
  typeof uri === "string" && uri.startsWith("ui://");

export const pagesOf = (tool: Tool): ReadonlyArray<string> =>
  tool._meta === undefined
    ? []
    : [uiOf(tool).resourceUri, ...FLAT_KEYS.map((key) => metaOf(tool)[key])].filter(isPageUri);

/** By default a tool is for both. */
export const isVisibleTo = (user: "model" | "app", tool: Tool): boolean => {
  const visibility = tool._meta && uiOf(tool).visibility;
  return !Array.isArray(visibility) || visibility.includes(user);
};

export const mapPages = (tool: Tool, change: (uri: string) => string): Tool => {
  if (pagesOf(tool).length === 0) return tool;
  const changeAt = (holder: JsonObject, keys: ReadonlyArray<string>): JsonObject =>
    Object.fromEntries(
      Object.entries(holder).map(([key, value]) => [
        key,
        keys.includes(key) && isPageUri(value) ? change(value) : value,
      ]),
    );
  const meta = changeAt(metaOf(tool), FLAT_KEYS);
  return {
    ...tool,
    _meta: isObject(meta.ui) ? { ...meta, ui: changeAt(meta.ui, ["resourceUri"]) } : meta,
  };
};

/** Whether a page takes this tool's results, and so needs them whole. */
export const isForPage = (tool: Tool): boolean =>
  pagesOf(tool).length > 0 || !isVisibleTo("model", tool);
