import * as Effect from "effect/Effect";
import type { Tool } from "../../../protocol/Mcp.ts";
import type { BuiltInMode } from "../../runtime/ToolMode.ts";
import { declare } from "./Declarations.ts";

const tool: Tool = {
  name: "run_code",
  description:
    "Runs JavaScript or TypeScript as the body of an async function, and gives what it returns and logs. `await tools.SERVER.TOOL(args)` gives a tool's result, `{content: {type, text?}[], structuredContent?}`, and throws if the call fails. Filter and join results here, and return only what you need. There is nothing else: no imports, network, files, timers, URL or Intl, and no state between scripts. Integers beyond 2^53 are BigInts.",
  inputSchema: { type: "object", properties: { code: { type: "string" } }, required: ["code"] },
};

/** `"toolMode": "code"`. */
export const descriptor: BuiltInMode = {
  toolMode: "code",
  summary: "a script calls them",
  tool,
  shows: "TypeScript declarations",
  describe: declare,
  call: (view, args, options) =>
    Effect.flatMap(
      Effect.promise(() => import("./RunCode.ts")),
      ({ runCode }) => runCode(view, tool, args, options),
    ),
};
