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
  expect([stowed, dirname(stowed), home.at(OWN)].map(modeOf)).toEqual([0o600, 0o700, 0o600]);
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
  ["trust", /There is no .*belay.json/],
  ["install emacs", /claude-code/],
  ["import zed", /No configuration of Zed was found/],
])("%s is refused, and changes nothing", async (line, message) => {
  const home = new Household({ [OWN]: { mcpServers: { s: { command: "x" } } } });
  const before = home.text(OWN);
  const { code, stderr } = await home.belay(line);
  expect([code, stderr, home.text(OWN)]).toEqual([2, expect.stringMatching(message), before]);
});

test("edits keep comments, line ends, encoding, mode and links", async () => {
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
  expect([modeOf(record), modeOf(dirname(record))]).toEqual([0o600, 0o700]);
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
