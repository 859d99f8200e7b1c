// The ways to put something in front of servers. Each takes a folder of its own and the servers'
// command lines by name, and gives a client whose `close` stops all that was started. One that
// has a daemon also gives the `command` and `env` that reach it.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../test/support/FreePort.mjs";
import { beside, start } from "./harness.mjs";
import { connectHttp } from "./http-client.mjs";

export const CLI = beside("../dist/cli.cjs");
const TOKEN = "a-token-for-the-benchmark";
export const SHARED = { isolation: "shared" };
const PEERS = { "mcp-proxy": "6.7.19", supergateway: "4.0.0", mcporter: "0.12.3" };

const configure = (folder, servers, extra, rest) => {
  const entries = Object.entries(servers).map(([name, args]) => [
    name,
    { command: process.execPath, args, ...extra },
  ]);
  const path = join(folder, "config.json");
  mkdirSync(folder, { recursive: true });
  writeFileSync(path, JSON.stringify({ mcpServers: Object.fromEntries(entries), ...rest }));
  return path;
};

const only = (servers) => Object.values(servers)[0];

const closingWith = (client, args, env) => ({
  ...client,
  close: async () => {
    await client.close();
    spawnSync(process.execPath, args, { env });
  },
});

const overHttp = async (commandLine, env, token) => {
  const port = await freePort();
  const child = spawn(process.execPath, commandLine(String(port)), {
    env,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const exited = once(child, "exit");
  const { request, agent } = await connectHttp(port, token);
  const close = () => (agent.destroy(), child.kill(), exited);
  return { request, close, pid: child.pid, another: () => connectHttp(port, token, agent) };
};

export const belayEnv = (folder, servers, entry) => ({
  ...process.env,
  BELAY_HOME: folder,
  BELAY_CONFIG: configure(folder, servers, entry),
  BELAY_TOKEN: TOKEN,
});

export const OWN = {
  direct: (_folder, servers) => start(only(servers)),
  "bare relay": (_folder, servers) => start([beside("bare-relay.mjs"), ...only(servers)]),
  "own server": (folder, servers) => start([CLI, "serve"], belayEnv(folder, servers)),
  "shared server": async (folder, servers) => {
    const env = belayEnv(folder, servers, SHARED);
    const client = await start([CLI, "serve"], env);
    return { ...closingWith(client, [CLI, "daemon", "stop"], env), command: [CLI], env };
  },
  "bare HTTP relay": (_folder, servers) =>
    overHttp((port) => [beside("bare-http-relay.mjs"), port, ...only(servers)]),
  HTTP: (folder, servers, entry) =>
    overHttp(
      (port) => [CLI, "serve", "--http", "--port", port],
      belayEnv(folder, servers, entry),
      TOKEN,
    ),
};

/** Installs the other gateways into `scratch`. They run with a home folder of their own. */
export const installPeers = (scratch) => {
  mkdirSync(scratch, { recursive: true });
  const packages = Object.entries(PEERS).map((peer) => peer.join("@"));
  const installed = spawnSync("npm", [
    "install",
    "--ignore-scripts",
    "--prefix",
    scratch,
    ...packages,
  ]);
  if (installed.status !== 0)
    throw new Error(`The peers could not be installed: ${installed.stderr}`);
  const program = (name) => join(scratch, "node_modules/.bin", name);
  const envOf = (folder) => (
    mkdirSync(folder, { recursive: true }),
    { PATH: process.env.PATH, HOME: folder }
  );

  const mcporter = async (folder, servers) => {
    const config = configure(folder, servers, { lifecycle: "keep-alive" }, { imports: [] });
    const [command, env] = [[program("mcporter"), "--config", config], envOf(folder)];
    const client = await start([...command, "serve", "--stdio"], env);
    return { ...closingWith(client, [...command, "daemon", "stop"], env), command, env };
  };
  const canRunMcporter = Number.parseInt(process.versions.node) >= 24;
  if (!canRunMcporter) console.log("mcporter is left out: it needs Node 24.");
  return {
    ...(canRunMcporter && { mcporter }),
    "mcp-proxy": (folder, servers) =>
      overHttp(
        (port) => [
          program("mcp-proxy"),
          "--host",
          "127.0.0.1",
          "--port",
          port,
          "--",
          process.execPath,
          ...only(servers),
        ],
        envOf(folder),
      ),
    supergateway: (folder, servers) =>
      overHttp(
        (port) => [
          "--import",
          new URL("loopback.mjs", import.meta.url).href,
          program("supergateway"),
          "--stdio",
          [process.execPath, ...only(servers)].map((word) => `"${word}"`).join(" "),
          "--outputTransport",
          "streamableHttp",
          "--stateful",
          "--logLevel",
          "none",
          "--port",
          port,
        ],
        envOf(folder),
      ),
  };
};
