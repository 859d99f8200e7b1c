// The browser's tools through `belay serve`, beside @playwright/mcp, with the same Chromium and pages.
// It installs the peer into a scratch folder, and reads memory from /proc, so it needs Linux.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { servePages } from "../test/fixtures/pages/server.mjs";
import { belayAgent, peerAgent } from "./browser-agents.mjs";
import {
  beside,
  format,
  percentile,
  printMachine,
  printRow,
  start,
  timeEach,
  mebibytesInUse,
} from "./harness.mjs";

const PEER = "@playwright/mcp@0.0.86";
const ROUNDS = process.argv.includes("--quick") ? 1 : 7;
const SESSIONS = 5;
const CLI = beside("../dist/cli.cjs");

const folder = mkdtempSync(join(tmpdir(), "bench-"));
const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const pages = await servePages();
const env = { PATH: process.env.PATH, HOME: folder, TMPDIR: folder, BELAY_HOME: folder };
const running = new Set();

const serve = async (commandLine) => {
  const server = await start(commandLine, env, folder);
  running.add(server);
  return server;
};
const stopAll = async () => {
  await Promise.all([...running].map((server) => server.close()));
  running.clear();
  execFileSync(process.execPath, [CLI, "daemon", "stop"], { env, stdio: "ignore" });
};

const SIDES = [
  {
    agentOf: peerAgent,
    commandLine: [
      join(folder, "node_modules/@playwright/mcp/cli.js"),
      "--headless",
      "--isolated",
      `--executable-path=${executablePath}`,
      `--config=${join(folder, "peer.json")}`,
      // Its default is too short for the table on a small machine.
      "--timeout-action=60000",
      ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
    ],
  },
  { agentOf: belayAgent, commandLine: [CLI, "serve"] },
];

/** A refusal is quick too, so the pages' server has to have heard of each deed. */
const expectDeeds = async (pattern, count) => {
  const heard = () => pages.deeds.filter((deed) => pattern.test(deed)).length;
  for (let tries = 0; heard() < count && tries < 100; tries++) await sleep(50);
  if (heard() !== count) throw new Error(`${pattern} happened ${heard()} times, not ${count}`);
  pages.deeds.length = 0;
};

const compare = (label, [peer, belay], target = "") =>
  printRow([label, format(peer), `${format(belay)} (${(belay / peer).toFixed(2)}×)`, target]);

try {
  execFileSync("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", PEER], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  const config = { browser: { enabled: true, executablePath }, desktop: { enabled: true } };
  writeFileSync(join(folder, "belay.json"), JSON.stringify(config));
  // The peer's browser would call home.
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  writeFileSync(
    join(folder, "peer.json"),
    JSON.stringify({ browser: { launchOptions: { args } } }),
  );

  console.log(execFileSync(executablePath, ["--version"], { stdio: "pipe" }).toString().trim());
  printMachine(ROUNDS);
  printRow(["", PEER.slice(1).replace(/@.*/, ""), "belay", "target"]);
  const agents = [];
  for (const { agentOf, commandLine } of SIDES) {
    agents.push(agentOf(await serve(commandLine), pages.origin));
    await agents.at(-1).signUp();
    await expectDeeds(/^name=Zoe&email=.+&password=.+&country=Japan&about=Hello&terms=on$/, 1);
  }
  const each = (measure) => agents.map(({ replies }) => measure(replies));
  compare(
    "form, calls",
    each((sizes) => sizes.length),
    "2",
  );
  compare(
    "form, bytes",
    each((sizes) => sizes.reduce((sum, size) => sum + size)),
    "1,500",
  );

  const clicks = [];
  for (const agent of agents) clicks.push(await agent.openTable());
  const times = [[], []];
  // The two take turns, and the first round only warms up.
  for (let round = 0; round <= ROUNDS; round++)
    for (const [side, click] of clicks.entries()) {
      times[side].push(...(await timeEach(1, click)));
      await expectDeeds(/^closed=1987$/, 1);
    }
  compare(
    "table, largest reply",
    each((sizes) => Math.max(...sizes)),
    "16,384",
  );
  compare(
    "table, click in ms",
    times.map((all) => percentile(all.slice(1), 0.5)),
    "0.20×",
  );
  const lists = await Promise.all([...running].map(({ request }) => request("tools/list")));
  compare(
    "list of tools, bytes",
    lists.map(({ result }) => Buffer.byteLength(JSON.stringify(result.tools))),
    "14,000",
  );
  await stopAll();

  const memory = [];
  for (const { agentOf, commandLine } of SIDES) {
    for (let count = 0; count < SESSIONS; count++)
      await agentOf(await serve(commandLine), pages.origin).openForm();
    await sleep(3000);
    memory.push(mebibytesInUse(folder));
    await stopAll();
  }
  compare(`${SESSIONS} sessions, PSS in MiB`, memory, "0.50×");
  console.log(`
Bytes are those of a reply's text. belay's click is verified, and the peer's is not.
belay's list has the desktop's tools too. Its memory counts the daemon, ${SESSIONS} serve processes and the browser.`);
} finally {
  await stopAll();
  await pages.stop();
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
