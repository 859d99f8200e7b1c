// Latency and throughput of tool calls over stdio: direct, through a bare relay, and through belay.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { readMessages, writeMessage } from "./lines.mjs";

const isQuick = process.argv.includes("--quick");
const ROUNDS = isQuick ? 1 : 5;
const CALLS = isQuick ? 200 : 4000;
const LARGE_CALLS = isQuick ? 2 : 10;
const IN_FLIGHT = 32;
const MIB = 1024 * 1024;

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const server = beside("echo-server.mjs");
const home = mkdtempSync(join(tmpdir(), "belay-bench-"));
const entry = { command: process.execPath, args: [server], toolPrefix: "" };
writeFileSync(join(home, "belay.json"), JSON.stringify({ mcpServers: { echo: entry } }));

const cli = beside("../dist/cli.js");
const serve = [cli, "serve", "--config", join(home, "belay.json")];
const env = { ...process.env, BELAY_HOME: home };

const SUBJECTS = {
  direct: [server],
  "bare relay": [beside("bare-relay.mjs"), server],
  standalone: [...serve, "--standalone"],
  daemon: serve,
};

const connect = async (commandLine) => {
  const child = spawn(process.execPath, commandLine, { env, stdio: ["pipe", "pipe", "inherit"] });
  const waiting = new Map();
  let lastId = 0;
  readMessages(child.stdout, (message) => {
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  });
  const request = (method, params) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      writeMessage(child.stdin, { jsonrpc: "2.0", id: lastId, method, params });
    });
  await request("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  });

  // An error is quick too, so every answer is checked.
  const call = async (name, args, length) => {
    const answer = await request("tools/call", { name, arguments: args });
    if (answer.result?.content[0].text.length !== length)
      throw new Error(`Wrong answer: ${JSON.stringify(answer).slice(0, 300)}`);
  };
  return {
    echo: () => call("echo", { text: "hello" }, 5),
    fill: (bytes) => call("fill", { bytes }, bytes),
    close: () => once(child.stdin.end() && child, "exit"),
  };
};

const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

const timeEach = async (count, work) => {
  const times = [];
  while (times.length < count) {
    const started = performance.now();
    await work();
    times.push(performance.now() - started);
  }
  return times;
};

const measure = async ({ echo, fill }) => {
  const latencies = await timeEach(CALLS, echo);
  let left = 2 * CALLS;
  const keepCalling = async () => {
    while (left-- > 0) await echo();
  };
  const [elapsedMs] = await timeEach(1, () =>
    Promise.all(Array.from({ length: IN_FLIGHT }, keepCalling)),
  );
  return {
    "echo p50, µs": percentile(latencies, 0.5) * 1000,
    "echo p99, µs": percentile(latencies, 0.99) * 1000,
    [`calls/s, ${IN_FLIGHT} in flight`]: (2 * CALLS * 1000) / elapsedMs,
    "1 MiB result, ms": percentile(await timeEach(LARGE_CALLS, () => fill(MIB)), 0.5),
    "6 MiB result, ms": percentile(await timeEach(LARGE_CALLS, () => fill(6 * MIB)), 0.5),
  };
};

const subjects = [];
for (const [name, args] of Object.entries(SUBJECTS))
  subjects.push({ name, client: await connect(args), rounds: [] });
// The subjects take turns, so that a busy moment on the machine does not fall on one alone.
for (let round = 0; round <= ROUNDS; round++) {
  for (const { client, rounds } of subjects) {
    const figures = await measure(client);
    const isWarmUp = round === 0;
    if (!isWarmUp) rounds.push(figures);
  }
}
await Promise.all(subjects.map(({ client }) => client.close()));
spawnSync(process.execPath, [cli, "daemon", "stop"], { env });
rmSync(home, { recursive: true });

const format = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const printRow = ([label, ...cells]) =>
  console.log(label.padEnd(24) + cells.map((cell) => cell.padStart(17)).join(""));

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}; median of ${ROUNDS} rounds\n`,
);
printRow(["", ...subjects.map(({ name }) => name)]);
for (const label of Object.keys(subjects[0].rounds[0])) {
  const medians = subjects.map(({ rounds }) =>
    percentile(
      rounds.map((figures) => figures[label]),
      0.5,
    ),
  );
  const [, relay] = medians;
  const ratio = (value, column) => (column < 2 ? "" : ` (${(value / relay).toFixed(2)}×)`);
  printRow([label, ...medians.map((value, column) => format(value) + ratio(value, column))]);
}
console.log("\nIn brackets: belay's figure over the bare relay's.");
