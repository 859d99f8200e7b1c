// An MCP server with a number of tools, which takes a number of milliseconds to start.
import { setTimeout as sleep } from "node:timers/promises";
import { readMessages, writeMessage } from "./lines.mjs";

const [count, delayMs = 0] = process.argv.slice(2).map(Number);

const tool = (_, index) => ({
  name: `echo_${index}`,
  description: `Gives back the text that it is given. This is tool ${index} of ${count}.`,
  inputSchema: {
    type: "object",
    properties: {
      text: { type: "string", description: "What to give back" },
      [`option_${index}`]: { type: "integer", minimum: 0, description: "Has no effect" },
    },
    required: ["text"],
  },
});

const answers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "catalog", version: "1" },
  }),
  "tools/list": () => ({ tools: Array.from({ length: count }, tool) }),
  "tools/call": ({ arguments: { text } }) => ({ content: [{ type: "text", text }] }),
};

await sleep(delayMs);
readMessages(process.stdin, ({ id, method, params }) => {
  if (id === undefined) return;
  const answer = Object.hasOwn(answers, method)
    ? { result: answers[method](params) }
    : { error: { code: -32601, message: "Method not found" } };
  writeMessage(process.stdout, { jsonrpc: "2.0", id, ...answer });
});
