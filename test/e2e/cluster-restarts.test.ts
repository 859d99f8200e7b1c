import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { begin, call, LONG, named, post, startCluster, TOKEN } from "../support/Cluster.ts";
import { freePort } from "../support/FreePort.mjs";
import { Workspace } from "../support/Workspace.ts";

const ONE = named("one");
const end = ({ url }, session) =>
  fetch(url, { method: "DELETE", headers: { ...session, authorization: `Bearer ${TOKEN}` } });

/** The first node holds the session `ONE`. */
const twoNodes = async (workspace) => {
  const cluster = await startCluster(workspace, 1);
  const [first] = cluster.nodes;
  await call(first, ONE, "s__pid");
  return { ...cluster, first, second: await cluster.add() };
};

describe.skipIf(!inject("hasDesktop"))("a cluster", () => {
  test("a node that is asked to stop finishes its calls, and takes no new sessions", async () => {
    const workspace = Workspace.with({ s: { entry: { callTimeoutMs: 3000 } } });
    const { first, second, holderOf } = await twoNodes(workspace);
    const running = call(second, ONE, "s__hang");
    await expect.poll(() => workspace.ledger("call")).toHaveLength(2);
    first.child.kill("SIGTERM");
    await expect.poll(async () => (await fetch(new URL("/health", first.url))).status).toBe(503);
    for (let time = 0; time < 3; time++)
      expect(holderOf((await begin(second))["mcp-session-id"])).toBe(second);
    expect((await running).reason).toBe("DeadlineExceeded");
    expect(await first.child.ended).toBe(0);
    // Another client's handshake must not take the news from this one.
    await post(second, ONE, "initialize", {});
    expect((await call(second, ONE, "s__pid")).reason).toBe("StateLost");
    await end(second, ONE);
    expect((await call(second, ONE, "s__pid")).delivery).toBe("completed");
  });

  test("while a node stops no call is in doubt, and its session is told before it goes on", async () => {
    const workspace = Workspace.with({ s: {} });
    const { first, second } = await twoNodes(workspace);
    const answers = [await call(second, ONE, "s__pid")];
    first.child.kill("SIGTERM");
    while (first.child.exitCode === null || answers.at(-1).delivery !== "completed") {
      answers.push(await call(second, ONE, "s__pid"));
      await sleep(5);
    }
    const told = answers.flatMap(({ delivery, reason, text }) =>
      delivery === "completed"
        ? text
        : delivery === "unknown" || reason === "StateLost"
          ? reason
          : [],
    );
    const [before, after] = workspace.ledger("started").map(({ pid }) => String(pid));
    expect([...new Set(told)]).toEqual([before, "StateLost", after]);
  });

  test("a node that stops sees through the calls that it passes on, or leaves them to be resumed", async () => {
    const workspace = Workspace.with({
      s: { entry: { callTimeoutMs: 16_000 } },
      t: { entry: { callTimeoutMs: 2000 } },
    });
    const { first, second } = await twoNodes(workspace);
    const headers = {
      ...ONE,
      authorization: `Bearer ${TOKEN}`,
      "content-type": "application/json",
      accept: "text/event-stream",
      "mcp-protocol-version": "2025-11-25",
    };
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 7,
      method: "tools/call",
      params: { name: "s__hang" },
    });
    const stream = await fetch(second.url, { method: "POST", headers, body });
    const short = call(second, ONE, "t__hang");
    await expect.poll(() => workspace.ledger("call")).toHaveLength(3);
    second.child.kill("SIGTERM");
    expect((await short).reason).toBe("DeadlineExceeded");
    expect(await call(second, ONE, "t__pid")).toMatchObject({ status: 503 });
    const events = await stream.text();
    expect(events).not.toContain("result");
    first.child.kill("SIGTERM");
    await expect.poll(async () => (await fetch(new URL("/health", first.url))).status).toBe(503);
    const resumed = await fetch(first.url, {
      headers: { ...headers, "last-event-id": /^id: (.+)/.exec(events)[1] },
    });
    expect(await resumed.text()).toContain("DeadlineExceeded");
  });

  test.each(["SIGKILL", "SIGTERM"])(
    "a node that is restarted on its port after %s is reached again",
    async (signal) => {
      const {
        nodes: [first],
        add,
        holderOf,
      } = await startCluster(Workspace.with({ s: {} }), 1);
      await call(first, ONE, "s__pid");
      const flags = ["--port", String(await freePort())];
      const old = await add({ flags });
      expect((await call(first, await begin(old), "s__pid")).delivery).toBe("completed");
      old.child.kill(signal);
      await old.child.ended;
      const session = await begin(await add({ flags }));
      expect(holderOf(session["mcp-session-id"]).url).toBe(old.url);
      expect((await call(first, session, "s__pid")).delivery).toBe("completed");
    },
  );

  test("a name that a full node has no session of goes to a node with room", async () => {
    const workspace = Workspace.with({ s: {} }, { limits: { sessions: 2 } });
    const {
      nodes: [first],
      add,
    } = await startCluster(workspace, 1);
    await call(first, named("ended"), "s__pid");
    await end(first, named("ended"));
    const { text: pid } = await call(first, ONE, "s__pid");
    await begin(first);
    expect((await call(first, named("refused"), "s__pid")).status).toBe(503);
    const second = await add();
    await expect
      .poll(async () => (await call(first, named("refused"), "s__pid")).delivery)
      .toBe("completed");
    const pids = await Promise.all(
      [first, second, first, second].map(
        async (node) => (await call(node, named("ended"), "s__pid")).text,
      ),
    );
    expect([...new Set(pids)]).toEqual([expect.stringMatching(/^\d+$/)]);
    expect((await call(second, ONE, "s__pid")).text).toBe(pid);
  });

  test("an address that is taken or is none is refused, and one that is wrong is said", async () => {
    const {
      nodes: [first],
      add,
      holderOf,
    } = await startCluster(Workspace.with({ s: {} }), 1);
    const advertising = (address) => add({ flags: ["--port", "0", "--advertise", address] });
    await expect(advertising(new URL(first.url).host)).rejects.toThrow(
      "another of its nodes has the address",
    );
    for (const port of [0, 99_999])
      await expect(advertising(`127.0.0.1:${port}`)).rejects.toThrow("takes HOST:PORT");
    await advertising(`127.0.0.1:${await freePort()}`);
    await expect.poll(() => first.child.errorText, LONG).toContain("--advertise");
    for (let time = 0; time < 3; time++)
      expect(holderOf((await begin(first))["mcp-session-id"])).toBe(first);
  });

  test("a session is named by the same headers as on a single server, and a new token works at once", async () => {
    const { first, second } = await twoNodes(Workspace.with({ s: {} }));
    const { text: pid } = await call(first, ONE, "s__pid");
    expect((await call(second, { ...ONE, ...(await begin(second)) }, "s__pid")).text).toBe(pid);
    expect((await post(second, { "mcp-session-id": "gone.1" }, "initialize", {})).status).toBe(200);
    const printed = named("auto-copied");
    const pids = await Promise.all(
      [first, second, first, second].map(
        async (node) => (await call(node, printed, "s__pid")).text,
      ),
    );
    expect(new Set(pids).size).toBe(1);
    const { id } = await post(second, printed, "initialize", {});
    expect((await call(first, { ...printed, "mcp-session-id": id }, "s__pid")).text).toMatch(
      new RegExp(`^(?!${pids[0]}$)\\d+$`),
    );
    const authorization = `Bearer ${(await first.run("token create ann")).stdout.trim()}`;
    const answers = await Promise.all(
      [1, 2, 3, 4].map(() => post(first, { authorization }, "initialize", {})),
    );
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
  });

  test("a long request and a result that is read late come whole through another node", async () => {
    const { second } = await twoNodes(Workspace.with({ s: {} }));
    const text = Array.from({ length: 2_500_000 }, (_, at) => at).join("é");
    const response = await fetch(second.url, {
      method: "POST",
      headers: {
        ...ONE,
        authorization: `Bearer ${TOKEN}`,
        "content-type": "application/json",
        accept: "text/event-stream",
        "mcp-protocol-version": "2025-11-25",
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "s__progress", arguments: { label: text }, _meta: { progressToken: 1 } },
      }),
    });
    // Longer than a node waits for another.
    await sleep(11_000);
    const { result } = JSON.parse((await response.text()).split("data: ").at(-1));
    expect(result.content[0].text === text).toBe(true);
  });
});
