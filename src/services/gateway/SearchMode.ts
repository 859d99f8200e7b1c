import * as Effect from "effect/Effect";
import { clip } from "../../internal/Format.ts";
import { isForPage } from "../../protocol/Apps.ts";
import { type CallError, InvalidArguments, type NotFound } from "../../protocol/Errors.ts";
import { exactJsonOrNothing, stringifyJson } from "../../protocol/json/JsonText.ts";
import { isObject, jsonBytes, type JsonObject } from "../../protocol/Json.ts";
import type { CallToolResult, Tool } from "../../protocol/Mcp.ts";
import type { RpcError } from "../../protocol/Transport.ts";
import type { CallOptions } from "../runtime/CallPipeline.ts";
import { showsPages } from "../runtime/ClientHandle.ts";
import type { ToolMode } from "../runtime/ToolMode.ts";
import type { ServedView } from "../runtime/View.ts";
import { answerFailedCall, forRound, toErrorResult, toRpcError } from "./Outcome.ts";

const SEARCH = "search_tools";
const CALL = "call_tool";

/** How much of the 2 KB list of tools the servers' names may take. */
const SERVER_NAMES_BYTES = 500;

export const instructionsOf = ({ tool }: ToolMode): string =>
  `Find tools with ${SEARCH}, then use them with ${tool.name}. Search before you conclude that something cannot be done.`;

// Loaded at the first search, so that starting and listing do not pay for it.
const searching = Effect.promise(() => import("./ToolSearch.ts"));

const nameServers = (names: ReadonlyArray<string>): string => {
  let room = SERVER_NAMES_BYTES;
  const named = names.filter((name) => (room -= jsonBytes(name)) >= 0);
  const rest = names.length - named.length;
  return named.length === 0
    ? ""
    : ` Servers: ${named.join(", ")}${rest > 0 ? ` and ${rest} more` : ""}.`;
};

const searchTool = ({ tool, shows }: ToolMode, servers: ReadonlyArray<string>): Tool => ({
  name: SEARCH,
  description: `Finds tools to use with ${tool.name}. Gives the best matches with their ${shows}, and the names of more: search for a name to get all of it.${nameServers(servers)}`,
  inputSchema: {
    type: "object",
    properties: {
      query: {
        type: "string",
        description: "A few words on what to do, or a tool's or server's name",
      },
    },
    required: ["query"],
  },
  annotations: { readOnlyHint: true },
});

const CALL_TOOL: Tool = {
  name: CALL,
  description: `Calls a tool that ${SEARCH} has found.`,
  inputSchema: {
    type: "object",
    properties: {
      name: { type: "string", description: `As ${SEARCH} gave it` },
      arguments: {
        type: "object",
        description: "As its input schema says",
        additionalProperties: true,
      },
    },
    required: ["name"],
  },
};

const wrong = (tool: string, path: string, problem: string): InvalidArguments =>
  new InvalidArguments({ tool, faults: [{ path, problem }] });

const search = Effect.fnUntraced(function* (
  view: ServedView,
  mode: ToolMode,
  { query }: JsonObject,
): Effect.fn.Return<CallToolResult, CallError> {
  if (typeof query !== "string") return yield* wrong(SEARCH, "query", "must be a string");
  const found = yield* (yield* searching).searchTools(view, query, mode.describe);
  return { content: [{ type: "text", text: stringifyJson(found) }] };
});

/** Suggests tools in a result. Many clients hide a protocol error from their model. */
const suggest = Effect.fnUntraced(function* (view: ServedView, error: NotFound) {
  if (error.whyWithheld !== undefined) return toErrorResult(error);
  const { tools } = yield* (yield* searching).searchListed(view, error.wanted);
  const [best, second] = tools.map(({ definition }) => definition.name);
  const names = new Set([best, error.suggestion, second].filter((name) => name !== undefined));
  const hint = names.size === 0 ? "" : ` Did you mean "${[...names].join('" or "')}"?`;
  const text = `There is no tool "${error.wanted.slice(0, 200)}".${hint} Nothing was sent. ${SEARCH} gives the names that ${CALL} takes.`;
  return { ...toErrorResult(error), content: [{ type: "text" as const, text }] };
});

const call = Effect.fnUntraced(function* (
  view: ServedView,
  { name, arguments: given, ...stray }: JsonObject,
  options: CallOptions,
): Effect.fn.Return<CallToolResult, CallError> {
  if (typeof name !== "string") return yield* wrong(CALL, "name", "must be a tool's name");
  // Dropped in silence, it would leave the tool to run with its defaults.
  const [misplaced] = Object.keys(stray);
  if (misplaced !== undefined) return yield* wrong(CALL, misplaced, 'belongs inside "arguments"');
  // Models often write an object that has no schema as a string.
  const args: unknown = typeof given === "string" ? exactJsonOrNothing(given) : (given ?? {});
  if (!isObject(args)) return yield* wrong(CALL, "arguments", "must be an object");
  return yield* Effect.catchTag(
    view.call({ tool: name, arguments: args, ...options, isFromModel: true }),
    "NotFound",
    (error) => suggest(view, error),
  );
});

const LONGEST_TITLE = 400;

const BY_NAME: ToolMode = {
  tool: CALL_TOOL,
  shows: "input schemas",
  call,
  describe: ({ definition: { name, title, description, inputSchema, annotations } }) => ({
    name,
    title: title && clip(title, LONGEST_TITLE),
    description,
    inputSchema,
    annotations,
  }),
};

export const searchModeOf = (view: ServedView): ToolMode | undefined => {
  const { toolMode } = view.presentation();
  return toolMode === "search" ? BY_NAME : toolMode;
};

export const isOfSearchMode = (view: ServedView, name: unknown): boolean => {
  const mode = searchModeOf(view);
  return mode !== undefined && (name === SEARCH || name === mode.tool.name);
};

/** A client shows a page only for a tool that it has been listed, and lets it call only such tools. */
const listTools = Effect.fnUntraced(function* (
  view: ServedView,
  mode: ToolMode,
  { caller }: CallOptions,
) {
  const ofPages = showsPages(caller)
    ? (yield* Effect.mapError(view.list("tools"), toRpcError))
        .map(({ definition }) => definition)
        .filter(isForPage)
    : [];
  const servers = (yield* view.capabilities).map(({ name }) => name);
  return { tools: [searchTool(mode, servers), mode.tool, ...ofPages] };
});

/** The real tool of a request to `call_tool`. */
export const calledThrough = ({ name, arguments: args }: JsonObject): unknown =>
  name === CALL && isObject(args) ? args.name : undefined;

/** Undefined for a request that is answered as in any mode, such as a call by a tool's own name. */
export const answerInSearchMode = (
  view: ServedView,
  method: string,
  params: JsonObject,
  options: CallOptions,
): Effect.Effect<object, RpcError> | undefined => {
  const mode = searchModeOf(view);
  if (mode === undefined) return undefined;
  if (method === "tools/list" && !params.cursor) return listTools(view, mode, options);
  if (method !== "tools/call" || !isOfSearchMode(view, params.name)) return undefined;
  const args = isObject(params.arguments) ? params.arguments : {};
  return Effect.catch(
    params.name === SEARCH ? search(view, mode, args) : mode.call(view, args, options),
    (error) => answerFailedCall(forRound(params, error)),
  );
};
