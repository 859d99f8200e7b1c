import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Workspace } from "../support/Workspace.ts";
import { post, startCluster } from "./Cluster.ts";

const CALLS = Number(process.env.BELAY_SOAK_CALLS ?? 100_000);
const AGENTS = 12;
const PATIENCE_MS = 30_000;

test("through kills, freezes, a partition, new nodes and a database's restart, no call runs twice or is lied about", async () => {
  const workspace = Workspace.with({ s: {} });
  const { nodes, database, add, addRemote } = await startCluster(workspace, 2);
  const remote = await addRemote();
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
        { "belay-session": name },
        "tools/call",
        { name: "s__echo", _meta: { n } },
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
    const [killed, stopped] = nodes;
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
    remote.cut();
    await sleep(16_000);
    await database.stop();
    await sleep(4000);
    await database.start();
    await sleep(2000);
    // As a load balancer would, by its /health.
    frozen.add(remote);
    isCalm = true;
  };

  await Promise.all([chaos(), ...Array.from({ length: AGENTS }, (_, at) => agent(`agent-${at}`))]);
  for (const { child } of nodes) child.kill();
  await Promise.all(nodes.map(({ child }) => child.ended));

  const runs = new Uint8Array(outcomes.length);
  for (const { meta } of workspace.ledger("call")) runs[meta.n]++;
  const count = (holds) => outcomes.filter((outcome, n) => holds(outcome, runs[n])).length;
  const totals = Object.fromEntries(
    ["completed", "not-sent", "unknown"].map((kind) => [
      kind,
      count((outcome) => outcome === kind),
    ]),
  );
  console.log(totals);
  expect({
    twice: count((_, times) => times > 1),
    ranThoughNotSent: count((outcome, times) => outcome === "not-sent" && times > 0),
    completedWithoutRunning: count((outcome, times) => outcome === "completed" && times === 0),
    unanswered: count((outcome) => outcome === "unanswered"),
  }).toEqual({ twice: 0, ranThoughNotSent: 0, completedWithoutRunning: 0, unanswered: 0 });
  expect(totals.completed).toBeGreaterThan(0.95 * CALLS);
  expect(totals.unknown).toBeGreaterThan(0);
  await expect.poll(() => workspace.survivors()).toEqual([]);
}, 900_000);
