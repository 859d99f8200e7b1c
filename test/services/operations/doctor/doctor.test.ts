import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Changing } from "../../access/pins/Changing.ts";
import { Household } from "../../../support/Household.ts";
import { httpFixture, withRemote } from "../../../support/HttpFixture.ts";
import { logIn, oauthFixture } from "../../../support/OAuthFixture.ts";
import { CLI, inProject, Workspace } from "../../../support/Workspace.ts";
import { applyFix, examine } from "./Doctor.ts";

const SECRET = "sk-a1b2c3d4e5f6g7h8";

test("each broken server gets a fix that mends it, and nothing is left, stored or given away", async () => {
  const workspace = new Workspace();
  workspace.env.KEY = SECRET;
  const script = `#!/bin/sh\nexec "${process.execPath}" "${inProject("test/fixtures/server.mjs")}"\n`;
  writeFileSync(workspace.path("it's locked"), script);
  const tools = [
    {
      name: "old",
      inputSchema: { $schema: "http://json-schema.org/draft-07/schema#", type: "object" },
    },
    { name: "text", inputSchema: { type: "string" } },
    { name: "odd", inputSchema: { type: "object", properties: { a: { pattern: "(" } } } },
  ];
  const servers = {
    locked: { command: "./it's locked" },
    homeless: workspace.fixture("homeless", { entry: { cwd: "new folder" } }),
    schemas: workspace.fixture("schemas", { lists: { tools }, entry: { validateArguments: true } }),
  };
  workspace.configure({
    mcpServers: {
      ...servers,
      missing: { command: "no-such-${KEY}" },
      unset: { command: "${NOT_SET}" },
      dies: workspace.fixture("dies", {
        exitUnless: "/nowhere",
        entry: { env: { API_KEY: "${KEY}" } },
      }),
      silent: workspace.fixture("silent", { silent: true, entry: { connectTimeoutMs: 500 } }),
      partly: workspace.fixture("partly", { failsToList: "prompts" }),
    },
  });

  const { troubles, of, stdout, bad } = await examine(workspace);
  expect(troubles).toEqual([
    "fault command locked",
    "fault command homeless",
    "fault schemas schemas",
    "warning schemas schemas",
    "fault command missing",
    "fault configuration unset",
    "fault server dies",
    "fault server silent",
    "warning server partly",
  ]);
  expect(of("server", "dies").message).toMatch(/code 7.*cannot log in/s);
  expect(stdout).toContain("old repaired (converted from an old draft)");
  expect(stdout).not.toContain(SECRET);
  expect(workspace.survivors()).toEqual([]);
  expect(existsSync(workspace.path("home"))).toBe(false);

  applyFix(workspace, of("command", "locked"));
  applyFix(workspace, of("command", "homeless"));
  servers.schemas.excludeTools = bad.flatMap(
    ({ fix }) => /add "(\w+)" to its "excludeTools"/.exec(fix)?.[1] ?? [],
  );
  workspace.configure({ mcpServers: servers });
  expect(await workspace.run("doctor")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/✓ schemas +1 tool; old repaired.*\n\nNo faults\.\n$/),
  });
});

test("a server that passes a limit gets the fix for that", async () => {
  const { of } = await examine(Workspace.with({ s: {} }, { limits: { toolsPerServer: 1 } }));
  expect(of("server", "s").fix).toBe('Raise "toolsPerServer" under "limits".');
});

test("a rule that protects none of its server's tools", async () => {
  const rules = {
    "s.ecko": "ask",
    "s.e*": "allow",
    "s.env": "deny",
    "s.*": "ask",
    "s.t.pid": "deny",
  };
  const policy = Object.entries(rules).map(([tools, action]) => ({ tools, action }));
  const { bad } = await examine(Workspace.with({ s: {}, "s.t": {} }, { policy }));
  expect(bad.map(({ message, fix }) => `${message}. ${fix}`)).toEqual([
    expect.stringMatching(/"s.ecko" matches none.*perhaps to "s.echo"/),
    expect.stringMatching(/"s.env" never applies, because "s.e\*" comes first/),
  ]);
});

