// The soak's MCP server. Each process writes a ledger of its own, a line before each thing it does.
import { spawn } from "node:child_process";
import { openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [folder, name, edition] = process.argv.slice(2);
const ledger = openSync(join(folder, `${process.pid}-${Date.now()}`), "a");
const note = (...words) => writeSync(ledger, `${words.join(" ")}\n`);
const send = (message) =>
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

note("started", edition);
// It outlives this process unless belay ends it. Its last argument lets the soak find it.
spawn("sh", ["-c", "sleep 3600; :", folder], { stdio: "ignore" });

const habits = {
  quick: (answer) => answer(),
  slow: (answer) => setTimeout(answer, 30),
  large: (answer) => answer("x".repeat(100_000)),
  progress: (answer, { number }, { progressToken }) => {
    const params = { progressToken, progress: 1, message: String(number) };
    send({ method: "notifications/progress", params });
    answer();
  },
  hang: () => {},
  // It reads nothing meanwhile, and then runs what belay has given up on.
  freeze: (answer, { ms }) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    answer();
  },
  crash: () => process.kill(process.pid, "SIGKILL"),
  flood: (answer) => {
    process.stderr.write("noise\n".repeat(200_000));
    process.stdout.write("noise\n".repeat(20_000));
    answer("x".repeat(4 * 2 ** 20));
  },
};

const inputSchema = { type: "object", properties: { number: { type: "integer" } } };
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name, version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: ["work", "denied"].map((tool) => ({ name: tool, inputSchema })) }),
};

const hanging = new Map();

const call = (id, { arguments: args, _meta }) => {
  note("ran", args.number, args.habit);
  if (args.habit === "hang") hanging.set(id, args.number);
  const answer = (padding) =>
    send({ id, result: { content: [{ type: "text", text: `${name} ${args.number}` }], padding } });
  habits[args.habit](answer, args, _meta);
};

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === "tools/call") call(id, params);
    else if (method in results) send({ id, result: results[method](params) });
    else if (id !== undefined) send({ id, error: { code: -32601, message: "No such method" } });
    else if (hanging.has(params?.requestId)) note("cancelled", hanging.get(params.requestId));
  })
  .on("close", () => process.exit());
