import { once } from "node:events";
import { writeFileSync } from "node:fs";

import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { documentedExceptions } from "../conformance/Documented.ts";
import { LEGACY, MODERN, runSuite } from "../conformance/Suite.ts";
import { withExtensions } from "../support/ModernClient.ts";
import { signedIn } from "../support/OAuthFixture.ts";
import {
  descendantsOf,
  inProject,
  printedUrl,
  stillRunning,
  Workspace,
} from "../support/Workspace.ts";
import { call, post, startCluster, startNginx, TOKEN } from "./Cluster.ts";
import { condaBin } from "./install.mjs";
import { freePort } from "./Postgres.ts";

const LONG = { timeout: 40_000, interval: 200 };
const named = (name) => ({ "belay-session": name });
const begin = async (node) => ({ "mcp-session-id": (await post(node, {}, "initialize", {})).id });
const pidsThrough = (nodes, session) =>
  Promise.all(nodes.map(async (node) => (await call(node, session, "s__pid")).text));

test("the official client has progress, a large result and a session's state through nginx", async () => {
  const workspace = new Workspace();
  const e = {
    command: process.execPath,
    args: [inProject("node_modules/@modelcontextprotocol/server-everything/dist/index.js")],
  };
  workspace.configure({ mcpServers: { e, s: workspace.fixture("s") } });
  const { nodes } = await startCluster(workspace, 3);
  const transport = new StreamableHTTPClientTransport(new URL(await startNginx(workspace, nodes)), {
    requestInit: { headers: { authorization: `Bearer ${TOKEN}` } },
  });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const pids = new Set();
  const text = "é".repeat(400_000);
  for (let time = 0; time < 3; time++) {
    const heard = [];
    await client.callTool(
      { name: "e__trigger-long-running-operation", arguments: { duration: 0.4, steps: 4 } },
      { onprogress: (each) => heard.push(each) },
    );
    expect(heard.length).toBeGreaterThan(1);
    pids.add((await client.callTool({ name: "s__pid" })).content[0].text);
  }
  for (let time = 0; time < 3; time++)
    expect((await client.callTool({ name: "s__echo", arguments: { text } })).content[0].text).toBe(
      JSON.stringify({ text }),
    );
  expect(pids.size).toBe(1);
  await transport.terminateSession();
  await client.close();
  await expect.poll(() => workspace.survivors()).toEqual([]);
});

test.each([LEGACY, MODERN])(
  "the conformance suite of %s loses nothing more through nginx and three nodes",
  async (revision) => {
    const workspace = new Workspace();
    const url = await printedUrl(
      workspace.spawn(["--http"], {
        command: [process.execPath, inProject("test/conformance/fixture/main.mjs")],
      }),
    );
    workspace.configure({
      mcpServers: { fixture: { url, revision, toolPrefix: "", roots: true } },
    });
    const { nodes } = await startCluster(workspace, 3);
    const flags = ["--url", await startNginx(workspace, nodes), "--timeout", "15000"];
    const { passed, faults } = await runSuite(workspace, "server", revision, flags, {
      SUITE_BEARER_TOKEN: TOKEN,
    });
    const excepted = documentedExceptions("Exceptions as a server", revision, revision);
    expect([...faults].filter(([check]) => !excepted.includes(check))).toEqual([]);
    expect(passed.length).toBeGreaterThanOrEqual(revision === LEGACY ? 79 : 133);
  },
);

test("a task's questions and its cancellation go through any node", async () => {
  const workspace = withExtensions({ s: { toolPrefix: "" } });
  const url = await startNginx(workspace, (await startCluster(workspace, 3)).nodes);
  for (const scenario of ["tasks-lifecycle", "tasks-mrtr-input"]) {
    const { passed, faults } = await runSuite(
      workspace,
      "server",
      MODERN,
      ["--url", url],
      { SUITE_BEARER_TOKEN: TOKEN },
      scenario,
    );
    expect([[...faults], passed.length > 2]).toEqual([[], true]);
  }
});

test("sessions are spread, stay where they are when a node joins, and go on without the database", async () => {
  const workspace = Workspace.with({ s: {} });
  const { nodes, database, add, holderOf } = await startCluster(workspace, 2);
  await sleep(1000);
  const sessions = await Promise.all([1, 2, 3, 4].map(() => begin(nodes[0])));
  expect(new Set(sessions.map((session) => holderOf(session["mcp-session-id"]))).size).toBe(2);
  sessions.push(named("one"));
  const pids = await Promise.all(
    sessions.map(async (session) => (await call(nodes[0], session, "s__pid")).text),
  );
  await add();
  await sleep(1500);
  const expectSame = async () => {
    for (const [at, session] of sessions.entries())
      expect(await pidsThrough(nodes, session)).toEqual(nodes.map(() => pids[at]));
  };
  await database.stop();
  // Longer than a node's lease, and than it takes to give one up.
  for (let second = 0; second < 14; second++) await Promise.all([expectSame(), sleep(1000)]);
  await database.start();
  for (let second = 0; second < 3; second++) await Promise.all([expectSame(), sleep(1000)]);
  expect((await call(nodes[2], named("two"), "s__pid")).delivery).toBe("completed");
});