test("the configuration, its files and belay's folders", async () => {
  const home = new Household({ "./belay.json": {}, "home/key": SECRET });
  const entry = home.fixture("s", { entry: { env: { API_KEY: "${file:key}" } } });
  const configure = (tools, more) =>
    home.write("home/belay.json", {
      mcpServers: { s: entry },
      policy: [{ tools, action: "deny" }],
      ...more,
    });
  configure("s__crash", { colour: true });
  mkdirSync(home.at("home/state"));
  home.write("home/cache", "not a folder");
  const modes = {
    "home/belay.json": 0o666,
    "home/key": 0o644,
    "home/state": 0o755,
    "./belay.json": 0o644,
  };
  for (const [name, mode] of Object.entries(modes)) chmodSync(home.at(name), mode);

  const { bad } = await examine(home, { cwd: home.project });
  expect(bad.map(({ status, message }) => `${status} ${message}`)).toEqual(
    [
      /^warning .*is not trusted/,
      /^warning .*"colour" is unknown/,
      /^warning The policy rule "s__crash"/,
      /^fault Any user can write/,
      /^warning Any user can read .*key/,
      /^fault .*state is open to other users/,
      /^fault .*cache is not a folder/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  for (const finding of bad.filter(({ fix }) => fix.includes("run: ")))
    applyFix(home, finding, home.project);
  configure(/such as "(.*?)"/.exec(bad[2].fix)[1]);
  expect((await examine(home, { cwd: home.project })).troubles).toEqual([]);
});

test("with a file that cannot be read and an old Node, the rest is still checked", async () => {
  const workspace = new Workspace().configure('{\n"mcpServers": {]');
  const older =
    'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"20.9.0"})';
  const { troubles, of } = await examine(workspace, {
    command: [process.execPath, "--import", older, CLI],
  });
  expect(troubles).toEqual(["fault node", "fault configuration"]);
  expect(of("configuration").message).toContain("config.json:2");
  expect(of("daemon").status).toBe("ok");
});

test("a changed tool is found without being pinned or noted, and the fix shows it", async () => {
  const workspace = new Changing({ add: "Adds." }).withDaemon();
  await workspace.run("list --standalone");
  workspace.offer({ add: "Other." });
  const files = () => readdirSync(workspace.path("home"), { recursive: true });
  const before = files();
  const { troubles, of } = await examine(workspace);
  expect(troubles).toEqual(["fault pins s"]);
  expect(files()).toEqual(before);

  expect(applyFix(workspace, of("pins", "s"))).toContain("+ Other.");
  await workspace.run("approve s");
  const mended = await examine(workspace);
  expect(mended.troubles).toEqual([]);
  expect(mended.of("daemon").message).toContain("Running");
});

test("a missing sign-in is told from a server that is down, and no sign-in is begun", async () => {
  const { issuer, mcp } = await oauthFixture();
  const workspace = new Workspace().configure({
    mcpServers: {
      r: { url: mcp.url },
      keyed: { url: mcp.url, headers: { Authorization: "Bearer ${KEY}" } },
    },
  });
  workspace.env.KEY = SECRET;
  const { troubles, of, stdout } = await examine(workspace);
  expect(troubles).toEqual(["fault login r", "fault login keyed"]);
  expect(of("login", "r").fix).toBe("To sign in, run: belay login r");
  expect(of("login", "keyed").fix).toContain('"headers"');
  expect(stdout).not.toContain(SECRET);
  expect(issuer.requests).toEqual([]);

  workspace.configure({ mcpServers: { r: { url: mcp.url } } });
  await logIn(workspace);
  expect((await examine(workspace)).of("login", "r")).toMatchObject({ status: "ok" });
  await mcp.stop();
  expect((await examine(workspace)).troubles).toEqual(["fault server r"]);
});

test("a daemon of another version is a fault", async () => {
  const workspace = new Workspace().configure({});
  mkdirSync(workspace.path("home/state/run"), { recursive: true, mode: 0o700 });
  // The greeting and the way to stop are the same in every version.
  const daemon = createServer((socket) => {
    socket.on("error", () => {}).write('{"belay":"0.0.1+old","pid":1}\n');
    socket.on("data", () => (socket.end("{}\n"), daemon.close()));
  }).listen(workspace.path("home/state/run/old.sock"));
  onTestFinished(() => daemon.close());
  await once(daemon, "listening");
  const found = (await examine(workspace)).of("daemon");
  expect(found).toMatchObject({ status: "fault", fix: "To replace it, run: belay daemon stop" });
  await workspace.run("daemon stop");
  expect((await examine(workspace)).of("daemon").status).toBe("ok");
});

test("a server that wants a wider scope gets the fix for that", async () => {
  const scoped = await httpFixture({
    intercept: ({ method, response }) =>
      method === "tools/list" &&
      response.writeHead(403, { "www-authenticate": 'Bearer error="insufficient_scope"' }).end(),
  });
  const { troubles, of } = await examine(withRemote({ url: scoped.url }));
  expect(troubles).toEqual(["fault login r"]);
  expect(of("login", "r")).toMatchObject({
    message:
      "It answered HTTP 403 (insufficient_scope), and needs a wider scope (that it does not name)",
    fix: 'Add it to "oauth.scopes". To sign in, run: belay login r',
  });
});

test("a schema that nobody compiles is no trouble, but one client's variables for all are", async () => {
  const tools = [
    { name: "odd", inputSchema: { type: "object", properties: { a: { pattern: "(" } } } },
  ];
  const workspace = Workspace.with({
    odd: { lists: { tools } },
    all: { entry: { isolation: "shared", cwd: ".", inheritEnv: true } },
  });
  expect((await examine(workspace)).troubles).toEqual(["warning server all"]);
});
