// What a cluster costs, beside a single `serve --http`. It takes the URL of an empty PostgreSQL database.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../test/support/FreePort.mjs";
import {
  beside,
  format,
  inTurns,
  mebibytesInUse,
  percentile,
  printMachine,
  printRow,
  timeEach,
} from "./harness.mjs";
import { connectHttp } from "./http-client.mjs";

const [database] = process.argv.slice(2);
if (database === undefined) throw new Error("Usage: npm run bench:cluster -- POSTGRES_URL");
const ROUNDS = 5;
const SESSIONS = 1000;
const TOKEN = randomUUID();
const folder = mkdtempSync(join(tmpdir(), "belay-cluster-"));
const config = join(folder, "config.json");
const s = { command: process.execPath, args: [beside("echo-server.mjs")], isolation: "shared" };
writeFileSync(config, JSON.stringify({ mcpServers: { s } }));

const children = [];
const serve = async (name, ...flags) => {
  const port = await freePort();
  const env = {
    BELAY_HOME: join(folder, name),
    BELAY_CONFIG: config,
    BELAY_TOKEN: TOKEN,
    BELAY_CLUSTER_SECRET: "the secret of this benchmark's nodes",
  };
  const args = [
    beside("../dist/cli.cjs"),
    "serve",
    "--http",
    "--json",
    "--port",
    String(port),
    ...flags,
  ];
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  children.push(child);
  await once(child.stdout, "data");
  return port;
};

const echo = async (client) => {
  const answer = await client.request("tools/call", {
    name: "s__echo",
    arguments: { text: "hello" },
  });
  if (answer.result?.content === undefined || answer.result.isError)
    throw new Error(JSON.stringify(answer));
};

const costOf = (client) => async () => {
  const times = await timeEach(3000, () => echo(client));
  const began = performance.now();
  await Promise.all(Array.from({ length: 32 }, () => timeEach(100, () => echo(client))));
  return { p50: 1000 * percentile(times, 0.5), rate: 3200_000 / (performance.now() - began) };
};

const mebibytesWithSessions = async (name, port) => {
  const before = mebibytesInUse(join(folder, name));
  const { agent } = await connectHttp(port, TOKEN);
  await timeEach(SESSIONS, async () => echo(await connectHttp(port, TOKEN, agent)));
  return [before, mebibytesInUse(join(folder, name))];
};

try {
  const single = await connectHttp(await serve("single"), TOKEN);
  const first = await serve("first", "--cluster", database);
  // While there is one node, every session is its own.
  const own = await connectHttp(first, TOKEN);
  const [idle, full] = await mebibytesWithSessions("first", first);
  const other = own.through(await serve("second", "--cluster", database));
  await sleep(2000);
  const figures = await inTurns(
    {
      "serve --http": costOf(single),
      "Its own node": costOf(own),
      "Through another": costOf(other),
    },
    ROUNDS,
  );
  printMachine(ROUNDS);
  printRow(["", "p50, µs", "over single", "calls/s"]);
  for (const [name, { p50, rate }] of Object.entries(figures))
    printRow([name, format(p50), `${format(p50 / figures["serve --http"].p50)}×`, format(rate)]);
  console.log(
    `\nA node: ${format(idle)} MiB. A session of a shared server: ${format((1024 * (full - idle)) / SESSIONS)} KiB`,
  );
} finally {
  await Promise.all(children.map((child) => (child.kill(), once(child, "exit"))));
  rmSync(folder, { recursive: true });
}
