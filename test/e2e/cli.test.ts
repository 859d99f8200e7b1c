import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { inProject, isWindows, isWine, ON_TERMINAL, Workspace } from "../support/Workspace.ts";

const typed = {
  name: "zip.look_up",
  description: "Finds a place. It can take a while.",
  inputSchema: {
    type: "object",
    properties: {
      code: { type: "string" },
      limit: { type: "integer", default: 5 },
      tags: { type: "array", items: { enum: ["a", "b"] } },
    },
    required: ["code"],
  },
};

const give = (result, ...flags) => [
  "call",
  "s.give",
  "--args",
  JSON.stringify({ result }),
  ...flags,
];

/** Runs belay on a pseudo-terminal, and gives all that the terminal got. */
const onTerminal = async (workspace, args, env = {}) => {
  const options = {
    command: ON_TERMINAL,
    env: { ...workspace.env, TERM: "xterm", NO_COLOR: "", ...env },
  };
  return (await workspace.run(args, options)).stdout;
};

test("list shows each server's state, and why one is missing", async () => {
  const workspace = Workspace.with({
    good: {},
    dies: { exitUnless: "never" },
    off: { entry: { enabled: false } },
    wrong: { entry: { cwd: 1 } },
  });
  const { code, stdout } = await workspace.run("list");
  expect(code).toBe(0);
  expect(stdout).toMatch(/good +running +\d+\ndies +\w+ +-\nwrong +failed +-\noff +disabled +-\n/);
  expect(stdout).toMatch(
    /dies: it exited with code 7.*wrong: .*config.json:\d+: mcpServers.wrong.cwd/s,
  );
  expect(JSON.parse((await workspace.run("list --json")).stdout)[0]).toEqual({
    name: "good",
    state: "idle",
    tools: expect.any(Number),
    problem: null,
  });
  expect(workspace.survivors()).toEqual([]);
});

test("list shows a server's tools as signatures, and --refresh asks it again", async () => {
  const workspace = Workspace.with({ "a.b": { lists: { tools: [typed] } } });
  expect((await workspace.run("list a.b")).stdout).toBe(
    'a.b.zip.look_up(code: string, limit?: integer = 5, tags?: ("a" | "b")[])\n    Finds a place.\n',
  );
  expect(JSON.parse((await workspace.run("list a.b --json")).stdout).tools).toEqual([
    { ...typed, advertisedAs: "a_b__zip_look_up" },
  ]);
  expect(workspace.ledger("started")).toHaveLength(1);
  await workspace.run("list --refresh");
  expect(workspace.ledger("started")).toHaveLength(2);
});

test("call types its values by the schema, and takes JSON from a flag or stdin", async () => {
  const workspace = Workspace.with({ "a.b": { lists: { tools: [typed] } } });
  const sent = async (args, options) =>
    JSON.parse((await workspace.run(`call a.b.zip.look_up ${args}`, options)).stdout.split(" ")[2]);
  expect(await sent("code=01234 limit=3 tags=a tags=b")).toEqual({
    code: "01234",
    limit: 3,
    tags: ["a", "b"],
  });
  expect(await sent('--args {"code":"1","limit":1} limit=2')).toEqual({ code: "1", limit: 2 });
  expect(await sent("--args -", { input: '{"code": "é"}\n' })).toEqual({ code: "é" });
});

test.each([
  ["call s.ecko", /no tool "s.ecko". Did you mean "s.echo"\?/],
  ["call s.completely_different", /run: belay list s\n/],
  ["call typd.zip.look_up", /no server "typd". Did you mean "typed"\?/],
  ["call s__echo", /Did you mean "s.echo"\?/],
  ["call s", /belay list s/],
  ["call typed.zip.look_up limit=x", /"limit" must be integer/],
  ["call typed.zip.look_up cod=1", /Did you mean "code"\?/],
  ["call s.echo --args nonsense", /must be a JSON object/],
  ["call s.echo --out config.json/sub", /--out cannot be made/],
  ["call off.echo", /"off" is turned off/],
  ["call wrong.echo", /"wrong" is wrongly configured: .*config.json:\d+/],
  ["call", /Missing required argument.*belay call --help/],
  ["lsit", /Did you mean list\?/],
  ["list --bogus", /--bogus/],
  ["list --config missing.json", /missing.json cannot be read: it does not exist/],
  ["read nobody x://1", /The servers are: s, typed, wrong/],
])("belay %s is wrong usage, in one sentence, and runs nothing", async (line, message) => {
  const workspace = Workspace.with({
    s: {},
    typed: { lists: { tools: [typed] } },
    off: { entry: { enabled: false } },
    wrong: { entry: { cwd: 1 } },
  });
  const { code, stdout, stderr } = await workspace.run(line);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(message);
  expect(stderr).toMatch(/^belay: [^\n]+\n$/);
  expect(workspace.ledger("call")).toEqual([]);
});

test("the exit code says how far a call got", async () => {
  const workspace = Workspace.with({ s: {}, dies: { exitUnless: "never" } });
  expect(
    await workspace.run(give({ content: [{ type: "text", text: "no" }], isError: true })),
  ).toEqual({ code: 1, stdout: "", stderr: "no\n" });
  expect(await workspace.run("call s.fail")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("error -32603: it broke"),
  });
  expect((await workspace.run("call dies.echo")).code).toBe(3);
  const { code, stdout } = await workspace.run("call s.crash --json");
  expect([code, JSON.parse(stdout)._meta]).toEqual([
    4,
    { "belay/outcome": { delivery: "unknown", reason: "ConnectionLost" } },
  ]);
});

