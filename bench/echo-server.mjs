// An MCP server that does no work, so that what is measured is what stands in front of it.
// Its arguments are how many numbered tools to list in place of its two, and how long it takes to start.
import { setTimeout as sleep } from "node:timers/promises";
import { readMessages, writeMessage } from "./lines.mjs";

const [count = 0, delayMs = 0] = process.argv.slice(2).map(Number);

const tool = (name, properties, description) => ({
  name,
  description,
  inputSchema: { type: "object", properties },
});

const TEXT = { text: { type: "string", description: "What to give back" } };

const numbered = (_, index) =>
  tool(
    `echo${index}`,
    { ...TEXT, [`option${index}`]: { type: "integer", minimum: 0, description: "Has no effect" } },
    `Gives back the text that it is given. This is tool ${index} of ${count}.`,
  );

const answers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1" },
  }),
  "tools/list": () => ({
    tools:
      count > 0
        ? Array.from({ length: count }, numbered)
        : [tool("echo", TEXT), tool("fill", { bytes: { type: "integer" } })],
  }),
  "tools/call": ({ arguments: { text, bytes } }) => ({
    content: [{ type: "text", text: text ?? "x".repeat(bytes) }],
  }),
};

if (delayMs > 0) await sleep(delayMs);
readMessages(process.stdin, ({ id, method, params }) => {
  if (id === undefined) return;
  const result = answers[method]?.(params);
  const error = { code: -32601, message: "No such method" };
  writeMessage(process.stdout, { jsonrpc: "2.0", id, ...(result ? { result } : { error }) });
});
