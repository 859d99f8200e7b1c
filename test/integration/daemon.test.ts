import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { Effect, Latch, Layer } from "effect";
import { expect, onTestFinished, test } from "vitest";
import { Timing } from "../../src/index.ts";
import { hostLayer } from "../../src/layers/Host.ts";
import { BUILD, CLOSING } from "../../src/protocol/Daemon.ts";
import { findDaemon, introduce } from "../../src/services/daemon/Client.ts";
import { runDaemon } from "../../src/services/daemon/Daemon.ts";
import { handOver } from "../../src/services/daemon/Handover.ts";
import { loadConfig } from "../../src/services/config/Config.ts";
import { viewOver } from "../../src/services/daemon/RemoteView.ts";
import { CLI, descendantsOf, inProject, stillRunning, Workspace } from "../support/Workspace.ts";

const shared = (servers, rest) => Workspace.with(servers, rest).withDaemon();

const daemonPid = async (workspace) => (await workspace.json("daemon status")).pid;

const handoverOf = (workspace, folders) => {
  const sources = { named: workspace.configPath, cwd: workspace.folder, folders, environment: {} };
  return handOver(loadConfig(sources).success, sources);
};

const callsSeen = (workspace, count) =>
  expect.poll(() => workspace.ledger("call")).toHaveLength(count);

test("when the daemon is killed its calls are unknown, nothing is left or repeated, and the agent carries on", async () => {
  const workspace = shared({ s: { stubborn: true } });
  const client = await workspace.serve();
  await client.call("s__echo");
  const [answer, command] = [client.call("s__hang"), workspace.run("call s.hang")];
  await callsSeen(workspace, 3);
  const pid = await daemonPid(workspace);
  const family = descendantsOf(pid);
  process.kill(pid, "SIGKILL");

  expect((await answer).outcome).toEqual({ delivery: "unknown", reason: "ConnectionLost" });
  expect((await command).code).toBe(4);
  await expect.poll(() => stillRunning(family), { timeout: 5000 }).toEqual([]);
  const [next, afterNext] = [await client.call("s__echo"), await client.call("s__echo")];
  expect(next.content.map(({ text }) => text)).toEqual([
    "{}",
    expect.stringContaining("daemon has been restarted"),
  ]);
  expect(afterNext.content).toHaveLength(1);
  expect(
    workspace
      .ledger("call")
      .map(({ tool }) => tool)
      .join(" "),
  ).toBe("echo hang hang echo echo");
  expect(readdirSync(workspace.path("home/state/run")), "the stale socket is gone").toHaveLength(1);
});

test("daemon start, status and stop; and looking starts nothing", async () => {
  const workspace = shared({ s: { stubborn: true } });
  expect(await workspace.json("status")).toEqual({ running: false, servers: [] });
  expect(await workspace.json("sessions")).toEqual([]);
  expect(await workspace.run("logs s")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not running"),
  });
  const { pid, isKept } = await workspace.json("daemon start");
  expect([isKept, (await workspace.json("daemon start")).pid]).toEqual([true, pid]);

  const command = workspace.run("call s.hang");
  await callsSeen(workspace, 1);
  const stop = () =>
    workspace.run("daemon stop").then(({ stdout }) => [stdout, workspace.survivors()]);
  const first = stop();
  expect(await command).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("belay is closing"),
  });
  // The second comes while the stubborn server is still being ended.
  expect(await Promise.all([first, stop()])).toEqual([
    ["The daemon has stopped.\n", []],
    [expect.any(String), []],
  ]);
  await expect.poll(() => stillRunning([pid])).toEqual([]);
});

test("a home whose path is too long for a socket works", async () => {
  const workspace = shared({ s: {} });
  const before = readdirSync("/tmp");
  workspace.env.BELAY_HOME = workspace.path(`é ${"long".repeat(30)}`);
  const answers = [await workspace.run("call s.pid"), await workspace.run("call s.pid")];
  expect(answers[1]).toEqual({ code: 0, stdout: answers[0].stdout, stderr: "" });
  await workspace.run("daemon stop");
  // Another look for the daemon would make the folder again.
  workspace.usesDaemon = false;
  const made = readdirSync("/tmp").filter(
    (name) => /^belay-\d+-[0-9a-f]{16}$/.test(name) && !before.includes(name),
  );
  expect(made).toHaveLength(1);
  rmSync(`/tmp/${made[0]}`, { recursive: true });
});

