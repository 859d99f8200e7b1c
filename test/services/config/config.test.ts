import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { Ajv2020 } from "ajv/dist/2020.js";
import { Effect } from "effect";
import { expect, onTestFinished, test } from "vitest";
import { Timing } from "../../../src/actor/Timing.ts";
import { loadConfig } from "../../../src/services/config/Config.ts";
import { ConfigDocument } from "../../../src/services/config/ConfigDocument.ts";
import { readConfigFile } from "../../../src/services/config/ConfigFile.ts";
import { publishedSchema } from "../../../src/services/config/Registry.ts";
import { Trust } from "../../../src/services/config/Trust.ts";
import { followEdits } from "../../../src/services/views/ConfigWatch.ts";
import { decider } from "../../../src/services/runtime/Policy.ts";
import { Household } from "../../support/Household.ts";
import { inProject, Workspace } from "../../support/Workspace.ts";

const load = (content, environment = {}, workspace = new Workspace()) => {
  writeFileSync(
    workspace.configPath,
    Buffer.isBuffer(content) || typeof content === "string"
      ? content
      : JSON.stringify(content, null, 2),
  );
  const { success, failure } = loadConfig({
    named: workspace.configPath,
    folders: { config: "/nowhere", state: "/nowhere/state" },
    cwd: "/project",
    environment,
  });
  return { ...success, error: failure?.message, workspace };
};

const server = (entry, ...rest) => {
  const { success, failure } = load({ mcpServers: { s: entry } }, ...rest).servers.get("s");
  return success ?? failure;
};

const TEXT = '{\r\n  // Mine\r\n  "mcpServers": { "é": { "command": "x", }, },\r\n}';

test.each([
  ["comments, trailing commas and CRLF", Buffer.from(TEXT)],
  ["a byte order mark", Buffer.from(`\uFEFF${TEXT}`)],
  ["UTF-16", Buffer.from(`\uFEFF${TEXT}`, "utf16le")],

  ["big-endian UTF-16", Buffer.from(`\uFEFF${TEXT}`, "utf16le").swap16()],
])("a file with %s is read", (_, bytes) => {
  expect([...load(bytes).servers.keys()]).toEqual(["é"]);
});

test.each([
  [
    '{\n"mcpServers": {\n"a": {} "b": {}}}',
    /config.json:3: this is not valid JSON \(comma expected\)/,
  ],
  [Buffer.from("{}", "utf16le"), /config.json.*looks like UTF-16 with no byte order mark/],
  [Buffer.from(TEXT, "utf16le"), /config.json.*not UTF-8 text.*Save it as UTF-8/],
  ['"mcpServers": {}', /config.json:1: .*put \{ and \} around it/],
  ["[]", /config.json:1: the file: Expected object/],
  ['{"mcpServers": []}', /mcpServers: Expected object/],
  ['{"version": 2}', /needs a newer belay/],
  ['{"limits": {\n"sessions": 0}}', /config.json:2: limits.sessions: .*greater than 0/],
  [
    '{"policy": [{"tools": "*", "action": "maybe"}]}',
    /policy\[0\].action: Expected "allow" \| "deny"/,
  ],
  ['{"policy": [{"tool": "*", "action": "deny"}]}', /"tool" is unknown.*mean "tools"/],
  [
    '{"policy": [{"tools": "*", "action": "allow",\n"when": {"path": "/out/*"}}]}',
    /config.json:2: the key "when" is unknown/,
  ],
  ['{"policy": [{"tools": "*", "action": "ask", "askclient": false}]}', /Did you mean "askClient"/],
  ['{"servers": {}, "policy": [{"tools": "*", "action": "allow", "if": 1}]}', /"if" is unknown/],
  ['{"polcy": [{"tools": "*", "action": "deny"}]}', /may turn something off.*mean "policy"/],
  ['{"profiles": {"a": {"noWrites": true}}}', /"noWrites" is unknown, and without it the profile/],
  ['{"pinTool": true}', /mean "pinTools"/],
  ['{"mcpServers": {}, "excludeTools": ["*"]}', /"excludeTools" is unknown, and may turn/],
  ['{"journal": {"enable": false}}', /mean "enabled"/],
  ['{"policy": [],\n"policy": []}', /config.json:2: "policy" is written twice/],
  ['{"mcpServers": {"a": {},\n"a": {}}}', /config.json:2: "a" is written twice/],
  [Buffer.from('{"é": 1}', "latin1"), /is not UTF-8 text/],
  ["[".repeat(100_000), /not valid JSON/],
])("a file that is wrong as a whole is refused, with its place (%#)", (content, message) => {
  expect(load(content).error).toMatch(message);
});

