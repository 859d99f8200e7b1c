// Every command and library entry, on the usual amount of state and on ten times as much.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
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

/** A remote server that is its own authorization server, and gives a token to any client. */
const serveIssuer = async () => {
  const server = createServer(({ url }, response) => {
    const issuer = `http://127.0.0.1:${server.address().port}`;
    const answer = {
      "/.well-known/oauth-protected-resource": {
        resource: issuer,
        authorization_servers: [issuer],
      },
      "/.well-known/oauth-authorization-server": {
        issuer,
        authorization_endpoint: `${issuer}/authorize`,
        token_endpoint: `${issuer}/token`,
        response_types_supported: ["code"],
      },
      "/token": { access_token: "a-token-for-the-benchmark", token_type: "Bearer" },
    }[url];
    response.writeHead(answer ? 200 : 401, { "content-type": "application/json" });
    response.end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
};

const prepare = (folder, scale, issuer) => {
  const server = (index) => [
    `s${index}`,
    [beside("echo-server.mjs"), String(TOOLS_EACH), "0", `copy ${index}`],
  ];
  const servers = Object.fromEntries(times(Math.ceil(USUAL.servers * scale), server));
  const clientFile = join(folder, ".claude.json");
  const env = { ...belayEnv(folder, servers, { inheritEnv: true }), HOME: folder };
  writeJournal(join(folder, "state/journal"), USUAL.calls * scale);
  writeClientFile(clientFile, servers, USUAL.projects * scale);
  const { mcpServers } = JSON.parse(readFileSync(env.BELAY_CONFIG, "utf8"));
  const remote = {
    url: `http://127.0.0.1:${issuer.address().port}`,
    oauth: {
      grantType: "client_credentials",
      clientId: "bench",
      clientSecret: "for-the-benchmark",
    },
  };
  writeFileSync(
    join(folder, "remote.json"),
    JSON.stringify({ mcpServers: { ...mcpServers, remote } }),
  );
  writeFileSync(join(folder, "empty.json"), "{}");
  return { folder, env: { ...env, BELAY_KEYCHAIN: "off" }, servers, clientFile };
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

/** Runs a command that stays until it has printed `words`, and ends it after `meanwhile`. */
const staying = async (line, words, { env, folder }, meanwhile = () => {}) => {
  const child = spawn(process.execPath, [CLI, ...line.split(" ")], { env, cwd: folder });
  const exited = once(child, "exit");
  let printed = "";
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk) => words.test((printed += chunk)) && resolve());
    void exited.then(() => reject(new Error(printed)));
  });
  try {
    await meanwhile(printed);
  } finally {
    child.kill();
    await exited;
  }
};

const HOST = "serve --http --port 0 --lenders ./host.sock --config empty.json";
/** Cursor's frames for a turn that ends at once. */
const EMPTY_TURN = Buffer.from("00000000040a02720002000000027b7d", "hex");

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
  "login, logout": belay("login remote --config remote.json", "logout remote --config remote.json"),
  "serve --http, lend": (state) =>
    staying(HOST, /http:/, state, () => staying("lend --to ./host.sock", /Lending [1-9]/, state)),
  cursor: (state) => {
    const turn = node([CLI, "cursor"], state);
    turn.child.stdin.end(EMPTY_TURN);
    return turn;
  },
  "ui, its page": (state) =>
    staying("ui --no-open --json", /}/, state, async (printed) =>
      (await fetch(JSON.parse(printed).url)).text(),
    ),
  layerConfig: library("Effect.void"),
  "and Belay.call": library(
    'Belay.use(({ call }) => call({ sessionId: "a", tool: "s0__echo0", arguments: { text: "" } }))',
  ),
  "and Belay.toolkit": library('Belay.toolkit({ sessionId: "a" })'),
};

/** The medians in ms, by entry. `only` picks the entries whose names it matches. */
export const measureWidth = async ({ scratch, isQuick, only = /./ }) => {
  const [usual, large] = isQuick ? [0.2, 0.3] : [1, 10];
  const issuer = await serveIssuer();
  const states = {
    usual: prepare(join(scratch, "usual"), usual, issuer),
    large: prepare(join(scratch, "wide"), large, issuer),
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
    issuer.close();
    for (const state of Object.values(states)) await belay("daemon stop")(state);
  }
};
