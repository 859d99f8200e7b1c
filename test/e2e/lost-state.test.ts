import { expect, test } from "vitest";
import { isWindows, killDaemon, stillRunning, Workspace } from "../support/Workspace.ts";

const LOST = { delivery: "not-sent", reason: "StateLost" };

const join = (workspace, variables) =>
  workspace.serve({ flags: ["--session", "mine"], env: { ...workspace.env, ...variables } });

const leave = ({ child }) => (child.stdin.end(), child.ended);

/** The first call is refused and reaches no server, and the second runs. */
const expectToldOnce = async (workspace, client) => {
  const before = workspace.ledger("call").length;
  const told = await client.call("s__echo");
  expect(told.outcome).toEqual(LOST);
  expect((await client.call("s__echo")).text).toBe("{}");
  expect(workspace.ledger("call")).toHaveLength(before + 1);
  return told.text;
};

test("an agent is told when its own server has been replaced by a shared one", async () => {
  const workspace = Workspace.with({ s: {} }).withDaemon();
  const client = await workspace.serve();
  await client.call("s__echo");
  await workspace.run("share s");
  expect(await expectToldOnce(workspace, client)).toContain("has been restarted");
});

test("a named session that comes back with another PATH is told, and its first process is kept", async () => {
  const workspace = Workspace.with({ s: {} }).withDaemon();
  const first = await join(workspace);
  const { text: pid } = await first.call("s__pid");
  await leave(first);
  const second = await join(workspace, { PATH: `/opt/other:${process.env.PATH}` });
  expect(await expectToldOnce(workspace, second)).toContain("variables differ");
  expect((await (await join(workspace)).call("s__pid")).text).toBe(pid);
});

test("a named session that has come back is told of an edit, and the old process ends", async () => {
  const workspace = Workspace.with({ s: {} }).withDaemon();
  const first = await join(workspace);
  const { text: pid } = await first.call("s__pid");
  await leave(first);
  const second = await join(workspace);
  await second.call("s__echo");
  workspace.configure({
    mcpServers: { s: workspace.fixture("s", { entry: { env: { A: "1" } } }) },
  });
  expect(await expectToldOnce(workspace, second)).toContain("has been restarted");
  await expect.poll(() => stillRunning([Number(pid)])).toEqual([]);
});

test("sessions are told of a daemon that died while they had no connection", async () => {
  const workspace = Workspace.with({ s: {} }).withDaemon();
  const first = await join(workspace);
  await first.call("s__echo");
  await leave(first);
  const codes = [(await workspace.run("call s.echo")).code];
  await killDaemon(workspace);
  await expectToldOnce(workspace, await join(workspace));
  for (const line of ["call s.echo", "call s.echo", "daemon stop", "call s.echo"])
    codes.push((await workspace.run(line)).code);
  expect(codes).toEqual([0, 3, 0, 0, 0]);
});

test.skipIf(isWindows)(
  "a command that finds its daemon frozen runs nothing without it",
  async () => {
    const workspace = Workspace.with({ s: {} }).withDaemon();
    await workspace.run("call s.echo");
    const { pid } = await workspace.json("daemon status");
    process.kill(pid, "SIGSTOP");
    expect(await workspace.run("call s.echo")).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("belay daemon stop"),
    });
    expect(workspace.ledger("call")).toHaveLength(1);
  },
);

test.each(["session", "shared"])(
  "under %s isolation, a call that was approved for one entry does not run on the edited one",
  async (isolation) => {
    const workspace = new Workspace().withDaemon();
    const aimAt = (TARGET) =>
      workspace.configure({
        mcpServers: { s: workspace.fixture("s", { entry: { isolation, env: { TARGET } } }) },
        policy: [{ tools: "s.env", action: "ask", askClient: false }],
      });
    const client = await aimAt("staging").serve();
    await client.call("s__echo");
    const held = client.call("s__env");
    const waiting = async () => (await workspace.json("approve")).calls;
    await expect.poll(waiting).toHaveLength(1);
    aimAt("production");
    await client.toolNames();
    await workspace.run(`approve ${(await waiting())[0].id}`);
    expect((await held).outcome.delivery).toBe("not-sent");
    expect(workspace.ledger("call")).toHaveLength(1);
  },
);
