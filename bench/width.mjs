// Every command and library entry, on the usual amount of state and on ten times as much.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beside, inTurns, start } from "./harness.mjs";
import { belayEnv, CLI, OWN } from "./subjects.mjs";

const USUAL = { servers: 10, calls: 10_000, projects: 20 };
const TOOLS_EACH = 100;
const SEGMENTS = 8;

const execute = promisify(execFile);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const writeJournal = (folder, calls) => {
  const beganMs = Date.now() - 10 * calls;
  const lines = times(calls, (index) => {
    const call = {
      v: 1,
      id: `bench-${index}`,
      at: beganMs + 10 * index,
      session: "cli",
      tool: "s0.echo0",
    };
    const end = { ...call, delivery: "completed", ms: 1 };
    return `\n${JSON.stringify({ ...call, owner: "gone" })}\n\n${JSON.stringify(end)}\n`;
  });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const each = Math.ceil(calls / SEGMENTS);
  for (let index = 0; index < SEGMENTS; index++)
    writeFileSync(
      join(folder, `0000000${index + 1}.jsonl`),
      lines.slice(index * each, (index + 1) * each).join(""),
    );
};

/** Claude Code keeps its servers in one file with the history of each project: 25 KB for each here. */
const writeClientFile = (path, servers, projects) => {
  const history = times(100, (index) => ({
    display: "a prompt that was typed ".repeat(8) + index,
  }));
  const entries = Object.entries(servers).map(([name, args]) => [
    name,
    { command: process.execPath, args },
  ]);
  const all = Object.fromEntries(times(projects, (index) => [`/projects/${index}`, { history }]));
  writeFileSync(
    path,
    JSON.stringify({ projects: all, mcpServers: Object.fromEntries(entries) }, null, 2),
  );
};

const prepare = (folder, scale) => {
  const server = (index) => [
    `s${index}`,
    [beside("echo-server.mjs"), String(TOOLS_EACH), "0", `copy ${index}`],
  ];
  const servers = Object.fromEntries(times(Math.ceil(USUAL.servers * scale), server));
  const clientFile = join(folder, ".claude.json");
  const env = { ...belayEnv(folder, servers, { inheritEnv: true }), HOME: folder };
  writeJournal(join(folder, "state/journal"), USUAL.calls * scale);
  writeClientFile(clientFile, servers, USUAL.projects * scale);
  return { folder, env, servers, clientFile };
};

const node = (args, { env, folder }) =>
  execute(process.execPath, args, { env, cwd: folder, maxBuffer: 2 ** 28 });

/** A command that fails ends the benchmark. */
const belay =
  (...lines) =>
  async (state) => {
    for (const line of lines)
      await node([CLI, ...line.replace("FILE", state.clientFile).split(" ")], state);
  };

const listing = (open) => async (state) => {
  const client = await open(state);
  const { tools } = (await client.request("tools/list")).result;
  await client.close();
  if (tools.length !== TOOLS_EACH * Object.keys(state.servers).length)
    throw new Error("Tools are missing");
};

const library = (work) => (state) =>
  node(
    [
      "--input-type=module",
      "-e",
      `
    const { Belay } = await import(${JSON.stringify(import.meta.resolve("belay-runtime"))});
    const Effect = await import(${JSON.stringify(import.meta.resolve("effect/Effect"))});
    await Effect.runPromise(Effect.provide(${work}, Belay.layerConfig()));`,
    ],
    state,
  );

const ENTRIES = {
  "serve, list": listing(({ env, folder }) => start([CLI, "serve"], env, folder)),
  "serve --http, list": listing(({ folder, servers }) =>
    OWN.HTTP(folder, servers, { inheritEnv: true }),
  ),
  list: belay("list"),
  "list SERVER": belay("list s0"),
  call: belay("call s0.echo0 text=hello"),
  "call, client's file": belay("call s0.echo0 text=hello --config FILE"),
  resources: belay("resources"),
  prompts: belay("prompts"),
  status: belay("status"),
  logs: belay("logs s0"),
  sessions: belay("sessions"),
  abort: belay("abort cli"),
  "daemon status": belay("daemon status"),
  calls: belay("calls"),
  "calls --failed": belay("calls --failed"),
  approve: belay("approve"),
  doctor: belay("doctor"),
  "add, share, remove": belay("add new -- new-server", "share new", "remove new"),
  "disable, enable": belay("disable s1", "enable s1"),
  "import --dry-run": belay("import --dry-run"),
  "install, uninstall": belay("install claude-code", "uninstall claude-code"),
  "token create, revoke": belay("token create one", "token revoke one"),
  "stop, resume": belay("stop", "resume"),
  restart: belay("restart s0"),
  layerConfig: library("Effect.void"),
  "and Belay.call": library(
    'Belay.use(({ call }) => call({ sessionId: "a", tool: "s0__echo0", arguments: { text: "" } }))',
  ),
  "and Belay.toolkit": library('Belay.toolkit({ sessionId: "a" })'),
};

/** The medians in ms, by entry. `only` picks the entries whose names it matches. */
export const measureWidth = async ({ scratch, isQuick, only = /./ }) => {
  const [usual, large] = isQuick ? [0.2, 0.3] : [1, 10];
  const states = {
    usual: prepare(join(scratch, "usual"), usual),
    large: prepare(join(scratch, "wide"), large),
  };
  const figures = {};
  try {
    for (const state of Object.values(states)) {
      // Each list is cached, and then only one server runs.
      for (const name of Object.keys(state.servers))
        await belay(`list ${name} --standalone`)(state);
      await ENTRIES.call(state);
    }
    for (const [name, run] of Object.entries(ENTRIES).filter(([each]) => only.test(each))) {
      const timed = (state) => async () => {
        const startedMs = performance.now();
        await run(state);
        return { ms: performance.now() - startedMs };
      };
      const medians = await inTurns(
        { usual: timed(states.usual), large: timed(states.large) },
        isQuick ? 1 : 3,
      );
      figures[name] = { usual: medians.usual.ms, large: medians.large.ms };
    }
    return figures;
  } finally {
    for (const state of Object.values(states)) await belay("daemon stop")(state);
  }
};