test.each([
  [{ command: "x", args: "secret-value" }, /config.json:5: mcpServers.s.args: Expected array/],
  [{ command: "x", callTimeoutMs: "5s" }, /callTimeoutMs: Expected number/],
  [{ command: "x", env: { KEY: ["secret-value"] } }, /env.KEY: Expected/],
  [{ args: [] }, /config.json:3: it needs either a "command"/],
  [{ url: "secret-value" }, /config.json:4: its address must be a URL/],
  [{ command: "x", args: ["${UNSET}"] }, /config.json:6: the variable UNSET is not set/],
  [{ command: "x", envFile: "missing.env" }, /missing.env cannot be read: it does not exist/],
  [null, /Expected object/],
])(
  "an entry that is wrong disables that server alone, and quotes no value (%#)",
  (entry, message) => {
    const { servers } = load({ mcpServers: { s: entry, good: { command: "x" } } });
    expect(servers.get("s").failure).toMatch(message);
    expect(servers.get("s").failure).not.toContain("secret-value");
    expect(servers.get("good").success.command).toBe("x");
  },
);

test("an unknown key gets a warning with the nearest known one", () => {
  const { warnings } = load({
    mcpservers: {},
    limits: { session: 1 },
    mcpServers: { s: { command: "x", excludeTool: [] } },
  });
  expect(warnings).toEqual([
    expect.stringMatching(/:2: the key "mcpservers" .*"mcpServers"/),
    expect.stringMatching(/:4: .*"sessions"/),
    expect.stringMatching(/:9: .*"excludeTools"/),
  ]);
});

test("so does one within oauth or an executor", () => {
  const { warnings } = load({
    desktop: { computerUseCommand: { command: "x", timeout: 5 } },
    mcpServers: { s: { url: "http://127.0.0.1/", oauth: { client_id: "mine" } } },
  });
  expect(warnings).toEqual([
    expect.stringMatching(/:5: the key "timeout" .*"timeoutMs"/),
    expect.stringMatching(/:12: the key "client_id" .*"clientId"/),
  ]);
});

test.each([
  { sandboxed: true },
  { sanbox: { network: [] } },
  { readOnly: true },
  { read_only: "yes" },
  { allowedTools: [] },
  { allowWrite: false },
  { denyTools: ["a"] },
  { blockedPaths: ["/"] },
  { permissions: { deny: ["a"] } },
  { requireApproval: true },
  { exludeTools: ["a"] },
  { incudeTools: ["a"] },
  { enabeld: false },
  { diabled: true },
  { isActive: false },
  { samplng: false },
  { validateArgument: true },
])("the unknown restriction %j makes its entry wrong, in any dialect", (keys) => {
  const [key] = Object.keys(keys);
  for (const name of ["./belay.json", "./.mcp.json"]) {
    const mcpServers = { s: { command: "x", ...keys }, good: { command: "x" } };
    expect(new Household({ [name]: { mcpServers } }).load(name).servers).toEqual({
      s: expect.stringMatching(new RegExp(`json:5: .*"${key}".* may turn something off`)),
      good: expect.objectContaining({ command: "x" }),
    });
  }
});

