import { expect, test } from "vitest";
import { matchesAnyOf } from "../../../src/internal/Globs.ts";
import { load, one, URL, X } from "../../support/Dialects.ts";
import { Household } from "../../support/Household.ts";

test.each([
  ["~/.cline/cline_mcp_settings.json", { callTimeoutMs: 60_000, type: "sse" }],
  ["~/.gemini/settings.json", { callTimeoutMs: 60, type: undefined }],
  ["./.mcp.json", { callTimeoutMs: 60, type: undefined }],
  ["./.zed/settings.json", { callTimeoutMs: 60_000, type: "http" }],
  ["~/.kiro/settings/mcp.json", { callTimeoutMs: 60, type: undefined }],
  ["./.roo/mcp.json", { callTimeoutMs: 60_000, type: undefined }],
  ["./.github/mcp.json", { callTimeoutMs: 60, type: undefined }],
  ["./opencode.jsonc", { connectTimeoutMs: 60, type: undefined }],
])("the path %s decides what a timeout and an untyped url mean", (name, expected) => {
  expect(one(name, { url: URL, timeout: 60 })).toMatchObject(expected);
});

test.each([
  [{ mcpServers: { s: { ...X, timeout: 60, autoApprove: [] } } }, undefined],
  [{ mcpServers: { s: { ...X, timeout: 60, trust: true } } }, undefined],
  [{ context_servers: { s: { ...X, timeout: 60 } } }, 60_000],
  ['[mcp_servers.s]\ncommand = "x"\ntool_timeout_sec = 1.5', 1500],
  [{ mcpServers: { s: { ...X, timeout: 60, disabled: false } } }, undefined],
  [{ servers: { s: X } }, undefined],
  [{ mcp: { servers: { s: X } } }, undefined],
  [{ s: X }, undefined],
])(
  "where the path says nothing the content decides, and no unit is guessed (%#)",
  (content, ms) => {
    const { s } = load("./other.cfg", content).servers;
    expect([s.command, s.callTimeoutMs]).toEqual(["x", ms]);
  },
);

test.each([
  ["~/claude_desktop_config.json", ["${A}", "$${A}", "$A"], ["${A}", "$${A}", "$A"]],
  ["./.kiro/settings/mcp.json", ["${A}", "$A"], ["a", "$A"]],
  ["./.roo/mcp.json", ["${env:A}", "${A}", "${userHome}"], ["a", "${A}", "${userHome}"]],
  ["./.mcp.json", ["${A}", "${NO:-d}", "$A", "$${A}"], ["a", "d", "$A", "$a"]],
  [
    "./.cursor/mcp.json",
    ["${env:A}", "${A}", "${workspaceFolderBasename}${/}"],
    ["a", "${A}", "my projé/"],
  ],
  [
    "~/.gemini/settings.json",
    ["$A", "${A}", "${NO:-d}", "$NO", "5$"],
    ["a", "a", "d", "$NO", "5$"],
  ],
  [
    "~/.codeium/windsurf/mcp_config.json",
    ["${env:A}", "${env:NO}", "${file:~/key}"],
    ["a", "", "k"],
  ],
  [
    "./opencode.json",
    ["{env:A}", "{env:NO}", "${A}", "{file:../user/key}"],
    ["a", "", "${A}", "k"],
  ],
])("%s has its own variables", (name, args, expected) => {
  expect(one(name, { ...X, args }, { "~/key": "k\n" }).args).toEqual(expected);
});

test("one key that Cline has does not make a file Cline's", () => {
  const { servers, warnings } = load("./other.json", {
    mcpServers: {
      far: { url: URL, autoApprove: [] },
      near: { ...X, args: ["${A}", "$API_KEY"], autoApprove: [] },
    },
  });
  expect([servers.far.type, servers.near.args]).toEqual([undefined, ["a", "$API_KEY"]]);
  expect(warnings).toContainEqual(expect.stringContaining("belay import CLIENT --from FILE"));
});

test("a project's file has its project as its workspace, wherever belay runs", () => {
  const entry = {
    ...X,
    args: ["${workspaceFolder}"],
    cwd: "sub",
    envFile: ".env",
    env: { N: 1, B: true, GONE: null },
  };
  const home = new Household({
    "other/.vscode/mcp.json": { servers: { s: entry } },
    "other/.env": "E=e",
  });
  const { servers, files } = home.load("other/.vscode/mcp.json");
  expect([servers.s.args, servers.s.cwd, servers.s.env]).toEqual([
    [home.at("other")],
    home.at("other/sub"),
    { E: "e", N: "1", B: "true" },
  ]);
  expect(files).toContain(home.at("other/.env"));
});

test("a command may be a list or an object", () => {
  const expected = { command: "x", args: ["1"], env: { K: "v" } };
  const local = { type: "local", command: ["x", 1], environment: { K: "v" } };
  const v1 = load("./opencode.json", { mcp: { s: local } });
  const v2 = load("./opencode.json", {
    mcp: { timeout: 5, servers: { s: local, off: { ...local, disabled: true } } },
  });
  const zed = load("./.zed/settings.json", {
    context_servers: { s: { command: { path: "x", args: ["1"], env: { K: "v" } } } },
  });
  for (const { servers } of [v1, v2, zed])
    expect(servers).toEqual({ s: expect.objectContaining(expected) });
  expect(v2.skipped).toEqual(["off"]);
});

