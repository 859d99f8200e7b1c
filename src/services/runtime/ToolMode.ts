import type * as Effect from "effect/Effect";
import type { CallError } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { CallToolResult, Tool } from "../../protocol/Mcp.ts";
import type { CallOptions } from "./CallPipeline.ts";
import type { Listed } from "./Snapshot.ts";
import type { ServedView } from "./View.ts";

/** How a model uses the tools that it has searched for, where a client is not shown them all. */
export interface ToolMode {
  /** The tool that is listed beside `search_tools`. */
  readonly tool: Tool;
  /** What a search gives of each tool, for its description: such as "input schemas". */
  readonly shows: string;
  /** A tool in a search's answer. */
  readonly describe: (tool: Listed<Tool>) => unknown;
  readonly call: (
    view: ServedView,
    args: JsonObject,
    options: CallOptions,
  ) => Effect.Effect<CallToolResult, CallError>;
}

/** Describes a tool mode of belay's own, which the configuration can name. */
export interface BuiltInMode extends ToolMode {
  /** Its value of `toolMode`. */
  readonly toolMode: string;
  /** For the configuration's schema: such as "a script calls them". */
  readonly summary: string;
}

/** How an MCP client is shown tools and their results. */
export interface Presentation {
  /** Undefined lists every tool. */
  readonly toolMode?: ToolMode | "search" | undefined;
  readonly maxInlineBytes?: number | undefined;
}
