import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as turn } from "node:timers/promises";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { listProcesses, programOf, residentBytesOf } from "../../src/native/windows/ProcessInfo.ts";
import { RawClient } from "./RawClient.ts";

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const isWindows = process.platform === "win32";
export const isWine = isWindows && "WINEPREFIX" in process.env;

/** The modes that files should have. Windows has none, and gives the same for all. */
export const modes = (...wanted) => wanted.map((mode) => (isWindows ? 0o666 : mode));

export const CLI = inProject("dist/cli.cjs");

/** The command that runs belay on a pseudo-terminal. */
export const ON_TERMINAL = [
  "python3",
  "-c",
  "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
  process.execPath,
  CLI,
];

const askPs = () =>
  execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,rss=,args="], {
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  })
    .trim()
    .split("\n")
    .map((line) => /^\s*(\d+)\s+(\d+)\s+(\S+)\s+(\d+)\s*(.*)$/.exec(line))
    .filter((match) => match !== null && !match[3].startsWith("Z"))
    .map(([, pid, parent, , kibibytes, args]) => ({
      pid: Number(pid),
      parent: Number(parent),
      mebibytes: kibibytes / 1024,
      args,
    }));

const describeOnWindows = ({ pid, parent }) => ({
  pid,
  parent,
  args: programOf(pid) ?? "",
  mebibytes: residentBytesOf(pid) / 2 ** 20,
});

/** Every process but zombies, which run nothing and hold nothing. */
export const processTable = () => (isWindows ? listProcesses().map(describeOnWindows) : askPs());

export const stillRunning = (pids) => processTable().filter(({ pid }) => pids.includes(pid));

export const descendantsOf = (ancestor, table = processTable()) =>
  table
    .filter(({ parent }) => parent === ancestor)
    .flatMap(({ pid }) => [pid, ...descendantsOf(pid, table)]);

export const killDaemon = async (workspace) => {
  const { pid } = await workspace.json("daemon status");
  process.kill(pid, "SIGKILL");
  await expect.poll(() => stillRunning([pid])).toEqual([]);
};

/** A folder with its own belay home, configuration and ledger, cleared away when the test ends. */
export class Workspace {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-test-")));
  configPath = this.path("config.json");
  env = {
    ...process.env,
    BELAY_HOME: this.path("home"),
    BELAY_CONFIG: this.configPath,
    TMPDIR: this.folder,
  };
  /** Otherwise the commands that could use it get --standalone. */
  usesDaemon = false;
  #children = [];

  constructor(whenDone = onTestFinished) {
    whenDone(async () => {
      for (const child of this.#children) child.kill("SIGKILL");
      await Promise.all(this.#children.map((child) => child.ended));
      if (this.usesDaemon) await this.run("daemon stop");
      // Unlike `rmSync`, it tries again while a dying process still has this as its working folder.
      await rm(this.folder, { recursive: true, force: true, maxRetries: 8 });
    });
  }

  /** With one fixture server for each of `servers`: its options, and under `entry` more keys for its entry. */
  static with(servers, rest = {}) {
    const workspace = new Workspace();
    const entries = Object.entries(servers).map(([name, options]) => [
      name,
      workspace.fixture(name, options),
    ]);
    return workspace.configure({ mcpServers: Object.fromEntries(entries), ...rest });
  }

  /** The same, with each entry saying that its server can be shared. */
  static sharing(servers, rest) {
    const entries = Object.entries(servers).map(([name, options]) => [
      name,
      { ...options, entry: { isolation: "shared", ...options.entry } },
    ]);
    return Workspace.with(Object.fromEntries(entries), rest);
  }

  withDaemon() {
    this.usesDaemon = true;
    return this;
  }

  async json(line) {
    return JSON.parse((await this.run(`${line} --json`)).stdout);
  }

  path(name) {
    return join(this.folder, name);
  }

  /** With an `era` it is talker.mjs, and otherwise server.mjs. */
  fixture(name, { entry, ...options } = {}) {
    const argument = JSON.stringify({ name, ledger: this.path("ledger"), ...options });
    return {
      command: process.execPath,
      args: [inProject(`test/fixtures/${options.era ? "talker" : "server"}.mjs`), argument],
      ...entry,
    };
  }

  configure(config) {
    writeFileSync(
      this.configPath,
      typeof config === "string" ? config : JSON.stringify(config, null, 2),
    );
    return this;
  }

  ledger(type) {
    const lines = existsSync(this.path("ledger"))
      ? readFileSync(this.path("ledger"), "utf8").split("\n").slice(0, -1)
      : [];
    return lines.map((line) => JSON.parse(line)).filter((entry) => entry.type === type);
  }

  /** The servers, and their children, that are still there. */
  survivors() {
    return stillRunning([...this.ledger("started"), ...this.ledger("child")].map(({ pid }) => pid));
  }

  spawn(args, { command = [process.execPath, CLI], ...options } = {}) {
    const couldUseDaemon =
      /^(serve|list|call|resources|read|prompts)$/.test(args[0]) && !args.includes("--standalone");
    const flags = couldUseDaemon && !this.usesDaemon ? ["--standalone"] : [];
    const child = spawn(command[0], [...command.slice(1), ...args, ...flags], {
      cwd: this.folder,
      env: this.env,
      ...options,
    });
    child.errorText = "";
    child.stderr.setEncoding("utf8").on("data", (chunk) => (child.errorText += chunk));
    child.stdin.on("error", () => {});
    child.ended = once(child, "exit").then(async ([code, signal]) => {
      // Its last output may be read only in the next round. "close" would wait for its descendants too.
      await turn();
      await turn();
      return code ?? signal;
    });
    this.#children.push(child);
    return child;
  }

  async run(args, { input = "", ...options } = {}) {
    const child = this.spawn(typeof args === "string" ? args.split(" ") : args, options);
    let stdout = "";
    child.stdout.setEncoding("utf8").on("data", (chunk) => (stdout += chunk));
    child.stdin.end(input);
    const [code] = await once(child, "close");
    return { code, stdout, stderr: child.errorText };
  }

  async serve({ flags = [], capabilities = {}, revision = "2025-11-25", name, ...options } = {}) {
    const client = new RawClient(this.spawn(["serve", ...flags], options));
    await client.request("initialize", {
      protocolVersion: revision,
      capabilities,
      clientInfo: name && { name, version: "1" },
    });
    client.send({ method: "notifications/initialized" });
    return client;
  }
}

/** The first URL that a child prints. */
export const printedUrl = async (child) => {
  for await (const line of createInterface({ input: child.stdout })) {
    const [url] = /http:[^\s"]+/.exec(line) ?? [];
    if (url !== undefined) return url;
  }
  throw new Error(`It printed no URL. ${child.errorText}`);
};
