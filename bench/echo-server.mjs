// An MCP server that does no work, so that what is measured is what stands in front of it.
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
    ],
  }),
  "tools/call": ({ arguments: { text, bytes } }) => ({
    content: [{ type: "text", text: text ?? "x".repeat(bytes) }],
  }),
};

readMessages(process.stdin, ({ id, method, params }) => {
  if (id !== undefined)
    writeMessage(process.stdout, { jsonrpc: "2.0", id, result: answers[method](params) });
});
