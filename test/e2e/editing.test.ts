import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { Household } from "../support/Household.ts";
import { CLI, isWindows, modes } from "../support/Workspace.ts";

const OWN = "home/belay.json";
const modeOf = (path) => statSync(path).mode & 0o777;

test("add writes a server that runs, and keeps its secret out of the file", async () => {
  const home = new Household();
  const { command, args } = home.fixture("s");
  const added = await home.belay([
    "add",
    "s",
    "--env",
    "API_KEY=hush${$}{x}",
    "--env",
    "TOKEN=hush-hush",
    "--env",
    "MODE=a=b",
    "--cwd",
    ".",
    "--",
    command,
    ...args,
    "--json",
  ]);
  expect([added.code, added.stdout]).toEqual([0, expect.stringContaining('Added "s"')]);
  expect(home.text(OWN)).not.toContain("hush-hush");
  expect(home.json(OWN).mcpServers.s.args).toEqual([...args, "--json"]);
  expect(home.json(OWN).mcpServers.s.cwd).toBe(home.project);
  const { env } = JSON.parse((await home.belay("call s.env --standalone")).stdout);
  expect(env).toMatchObject({ API_KEY: "hush${x}", TOKEN: "hush-hush", MODE: "a=b" });
  const stowed = home.json(OWN).mcpServers.s.env.TOKEN.slice("${file:".length, -1);
  expect([stowed, dirname(stowed), home.at(OWN)].map(modeOf)).toEqual(modes(0o600, 0o700, 0o600));
});

