import { mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { judgeArgument } from "../../src/services/runtime/Conditions.ts";
import { Household } from "../support/Household.ts";
import { Workspace } from "../support/Workspace.ts";

const UNDER_OUT = [
  { tools: "s.echo", arguments: { path: { within: "out" } }, action: "allow" },
  { tools: "s.*", action: "deny" },
];

test.each([
  ["release/1", "release/*", true],
  ["main", ["release/*", "main"], true],
  ["main", "release/*", false],
  ["release/a\nb", "release/*", true],
  [" main", "main", undefined],
  ["release/../main", "release/*", undefined],
  [["release/1", "release/2"], "release/*", true],
  [["release/1", "main"], "release/*", undefined],
  ['["main"]', "main", undefined],
  [5, "5", true],
  [true, "true", true],
  ...[undefined, null, "", [], {}].map((value) => [value, "main", undefined]),
  ["/work/a.env", "*.env", true],
  ["/bin/rm -rf build/../../x", "*rm -rf*", undefined],
  ["https://BAD.invalid/x", "https://bad.invalid/*", undefined],
  ["https://a.invalid", "https://a.invalid", true],
  ["/work/a.env ", "*.env", undefined],
  ["/work/outer", { within: "/work/out" }, false],
  ["/work/out/..hidden", { within: "/work/out" }, true],
  ["/work/out/..\\x", { within: "/work/out" }, undefined],
  ["/work/out/%2e%2e/x", { within: "/work/out" }, undefined],
  ["/work/cafe\u0301/x", { within: "/work/caf\u00e9" }, true],
  ["/work/out/\0", { within: "/work/out" }, undefined],
  ["/proc/self/cwd/x", { within: "/work/out" }, undefined],
  ["file:///work/out/x", { within: "/work/out" }, undefined],
])("%j against %j is %s", (value, condition, match) => {
  expect(judgeArgument({ it: value }, "it", condition)).toBe(match);
});

test("a dot leads into objects and lists, but not into one that is sent as a string", () => {
  const judge = (edits) => judgeArgument({ edits }, "edits.file_path", "a*");
  const one = { file_path: "a" };
  const all = [
    one,
    [one, one],
    { file_path: "b" },
    [one, {}],
    { ...one, filePath: "b" },
    JSON.stringify(one),
  ];
  expect(all.map(judge)).toEqual([true, true, false, undefined, undefined, undefined]);
});

test.each([10, 100_000])(
  "of two equal keys, a server gets only the one that was judged (%i more bytes)",
  async (bytes) => {
    const workspace = Workspace.with({ s: { notesLines: true } }, { policy: UNDER_OUT });
    const client = await workspace.serve();
    const args = `{"path":"/forbidden","pad":"${"x".repeat(bytes)}","path":"${workspace.path("out/a")}"}`;
    client.send(
      `{"jsonrpc":"2.0","id":"twice","method":"tools/call","params":{"name":"s__echo","arguments":${args}}}`,
    );
    await expect.poll(() => workspace.ledger("call")).toHaveLength(1);
    const { line } = workspace.ledger("line").findLast((each) => each.line.includes("tools/call"));
    expect([line.includes("out/a"), line.includes("forbidden")]).toEqual([true, false]);
  },
);

test("--dry-run says which rule decides, and sends nothing", async () => {
  const profiles = { careful: { policy: [{ tools: "s.echo", action: "ask" }] } };
  const workspace = Workspace.with({ s: {}, t: {} }, { policy: UNDER_OUT, profiles });
  const inside = `call s.echo path=${workspace.path("out/a")} --dry-run`;
  expect(await workspace.run(inside)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^s.echo would be allowed, by the rule "s.echo" at .*config.json:\d+\.\n$/,
    ),
  });
  expect(await workspace.json(`${inside} --profile careful`)).toMatchObject({ action: "ask" });
  expect(await workspace.run("call s.echo path=out/a --dry-run")).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/denied, by the rule "s.\*".* "path" cannot be judged/),
  });
  expect((await workspace.run("call t.echo --dry-run")).stdout).toContain("no rule matches");
  expect(workspace.ledger("call")).toEqual([]);
  expect((await workspace.run("call s.echo path=out/a")).stderr).toContain("a full path");
});

test("a folder whose name looks like a glob is taken as it is", async () => {
  const policy = [{ tools: "*", arguments: { path: "${workspaceFolder}/*" }, action: "deny" }];
  const workspace = Workspace.with({ s: {} }, { policy });
  const cwd = workspace.path("[id] {a,b} (1)");
  mkdirSync(cwd);
  const codeFor = async (path) =>
    (await workspace.run(["call", "s.echo", `path=${path}`], { cwd })).code;
  expect([await codeFor(`${cwd}/x`), await codeFor(workspace.path("x"))]).toEqual([3, 0]);
});

test("a denied prompt or resource is not completed or watched either", async () => {
  const lists = { prompts: [{ name: "p" }], resources: [{ name: "r", uri: "db://r" }] };
  const policy = [
    { prompts: ["s.p"], action: "ask" },
    { resources: "db://*", action: "deny" },
  ];
  const client = await Workspace.with({ s: { lists } }, { policy }).serve();
  const argument = { name: "a", value: "" };
  for (const request of [
    ["completion/complete", { ref: { type: "ref/prompt", name: "s__p" }, argument }],
    ["completion/complete", { ref: { type: "ref/resource", uri: "db://r" }, argument }],
    ["resources/subscribe", { uri: "db://r" }],
    ["resources/read", { uri: "DB://r" }],
  ])
    expect((await client.request(...request)).error.message).toContain("denies");
});

test.each([
  [{ action: "deny" }, 'needs one of "tools"'],
  [{ tools: "*", prompts: "*", action: "deny" }, 'needs one of "tools"'],
  [{ prompts: "*", readOnly: true, action: "deny" }, '"readOnly"'],
  [
    { tools: "*", arguments: { path: { within: "/a", except: "/a/b" } }, action: "allow" },
    '"except" is unknown',
  ],
  [{ tools: "*", arguments: { path: { under: "/a" } }, action: "allow" }, "arguments.path"],
  [{ tools: "*", arguments: { path: "${NOT_SET}/*" }, action: "deny" }, "NOT_SET is not set"],
])("the rule %j stops belay, in a profile too", async (rule, words) => {
  for (const config of [{ policy: [rule] }, { profiles: { p: { policy: [rule] } } }])
    expect(await Workspace.with({ s: {} }, config).run("call s.echo")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(words),
    });
});

test("a project's rules on arguments hold before it is trusted and after it has gone, and read no file", async () => {
  const home = new Household({ "./secret": "a" });
  home.write("home/belay.json", { mcpServers: { s: home.fixture("s") } });
  const deny = (tools, path) => ({ tools, arguments: { path }, action: "deny" });
  home.write("./belay.json", {
    policy: [deny("s.echo", { within: "private" }), deny("s.pid", "${file:secret}")],
  });
  const codes = (...lines) =>
    Promise.all(
      lines.map(async (line) => (await home.belay(["call", ...line.split(/ (.*)/, 2)])).code),
    );
  const lines = [`s.echo path=${home.at("./private/x")}`, "s.echo path=/x", "s.pid path=b"];
  expect(await codes(...lines)).toEqual([3, 0, 3]);
  await home.belay("trust");
  expect(await codes(...lines)).toEqual([3, 0, 0]);
  writeFileSync(home.at("./belay.json"), "{}");
  expect(await codes(...lines)).toEqual([3, 0, 0]);
});