test("Codex's TOML is read with its variables, lists and lines", () => {
  const { servers, skipped } = load(
    "~/.codex/config.toml",
    `model = "m"
[mcp_servers.local]
command = "x"
args = [
  "\${A}", # literal
]
env_vars = ["A", { name = "NO" }]
startup_timeout_ms = 1
startup_timeout_sec = 2.5
enabled_tools = ["get[1]", "put"]
disabled_tools = ["put"]
[mcp_servers."re.mote"]
url = "${URL}"
bearer_token_env_var = "A"
http_headers = { X-One = "1" }
env_http_headers = { X-A = "A", X-No = "NO" }
scopes = ["read"]
oauth.client_id = "me"
[mcp_servers.off]
command = "x"
enabled = false
[mcp_servers.bad]
command = "x"
args = "secret-value"
`,
  );
  expect(servers.local).toMatchObject({
    args: ["${A}"],
    env: { A: "a", NO: "" },
    connectTimeoutMs: 2500,
    excludeTools: ["put"],
  });
  expect(["get[1]", "get1"].map(matchesAnyOf(servers.local.includeTools))).toEqual([true, false]);
  expect(servers["re.mote"]).toMatchObject({
    type: "http",
    oauth: { clientId: "me", scopes: ["read"] },
  });
  expect(servers["re.mote"].headers).toEqual({
    "X-One": "1",
    "X-A": "a",
    Authorization: "Bearer a",
  });
  expect(skipped).toEqual(["off"]);
  expect(servers.bad).toMatch(/config.toml:24: mcp_servers.bad.args: Expected array/);
});

test.each([
  [
    "./.mcp.json",
    { oauth: { clientId: "id", clientSecret: "${A}", callbackPort: 80, scopes: "r w" } },
  ],
  [
    "./.cursor/mcp.json",
    { auth: { CLIENT_ID: "id", CLIENT_SECRET: "${env:A}", scopes: ["r", "w"], callbackPort: 80 } },
  ],
  [
    "./opencode.json",
    {
      oauth: {
        client_id: "id",
        client_secret: "{env:A}",
        scope: "r w",
        redirect_uri: "http://127.0.0.1:80/cb",
      },
    },
  ],
  [
    "./.devin/mcp_config.json",
    {
      oauthClientId: "id",
      oauthClientSecret: "a",
      oauthScopes: ["r", "w"],
      oauth: { callback_port: 80 },
    },
  ],
  [
    "./belay.json",
    {
      oauth: { clientId: "${NO:-id}", clientSecret: "${A}", scopes: ["r", "w"], callbackPort: 80 },
    },
  ],
])("OAuth in %s", (name, fields) => {
  const { oauth, secrets } = one(name, { url: URL, ...fields });
  expect(oauth).toMatchObject({ clientId: "id", clientSecret: "a", scopes: ["r", "w"] });
  expect(String(oauth.callbackPort ?? oauth.redirectUri)).toMatch(/^80$|:80\/cb$/);
  expect(secrets.clientSecret).toBe("a");
});

test.each([
  ["./.mcp.json", /^http:\/\/localhost\/callback$/],
  ["./.gemini/settings.json", /^http:\/\/localhost\/oauth\/callback$/],
  ["./opencode.json", /^http:\/\/127.0.0.1:19876\/mcp\/oauth\/callback$/],
  ["./.vscode/mcp.json", /^http:\/\/127.0.0.1:33418\/$/],
])("a client that was registered for %s returns to that client's address", (name, address) => {
  expect(one(name, { url: URL, oauth: { clientId: "id" } }).oauth.redirectUri).toMatch(address);
  expect(one(name, { url: URL }).oauth?.redirectUri).toBeUndefined();
});

test("Claude Code's root is no map of servers, and this project's entries win", () => {
  const home = new Household({}, { MCP_TIMEOUT: "7000" });
  expect(home.write("~/.claude.json", { stray: X }).load("~/.claude.json").servers).toEqual({});
  const projects = {
    [home.project]: { mcpServers: { both: { command: "local" } }, disabledMcpServers: ["off"] },
    "/elsewhere": { mcpServers: { theirs: X } },
  };
  const { servers, skipped } = home
    .write("~/.claude.json", { mcpServers: { both: X, off: X }, projects })
    .load("~/.claude.json");
  expect(servers).toEqual({
    both: expect.objectContaining({ command: "local", connectTimeoutMs: 7000 }),
  });
  expect(skipped).toEqual(["off"]);
});