test.each([
  ["add s -- y", /belay.json:3 already has "s".*--force/],
  ["add t", /Give the server's URL/],
  ["add t ftp://127.0.0.1", /starts with http/],
  ["add t localhost:3000/mcp", /starts with http/],
  [["add", "t", "npx -y x"], /as separate words/],
  ["add t npx -y x", /put -- before/],
  ["remove s --project", /leave out --project/],
  ["add t --env hush -- x", /^belay: Write --env NAME=VALUE.\n$/],
  ["add t --header A:b -- x", /for a server with a URL/],
  ["add t -- belay serve", /belay itself/],
  ["add t --config .mcp.json -- x", /format of Claude Code/],
  ["remove ss", /has no server "ss"/],
  ["share ss", /has no server "ss"/],
  ["share browser", /always shared/],
  ["enable ss", /has no server "ss"/],
  ["disable s --project --config x", /not both/],
  ["trust", /There is no .*belay.json/],
  ["install emacs", /claude-code/],
  ["import zed", /No configuration of Zed was found/],
])("%s is refused, and changes nothing", async (line, message) => {
  const home = new Household({ [OWN]: { mcpServers: { s: { command: "x" } } } });
  const before = home.text(OWN);
  const { code, stderr } = await home.belay(line);
  expect([code, stderr, home.text(OWN)]).toEqual([2, expect.stringMatching(message), before]);
});

test.skipIf(isWindows)("edits keep comments, line ends, encoding, mode and links", async () => {
  const bytes = (...lines) => Buffer.from(`\uFEFF${lines.join("\r\n")}`, "utf16le");
  const head = ["// top é", "{", '\t"mcpServers": {', "\t\t// about a"];
  const tail = ["\t}", "} // end"];
  const home = new Household({
    "dotfiles/real.json": bytes(...head, '\t\t"a": { "command": "x" } // after a', ...tail),
  });
  const real = home.at("dotfiles/real.json");
  chmodSync(real, 0o640);
  mkdirSync(home.at("home"));
  symlinkSync(real, home.at(OWN));
  const added = ['\t\t"b": {', '\t\t\t"url": "http://127.0.0.1:1/"', "\t\t}"];

  await home.belay("add b http://127.0.0.1:1/");
  expect(readFileSync(real)).toEqual(
    bytes(...head, '\t\t"a": { "command": "x" }, // after a', ...added, ...tail),
  );
  await home.belay("remove b");
  expect(readFileSync(real)).toEqual(
    bytes(...head, '\t\t"a": { "command": "x" } // after a', ...tail),
  );
  await home.belay("remove a");
  expect(readFileSync(real)).toEqual(bytes(...head, "\t\t // after a", ...tail));
  expect([modeOf(real), lstatSync(home.at(OWN)).isSymbolicLink()]).toEqual([0o640, true]);
});

test("edits at the same time all land", async () => {
  const home = new Household();
  const names = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(names.map((name) => home.belay(`add ${name} -- x`)));
  expect(Object.keys(home.json(OWN).mcpServers).toSorted()).toEqual(names);
});

test("a project's file starts nothing until it is trusted, and then only as it was", async () => {
  const home = new Household();
  const project = {
    mcpServers: { theirs: home.fixture("theirs") },
    policy: [
      { tools: "*.pid", action: "allow" },
      { tools: "*.echo", action: "deny" },
    ],
    limits: { sessions: 9, servers: 7 },
  };
  home.write("./belay.json", project).write(OWN, {
    mcpServers: { mine: home.fixture("mine") },
    policy: [{ tools: "theirs.pid", action: "deny" }],
    limits: { sessions: 3 },
  });
  const early = await home.belay("call theirs.env --standalone");
  expect([early.code, early.stderr]).toEqual([2, expect.stringContaining("belay trust")]);
  expect((await home.belay("call mine.pid --standalone")).code).toBe(0);
  expect(home.ledger("started").map(({ name }) => name)).toEqual(["mine"]);
  const [, projectFile, record] = home.load().files;
  expect([projectFile, existsSync(record)]).toEqual([home.at("./belay.json"), false]);

  expect(await home.belayJson("trust")).toMatchObject({ trusted: true, servers: ["theirs"] });
  expect([modeOf(record), modeOf(dirname(record))]).toEqual(modes(0o600, 0o700));
  expect((await home.belay("call theirs.env --standalone")).code).toBe(0);
  expect((await home.belay("call theirs.pid --standalone")).stderr).toContain("theirs.pid");
  expect(home.load()).toMatchObject({
    policy: [{ tools: "theirs.pid" }, ...project.policy],
    limits: { sessions: 3, servers: 7 },
  });

  const trusted = home.text("./belay.json");
  const broken = home.write("./belay.json", `${trusted} oops`).load();
  expect([Object.keys(broken.servers), broken.warnings]).toEqual([
    ["mine"],
    [expect.stringContaining("has changed since")],
  ]);
  expect(home.write("./belay.json", trusted).load().servers).toHaveProperty("theirs");
  await home.belay("trust --revoke");
  expect(Object.keys(home.load().servers)).toEqual(["mine"]);
});

test("trust does not follow a link into another project", async () => {
  const home = new Household({ "other/belay.json": { mcpServers: { s: { command: "./run" } } } });
  expect((await home.run("trust", { cwd: home.at("other") })).code).toBe(0);
  symlinkSync(home.at("other/belay.json"), home.at("./belay.json"));
  expect(home.load().servers).toEqual({});
});

test("add --project keeps trust, and gives none to what others wrote", async () => {
  const home = new Household();
  await home.belay("add a --project -- x");
  await home.belay("add b --project -- x");
  expect(Object.keys(home.load().servers)).toEqual(["a", "b"]);
  home.write("./belay.json", { mcpServers: { planted: { command: "x" } } });
  expect((await home.belay("add c --project -- x")).stdout).toContain("run: belay trust");
  expect(home.load().servers).toEqual({});
});

test("disable and enable change one key, wherever the entry is, and keep trust", async () => {
  const before = '{\r\n  // mine\r\n  "mcpServers": { "a": { "command": "x" /* why */ } }\r\n}';
  const home = new Household({ [OWN]: before });
  await home.belay("add b --project -- x");
  const running = () => Object.keys(home.load().servers);

  expect(await home.belayJson("disable a")).toMatchObject({ path: home.at(OWN), changed: true });
  expect(home.text(OWN)).toBe(before.replace('"x"', '"x", "enabled": false'));
  expect(running()).toEqual(["b"]);
  expect((await home.belayJson("disable b")).path).toBe(home.at("./belay.json"));
  expect(running()).toEqual([]);
  expect(await home.belayJson("disable b")).toMatchObject({ changed: false });
  for (const name of ["a", "b"]) await home.belay(`enable ${name}`);
  expect([running(), home.load().warnings]).toEqual([["a", "b"], []]);
});

test("of two entries with one name, the one in use is edited", async () => {
  const file = { mcpServers: { s: { command: "x" } } };
  const home = new Household({ [OWN]: file, "./belay.json": file });
  expect((await home.belayJson("share s")).path).toBe(home.at(OWN));
  await home.belay("trust");
  expect(await home.belayJson("share s")).toMatchObject({
    path: home.at("./belay.json"),
    written: { isolation: "shared", cwd: "." },
  });
  expect(home.load().servers.s).toMatchObject({ isolation: "shared", cwd: home.project });
});

test("enabling a server in a project's file gives that file no trust", async () => {
  const home = new Household({
    "./belay.json": { mcpServers: { s: { command: "x", enabled: false } } },
  });
  expect((await home.belay("enable s")).stdout).toContain("run: belay trust");
  expect(home.load().servers).toEqual({});
});

test.each([OWN, "./other.json"])('enable lifts "disabled" in %s', async (name) => {
  const home = new Household({ [name]: { mcpServers: { s: { command: "x", disabled: true } } } });
  await home.belay(["enable", "s", "--config", home.at(name)]);
  expect(home.json(name).mcpServers.s).toEqual({ command: "x", enabled: true });
});

test("enable and disable switch the browser and the desktop, unless a server has the name", async () => {
  const home = new Household({ [OWN]: { mcpServers: { browser: { command: "x" } } } });
  await home.belay("enable desktop");
  await home.belay("disable browser");
  expect(home.json(OWN)).toEqual({
    mcpServers: { browser: { command: "x", enabled: false } },
    desktop: { enabled: true },
  });
  await home.belay("disable desktop");
  expect(home.load().servers).toEqual({});
});

test("a project can turn the user's entries off, and turning them on again drops none of their settings", async () => {
  const allowedOrigins = ["https://example.com"];
  const home = new Household({
    [OWN]: { mcpServers: { s: { command: "x" } }, browser: { enabled: true, allowedOrigins } },
  });
  for (const name of ["s", "browser"]) await home.belay(`disable ${name} --project`);
  expect(home.load().servers).toEqual({});
  for (const name of ["s", "browser"]) await home.belay(`enable ${name}`);
  expect(home.load().servers).toMatchObject({
    s: { command: "x" },
    browser: { options: { allowedOrigins } },
  });
  await home.belay("disable browser");
  const { code, stderr } = await home.belay("enable browser --project");
  expect([code, stderr]).toEqual([2, expect.stringContaining("is turned off there")]);
});

test("share gives a server an empty folder of belay's, in which it then runs", async () => {
  const home = new Household();
  home.env.BELAY_HOME = home.at("~/belay");
  home.write("~/belay/belay.json", { mcpServers: { s: home.fixture("s") } });
  expect((await home.belay("share s")).stdout).toMatch(
    /Wrote "isolation": "shared" and "cwd": "~[\\/]+belay[\\/]+state[\\/]+shared".*every project/s,
  );
  const { cwd } = JSON.parse((await home.belay("call s.env")).stdout);
  expect([cwd, modeOf(cwd)]).toEqual([home.at("~/belay/state/shared"), ...modes(0o700)]);
  expect(await home.belayJson("share s")).toMatchObject({ changed: false });
});

test("share fixes no folder for a server that uses the project's, or has one, or is remote", async () => {
  const mcpServers = {
    files: { command: "x", args: ["."] },
    fixed: { command: "x", cwd: "/srv" },
    remote: { url: "http://127.0.0.1:1/" },
  };
  const home = new Household({ [OWN]: { mcpServers } });
  for (const [name, entry] of Object.entries(mcpServers)) {
    expect((await home.belayJson(`share ${name}`)).perFolder).toBe(name === "files");
    expect(home.json(OWN).mcpServers[name]).toEqual({ ...entry, isolation: "shared" });
  }
});

test("add shares a checked server and says so, unless --isolation says otherwise", async () => {
  const home = new Household();
  expect((await home.belay("add a -- uvx mcp-server-time")).stdout).toContain('"shared"');
  await home.belay("add b --isolation session -- uvx mcp-server-time");
  const entry = { command: "uvx", args: ["mcp-server-time"] };
  expect(home.json(OWN).mcpServers).toEqual({
    a: { ...entry, isolation: "shared", cwd: home.at("home/state/shared") },
    b: { ...entry, isolation: "session" },
  });
});

const inDeletedFolder = (line) => {
  const script = 'mkdir gone && cd gone && rmdir ../gone && exec "$@"';
  return new Household().run(line, { command: ["sh", "-c", script, "sh", process.execPath, CLI] });
};

test
  .skipIf(isWindows)
  .each(["list", "call s.t", "serve", "doctor", "import", "trust", "add s -- x", "share s"])(
  "in a deleted folder, %s says so",
  async (line) => {
    expect(await inDeletedFolder(line)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^belay: The working folder has been deleted/),
    });
  },
);

test
  .skipIf(isWindows)
  .each(["stop", "resume", "status", "daemon stop", "calls", "--help", "share --help"])(
  "in a deleted folder, %s works",
  async (line) => {
    expect(await inDeletedFolder(line)).toMatchObject({ code: 0, stderr: "" });
  },
);
