import { spawn } from "node:child_process";
import { once } from "node:events";
import { Effect } from "effect";
import { it } from "@effect/vitest";
import { expect, onTestFinished, test } from "vitest";
import { memoryByTree } from "../../src/native/process/System.ts";
import { posix } from "../../src/native/process/PosixSystem.ts";
import { Processes } from "../../src/native/process/Processes.ts";
import {
  descendantsOf,
  isWindows,
  processTable,
  stillRunning,
  Workspace,
} from "../support/Workspace.ts";

const WITHIN_5_S = { timeout: 5000 };

const behindShell = (script) => {
  const workspace = new Workspace();
  const { command, args } = workspace.fixture("s", { stubborn: true });
  return workspace.configure({
    mcpServers: { s: { command: "sh", args: ["-c", script, "sh", command, ...args] } },
  });
};

const reaperOf = ({ child }) =>
  processTable().find(({ parent, args }) => parent === child.pid && args.endsWith("reaper"));

test
  .skipIf(isWindows)
  .each(["EOF", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "SIGKILL of its group"])(
  "after %s, nothing is left of a wrapped server that ignores EOF and SIGTERM and has a child",
  async (ending) => {
    const workspace = behindShell('"$@"; exit');
    const client = await workspace.serve({ detached: true });
    await client.call("s__pid");
    const family = descendantsOf(client.child.pid);
    expect(family.length).toBeGreaterThanOrEqual(4);

    if (ending === "EOF") client.child.stdin.end();
    else if (ending.endsWith("group")) process.kill(-client.child.pid, "SIGKILL");
    else client.child.kill(ending);

    await expect.poll(() => stillRunning([client.child.pid, ...family]), WITHIN_5_S).toEqual([]);
    expect(await client.child.ended).toBe(ending.startsWith("SIGKILL") ? "SIGKILL" : 0);
    expect(client.child.errorText).toBe("");
  },
);

test.skipIf(isWindows)("a server that npx started is ended with it", async () => {
  const workspace = new Workspace();
  const { args } = workspace.fixture("s", { stubborn: true });
  const line = ["node", ...args].map((word) => `'${word}'`).join(" ");
  const client = await workspace
    .configure({ mcpServers: { s: { command: "npx", args: ["--offline", "-c", line] } } })
    .serve();
  expect((await client.call("s__echo")).text).toBe("{}");
  const family = descendantsOf(client.child.pid);
  client.child.kill("SIGKILL");
  await expect.poll(() => stillRunning(family), WITHIN_5_S).toEqual([]);
});

test.skipIf(isWindows)(
  "the group is ended when the wrapper exits and its child stays",
  async () => {
    const workspace = behindShell('exec 4<&0; "$@" <&4 & until [ -e leave ]; do sleep 0.05; done');
    const client = await workspace.serve();
    await client.call("s__pid");
    expect(workspace.survivors()).toHaveLength(2);
    await workspace.run([workspace.path("leave")], { command: ["touch"] });
    await expect.poll(() => workspace.survivors(), WITHIN_5_S).toEqual([]);
    expect(client.child.exitCode).toBeNull();
  },
);

test.skipIf(isWindows).each(["EOF", "SIGTERM", "SIGKILL"])(
  "after %s, nothing is left of children that have made groups of their own",
  async (ending) => {
    const workspace = Workspace.with({ s: { jobs: true } });
    const client = await workspace.serve();
    await client.call("s__pid");
    expect(workspace.survivors()).toHaveLength(3);
    if (ending === "EOF") client.child.stdin.end();
    else client.child.kill(ending);
    await expect.poll(() => workspace.survivors(), WITHIN_5_S).toEqual([]);
  },
);

test.skipIf(isWindows)(
  "a server's jobs end when it dies, and those of another server stay",
  async () => {
    const workspace = Workspace.with({ s: { jobs: true }, other: { jobs: true } });
    const client = await workspace.serve();
    await client.call("other__pid");
    await client.call("s__crash");
    const jobsOf = (server) =>
      stillRunning(
        workspace.ledger("child").flatMap(({ name, pid }) => (name === server ? pid : [])),
      );
    await expect.poll(() => jobsOf("s"), WITHIN_5_S).toEqual([]);
    expect(jobsOf("other")).toHaveLength(2);
  },
);

it.live.skipIf(isWindows)("a server's memory includes that of its jobs", () =>
  Effect.gen(function* () {
    const hog = `const kept = Buffer.alloc(200 * 2 ** 20, 1); console.log("full"); setInterval(() => kept, 1000)`;
    yield* Effect.gen(function* () {
      const { pid, stdout } = yield* (yield* Processes).spawn({
        command: "bash",
        args: ["-c", 'set -m; "$0" -e "$1" & read -r _', process.execPath, hog],
        env: { PATH: process.env.PATH },
        cwd: "/",
      });
      yield* Effect.promise(() => once(stdout, "data"));
      const mebibytes = (yield* memoryByTree).get(pid) / 2 ** 20;
      expect(mebibytes).toBeGreaterThan(200);
      expect(mebibytes).toBeLessThan(350);
    }).pipe(Effect.scoped, Effect.provide(Processes.layer));
  }),
);

