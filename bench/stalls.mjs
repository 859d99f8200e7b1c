// What one server's large result or flood costs another agent, in a process that they share.
// Usage: npm run bench:stalls -- [WORD...], for the rows with all these words. It reads /proc.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../test/support/FreePort.mjs";
import { beside, format, HELLO, printRow, start } from "./harness.mjs";
import { connectHttp } from "./http-client.mjs";
import { writeMessage } from "./lines.mjs";
import { LOADS } from "./loud-server.mjs";
import { CLI } from "./subjects.mjs";

const TOKEN = "a-token-for-the-benchmark";
const LOUD = beside("loud-server.mjs");

const calling = (load) => ({
  jsonrpc: "2.0",
  id: "last",
  method: "tools/call",
  params: { name: "loud__loud", arguments: { load } },
});

const LISTING = { jsonrpc: "2.0", id: "last", method: "tools/list" };

// The loud agent only counts its bytes, so that it does not hold up the quiet one in this process.
const throughDaemon = async (env) => {
  const quiet = await start([CLI, "serve"], env);
  const loud = spawn(process.execPath, [CLI, "serve"], { env, stdio: ["pipe", "pipe", "ignore"] });
  writeMessage(loud.stdin, { jsonrpc: "2.0", id: 0, method: "initialize", params: HELLO });
  const call = async (message) => {
    writeMessage(loud.stdin, message);
    let [bytes, isAnswering] = [0, false];
    for await (const chunk of loud.stdout.iterator({ destroyOnReturn: false })) {
      bytes += chunk.length;
      isAnswering ||= chunk.includes('"last"');
      if (isAnswering && chunk.at(-1) === 10) break;
    }
    return bytes;
  };
  await call(calling());
  const belay = (...args) => execFileSync(process.execPath, [CLI, "daemon", ...args], { env });
  const close = async () => (loud.kill(), await quiet.close(), belay("stop"));
  return { quiet, call, close, pid: JSON.parse(belay("status", "--json")).pid };
};

const throughHttp = async (env) => {
  const port = await freePort();
  const command = [CLI, "serve", "--http", "--port", String(port)];
  const child = spawn(process.execPath, command, { env, stdio: ["pipe", "ignore", "ignore"] });
  const quiet = await connectHttp(port, TOKEN);
  const call = async (message) => {
    const response = await fetch(`http://127.0.0.1:${port}/mcp`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${TOKEN}`,
        "content-type": "application/json",
        "belay-session": "loud",
      },
      body: JSON.stringify(message),
    });
    let bytes = 0;
    for await (const chunk of response.body) bytes += chunk.length;
    return bytes;
  };
  await call(calling());
  const close = () => (quiet.agent.destroy(), child.kill(), once(child, "exit"));
  return { quiet, call, close, pid: child.pid };
};

const megabytesOf = (pid, key) =>
  (new RegExp(`${key}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] * 1024) /
  1e6;

const measure = async (through, loud, load) => {
  const home = mkdtempSync(join(tmpdir(), "belay-bench-"));
  const shared = { isolation: "shared" };
  const mcpServers = {
    quiet: { command: process.execPath, args: [beside("echo-server.mjs")], ...shared },
    loud: { ...loud, ...shared },
  };
  const path = join(home, "config.json");
  writeFileSync(path, JSON.stringify({ mcpServers }));
  const env = { ...process.env, BELAY_HOME: home, BELAY_CONFIG: path, BELAY_TOKEN: TOKEN };
  const { quiet, call, close, pid } = await through(env);
  try {
    const echo = () =>
      quiet.request("tools/call", { name: "quiet__echo", arguments: { text: "" } });
    await echo();
    const before = megabytesOf(pid, "VmRSS");
    const startedMs = performance.now();
    const state = { worstMs: 0 };
    const answered = call(calling(load))
      .then((bytes) => (LOADS[load].property ? call(LISTING) : bytes))
      .then((bytes) => (state.bytes = bytes));
    while (state.bytes === undefined) {
      const sentMs = performance.now();
      await echo();
      state.worstMs = Math.max(state.worstMs, performance.now() - sentMs);
      await sleep(2);
    }
    const tookMs = performance.now() - startedMs;
    return [state.worstMs, megabytesOf(pid, "VmHWM") - before, (await answered) / 1e6, tookMs];
  } finally {
    await close();
    rmSync(home, { recursive: true, force: true });
  }
};

const port = await freePort();
const remote = spawn(process.execPath, [LOUD, String(port)], { stdio: ["ignore", "pipe", 2] });
await once(remote.stdout, "data");
const local = { command: process.execPath, args: [LOUD] };
const SETUPS = [
  ["daemon", throughDaemon, local, () => true],
  ["serve --http", throughHttp, local, () => true],
  ["remote JSON", throughHttp, { url: `http://127.0.0.1:${port}/` }, ({ result }) => result],
  [
    "remote SSE",
    throughHttp,
    { url: `http://127.0.0.1:${port}/events` },
    (one) => !one.isOnStderr && !one.property,
  ],
];
try {
  for (const [setup, through, loud, applies] of SETUPS) {
    printRow([setup, "longest call, ms", "more memory, MB", "delivered, MB", "took, ms"]);
    for (const [name, load] of Object.entries(LOADS)) {
      const isWanted = process.argv.slice(2).every((word) => `${setup} ${name}`.includes(word));
      if (isWanted && applies(load))
        printRow([`  ${name}`, ...(await measure(through, loud, name)).map(format)]);
    }
  }
} finally {
  remote.kill();
}