test.each([
  [
    "./.mcp.json",
    X,
    { "./.claude/settings.json": "{ oops" },
    /cannot be told: .*settings.json:1: this is not valid JSON/,
  ],
  [
    "./.mcp.json",
    X,
    { "./.claude/settings.json": { deniedMcpServers: [{ serverHost: "secret-value" }] } },
    /settings.json:3: deniedMcpServers/,
  ],
  [
    "./.gemini/settings.json",
    X,
    { "~/.gemini/settings.json": { mcp: { excluded: "secret-value" } } },
    /mcp.excluded: Expected array/,
  ],
  [
    "./.cursor/mcp.json",
    { ...X, disabledTools: "secret-value" },
    {},
    /mcp.json:5: .*disabledTools: Expected array/,
  ],
  ["./.cursor/mcp.json", { ...X, disabled: "secret-value" }, {}, /disabled: Expected boolean/],
  [
    "./.cursor/mcp.json",
    { ...X, blockedTools: ["a"] },
    {},
    /mcp.json:5: "blockedTools" may turn something off/,
  ],
  ["./belay.json", { ...X, disabled: "yes" }, {}, /belay.json:5: .*disabled: Expected boolean/],
  ["./belay.json", { ...X, disabledTools: ["a"] }, {}, /belay.json:5: .* Write "excludeTools"/],
  [
    "./.vscode/mcp.json",
    {
      ...X,
      sandboxEnabled: true,
      sandbox: { network: { allowedDomains: ["*.a.example"], deniedDomains: ["b.a.example"] } },
    },
    {},
    /cannot take b.a.example out/,
  ],
  [
    "./.vscode/mcp.json",
    { ...X, env: { K: "${command:secret-value}" } },
    {},
    /mcp.json:6: .*only the editor can fill in/,
  ],
  ["./.vscode/mcp.json", { ...X, args: ["secret-value${input:id}"] }, {}, /"id" has no answer/],
  ["./.zed/settings.json", { settings: {} }, {}, /comes from an extension/],
  [
    "./.mcp.json",
    { type: "ws", url: "ws://secret-value" },
    {},
    /.mcp.json:4: mcpServers.s.type: Expected/,
  ],
  [
    "./.devin/mcp_config.json",
    { headers: {}, serverUrl: "unix:///secret-value" },
    {},
    /json:5: its address must be a URL/,
  ],
  [
    "./.mcp.json",
    { command: "C:\tools\node.exe" },
    {},
    /.mcp.json:4: a Windows path has single backslashes/,
  ],
  ["./belay.json", { url: "${A}" }, {}, /must be a URL that starts with http/],
  ["./belay.json", { url: URL, type: "stdio" }, {}, /belay.json:5: its "type" does not fit/],
  ["./belay.json", { ...X, type: "sse" }, {}, /its "type" does not fit/],
  ["./belay.json", { url: URL, headers: { "Key: secret-value": "" } }, {}, /the name of a header/],
  [
    "./belay.json",
    { url: URL, headers: { K: "secret-value\r\nX: 1" } },
    {},
    /belay.json:6: the header K has a line end/,
  ],
])(
  "what cannot be understood disables the server, and quotes no value (%#)",
  (name, entry, others, message) => {
    const problem = one(name, entry, others);
    expect(problem).toMatch(message);
    expect(problem).not.toContain("secret-value");
  },
);

test("an excluded tool is hidden both as a name and as a glob", () => {
  const { excludeTools } = one("./.cursor/mcp.json", { ...X, excludeTools: ["{a,b}", " d "] });
  expect(["a", "{a,b}", "c", "d"].filter(matchesAnyOf(excludeTools))).toEqual(["a", "{a,b}", "d"]);
});

test("belay's own keys hold in another client's entry", () => {
  const own = { revision: "2025-06-18", roots: true, elicitation: false, sampling: false };
  expect(one("./.cursor/mcp.json", { ...X, ...own })).toMatchObject(own);
  expect(one("./a.json", { ...X, ...own, disabled: false })).toMatchObject(own);
});

test("approvals hide no tool, and unknown keys get a note", () => {
  const { servers, warnings } = load("~/cline_mcp_settings.json", {
    mcpServers: { s: { ...X, autoApprove: ["read"], colour: 1 } },
  });
  expect(servers.s).toEqual({
    project: expect.any(String),
    hasFixedCwd: false,
    command: "x",
    args: [],
    env: {},
    cwd: expect.any(String),
    secrets: {},
  });
  expect(warnings).toEqual([
    expect.stringContaining(':8: the key "colour" is unknown'),
    expect.stringContaining(':5: "autoApprove" decides when'),
  ]);
});

test.each([
  [
    "./a.json",
    '{\n"mcpServers": {"s": {"command": "C:\\Users\\secret-value"}}}',
    /a.json:2: .*single backslashes/,
  ],
  ["./a.json", "```json\n{}\n```", /a.json:1: .*Markdown code block/],
  ["./a.json", "{\n\n“mcpServers”: {}}", /a.json:3: .*typographic quotes/],
  [
    "./a.toml",
    '[mcp_servers.s]\ncommand = "C:\\Programs\\secret-value"',
    /a.toml:2: .*single backslashes/,
  ],
  ["./a.toml", "[mcp_servers.s]\r\ncommand = “secret-value”", /a.toml:2: .*typographic quotes/],
])("a file that cannot be parsed gets its line and the cause (%#)", (name, content, message) => {
  const { error } = load(name, content);
  expect(error).toMatch(message);
  expect(error).not.toContain("secret-value");
});
