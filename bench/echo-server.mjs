// An MCP server that does no work, so that what is measured is what stands in front of it.
// Its argument is how many more tools to list.
import { readMessages, writeMessage } from "./lines.mjs";

const tool = (name, properties) => ({ name, inputSchema: { type: "object", properties } });

const answers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1" },
  }),
  "tools/list": () => ({
    tools: [
      tool("echo", { text: { type: "string" } }),
      tool("fill", { bytes: { type: "integer" } }),
      ...Array.from({ length: Number(process.argv[2] ?? 0) }, (_, index) =>
        tool(`echo${index}`, { text: { type: "string" } }),
      ),
    ],
  }),
  "tools/call": ({ arguments: { text, bytes } }) => ({
    content: [{ type: "text", text: text ?? "x".repeat(bytes) }],
  }),
};

readMessages(process.stdin, ({ id, method, params }) => {
  if (id === undefined) return;
  const result = answers[method]?.(params);
  const error = { code: -32601, message: "No such method" };
  writeMessage(process.stdout, { jsonrpc: "2.0", id, ...(result ? { result } : { error }) });
});
