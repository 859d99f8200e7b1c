// Latency and throughput of tool calls over stdio: direct, through a bare relay, and through belay.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beside, format, percentile, printMachine, printRow, start, timeEach } from "./harness.mjs";

const isQuick = process.argv.includes("--quick");
const ROUNDS = isQuick ? 1 : 5;
const CALLS = isQuick ? 200 : 4000;
const LARGE_CALLS = isQuick ? 2 : 10;
const IN_FLIGHT = 32;
const MIB = 1024 * 1024;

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
  const { request, close } = await start(commandLine, env);
  // An error is quick too, so every answer is checked.
  const call = async (name, args, length) => {
    const answer = await request("tools/call", { name, arguments: args });
    if (answer.result?.content[0].text.length !== length)
      throw new Error(`Wrong answer: ${JSON.stringify(answer).slice(0, 300)}`);
  };
  return {
    echo: () => call("echo", { text: "hello" }, 5),
    fill: (bytes) => call("fill", { bytes }, bytes),
    close,
  };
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

printMachine(ROUNDS);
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
