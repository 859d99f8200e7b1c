import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { agent, ASK, named, ERAS, FORM, pair, PAIRINGS, rawModern } from "../support/Agent.ts";
import { killDaemon, Workspace } from "../support/Workspace.ts";

const pidsOf = (workspace, type) => workspace.ledger(type).map(({ pid }) => pid);

test.each(PAIRINGS)(
  "the subscriptions of %s clients to a %s server are one, keep it running, and outlast a crash and an edit",
  async (client, era) => {
    const servers = { s: { era, entry: { isolation: "shared", idleTimeoutMs: 100 } } };
    const workspace = Workspace.with(servers);
    const [ann, bob] = await pair(workspace, client);
    const [stopAnn, stopBob] = [await ann.subscribe("note://a"), await bob.subscribe("note://a")];
    const updates = () => [ann, bob].map((each) => each.heard("resources/updated").length);
    await sleep(400);
    await ann.use("s__touch", { uri: "note://a" });
    await expect.poll(updates).toEqual([1, 1]);
    expect(workspace.ledger("watch")).toHaveLength(1);

    await stopAnn();
    await expect(ann.use("s__crash")).rejects.toThrow("was lost");
    // It may have changed meanwhile, so that is announced too.
    await expect.poll(updates).toEqual([1, 2]);
    workspace.configure({ mcpServers: { s: workspace.fixture("edited", servers.s) } });
    await expect.poll(updates).toEqual([1, 3]);
    await ann.use("s__touch", { uri: "note://a" });
    await expect.poll(updates).toEqual([1, 4]);
    await expect.poll(() => workspace.survivors()).toHaveLength(1);

    await stopBob();
    await expect
      .poll(() => pidsOf(workspace, "unwatch"))
      .toContain(pidsOf(workspace, "watch").at(-1));
    await expect.poll(() => workspace.survivors()).toEqual([]);
  },
);

test.each(ERAS)(
  "a %s client keeps its capabilities and subscriptions when the daemon dies",
  async (client) => {
    const workspace = Workspace.sharing({ s: { era: "legacy" } }).withDaemon();
    const ann = await agent(workspace, client);
    await ann.subscribe("note://a");
    await killDaemon(workspace);
    await expect.poll(() => workspace.ledger("watch")).toHaveLength(2);
    await ann.use("s__touch", { uri: "note://a" });
    // The first is for any change that was missed meanwhile.
    await expect.poll(() => ann.heard("resources/updated")).toHaveLength(2);
    expect(await ann.use(ASK, FORM)).toEqual([named("ann")]);
  },
);

test("a subscription does not start a daemon that was stopped, and is renewed with the next", async () => {
  const workspace = Workspace.sharing({ s: { era: "legacy" } }).withDaemon();
  const client = await workspace.serve();
  expect((await client.request("resources/subscribe", { uri: "note://a" })).result).toEqual({});
  await workspace.run("daemon stop");
  await sleep(1000);
  expect((await workspace.json("daemon status")).running).toBe(false);
  await client.call("s__about");
  await expect.poll(() => workspace.ledger("watch")).toHaveLength(2);
});

test("what a server lacks is not asked of it, and subscriptions have a limit", async () => {
  const workspace = Workspace.with(
    {
      plain: { lists: { prompts: [{ name: "p" }], resources: [{ uri: "x://1", name: "1" }] } },
      s: { era: "legacy" },
    },
    { limits: { subscriptionsPerSession: 1 } },
  );
  const client = await workspace.serve();
  const ref = { type: "ref/prompt", name: "plain__p" };
  expect((await client.request("completion/complete", { ref, argument: {} })).result).toEqual({
    completion: { values: [] },
  });
  await client.request("logging/setLevel", { level: "debug" });
  await client.call("plain__echo");
  const subscribe = async (uri) =>
    (await client.request("resources/subscribe", { uri })).error?.message;
  expect(await subscribe("x://1")).toBe('"plain" does not offer subscriptions to its resources.');
  expect([await subscribe("note://a"), await subscribe("note://a")]).toEqual([
    undefined,
    undefined,
  ]);
  expect(await subscribe("note://b")).toContain('"subscriptionsPerSession" (1)');
  expect(workspace.ledger("unknown").map(({ method }) => method)).toEqual(["server/discover"]);
  expect(workspace.ledger("level")).toMatchObject([{ name: "s", level: "debug" }]);
});

test("a subscription that fails takes no place, and one that is withdrawn at once is answered", async () => {
  const workspace = Workspace.with(
    { s: { era: "legacy" }, t: { era: "legacy" } },
    { limits: { subscriptionsPerSession: 1 } },
  );
  const client = rawModern(workspace);
  const uri = "note://a";
  const both = ["subscribe", "unsubscribe"].map((verb) =>
    client.request(`resources/${verb}`, { uri }),
  );
  expect(await Promise.all(both)).toMatchObject([{ result: {} }, { result: {} }]);

  const missing = [1, 2].map(() => client.request("resources/subscribe", { uri: "no://such" }));
  expect((await Promise.all(missing)).map(({ error }) => error?.code)).toEqual([-32002, -32002]);

  for (const [index, wanted] of ["no://such", uri].entries()) {
    void client.ask("subscriptions/listen", { notifications: { resourceSubscriptions: [wanted] } });
    await expect.poll(() => client.others).toHaveLength(index + 1);
  }
  expect(client.others[1].params.notifications).toEqual({ resourceSubscriptions: [uri] });
});

test("what a server logs of one session's subscription reaches no other", async () => {
  const workspace = Workspace.with({ s: { era: "legacy", logsWatches: true } });
  const [ann, bob] = await pair(workspace, "legacy");
  await ann.use("s__about");
  await bob.subscribe("note://bobs");
  await ann.use("s__log", { levels: ["error"] });
  expect([ann, bob].map(({ heard }) => heard("message").map(({ data }) => data))).toEqual([
    ["error"],
    ["note://bobs"],
  ]);
});

test("a subscription that a modern server cancels is made again", async () => {
  const workspace = Workspace.with({ s: { era: "modern" } });
  const client = await workspace.serve();
  await client.request("resources/subscribe", { uri: "note://a" });
  await client.call("s__endListens");
  await expect.poll(() => workspace.ledger("watch")).toHaveLength(2);
  await client.call("s__grow");
  await expect.poll(() => client.toolNames()).toContain("s__grown");
});
