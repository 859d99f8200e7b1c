import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CLI, descendantsOf, Workspace } from "../support/Workspace.ts";

// For the last test. The others run during its minute of waiting.
const patient = new Workspace(afterAll);
let slowAnswers;
beforeAll(async () => {
  const mcpServers = {
    slow: patient.fixture("slow", { startMs: 62_000, entry: { connectTimeoutMs: 100_000 } }),
    s: patient.fixture("s", { entry: { callTimeoutMs: 100_000 } }),
  };
  const client = await patient.configure({ mcpServers }).serve();
  slowAnswers = Promise.all([client.call("s__wait", { ms: 62_000 }), client.call("slow__echo")]);
});

test("a server that never answers initialize keeps no other from being called and listed", async () => {
  const mute = { silent: true, entry: { connectTimeoutMs: 3_600_000 } };
  const client = await Workspace.with({ mute, good: {} }).serve();
  const listing = client.toolNames();
  expect((await client.call("good__echo")).text).toBe("{}");
  await listing;
  expect(await client.toolNames()).toContain("good__echo");
});

test("a server that is late for the list arrives with a notification, and a call waits for it", async () => {
  const client = await Workspace.with({ late: { startMs: 6000 } }).serve();
  const answer = client.call("late__echo");
  expect(await client.toolNames()).toEqual([]);
  expect((await answer).text).toBe("{}");
  await expect.poll(() => client.notifications("tools/list_changed")).toHaveLength(1);
  expect(await client.toolNames()).toContain("late__echo");
});

test("servers start side by side", async () => {
  const names = ["a", "b", "c", "d"];
  const client = await Workspace.with(
    Object.fromEntries(names.map((name) => [name, { startMs: 2000 }])),
  ).serve();
  expect(await client.toolNames()).toEqual(
    expect.arrayContaining(names.map((name) => `${name}__echo`)),
  );
});

test("a list comes from the cache and starts nothing, until the definition changes", async () => {
  const workspace = Workspace.with({ s: { entry: { env: { API_KEY: "secret-value" } } } });
  const first = await (await workspace.serve()).toolNames();
  const client = await workspace.serve();
  expect(await client.toolNames()).toEqual(first);
  expect(descendantsOf(client.child.pid)).toEqual([]);

  const folder = workspace.path("home/cache/catalogs");
  const file = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith(".json")),
  );
  expect([statSync(workspace.path("home")).mode & 0o777, statSync(file).mode & 0o777]).toEqual([
    0o700, 0o600,
  ]);
  expect(readFileSync(file, "utf8")).not.toContain("secret-value");

  workspace.configure({
    mcpServers: { s: workspace.fixture("s", { lists: { tools: [{ name: "other" }] } }) },
  });
  expect(await (await workspace.serve()).toolNames()).toEqual(["s__other"]);
});

const editCache = (workspace, edit) => {
  const folder = workspace.path("home/cache/catalogs");
  const file = join(folder, readdirSync(folder)[0]);
  writeFileSync(file, edit(readFileSync(file, "utf8")));
};

test.each([
  ["is torn", (text) => text.slice(0, 50)],
  [
    "is of a later version",
    (text) => text.replace('"version":2', '"version":3').replace('"echo"', '"stale"'),
  ],
  ["holds nonsense", (text) => text.replace('{"name":"echo",', 'null,{"name":"stale",')],
])("a cache file that %s counts as never seen", async (_, damage) => {
  const workspace = Workspace.with({ s: {} });
  await workspace.run("list s");
  editCache(workspace, damage);
  expect((await workspace.run("list s")).stdout).toContain("s.echo()");
});

test("a cache that cannot be written costs a warning and nothing else", async () => {
  const workspace = Workspace.with({ s: {} });
  writeFileSync(workspace.path("home"), "");
  expect(await workspace.run("call s.echo")).toMatchObject({
    code: 0,
    stdout: "{}\n",
    stderr: expect.stringContaining("cannot be cached"),
  });
});

test.each([
  [
    { command: "no-such-program", env: { PATH: "/opt:/srv" } },
    /"no-such-program" was not found on PATH \(.*\)/,
  ],
  [{ command: "npx -y thing" }, /Put its arguments in "args"/],
  [{ command: "./missing" }, /was not found at \/.*\/missing/],
  [{ command: "./config.json" }, /config.json is not executable/],
  [{ command: "node", cwd: "nowhere" }, /working folder \/.*\/nowhere does not exist/],
  [{ command: "node", args: ["a\0secret"] }, /could not be started \(ERR_INVALID_ARG_VALUE\)/],
])("a start that cannot happen says why: %j", async (entry, reason) => {
  const workspace = new Workspace().configure({ mcpServers: { s: entry } });
  chmodSync(workspace.configPath, 0o644);
  const answer = await (await workspace.serve()).call("s__anything");
  expect(answer).toMatchObject({
    text: expect.stringMatching(reason),
    outcome: { delivery: "not-sent", reason: "Unavailable" },
  });
});

