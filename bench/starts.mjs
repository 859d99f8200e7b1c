// How long belay takes to start, and how much memory it holds when idle.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { beside, format, percentile, printMachine, printRow, start } from "./harness.mjs";

const TOOLS = 500;
const SLOW_SERVERS = 10;
const SLOW_MS = 1000;
const REST_MS = 10_000;

const cli = beside("../dist/cli.js");
const execute = promisify(execFile);
const serverOf = (tools, delayMs = 0) => [beside("catalog-server.mjs"), `${tools}`, `${delayMs}`];

// These make every Node slower to start, an empty one too, which would flatter the ratios.
const { NODE_EXTRA_CA_CERTS: _certificates, NODE_OPTIONS: _options, ...plainEnv } = process.env;

const check = (isRight, answer) => {
  if (!isRight) throw new Error(`Wrong answer: ${JSON.stringify(answer).slice(0, 300)}`);
};

/** A folder with a configuration of these servers, which is also a home that nothing else uses. */
const makePlace = (root, servers) => {
  const home = mkdtempSync(join(root, "home-"));
  const entries = servers.map((args, index) => [`s${index}`, { command: process.execPath, args }]);
  const config = join(home, "belay.json");
  writeFileSync(config, JSON.stringify({ mcpServers: Object.fromEntries(entries) }));
  return { home, config, servers, env: { ...plainEnv, HOME: home, BELAY_HOME: home } };
};

const run = (args, { env, home }) => execute(process.execPath, args, { env, cwd: home });

const timeRun = async (args, place, expected) => {
  const started = performance.now();
  const { stdout } = await run(args, place);
  const elapsedMs = performance.now() - started;
  check(stdout.includes(expected), stdout);
  return elapsedMs;
};

/** A subject that serves MCP on stdio. */
const onStdio = (commandLine) => (place) => start(commandLine(place), place.env, place.home);
const standalone = onStdio(() => [cli, "serve", "--standalone"]);
const throughDaemon = onStdio(() => [cli, "serve"]);
const bareRelay = onStdio(({ servers }) => [beside("bare-relay.mjs"), ...servers[0]]);

const listTools = async ({ request }) => {
  const tools = [];
  let cursor;
  do {
    const answer = await request("tools/list", { cursor });
    check(Array.isArray(answer.result?.tools), answer);
    tools.push(...answer.result.tools);
    cursor = answer.result.nextCursor;
  } while (cursor !== undefined);
  return tools;
};

/** A gateway may answer with the servers that it has so far, so it is asked until it has all. */
const timeListing = async (connect, place, count) => {
  const started = performance.now();
  const client = await connect(place);
  for (let tools; (tools = await listTools(client)).length !== count; await sleep(20))
    check(performance.now() - started < 60_000, tools);
  const elapsedMs = performance.now() - started;
  await client.close();
  return elapsedMs;
};

const timeDirectListing = async (place) => {
  const one = (server) =>
    timeListing(
      onStdio(() => server),
      place,
      1,
    );
  return Math.max(...(await Promise.all(place.servers.map(one))));
};

const idleMebibytes = async (connect, place, restMs) => {
  const client = await connect(place);
  const [{ name }] = await listTools(client);
  const answer = await client.request("tools/call", { name, arguments: { text: "hello" } });
  check(answer.result?.content[0].text === "hello", answer);
  await sleep(restMs);
  const { stdout } = await execute("ps", ["-o", "rss=", "-p", `${client.pid}`]);
  await client.close();
  return Number(stdout) / 1024;
};

/** The subjects take turns, so that a busy moment on the machine does not fall on one alone. */
const inTurns = async (rounds, subjects) => {
  const samples = Object.entries(subjects).map(([name, measure]) => ({ name, measure, all: [] }));
  for (let round = 0; round < rounds; round++)
    for (const { measure, all } of samples) all.push(await measure());
  return samples.map(({ name, all }) => ({
    name,
    median: percentile(all, 0.5),
    least: Math.min(...all),
  }));
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

/**
 * Gives rows of `{ label, figures: [{ name, median, least }] }`, whose first figure is the baseline.
 *
 * Other subjects are given by name, as functions of a place, `{ home, config, servers, env }`:
 * - `gateways` give Node's arguments for a program that serves `config` on stdio, or a promise of a
 *   client such as `start` gives. They join the rows for memory and for slow servers.
 * - `callers` give Node's arguments for calling `s0.echo_0` with the text "hello".
 */
export const measureStarts = async ({ isQuick = false, gateways = {}, callers = {} } = {}) => {
  const [manyRounds, fewRounds, restMs] = isQuick ? [5, 1, 1000] : [31, 3, REST_MS];
  const root = mkdtempSync(join(tmpdir(), "belay-bench-"));
  const large = makePlace(root, [serverOf(TOOLS)]);
  const small = makePlace(root, [serverOf(2)]);
  const unseen = () =>
    makePlace(
      root,
      Array.from({ length: SLOW_SERVERS }, (_, index) => serverOf(1, SLOW_MS + index)),
    );
  const others = mapValues(gateways, (open) => async (place) => {
    const opened = await open(place);
    return Array.isArray(opened) ? start(opened, place.env, place.home) : opened;
  });
  const empty = join(root, "empty.cjs");
  writeFileSync(empty, "");

  const starts = {
    "empty Node": () => timeRun([empty], small, ""),
    "--help": () => timeRun([cli, "--help"], small, "serve"),
    [`${TOOLS} tools, standalone`]: () => timeListing(standalone, large, TOOLS),
    [`${TOOLS} tools, daemon`]: () => timeListing(throughDaemon, large, TOOLS),
    ...mapValues(
      { "belay call": () => [cli, "call", "s0.echo_0", "text=hello"], ...callers },
      (commandLine) => () => timeRun(commandLine(small), small, "hello"),
    ),
  };
  const idlers = mapValues(
    { "bare relay": bareRelay, standalone, "relay to the daemon": throughDaemon, ...others },
    (connect) => () => idleMebibytes(connect, small, restMs),
  );
  const listers = {
    direct: () => timeDirectListing(unseen()),
    ...mapValues(
      { standalone, ...others },
      (connect) => () => timeListing(connect, unseen(), SLOW_SERVERS),
    ),
  };

  try {
    for (const place of [large, small]) await run([cli, "daemon", "start"], place);
    // This fills the caches.
    await inTurns(2, starts);
    return [
      { label: "Start, ms", figures: await inTurns(manyRounds, starts) },
      { label: "Idle RSS, MiB", figures: await inTurns(fewRounds, idlers) },
      { label: "Ten 1 s servers, ms", figures: await inTurns(fewRounds, listers) },
    ];
  } finally {
    for (const place of [large, small]) await run([cli, "daemon", "stop"], place);
    rmSync(root, { recursive: true });
  }
};

export const printStarts = (rows) => {
  for (const { label, figures } of rows) {
    const [baseline] = figures;
    const cell = (figure, key) =>
      `${format(figure[key])} (${(figure[key] / baseline[key]).toFixed(2)}×)`;
    printRow([label, "median", "least"]);
    for (const figure of figures)
      printRow([`  ${figure.name}`, cell(figure, "median"), cell(figure, "least")]);
  }
};

if (process.argv[1] === beside("starts.mjs")) {
  const rows = await measureStarts({ isQuick: process.argv.includes("--quick") });
  printMachine("several");
  printStarts(rows);
}