test.each(["SIGKILL", "SIGSTOP"])(
  "after %s of its node a call is unknown, and its session is told before it goes on elsewhere",
  async (signal) => {
    const workspace = Workspace.with({ s: {} });
    const {
      nodes: [first],
      add,
    } = await startCluster(workspace, 1);
    const [byId, byName] = [await begin(first), named("one")];
    const before = (await call(first, byName, "s__pid")).text;
    const second = await add();
    const hanging = call(second, byName, "s__hang");
    await expect.poll(() => workspace.ledger("call").at(-1).tool).toBe("hang");
    first.child.kill(signal);
    expect(await hanging).toMatchObject({
      delivery: "unknown",
      text: expect.stringContaining("check before"),
    });
    await expect.poll(() => second.child.errorText, LONG).toContain("is gone");
    await sleep(1000);
    expect((await call(second, byId, "s__pid")).status).toBe(404);
    expect(await call(second, byName, "s__pid")).toMatchObject({
      delivery: "not-sent",
      reason: "StateLost",
    });
    expect((await call(second, byName, "s__pid")).text).toMatch(new RegExp(`^(?!${before}$)\\d+$`));

    // One that thaws has this waiting for it, and must not run it.
    const late = call(first, byName, "s__echo").catch(() => {});
    await sleep(100);
    first.child.kill("SIGCONT");
    await Promise.all([late, first.child.ended]);
    expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual(["pid", "hang", "pid"]);
    await expect.poll(() => workspace.survivors()).toHaveLength(1);
  },
);

test("a node that only its clients can reach stops serving before its session goes elsewhere", async () => {
  const workspace = Workspace.with({ s: {} });
  const { add, addRemote } = await startCluster(workspace, 0);
  const first = await addRemote();
  const before = (await call(first, named("one"), "s__pid")).text;
  const second = await add();
  expect((await call(second, named("one"), "s__pid")).text).toBe(before);
  const hanging = call(first, named("one"), "s__hang");
  await sleep(1000);
  first.cut();
  expect((await hanging).delivery).toBe("unknown");
  expect(second.child.errorText).not.toContain("is gone");
  expect((await fetch(new URL("/health", first.url))).status).toBe(503);
  await expect.poll(() => second.child.errorText, LONG).toContain("is gone");
  expect((await call(first, named("one"), "s__pid")).status).toBe(503);
});

test("a node that is asked to stop finishes its calls, and takes no new sessions", async () => {
  const workspace = Workspace.with({ s: { entry: { callTimeoutMs: 3000 } } });
  const {
    nodes: [first],
    add,
    holderOf,
  } = await startCluster(workspace, 1);
  await call(first, named("one"), "s__pid");
  const second = await add();
  const running = call(second, named("one"), "s__hang");
  await expect.poll(() => workspace.ledger("call")).toHaveLength(2);
  first.child.kill("SIGTERM");
  await sleep(1500);
  for (let time = 0; time < 3; time++)
    expect(holderOf((await begin(second))["mcp-session-id"])).toBe(second);
  expect((await running).reason).toBe("DeadlineExceeded");
  expect(await first.child.ended).toBe(0);
  await sleep(1000);
  expect((await call(second, named("one"), "s__pid")).reason).toBe("StateLost");
  await fetch(second.url, {
    method: "DELETE",
    headers: { ...named("one"), authorization: `Bearer ${TOKEN}` },
  });
  expect((await call(second, named("one"), "s__pid")).delivery).toBe("completed");
});

test("tokens and the emergency stop are the cluster's, also for a node that was away", async () => {
  const workspace = Workspace.with({ s: {} });
  const {
    nodes: [first, second],
    database,
    add,
    envOf,
  } = await startCluster(workspace, 2);
  const { stdout } = await first.run("token create ann");
  const ann = { ...named("one"), authorization: `Bearer ${stdout.trim()}` };
  await expect.poll(async () => (await call(second, ann, "s__pid")).delivery).toBe("completed");
  await second.run("stop");
  await expect.poll(async () => (await call(first, named("two"), "s__pid")).reason).toBe("Stopped");
  await first.run("resume");
  await expect.poll(async () => (await call(second, ann, "s__pid")).delivery).toBe("completed");
  expect(database.sql("SELECT encode(content, 'escape') FROM belay_files")).not.toContain("client");

  const away = await add({ env: envOf("away") });
  away.child.kill();
  await away.child.ended;
  await second.run("token revoke ann");
  await expect.poll(async () => (await call(first, ann, "s__pid")).status).toBe(401);
  expect((await call(await add({ env: envOf("away") }), ann, "s__pid")).status).toBe(401);
});