test("a server that exits at start fails its call, without its secrets, and is never given up on", async () => {
  const workspace = Workspace.with({
    s: { exitUnless: "fixed", entry: { env: { API_KEY: "hunter2-hunter2" } } },
  });
  const client = await workspace.serve();
  expect(await client.toolNames()).toEqual([]);
  const { text, outcome } = await client.call("s__echo");
  expect(text).toMatch(/exited with code 7.*cannot log in with \$\{API_KEY\}\nNothing was sent/s);
  expect(outcome.delivery).toBe("not-sent");

  writeFileSync(workspace.path("fixed"), "");
  await expect
    .poll(() => client.notifications("tools/list_changed"), { timeout: 30_000 })
    .toHaveLength(1);
  expect((await client.call("s__echo")).text).toBe("{}");
  expect(client.child.errorText).toContain('"s" failed: it exited with code 7');
  expect(client.child.errorText).not.toContain("hunter2");
});

test("connectTimeoutMs ends a start that hangs", async () => {
  const workspace = Workspace.with({ s: { silent: true, entry: { connectTimeoutMs: 300 } } });
  expect(await workspace.run("call s.echo")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("did not answer initialize within 300 ms"),
  });
});

test.each(["2024-11-05", "2025-03-26", "2025-06-18"])(
  "a server of revision %s, which exits on newer methods, starts once",
  async (revision) => {
    const workspace = Workspace.with({ s: { revision } });
    expect((await workspace.run("call s.echo")).stdout).toBe("{}\n");
    expect(workspace.ledger("started")).toHaveLength(1);
  },
);

test("a server of an unknown revision is refused by name", async () => {
  expect(
    (await Workspace.with({ s: { revision: "1999-01-01" } }).run("call s.echo")).stderr,
  ).toContain('revision "1999-01-01"');
});

test("belay's own entry is skipped with a note, and a disguised one does not recurse", async () => {
  const workspace = new Workspace();
  const line = [process.execPath, CLI, "serve", "--standalone", "--config", workspace.configPath];
  const disguised = {
    command: "sh",
    args: ["-c", `exec ${line.join(" ")}`],
    env: { BELAY_HOME: workspace.path("home") },
  };
  workspace.configure({
    mcpServers: {
      me: { command: "belay", args: ["serve"] },
      again: { command: line[0], args: line.slice(1) },
      disguised,
      s: workspace.fixture("s"),
    },
  });
  const client = await workspace.serve();
  expect((await client.toolNames()).filter((name) => name.endsWith("echo"))).toEqual(["s__echo"]);
  expect(client.child.errorText).toMatch(
    /"me" is skipped: it is belay itself.*"again" is skipped/s,
  );
  expect(workspace.ledger("started")).toHaveLength(1);
});

test("a server gets the ordinary variables and its own, or with inheritEnv all", async () => {
  const workspace = Workspace.with({
    plain: { entry: { env: { "odd-name": "a b", PORT: 80, COPY: "${PRIVATE_KEY}" } } },
    all: { entry: { inheritEnv: true, cwd: "/" } },
  });
  Object.assign(workspace.env, { PRIVATE_KEY: "private", OTHER_KEY: "other" });
  const [plain, all] = await Promise.all(
    ["plain", "all"].map(async (name) =>
      JSON.parse((await workspace.run(`call ${name}.env`)).stdout),
    ),
  );
  expect(plain).toMatchObject({
    cwd: workspace.folder,
    env: { "odd-name": "a b", PORT: "80", COPY: "private", PATH: process.env.PATH },
  });
  expect(plain.env).not.toHaveProperty("PRIVATE_KEY");
  expect(plain.env).not.toHaveProperty("OTHER_KEY");
  expect(all).toMatchObject({ cwd: "/", env: { OTHER_KEY: "other" } });
  expect(all.env, "it is given to the other server alone").not.toHaveProperty("PRIVATE_KEY");
});

test("the limit on processes fails the server that would pass it, and no other", async () => {
  const workspace = Workspace.with({ a: {}, b: {} }, { limits: { processes: 1 } });
  const client = await workspace.serve();
  // The handshake starts both, and either may be first.
  await expect.poll(() => workspace.ledger("started")).toHaveLength(1);
  const [{ name: first }] = workspace.ledger("started");
  const second = first === "a" ? "b" : "a";
  expect((await client.call(`${first}__echo`)).text).toBe("{}");
  expect(await client.call(`${second}__echo`)).toMatchObject({
    text: expect.stringContaining('"processes" (1)'),
    outcome: { delivery: "not-sent" },
  });
  expect((await client.call(`${first}__echo`)).text).toBe("{}");
});

test.each([{ refuses: true }, { failsToList: "tools" }])(
  "a server's own error is quoted without its secrets: %j",
  async (options) => {
    const workspace = Workspace.with({
      s: { ...options, entry: { env: { API_KEY: "hunter2-hunter2" } } },
    });
    for (const { stdout, stderr } of [
      await workspace.run("call s.echo"),
      await workspace.run("list"),
    ]) {
      expect(stdout + stderr).toContain("${API_KEY}");
      expect(stdout + stderr).not.toContain("hunter2");
    }
  },
);

test("a server that offered nothing is asked again, since no call would ever start it", async () => {
  const workspace = Workspace.with({ s: { lists: { tools: [] } } });
  await workspace.run("list s");
  await workspace.run("list s");
  expect(workspace.ledger("started")).toHaveLength(2);
});

test("a configured timeout of 100 s is not ended at 60 s by any inner default", async () => {
  expect((await slowAnswers).map(({ text }) => text)).toEqual(["waited", "{}"]);
});