test.each([
  { description: "read only" },
  { sandboxed: false },
  { blockedTools: [] },
  { enable: true },
  { allowedTools: ["*"] },
  { alwaysAllow: ["a"] },
  { ports: [1] },
  { "//excludeTools": ["a"] },
])("%j restricts nothing, and only gets a warning", (keys) => {
  const home = new Household({
    "home/belay.json": { mcpServers: { s: { command: "x", ...keys } } },
  });
  expect(home.load()).toMatchObject({
    servers: { s: { command: "x" } },
    warnings: [expect.stringContaining("is ignored")],
  });
});

test.each([
  ["browser", { allowedOrigin: ["https://example.com"] }],
  ["browser", { blockOrigins: ["https://example.com"] }],
  ["browser", { readOnly: true }],
  ["desktop", { excludeApps: ["bank"] }],
  ["desktop", { allowedApps: ["editor"] }],
  ["desktop", { gaurd: { outward: ["post"] } }],
])("the %s does not run without its unknown restriction %j", (name, keys) => {
  const { servers } = load({ [name]: { enabled: true, ...keys } });
  expect(servers.get(name).failure).toMatch(/is unknown, and may turn something off/);
});

test("a sign-in does not go without the scopes that were meant", () => {
  expect(server({ url: "http://127.0.0.1/", oauth: { scope: ["read"] } })).toMatch(/"scopes"/);
});

test.each([
  ["x", ["~", "~/a", "--in=~/a", "-o=~"], ["/h $&", "/h $&/a", "--in=/h $&/a", "-o=/h $&"]],
  [
    "x",
    ["~me/a", "a/~/b", "~1.2", "A=~/a", "${~}/a", "${T}"],
    ["~me/a", "a/~/b", "~1.2", "A=~/a", "~/a", "~/t"],
  ],
  ["x", ["-c", "~/x.toml"], ["-c", "/h $&/x.toml"]],
  ["/bin/bash", ["-lc", "~/run", "~/a"], ["-lc", "~/run", "/h $&/a"]],
  ["ssh", ["host", "~/run"], ["host", "~/run"]],
])("for %s, the tildes in %j give %j", (command, args, expected) => {
  expect(server({ command, args }, { HOME: "/h $&", T: "~/t" }).args).toEqual(expected);
});

test("variables are expanded in each text of oauth", () => {
  const oauth = (text) => ({
    clientId: text,
    clientSecret: text,
    clientMetadataUrl: text,
    scopes: [text],
  });
  const entry = { url: "http://127.0.0.1/", oauth: oauth("${A}") };
  expect(server(entry, { A: "a" }).oauth).toEqual(oauth("a"));
});

test("variables are expanded once, and those from the environment are secrets", () => {
  const args = [
    "${A}",
    "${env:A}",
    "${UNSET:-x}",
    "${EMPTY:-y}",
    "${EMPTY}",
    "$${A}",
    "$A",
    "${NESTED}",
    "${workspaceFolder}",
    "${userHome}",
    8080,
  ];
  const resolved = server({ command: "x", args }, { A: "a", EMPTY: "", NESTED: "${A}" });
  expect(resolved.args).toEqual([
    "a",
    "a",
    "x",
    "y",
    "",
    "${A}",
    "$A",
    "${A}",
    "/project",
    homedir(),
    "8080",
  ]);
  expect(resolved.secrets).toEqual({ A: "a", NESTED: "${A}" });
});

test("cwd and envFile are relative to the file, and env wins over envFile", () => {
  const workspace = new Workspace();
  writeFileSync(workspace.path(".env"), '\uFEFFA=1\r\n# note\r\nB="two words"\r\nexport C=3\r\n');
  expect(
    server({ command: "x", cwd: "sub", envFile: ".env", env: { C: "own" } }, {}, workspace),
  ).toMatchObject({
    cwd: workspace.path("sub"),
    env: { A: "1", B: "two words", C: "own" },
  });
  expect([server({ command: "x" }).cwd, server({ command: "x", cwd: "~" }).cwd]).toEqual([
    "/project",
    homedir(),
  ]);
});

const withEnvFile = (text) => {
  const workspace = new Workspace();
  writeFileSync(workspace.path(".env"), text);
  return server({ command: "x", envFile: ".env" }, {}, workspace);
};

