import { mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { overHttp } from "../support/Agent.ts";
import { isWindows, isWine, stillRunning, Workspace } from "../support/Workspace.ts";

const callsSeen = (workspace, count) =>
  expect.poll(() => workspace.ledger("call")).toHaveLength(count);

/** Two agents in two projects, each with a server of its own, and one that they share. */
const twoAgents = async () => {
  const workspace = Workspace.with({
    own: { says: "hello" },
    common: { entry: { isolation: "shared", cwd: "/" } },
  }).withDaemon();
  const join = async (name) => {
    const cwd = workspace.path(name);
    mkdirSync(cwd);
    const client = await workspace.serve({ cwd });
    const pid = Number((await client.call("own__pid")).text);
    return { client, cwd, pid, session: `stdio-${client.child.pid}` };
  };
  return { workspace, ann: await join("ann"), bob: await join("bob") };
};

test("status, logs and restart see each agent's own servers, and say what sharing would save", async () => {
  const { workspace, ann, bob } = await twoAgents();
  const { servers, sessions, sharingWouldSave } = await workspace.json("status");
  const own = servers.filter(({ names }) => names[0] === "own");
  expect(own.map(({ pids, sessions: users, cwd }) => [...pids, ...users, cwd]).toSorted()).toEqual(
    [ann, bob].map(({ pid, session, cwd }) => [pid, session, cwd]).toSorted(),
  );
  expect(sessions.map(({ name, connections }) => [name, connections]).toSorted()).toEqual(
    [
      [ann.session, 1],
      [bob.session, 1],
    ].toSorted(),
  );
  const bytes = Math.min(...own.map(({ memoryBytes }) => memoryBytes));
  expect(sharingWouldSave).toEqual([{ name: "own", processes: 2, bytes }]);
  expect((await workspace.run("status")).stdout).toMatch(/would save \d+ MiB: belay share own/);
  expect((await workspace.json("logs own")).map(({ cwd }) => cwd).toSorted()).toEqual([
    ann.cwd,
    bob.cwd,
  ]);

  expect((await workspace.run("restart own", { cwd: ann.cwd })).code).toBe(0);
  expect(stillRunning([ann.pid, bob.pid]).map(({ pid }) => pid)).toEqual([bob.pid]);
  expect((await ann.client.call("own__echo")).outcome.reason).toBe("StateLost");
  expect((await bob.client.call("own__echo")).text).toBe("{}");
});

test("abort and release reach an agent's own and shared calls, and no other agent's", async () => {
  const { workspace, ann, bob } = await twoAgents();
  const hanging = ["own__hang", "common__hang"].map((name) => ann.client.call(name));
  void bob.client.call("common__hang");
  await callsSeen(workspace, 5);
  expect(await workspace.json(`abort ${ann.session}`)).toEqual({
    name: ann.session,
    interruptedCalls: 2,
  });
  for (const { outcome } of await Promise.all(hanging))
    expect(outcome).toEqual({ delivery: "unknown", reason: "Interrupted" });
  await expect.poll(() => workspace.ledger("cancelled")).toHaveLength(2);

  expect((await workspace.run(`release ${ann.session}`)).code).toBe(0);
  expect(stillRunning([ann.pid])).toEqual([]);
  expect((await ann.client.call("own__echo")).outcome.reason).toBe("StateLost");
  expect((await workspace.json("sessions")).find(({ name }) => name === bob.session).calls).toBe(1);
});

test.skipIf(isWindows)("an agent that is suspended is named, and hides no other", async () => {
  const { workspace, ann, bob } = await twoAgents();
  ann.client.child.kill("SIGSTOP");
  const { code, stdout, stderr } = await workspace.run("status");
  expect([code, stdout.includes(bob.cwd), stderr]).toEqual([
    0,
    true,
    expect.stringContaining(`pid ${ann.client.child.pid}`),
  ]);
});

test.skipIf(isWine)("the sessions of serve --http are seen too", async () => {
  const workspace = Workspace.with({ s: {} });
  const { url, headers } = await overHttp(workspace);
  await fetch(url, {
    method: "POST",
    headers: { ...headers, "belay-session": "mine", "content-type": "application/json" },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "s__echo" },
    }),
  });
  expect(await workspace.json("status")).toMatchObject({
    servers: [{ state: "running", sessions: ["http-1"] }],
  });
});

test("the emergency stop ends and refuses every tool call, wherever its server runs, until it is lifted", async () => {
  const { workspace, ann } = await twoAgents();
  const names = ["own", "common"];
  const hanging = names.map((name) => ann.client.call(`${name}__hang`));
  const command = workspace.run("call own.hang");
  await callsSeen(workspace, 5);
  await workspace.run("stop");
  for (const { outcome } of await Promise.all(hanging))
    expect(outcome).toEqual({ delivery: "unknown", reason: "Stopped" });
  expect((await command).code).toBe(4);
  await expect.poll(() => workspace.ledger("cancelled")).toHaveLength(3);

  for (const name of names)
    expect((await ann.client.call(`${name}__echo`)).outcome).toEqual({
      delivery: "not-sent",
      reason: "Stopped",
    });
  expect(await workspace.run("call own.echo")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("belay resume"),
  });
  expect(workspace.ledger("call")).toHaveLength(5);
  await workspace.run("resume");
  expect(Number((await ann.client.call("own__pid")).text)).toBe(ann.pid);
});

test("status counts what a server has started in a session of its own", async () => {
  const workspace = new Workspace().withDaemon();
  const { command, args } = workspace.fixture("s");
  const holder = `globalThis.kept = Buffer.alloc(300 << 20, 1);
    process.stdin.on("end", () => process.exit()).resume()`;
  const launcher = `require("node:child_process").spawn(process.execPath, ["-e", ${JSON.stringify(holder)}], { detached: true })`;
  writeFileSync(workspace.path("launcher.cjs"), launcher);
  const s = { command, args: ["-r", workspace.path("launcher.cjs"), ...args] };
  await workspace
    .configure({ mcpServers: { s, small: workspace.fixture("small") } })
    .run("call s.echo");
  await workspace.run("call small.echo");
  const areLarge = async () =>
    (await workspace.json("status")).servers.map(({ memoryBytes }) => memoryBytes > 300 << 20);
  await expect.poll(areLarge).toEqual([true, false]);
});
