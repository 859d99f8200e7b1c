// belay beside no gateway at all, with real servers that npx starts. It needs Linux and a registry.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inTurns, mebibytesInUse, start } from "./harness.mjs";
import { CLI, SHARED } from "./subjects.mjs";

const AGENTS = 4;
const REST_MS = 15_000;

const official = (name) => `@modelcontextprotocol/server-${name}@2026.8.31`;

/** Each with the call that an agent makes to it. */
const USED = {
  memory: { words: [official("memory")], tool: "read_graph" },
  files: { words: [official("filesystem"), "."], tool: "list_allowed_directories" },
  everything: { words: [official("everything")], tool: "echo", args: { message: "hello" } },
};

const ALL = {
  ...USED,
  thinking: { words: [official("sequential-thinking")] },
  postgres: {
    words: ["@modelcontextprotocol/server-postgres@0.6.2", "postgres://127.0.0.1:1/none"],
  },
  git: { words: ["@cyanheads/git-mcp-server@2.15.3"] },
  playwright: { words: ["@playwright/mcp@0.0.88", "--headless"] },
  devtools: {
    words: ["chrome-devtools-mcp@1.13.0", "--no-usage-statistics", "--no-performance-crux"],
  },
};

const call = async (client, name, args = {}) => {
  const answer = await client.request("tools/call", { name, arguments: args });
  if (answer.result === undefined || answer.result.isError)
    throw new Error(`Wrong answer: ${JSON.stringify(answer).slice(0, 300)}`);
};

const countTools = async (client) => (await client.request("tools/list")).result.tools.length;

/** An agent that starts each server itself. */
const directly = async (servers, env, cwd) => {
  const open = async ([name, { words }]) => [name, await start(["-y", ...words], env, cwd, "npx")];
  const clients = new Map(await Promise.all(Object.entries(servers).map(open)));
  const toEach = (work) => Promise.all([...clients.values()].map(work));
  return {
    countTools: async () => (await toEach(countTools)).reduce((sum, count) => sum + count),
    use: (name) => call(clients.get(name), USED[name].tool, USED[name].args),
    close: () => toEach(({ close }) => close()),
  };
};

const throughBelay = (settings) => async (servers, env, cwd) => {
  const entries = Object.entries(servers).map(([name, { words }]) => [
    name,
    { command: "npx", args: ["-y", ...words], inheritEnv: true, ...(name in USED && settings) },
  ]);
  const config = join(env.BELAY_HOME, `${entries.length}-${settings.isolation}.json`);
  writeFileSync(config, JSON.stringify({ mcpServers: Object.fromEntries(entries) }));
  const client = await start([CLI, "serve", "--config", config], env, cwd);
  return {
    countTools: () => countTools(client),
    use: (name) => call(client, `${name}__${USED[name].tool}`, USED[name].args),
    close: client.close,
  };
};

const timed = async (work) => {
  const startedMs = performance.now();
  await work();
  return { ms: performance.now() - startedMs };
};

export const measureAgainstDirect = async ({ scratch, rounds }) => {
  const home = join(scratch, "direct");
  mkdirSync(home);
  const env = {
    ...process.env,
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
    BELAY_HOME: home,
    npm_config_cache: join(home, "npm"),
    npm_config_loglevel: "error",
    MEMORY_FILE_PATH: join(home, "memory.jsonl"),
    CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1",
  };
  const newFolder = () => mkdtempSync(join(scratch, "project-"));
  const projects = Array.from({ length: AGENTS }, newFolder);
  const own = throughBelay({});
  const shared = throughBelay({ ...SHARED, cwd: home });
  const stopDaemon = () => execFileSync(process.execPath, [CLI, "daemon", "stop"], { env });

  // The packages are downloaded, and belay has seen their lists in two folders, as after any first day.
  const first = await directly(ALL, env, projects[0]);
  const toolCount = await first.countTools();
  await first.close();
  // A shared server may list more, since belay offers it every feature of a client.
  const listAll = async (agent) => {
    for (let tries = 0; (await agent.countTools()) < toolCount; tries++) {
      if (tries === 3000) throw new Error(`No list of ${toolCount} tools came`);
      await sleep(20);
    }
  };
  for (const open of [own, shared])
    for (const project of projects.slice(0, 2)) {
      const agent = await open(ALL, env, project);
      await listAll(agent);
      await agent.close();
    }
  stopDaemon();

  const memoryOf = async (open, servers) => {
    const agents = [];
    try {
      for (const project of projects) {
        agents.push(await open(servers, env, project));
        await agents.at(-1).countTools();
        for (const name of Object.keys(USED)) await agents.at(-1).use(name);
      }
      await sleep(REST_MS);
      return { mebibytes: mebibytesInUse(home) };
    } finally {
      await Promise.all(agents.map(({ close }) => close()));
      stopDaemon();
    }
  };

  const timeWith =
    (open, servers, folder, { before, during }) =>
    async () => {
      let agent = before && (await open(servers, env, folder()));
      try {
        await before?.(agent);
        return await timed(async () => during((agent ??= await open(servers, env, folder()))));
      } finally {
        await agent?.close();
      }
    };
  const one = { memory: USED.memory };
  const fromStart = { during: (agent) => agent.use("memory") };
  const whenServing = { ...fromStart, before: (agent) => agent.countTools() };

  return {
    three: { direct: await memoryOf(directly, USED), belay: await memoryOf(own, USED) },
    eight: {
      direct: await memoryOf(directly, ALL),
      belay: await memoryOf(own, ALL),
      "belay, shared": await memoryOf(shared, ALL),
    },
    answer: await inTurns(
      {
        direct: timeWith(directly, one, () => projects[0], fromStart),
        belay: timeWith(own, one, () => projects[0], whenServing),
        "belay, new folder": timeWith(own, one, newFolder, whenServing),
      },
      rounds,
    ),
    list: await inTurns(
      {
        direct: timeWith(directly, ALL, newFolder, { during: listAll }),
        belay: timeWith(own, ALL, newFolder, { during: listAll }),
      },
      Math.min(3, rounds),
    ),
  };
};