it.live.skipIf(isWindows)(
  "a stranger that has been given the id of a leader that has exited is not taken for it",
  () =>
    Effect.gen(function* () {
      const stranger = spawn("sleep", ["30"], { detached: true, stdio: "ignore" });
      onTestFinished(() => stranger.kill());
      const groupsOf = (exitCode) =>
        posix.groupsOf({ pid: stranger.pid, exitCode, signalCode: null });
      expect([yield* groupsOf(null), yield* groupsOf(0)]).toEqual([[stranger.pid], []]);
    }),
);

test("first calls that race start one process", async () => {
  const workspace = Workspace.with({ s: { startMs: 200 } });
  const client = await workspace.serve();
  const answers = await Promise.all(Array.from({ length: 20 }, () => client.call("s__pid")));
  expect(workspace.ledger("started")).toHaveLength(1);
  expect(new Set(answers.map(({ text }) => text))).toEqual(
    new Set([String(workspace.ledger("started")[0].pid)]),
  );
});

test.skipIf(isWindows)(
  "closing during a start ends the process, and the call is not sent",
  async () => {
    const workspace = Workspace.with({ s: { silent: true, stubborn: true } });
    const client = await workspace.serve();
    const answer = client.call("s__pid");
    await expect.poll(() => workspace.survivors()).toHaveLength(2);
    client.child.kill("SIGTERM");
    expect((await answer).outcome).toEqual({ delivery: "not-sent", reason: "Interrupted" });
    await client.child.ended;
    expect(workspace.survivors()).toEqual([]);
  },
);

test.skipIf(isWindows)("a reaper that is killed is replaced", async () => {
  const workspace = Workspace.with({ s: { stubborn: true } });
  const client = await workspace.serve();
  await client.call("s__pid");
  const first = reaperOf(client).pid;
  process.kill(first, "SIGKILL");
  await expect.poll(() => reaperOf(client)?.pid ?? first).not.toBe(first);
  await client.request("ping");
  client.child.kill("SIGKILL");
  await expect.poll(() => workspace.survivors(), WITHIN_5_S).toEqual([]);
});

test("an idle server is stopped with its reaper, and the session is told once of the restart", async () => {
  const workspace = Workspace.with({ s: { entry: { idleTimeoutMs: 1000 } } });
  const client = await workspace.serve();
  const first = await client.call("s__pid");
  await expect.poll(() => descendantsOf(client.child.pid)).toEqual([]);
  const [second, third] = [await client.call("s__pid"), await client.call("s__pid")];
  expect(second.outcome.delivery).toBe("not-sent");
  expect(third.text).toMatch(/^\d+$/);
  expect(third.text).not.toBe(first.text);
  expect(workspace.ledger("call")).toHaveLength(2);
});

test("a server is not idle during a call", async () => {
  const client = await Workspace.with({ s: { entry: { idleTimeoutMs: 100 } } }).serve();
  expect((await client.call("s__wait", { ms: 600 })).text).toBe("waited");
});

test("a command leaves no process behind by the time it exits", async () => {
  const workspace = Workspace.with({ s: { stubborn: true } });
  const child = workspace.spawn(["call", "s.wait", "ms=1000", "--standalone"]);
  await expect.poll(() => workspace.ledger("call")).toHaveLength(1);
  const family = descendantsOf(child.pid);
  expect(await child.ended).toBe(0);
  expect(stillRunning(family)).toEqual([]);
});

test.skipIf(isWindows).each(["EOF", "SIGKILL"])(
  "after %s, a descendant that has called setsid is left alone",
  async (ending) => {
    const workspace = new Workspace();
    const { command, args } = workspace.fixture("s");
    const leave = `const { pid } = require("child_process").spawn("sleep", ["30"], { detached: true, stdio: "ignore" });
    require("fs").writeFileSync("ledger", JSON.stringify({ type: "left", pid }) + "\\n"); process.exit()`;
    workspace.configure({
      mcpServers: {
        s: { command: "sh", args: ["-c", '"$1" -e "$0"; exec "$@"', leave, command, ...args] },
      },
    });
    const client = await workspace.serve();
    await client.call("s__pid");
    const family = descendantsOf(client.child.pid);
    if (ending === "EOF") client.child.stdin.end();
    else client.child.kill(ending);
    await expect.poll(() => stillRunning([client.child.pid, ...family]), WITHIN_5_S).toEqual([]);
    const [{ pid }] = workspace.ledger("left");
    expect(stillRunning([pid])).toHaveLength(1);
    process.kill(pid);
  },
);
