import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { named, post, startCluster } from "../support/Cluster.ts";
import { Workspace } from "../support/Workspace.ts";
import { startNetwork } from "./Network.ts";

const CALLS = Number(process.env.BELAY_SOAK_CALLS ?? 100_000);
const AGENTS = 12;
const PATIENCE_MS = 30_000;

test("through kills, stops, freezes, partitions, new nodes and a database's restart, no call runs twice or is lied about", async () => {
  const workspace = Workspace.with({ s: {} });
  const network = await startNetwork();
  const { nodes, database, add } = await startCluster(workspace, 3, network);
  await sleep(1000);
  const frozen = new Set();
  const alive = () =>
    nodes.filter(
      (node) => !frozen.has(node) && node.child.exitCode === null && !node.child.signalCode,
    );
  const outcomes = [];
  let isCalm = false;

  const agent = async (name) => {
    while (outcomes.length < CALLS || !isCalm) {
      const n = outcomes.push("unanswered") - 1;
      const entry = alive()[n % alive().length];
      outcomes[n] = await post(
        entry,
        named(name),
        "tools/call",
        { name: "s__echo", _meta: { n, name } },
        AbortSignal.timeout(PATIENCE_MS),
      ).then(
        ({ delivery }) => delivery,
        // A connection that breaks with its node is an answer too.
        (error) => (error.name === "TimeoutError" ? "unanswered" : "unknown"),
      );
      if (outcomes[n] !== "completed") await sleep(100);
    }
  };

  const chaos = async () => {
    await sleep(3000);
    const [killed, stopped, parted] = nodes;
    killed.child.kill("SIGKILL");
    await add();
    await sleep(15_000);
    for (const ms of [3000, 16_000]) {
      frozen.add(stopped).forEach(({ child }) => child.kill("SIGSTOP"));
      await sleep(ms);
      stopped.child.kill("SIGCONT");
      frozen.clear();
      await sleep(2000);
    }
    await add();
    // Less than a lease, from one node only, and for long enough to be given up on.
    for (const [ms, others] of [[3000], [12_000, [nodes.at(-1).host]], [16_000]]) {
      const mend = network.cut(parted.host, others);
      await sleep(ms);
      mend();
      await sleep(4000);
    }
    nodes.at(-1).child.kill("SIGTERM");
    await add();
    await sleep(3000);
    await database.stop();
    await sleep(4000);
    await database.start();
    await sleep(2000);
    expect(await Promise.all([stopped, parted].map(({ child }) => child.ended))).toEqual([3, 3]);
    isCalm = true;
  };

  await Promise.all([chaos(), ...Array.from({ length: AGENTS }, (_, at) => agent(`agent-${at}`))]);
  for (const { child } of nodes) child.kill();
  await Promise.all(nodes.map(({ child }) => child.ended));

  const runs = new Uint8Array(outcomes.length);
  /** For each session, the servers that it has had, in their order. */
  const servers = new Map();
  let wentBack = 0;
  for (const { meta, pid } of workspace.ledger("call")) {
    runs[meta.n]++;
    const had = servers.get(meta.name) ?? [];
    if (!had.includes(pid)) servers.set(meta.name, [...had, pid]);
    else if (had.at(-1) !== pid) wentBack++;
  }
  const count = (holds) => outcomes.filter((outcome, n) => holds(outcome, runs[n])).length;
  const totals = Object.fromEntries(
    ["completed", "not-sent", "unknown"].map((kind) => [
      kind,
      count((outcome) => outcome === kind),
    ]),
  );
  console.log(totals);
  expect({
    liveInTwoPlaces: wentBack,
    twice: count((_, times) => times > 1),
    ranThoughNotSent: count((outcome, times) => outcome === "not-sent" && times > 0),
    completedWithoutRunning: count((outcome, times) => outcome === "completed" && times === 0),
    unanswered: count((outcome) => outcome === "unanswered"),
  }).toEqual({
    liveInTwoPlaces: 0,
    twice: 0,
    ranThoughNotSent: 0,
    completedWithoutRunning: 0,
    unanswered: 0,
  });
  expect(totals.completed).toBeGreaterThan(0.95 * CALLS);
  expect(totals.unknown).toBeGreaterThan(0);
  await expect.poll(() => workspace.survivors()).toEqual([]);
}, 900_000);