test("where the socket's folder is open to others, a command says so and runs standalone", async () => {
  const workspace = shared({ s: {} });
  mkdirSync(workspace.path("home/state/run"), { recursive: true });
  chmodSync(workspace.path("home/state/run"), 0o777);
  expect(await workspace.run("call s.echo")).toMatchObject({
    code: 0,
    stdout: "{}\n",
    stderr: expect.stringMatching(/Running standalone.*chmod 700/),
  });
  expect(workspace.survivors()).toEqual([]);
});

test("a daemon of another version is replaced when unused, and left alone while it has clients", async () => {
  const workspace = shared({ s: {} });
  cpSync(inProject("dist"), workspace.path("old"), {
    recursive: true,
    filter: (path) => !path.endsWith("/lib"),
  });
  writeFileSync(workspace.path("old/package.json"), '{"type": "module"}');
  const stamp = readFileSync(inProject("dist/.sources"), "utf8").slice(0, 8);
  for (const name of readdirSync(workspace.path("old"), { recursive: true }).filter((file) =>
    file.endsWith(".cjs"),
  )) {
    writeFileSync(
      workspace.path(`old/${name}`),
      readFileSync(workspace.path(`old/${name}`), "utf8").replaceAll(stamp, "older"),
    );
  }
  const client = await workspace.serve({
    command: [process.execPath, workspace.path("old/cli.cjs")],
  });
  const { text } = await client.call("s__pid");
  expect(await workspace.run("call s.echo")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/Running standalone.*older.*belay daemon stop/),
  });
  expect((await client.call("s__pid")).text).toBe(text);

  client.child.stdin.end();
  await client.child.ended;
  expect(await workspace.run("call s.echo")).toEqual({ code: 0, stdout: "{}\n", stderr: "" });
  expect((await workspace.json("daemon status")).version).toContain(stamp);
});

test("a daemon whose socket has been deleted exits, since nobody can reach it", async () => {
  const workspace = shared({});
  const { pid } = await workspace.json("daemon start");
  rmSync(workspace.path("home"), { recursive: true });
  await expect.poll(() => stillRunning([pid])).toEqual([]);
});

test("abandoned sessions are released when their leases end, and then the daemon exits", async () => {
  const workspace = Workspace.with({ s: { entry: { isolation: "session" } } });
  const [state, cache] = [workspace.path("state"), workspace.path("cache")];
  const folders = { config: state, cache, state };
  const client = handoverOf(workspace, folders);
  const stop = Latch.makeUnsafe(false);
  const layer = Layer.provideMerge(
    hostLayer(folders),
    Timing.layer({ commandLease: "2 seconds", linger: "3 seconds" }),
  );
  const daemon = Effect.runPromise(Effect.provide(runDaemon(state, stop.await), layer));
  onTestFinished(() => (stop.openUnsafe(), daemon));
  await expect
    .poll(() =>
      Effect.runPromise(
        Effect.scoped(Effect.map(findDaemon(state), (found) => found?.greeting.belay)),
      ),
    )
    .toBe(BUILD);

  const visit = Effect.fn(function* (session) {
    const link = yield* introduce(yield* findDaemon(state), {
      intent: "command",
      session,
      client,
    });
    return Number((yield* (yield* viewOver(link, 256)).call({ tool: "s__pid" })).content[0].text);
  }, Effect.scoped);
  const pids = await Effect.runPromise(Effect.forEach(["a", "b", "c"], visit, { concurrency: 3 }));
  expect(new Set(pids).size).toBe(3);
  await expect.poll(() => workspace.survivors()).toEqual([]);
  await daemon;
  expect(readdirSync(`${state}/run`)).toEqual([]);
});