test.each([
  'A=1\n  \nB="x\n  y"',
  'A=1\n  # C=3\n\tB="x\n  y"\n# D=4',
  '# note\rA=1\rB="x\r  y"\r',
])("an envFile is read whatever its indents and line ends (%#)", (text) => {
  expect(withEnvFile(text).env).toEqual({ A: "1", B: "x\n  y" });
});

test.each([
  ["export A=", ""],
  ["A = # none", ""],
  ["A= one two # note", "one two"],
  ["A=it's=", "it's="],
  ["A='#\\n\"' # note", '#\\n"'],
  ["A=`'\"`", "'\""],
  ['A="x\\ny"', "x\ny"],
  ['A="{\\"k\\": 1}"', '{"k": 1}'],
  ['A="C:\\dir\\"', "C:\\dir\\"],
])("an envFile's %s is read, and so is the next line", (line, A) => {
  expect(withEnvFile(`${line}\nB="2"`).env).toEqual({ A, B: "2" });
});

test.each(["secret-value", "=2", "two words=1", 'C="secret-value', "C='one' two"])(
  "an envFile's %s is reported by its line, wherever it stands",
  (line) => {
    for (const rest of ["", "\nB=2\n"])
      expect(withEnvFile(`A=1\n${line}${rest}`)).toMatch(
        /\.env:2 is not NAME=VALUE, or its quotes do not match$/,
      );
  },
);

const X = { command: "x" };
const deny = (tools) => ({ tools, action: "deny" });
const allow = (tools) => ({ tools, action: "allow" });
const allowedOf = ({ policy }, tools) =>
  tools.filter((tool) => {
    const [capability, name] = tool.split(/\.(.*)/);
    return (
      (decider([policy])({ kind: "tools", capability, name })?.rule.action ?? "allow") === "allow"
    );
  });

const trustProject = (home) => {
  const path = home.at("./belay.json");
  const trust = new Trust(path, { state: home.at("home/state") });
  trust.grant(readConfigFile(ConfigDocument.read(path).success, { environment: {} }).success);
  return trust;
};

const runningAfter = async (home, edit) => {
  const folders = { config: home.at("home"), state: home.at("home/state") };
  const sources = { folders, cwd: home.project, environment: {} };
  const initial = loadConfig(sources).success;
  edit();
  const { servers } = await new Promise((resolve) => {
    const apply = (config) => Effect.sync(() => resolve(config));
    const following = followEdits(initial, sources, { warn: () => {}, apply });
    const stop = Effect.runCallback(Effect.provide(following, Timing.layer({ reload: 1 })));
    onTestFinished(() => stop());
  });
  return [...servers.keys()].filter((name) => servers.get(name).success);
};

test.each([
  [{ mcpServers: { theirs: X }, policy: [allow("*"), deny("s.a"), { tools: 1 }], limits: 1 }],
  [`{"policy": ${JSON.stringify([deny("s.a")])}, oops`],
])("a project's file that was never trusted only denies (%#)", (content) => {
  const config = new Household({ "./belay.json": content }).load();
  expect([config.servers, config.policy]).toEqual([{}, [deny("s.a")]]);
  expect(config.warnings).toEqual([expect.stringContaining("not used except to deny")]);
});

test("an unknown condition in a project's file that is not trusted allows nothing, and stops nothing", () => {
  const condition = { when: { path: "/out/*" } };
  const policy = [
    { ...allow("s.*"), ...condition },
    { ...deny("s.a"), ...condition },
  ];
  expect(new Household({ "./belay.json": { policy } }).load().policy).toEqual([deny("s.a")]);
});

test("a project's file that is not trusted may ask, but never in place of a denial", () => {
  const ask = (tools) => ({ tools, action: "ask" });
  const home = new Household({ "./belay.json": { policy: [deny("s.a"), ask("s.b")] } });
  trustProject(home);
  home.write("./belay.json", { policy: [{ ...ask("s.*"), timeoutMs: 1 }, deny("s.c")] });
  expect(home.load().policy).toEqual([deny("s.c"), deny("s.a"), ask("s.b"), ask("s.*")]);
});

