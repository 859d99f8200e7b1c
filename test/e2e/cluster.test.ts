import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { WebSocket } from "ws";
import { ClusterSecret } from "../../src/services/gateway/cluster/Secret.ts";
import { agent, ERAS, FORM } from "../support/Agent.ts";
import { begin, call, LONG, named, post, SECRET, startCluster, TOKEN } from "../support/Cluster.ts";
import { freePort } from "../support/FreePort.mjs";
import { descendantsOf, inProject, stillRunning, Workspace } from "../support/Workspace.ts";

const pidsThrough = (nodes, session) =>
  Promise.all(nodes.map(async (node) => (await call(node, session, "s__pid")).text));

describe.skipIf(!inject("hasDesktop"))("a cluster", () => {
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
      expect((await call(second, byName, "s__pid")).text).toMatch(
        new RegExp(`^(?!${before}$)\\d+$`),
      );

      // One that thaws has this waiting for it, and must not run it.
      const late = call(first, byName, "s__echo").catch(() => {});
      await sleep(100);
      first.child.kill("SIGCONT");
      await Promise.all([late, first.child.ended]);
      expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual(["pid", "hang", "pid"]);
      await expect.poll(() => workspace.survivors()).toHaveLength(1);
    },
  );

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
    const child = workspace.spawn([], {
      command: [process.execPath, inProject("examples/cluster.mjs")],
      env: process.env,
    });
    let printed = "";
    child.stdout.on("data", (chunk) => (printed += chunk));
    await expect.poll(() => printed + child.errorText).toContain("token:");
    const [first, second] = printed.match(/http:\S+/g).map((url) => ({ url }));
    const authorization = `Bearer ${/token: (\w+)/.exec(printed)[1]}`;
    const { id } = await post(first, { authorization }, "initialize", {});
    expect(await post(second, { authorization, "mcp-session-id": id }, "tools/list")).toMatchObject(
      {
        status: 200,
        text: undefined,
      },
    );
    const started = descendantsOf(child.pid);
    child.kill("SIGINT");
    expect(await child.ended).toBe(0);
    await expect.poll(() => stillRunning(started)).toEqual([]);
  });

  test.each(ERAS)(
    "a %s client is asked questions and told of changes through another node",
    async (era) => {
      const workspace = Workspace.with({ s: { era: "legacy" } });
      const {
        nodes: [first],
        add,
      } = await startCluster(workspace, 1);
      const headers = { ...named("one"), authorization: `Bearer ${TOKEN}` };
      await post(first, headers, "ping");
      const second = await add();
      const ann = await agent(workspace, era, { url: second.url, headers });
      expect(await ann.use("s__ask", FORM)).toMatchObject([
        { result: { content: { name: "ann" } } },
      ]);
      expect(descendantsOf(first.child.pid)).toContain(workspace.ledger("call")[0].pid);
      await ann.subscribe("note://a");
      // Longer than a node waits for another before it asks again.
      await sleep(2500);
      await ann.use("s__touch", { uri: "note://a" });
      await expect.poll(() => ann.heard("resources/updated")).toHaveLength(1);

      const stop = new AbortController();
      ann.client.callTool({ name: "s__hang" }, { signal: stop.signal }).catch(() => {});
      await expect.poll(() => workspace.ledger("call").at(-1).tool).toBe("hang");
      stop.abort();
      await expect
        .poll(() => workspace.ledger("heard").map(({ method }) => method))
        .toContain("notifications/cancelled");
    },
  );

  test("a proof of the secret opens one link, to the node that it names", async () => {
    const { nodes } = await startCluster(Workspace.with({}), 2);
    const challenge = `${Date.now()} once`;
    const proof = new ClusterSecret(SECRET).sign("caller", new URL(nodes[0].url).host, challenge);
    const opens = ({ url }) => {
      const link = new WebSocket(new URL("/cluster", url), {
        headers: { "belay-challenge": challenge, "belay-proof": proof },
      });
      return once(link, "open").then(
        () => (link.terminate(), true),
        () => false,
      );
    };
    expect([await opens(nodes[1]), await opens(nodes[0]), await opens(nodes[0])]).toEqual([
      false,
      true,
      false,
    ]);
  });
});