test("whoever starts the daemon lends it neither their umask nor their Node settings", async () => {
  const workspace = new Workspace().withDaemon();
  const { command, args } = workspace.fixture("s", { says: "key is" });
  const entry = {
    command: "sh",
    args: ["-c", 'umask > umask; exec "$@"', "sh", command, ...args],
    inheritEnv: true,
  };
  workspace.configure({ mcpServers: { s: entry } });
  const under = (umask, env) => ({
    command: ["sh", "-c", `umask ${umask}; exec "$@"`, "sh", process.execPath, CLI],
    env: { ...workspace.env, ...env },
  });
  writeFileSync(
    workspace.path("hook.cjs"),
    `require("fs").appendFileSync("${workspace.path("hooked")}", process.argv[3] + " ")`,
  );
  await workspace.run(
    "daemon start",
    under("000", { NODE_OPTIONS: `--require ${workspace.path("hook.cjs")}` }),
  );
  await workspace.run("call s.echo", under("077", { API_KEY: "hunter2-hunter2" }));
  expect(
    ["umask", "hooked"].map((name) => readFileSync(workspace.path(name), "utf8").trim()),
  ).toEqual(["0077", "start"]);
  expect((await workspace.run("logs s")).stdout).toBe("key is ${API_KEY}\n");
});

test("the daemon reads no client's files: a pipe serves, and a broken file is survived across its restart", async () => {
  const workspace = shared({ s: {} });
  const piped = {
    command: [
      "sh",
      "-c",
      'cat config.json | "$@" --config /dev/stdin',
      "sh",
      process.execPath,
      CLI,
    ],
  };
  expect(await workspace.run("call s.echo", piped)).toEqual({
    code: 0,
    stdout: "{}\n",
    stderr: "",
  });

  const client = await workspace.serve();
  workspace.configure("{");
  await expect.poll(() => client.child.errorText).toContain("last good configuration");
  await workspace.run("daemon stop");
  expect((await client.call("s__echo")).text).toBe("{}");
});

test("a client cannot pass for its relay", async () => {
  const client = await shared({ s: {} }, { policy: [{ tools: "*", action: "deny" }] }).serve();
  const params = { servers: [], policy: [], limits: {}, lineage: {} };
  client.send({ method: "belay/edited", params });
  expect((await client.request("belay/edited", params)).error.code).toBe(-32601);
  expect((await client.call("s__echo")).outcome.reason).toBe("Denied");
});

test.each([
  [{ intent: "serve", isNamed: false, isResumed: true }, "tools/call"],
  [{ intent: "command" }, "call"],
])("the daemon tells %j that it is closing before it cuts a call short", async (hello, method) => {
  const workspace = shared({ s: {} });
  const state = workspace.path("home/state");
  const client = handoverOf(workspace, { config: state, cache: state, state });
  await workspace.run("daemon start");
  const heard = await Effect.gen(function* () {
    const link = yield* introduce(yield* findDaemon(state), { ...hello, session: "a", client });
    link.write({ jsonrpc: "2.0", id: 1, method, params: { name: "s__hang", tool: "s__hang" } });
    yield* Effect.promise(() => callsSeen(workspace, 1).then(() => workspace.run("daemon stop")));
    const messages = [];
    const readOn = Effect.map(link.read, (all) => messages.push(...all.map(({ value }) => value)));
    yield* Effect.ignore(Effect.forever(readOn));
    return messages.map((message) => message.id ?? message.method);
  }).pipe(Effect.scoped, Effect.runPromise);
  expect(heard.filter((each) => each === 1 || each === CLOSING)).toEqual([CLOSING, 1]);
});

test("a request that comes while the daemon is closing goes to the next, and a relay that is stopped answers its calls", async () => {
  const workspace = shared({ s: { stubborn: true } });
  const client = await workspace.serve();
  const cut = client.call("s__hang");
  await callsSeen(workspace, 1);
  const stopping = workspace.run("daemon stop");
  await cut;
  expect((await client.call("s__echo")).text).toBe("{}");
  await stopping;

  const last = client.call("s__hang");
  await callsSeen(workspace, 3);
  client.child.kill("SIGTERM");
  expect((await last).outcome).toEqual({ delivery: "unknown", reason: "Interrupted" });
});