test("one node's sign-in serves all, and a rotating token is refreshed once", async () => {
  const { issuer, mcp, workspace } = await signedIn();
  const { add } = await startCluster(workspace, 0);
  const nodes = [
    await add({ env: { BELAY_HOME: workspace.env.BELAY_HOME } }),
    await add(),
    await add(),
  ];
  await sleep(1000);
  const callAll = () =>
    Promise.all(
      [1, 2, 3, 4, 5, 6].map(async (n) => (await call(nodes[0], named(`s${n}`), "r__echo")).text),
    );
  expect(await callAll()).toEqual(Array(6).fill("echo"));
  issuer.accessTokens.clear();
  issuer.beforeRefresh = () => sleep(1500);
  expect(await callAll()).toEqual(Array(6).fill("echo"));
  expect([issuer.refreshes.length, mcp.runsOf("echo").length]).toEqual([1, 12]);
});

test("a wrong secret joins nothing, another configuration is said, and a token has a rate limit", async () => {
  const workspace = Workspace.with(
    { s: { entry: { inheritEnv: true } } },
    { limits: { tokenRequestsPerSecond: 5 } },
  );
  const {
    nodes: [first],
    add,
  } = await startCluster(workspace, 1);
  const { env } = JSON.parse((await call(first, named("one"), "s__env")).text);
  expect([env.BELAY_CONFIG, env.BELAY_CLUSTER_SECRET]).toEqual([workspace.configPath, undefined]);
  await expect(add({ env: { BELAY_CLUSTER_SECRET: "x".repeat(32) } })).rejects.toThrow(
    "not the secret",
  );
  await expect(
    add({ url: `postgres://test:hush-hush-hush@127.0.0.1:${await freePort()}/x` }),
  ).rejects.toThrow(/database cannot be used(?!.*hush)/);
  const stranger = new WebSocket(new URL("/cluster", first.url), {
    headers: { "belay-challenge": String(Date.now()), "belay-proof": "0" },
  });
  expect((await once(stranger, "error"))[0].message).toContain("401");

  writeFileSync(workspace.path("other.json"), "{}");
  const other = await add({ env: { BELAY_CONFIG: workspace.path("other.json") } });
  for (const { child } of [first, other])
    await expect.poll(() => child.errorText).toContain("another configuration");
  const answers = await Promise.all(
    Array.from({ length: 30 }, () => post(first, named("one"), "ping")),
  );
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 429]));
});

test("any node shows every call and session, and approves and aborts another's", async () => {
  const workspace = Workspace.with({ s: {} }, { policy: [{ tools: "s.echo", action: "ask" }] });
  const {
    nodes: [first],
    add,
  } = await startCluster(workspace, 1);
  await post(first, named("one"), "ping");
  const second = await add();
  const json = async (line) => JSON.parse((await second.run(`${line} --json`)).stdout);
  const held = call(second, named("one"), "s__echo");
  await expect.poll(async () => (await second.run("approve")).stdout).toContain("s.echo");
  await second.run(
    `approve ${/"id": "(\w+)"/.exec((await second.run("approve --json")).stdout)[1]}`,
  );
  expect((await held).delivery).toBe("completed");

  const aborted = call(first, named("one"), "s__hang");
  await expect.poll(() => workspace.ledger("call")).toHaveLength(2);
  const name = `http-1@${new URL(first.url).host}`;
  expect((await second.run("sessions")).stdout).toContain(name);
  const { stdout: admin } = await second.run("token create boss --role admin");
  const shown = await fetch(new URL("/api/state", second.url), {
    method: "POST",
    body: "{}",
    headers: { authorization: `Bearer ${admin.trim()}`, "content-type": "application/json" },
  });
  expect(await shown.json()).toMatchObject({ runtime: { sessions: [{ name, calls: 1 }] } });
  expect((await second.run(`abort ${name}`)).code).toBe(0);
  expect((await aborted).reason).toBe("Interrupted");

  void call(first, named("one"), "s__hang").catch(() => {});

  const expected = (delivery) => [
    { tool: "s.echo", delivery: "completed", session: name },
    { tool: "s.hang", reason: "Interrupted" },
    { tool: "s.hang", delivery },
  ];
  await expect.poll(() => json("calls")).toMatchObject(expected("running"));
  first.child.kill("SIGKILL");
  await expect.poll(() => json("calls"), LONG).toMatchObject(expected("unknown"));
});

test("the example starts a database and two nodes, and leaves nothing", async () => {
  const workspace = new Workspace();
  const env = { ...process.env, PATH: `${process.env.PATH}:${condaBin("")}` };
  const child = workspace.spawn([], {
    command: [process.execPath, inProject("examples/cluster.mjs")],
    env,
  });
  let printed = "";
  child.stdout.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed + child.errorText).toContain("token:");
  const [first, second] = printed.match(/http:\S+/g).map((url) => ({ url }));
  const authorization = `Bearer ${/token: (\w+)/.exec(printed)[1]}`;
  const { id } = await post(first, { authorization }, "initialize", {});
  expect(await post(second, { authorization, "mcp-session-id": id }, "tools/list")).toMatchObject({
    status: 200,
    text: undefined,
  });
  const started = descendantsOf(child.pid);
  child.kill("SIGINT");
  expect(await child.ended).toBe(0);
  await expect.poll(() => stillRunning(started)).toEqual([]);
});