test.skipIf(isWindows).each([
  ["during the call", {}, "call", 4],
  ["during the start", { silent: true }, "started", 3],
])("Ctrl-C %s says whether it was sent", async (_, options, awaited, exitCode) => {
  const workspace = Workspace.with({ s: options });
  const child = workspace.spawn(["call", "s.hang"]);
  await expect.poll(() => workspace.ledger(awaited)).toHaveLength(1);
  child.kill("SIGINT");
  expect(await child.ended).toBe(exitCode);
  expect(workspace.survivors()).toEqual([]);
});

test("text is printed as it is, and binary blocks are saved without overwriting", async () => {
  const workspace = Workspace.with({ s: {} });
  writeFileSync(workspace.path("content-1.png"), "mine");
  const content = [
    { type: "text", text: " a\tb\u001b\n" },
    { type: "image", data: "AQID", mimeType: "image/png" },
    {
      type: "resource",
      resource: { uri: "x://../../evil", blob: "BA==", mimeType: "x/../../evil.sh" },
    },
  ];
  const { stdout } = await workspace.run(give({ content }, "--out", "."));
  expect(stdout).toMatch(
    /^ a\tb.\n\[image\/png, 3 bytes, saved to .*content-2.png\]\n.*content-1.bin\]\n$/,
  );
  expect(
    ["content-1.png", "content-2.png"].map((name) => readFileSync(workspace.path(name), "latin1")),
  ).toEqual(["mine", "\x01\x02\x03"]);
  expect(JSON.parse((await workspace.run(give({ content }, "--json"))).stdout)).toEqual({
    content,
  });
  expect(JSON.parse((await workspace.run(give({ structuredContent: { a: 1 } }))).stdout)).toEqual({
    a: 1,
  });
});

test("a large result reaches a pipe whole, and a reader that leaves early is no error", async () => {
  const workspace = Workspace.with({ s: {} });
  expect((await workspace.run("call s.fill bytes=5000000")).stdout).toHaveLength(5_000_001);
  const child = workspace.spawn(["call", "s.fill", "bytes=5000000"]);
  child.stdout.once("data", () => child.stdout.destroy());
  expect([await child.ended, child.errorText]).toEqual([0, ""]);
});

test.skipIf(isWindows)(
  "on a terminal, a tool's text stays text, waits show progress, and NO_COLOR is honoured",
  async () => {
    const workspace = Workspace.with({ s: {} });
    expect(
      await onTerminal(
        workspace,
        give({ content: [{ type: "text", text: "\u001b]0;owned\u0007" }] }),
      ),
    ).toContain("\\u001b]0;owned\\u0007");
    expect(await onTerminal(workspace, "call s.wait ms=2500")).toMatch(
      /\d s {2}Waiting for s.wait.*waited/s,
    );
    expect(await onTerminal(workspace, "list s")).toContain("\u001b[1m");
    expect(await onTerminal(workspace, "list s", { NO_COLOR: "1" })).not.toContain("\u001b");
  },
);

test("resources, read and prompts", async () => {
  const lists = {
    resources: [{ uri: "x://1", name: "one" }],
    resourceTemplates: [{ uriTemplate: "x://{n}", name: "any" }],
    prompts: [
      {
        name: "greet",
        description: "Greets",
        arguments: [{ name: "who", required: true }, { name: "how" }],
      },
    ],
  };
  const workspace = Workspace.with({ s: { lists }, none: {} });
  expect((await workspace.run("resources")).stdout).toMatch(
    /s +x:\/\/1 +one\ns +x:\/\/\{n\} +any\n$/,
  );
  expect((await workspace.run("resources none")).stdout).toBe("There are no resources.\n");
  expect(JSON.parse((await workspace.run("resources s --json")).stdout).resources).toEqual([
    { ...lists.resources[0], server: "s" },
  ]);
  expect((await workspace.run("read s x://2")).stdout).toBe("s has x://2");
  expect((await workspace.run("prompts")).stdout).toMatch(/s.greet\(who, how\?\) +Greets/);
});

test("with no configuration, list says where to put one", async () => {
  const workspace = new Workspace();
  const { code, stdout } = await workspace.run("list", {
    env: { ...workspace.env, BELAY_CONFIG: "" },
  });
  expect([code, stdout]).toEqual([0, expect.stringContaining(workspace.path("home/belay.json"))]);
});

test.skipIf(isWine)("the README's first command calls the real filesystem server", async () => {
  const [, line] = /^npm (start -- call .*)$/m.exec(readFileSync(inProject("README.md"), "utf8"));
  const workspace = new Workspace().withDaemon();
  const { code, stdout } = await workspace.run(isWindows ? `/c npm ${line}` : line, {
    command: [isWindows ? "cmd" : "npm"],
    cwd: inProject(""),
    env: { ...workspace.env, BELAY_CONFIG: "" },
  });
  expect([code, stdout]).toEqual([0, expect.stringContaining("[FILE] README.md")]);
});
