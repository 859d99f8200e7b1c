import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { begin, call, LONG, named, startCluster } from "../support/Cluster.ts";
import { Workspace } from "../support/Workspace.ts";
import { startNetwork } from "./Network.ts";

const ONE = named("one");
const pidThrough = async (node) => (await call(node, ONE, "s__pid")).text;

/** The first node holds the session. */
const twoNodes = async () => {
  const workspace = Workspace.with({ s: {} });
  const network = await startNetwork();
  const cluster = await startCluster(workspace, 1, network);
  const [first] = cluster.nodes;
  const pid = await pidThrough(first);
  const second = await cluster.add();
  expect(await pidThrough(second)).toBe(pid);
  await sleep(1000);
  return { ...cluster, workspace, network, first, second, pid };
};

test("a node that only its clients can reach stops serving before its session goes elsewhere", async () => {
  const { workspace, network, first, second, pid } = await twoNodes();
  const hanging = call(first, ONE, "s__hang");
  await expect.poll(() => workspace.ledger("call")).toHaveLength(3);
  const mend = network.cut(first.host);
  const lost = call(second, ONE, "s__echo");
  expect((await hanging).delivery).toBe("unknown");
  expect(second.child.errorText).not.toContain("is gone");
  expect((await fetch(new URL("/health", first.url))).status).toBe(503);
  expect((await lost).delivery).toBe("unknown");
  await expect.poll(() => second.child.errorText, LONG).toContain("is gone");
  expect((await call(first, ONE, "s__pid")).status).toBe(503);
  await sleep(1000);
  expect((await call(second, ONE, "s__pid")).reason).toBe("StateLost");
  expect(await pidThrough(second)).toMatch(new RegExp(`^(?!${pid}$)\\d+$`));

  // The network now delivers what it has kept.
  mend();
  expect(await first.child.ended).toBe(3);
  expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual(["pid", "pid", "hang", "pid"]);
  expect(workspace.survivors()).toHaveLength(1);
});

test("a short cut loses nothing", async () => {
  const { workspace, network, first, second, pid } = await twoNodes();
  const mend = network.cut(first.host);
  const delayed = pidThrough(second);
  await sleep(2000);
  mend();
  expect(await delayed).toBe(pid);
  expect(workspace.ledger("call")).toHaveLength(3);
});

test("nodes that reach the database but not each other keep their sessions, and give each other no new ones", async () => {
  const { network, first, second, pid, holderOf } = await twoNodes();
  const mend = network.cut(first.host, [second.host]);
  expect((await call(second, ONE, "s__echo")).delivery).toBe("unknown");
  expect((await call(second, ONE, "s__echo")).status).toBe(503);
  for (let time = 0; time < 4; time++)
    expect(holderOf((await begin(second))["mcp-session-id"])).toBe(second);
  await sleep(6000);
  expect(await pidThrough(first)).toBe(pid);
  mend();
  await expect.poll(() => pidThrough(second), LONG).toBe(pid);
});

test("a node that loses only the database is replaced, since the others may give it up", async () => {
  const { network, first, second, pid, databaseHost } = await twoNodes();
  network.cut(first.host, [databaseHost]);
  await expect.poll(async () => (await call(first, ONE, "s__pid")).status, LONG).toBe(503);
  await expect.poll(async () => (await call(second, ONE, "s__pid")).reason, LONG).toBe("StateLost");
  expect(await pidThrough(second)).not.toBe(pid);
});

test("a database that falls silent stops no call, and a stop and a revocation still reach every node", async () => {
  const { network, first, second, pid, databaseHost } = await twoNodes();
  const ann = {
    ...named("ann"),
    authorization: `Bearer ${(await second.run("token create ann")).stdout.trim()}`,
  };
  await expect.poll(async () => (await call(first, ann, "s__pid")).delivery).toBe("completed");
  const mend = network.cut(databaseHost);
  for (let time = 0; time < 12; time++)
    expect(await Promise.all([pidThrough(first), pidThrough(second), sleep(1000, pid)])).toEqual([
      pid,
      pid,
      pid,
    ]);
  await second.run("token revoke ann");
  await second.run("stop");
  await expect.poll(async () => (await call(first, ONE, "s__pid")).reason).toBe("Stopped");
  expect((await call(first, ann, "s__pid")).status).toBe(401);
  mend();
  await sleep(4000);
  expect((await call(first, ONE, "s__pid")).reason).toBe("Stopped");
  await first.run("resume");
  await expect.poll(() => pidThrough(second), LONG).toBe(pid);
  await sleep(2000);
  expect([await pidThrough(first), (await call(first, ann, "s__pid")).status]).toEqual([pid, 401]);
});

test("a node that joins does not take the sessions of one that has never heard of it", async () => {
  const network = await startNetwork();
  const {
    nodes: [first],
    add,
    database,
  } = await startCluster(Workspace.with({ s: {} }), 1, network);
  const pid = await pidThrough(first);
  const host = await network.addHost();
  network.cut(first.host);
  const second = await add({ host });
  await sleep(16_000);
  expect([await pidThrough(first), (await call(second, ONE, "s__pid")).status]).toEqual([pid, 503]);
  first.child.kill("SIGKILL");
  database.sql(/DELETE FROM.*/.exec(second.child.errorText)[0]);
  await expect.poll(async () => (await call(second, ONE, "s__pid")).reason).toBe("StateLost");
});