test.each([{ journal: { enabled: false } }, { pinTools: true }, { toolMode: "search" }])(
  "a file with only %j is belay's own, and no map of servers",
  (preferences) => {
    expect(load(JSON.stringify(preferences))).toMatchObject({
      preferences,
      servers: new Map(),
      warnings: [],
    });
  },
);

test.each([
  ["touched", (text) => `${text} `, ["s.a", "s.b"]],
  ["broken", () => "oops", ["s.a", "s.b"]],
  ["deleted", () => undefined, ["s.a", "s.b"]],
  ["loosened", () => ({ policy: [allow("*")] }), ["s.a", "s.b"]],
  ["tightened", () => ({ policy: [deny("s.b")] }), ["s.a"]],
])("a trusted file that is %s allows no more than it did", (_, change, allowed) => {
  const home = new Household({
    "home/belay.json": { mcpServers: { s: X, db: { command: "production" } } },
    "./belay.json": { mcpServers: { db: X }, policy: [allow("s.[ab]"), deny("s.*")] },
  });
  const path = home.at("./belay.json");
  const trust = trustProject(home);
  const changed = change(home.text("./belay.json"));
  if (changed === undefined) rmSync(path);
  else home.write("./belay.json", changed);

  const config = home.load();
  expect(allowedOf(config, ["s.a", "s.b", "s.c"])).toEqual(allowed);
  expect(Object.keys(config.servers)).toEqual(["s"]);
  trust.revoke();
  expect(Object.keys(home.load().servers)).toEqual(["s", "db"]);
});

test.each([
  [{ disabled: true }, []],
  [{ disabled: true, cwd: 1 }, []],
  [{ enabled: "false" }, []],
  [{ disabledTools: ["a"] }, []],
  [{ excludeTools: ["a"], cwd: 1 }, []],
  [{ sampling: false, cwd: 1 }, []],
  [{ sandbox: true, cwd: 1 }, []],
  [{ exludeTools: ["a"] }, []],
  [{ cwd: 1 }, ["s"]],
])("after a live edit that adds %j, the servers that run are %j", async (keys, running) => {
  const home = new Household({ "home/belay.json": { mcpServers: { s: X } } });
  const edited = { mcpServers: { s: { ...X, ...keys }, added: X } };
  expect(await runningAfter(home, () => home.write("home/belay.json", edited))).toEqual([
    ...running,
    "added",
  ]);
});

test("a user's file that was always empty does not hold back a project's edits", async () => {
  const home = new Household({ "home/belay.json": "", "./belay.json": { mcpServers: { s: X } } });
  const trust = trustProject(home);
  expect(await runningAfter(home, () => trust.revoke())).toEqual([]);
});

test("servers keep the file's order, whatever their names, up to the limit", () => {
  const entry = '{"command": "x"}';
  const config = load(
    `{"limits": {"servers": 3}, "mcpServers": {"b": ${entry}, "off": {"enabled": false, "args": 1}, "1": ${entry}, "__proto__": ${entry}, "late": ${entry}}}`,
  );
  expect([[...config.servers.keys()], [...config.skipped.keys()]]).toEqual([
    ["b", "1", "__proto__"],
    ["off", "late"],
  ]);
  expect(config.warnings).toEqual([expect.stringContaining('the limit "servers" (3)')]);
});

test("belay.schema.json is current (to update it: npm test -- -u), and takes the example", async () => {
  await expect(`${JSON.stringify(publishedSchema(), null, 2)}\n`).toMatchFileSnapshot(
    inProject("belay.schema.json"),
  );
  const validate = new Ajv2020({ strict: false }).compile(publishedSchema());
  expect(validate(JSON.parse(readFileSync(inProject("examples/belay.json"), "utf8")))).toBe(true);
  expect(validate({ mcpServers: { s: { comand: "x" } } })).toBe(false);
});
