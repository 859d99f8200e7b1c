import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { Effect, Latch, Layer } from "effect";
import { expect, onTestFinished, test } from "vitest";
import { Timing } from "../../src/index.ts";
import { hostLayer } from "../../src/layers/Host.ts";
import { BUILD } from "../../src/protocol/Daemon.ts";
import { findDaemon, introduce } from "../../src/services/daemon/Client.ts";
import { runDaemon } from "../../src/services/daemon/Daemon.ts";
import { handOver } from "../../src/services/daemon/Handover.ts";
import { loadConfig } from "../../src/services/config/Config.ts";
import { viewOver } from "../../src/services/daemon/RemoteView.ts";
import {
  CLI,
  descendantsOf,
  inProject,
  processTable,
  stillRunning,
  Workspace,
} from "../support/Workspace.ts";

const shared = (servers, rest) => Workspace.with(servers, rest).withDaemon();

const daemonPid = async (workspace) => (await workspace.json("daemon status")).pid;

const callsSeen = (workspace, count) =>
  expect.poll(() => workspace.ledger("call")).toHaveLength(count);

test("ten clients that start at once, with five shared servers, make one daemon and five processes", async () => {
  const names = ["a", "b", "c", "d", "e"];
  const workspace = shared(Object.fromEntries(names.map((name) => [name, {}])));
  const clients = await Promise.all(Array.from({ length: 10 }, () => workspace.serve()));
  const pids = await Promise.all(
    clients.flatMap((client) =>
      names.map(async (name) => (await client.call(`${name}__pid`)).text),
    ),
  );
  expect([new Set(pids).size, workspace.ledger("started").length]).toEqual([5, 5]);
  expect(clients.map(({ child }) => child.errorText).join("")).toBe("");

  const { pid, servers, sessions } = await workspace.json("status");
  expect(servers.map((server) => [server.names, server.state, server.sessions.length])).toEqual(
    names.map((name) => [[name], "running", 10]),
  );
  expect(servers[0].memoryBytes).toBeGreaterThan(2 ** 20);
  expect(sessions).toHaveLength(10);
  expect(
    processTable().filter(({ parent, args }) => parent === pid && args.includes("server.mjs")),
  ).toHaveLength(5);
  expect(statSync(workspace.path("home/state/run")).mode & 0o777).toBe(0o700);

  for (const { child } of clients.slice(1)) child.kill("SIGKILL");
  await expect.poll(() => workspace.json("sessions")).toHaveLength(1);
  expect((await clients[0].call("a__pid")).text).toBe(pids[0]);
  clients[0].child.stdin.end();
  await expect.poll(() => workspace.survivors(), { timeout: 5000 }).toEqual([]);
});

test("a server is shared exactly when its definition is the same, whatever it is called", async () => {
  const workspace = new Workspace().withDaemon();
  const entry = workspace.fixture("s", { entry: { env: { KEY: "${KEY:-none}" } } });
  workspace.configure({ mcpServers: { s: entry, fixed: { ...entry, cwd: "/" } } });
  writeFileSync(
    workspace.path("other.json"),
    JSON.stringify({ mcpServers: { renamed: { ...entry, callTimeoutMs: 9000 } } }),
  );
  mkdirSync(workspace.path("elsewhere"));
  const elsewhere = { cwd: workspace.path("elsewhere") };
  const run = async (line, options) => (await workspace.run(line, options)).stdout;
  const withEnv = (env) => ({ env: { ...workspace.env, ...env } });

  const first = await run("call s.pid");
  expect(await run("call s.pid", withEnv({ UNRELATED: "1", TERM: "other" }))).toBe(first);
  expect(await run("call renamed.pid --config other.json")).toBe(first);
  expect(await run("call s.pid", elsewhere)).not.toBe(first);
  expect(await run("call fixed.pid", elsewhere)).toBe(await run("call fixed.pid"));

  const { env, cwd } = JSON.parse(
    await run("call s.env", { ...elsewhere, ...withEnv({ KEY: "mine", LANG: "xx" }) }),
  );
  expect([env.KEY, env.LANG, cwd]).toEqual(["mine", "xx", elsewhere.cwd]);
  expect((await workspace.run("call renamed.crash --config other.json")).stderr).toContain(
    'connection to "renamed"',
  );
});

test("each client keeps its own policy and filters on a shared server", async () => {
  const workspace = shared({ s: {} });
  const strict = {
    mcpServers: { s: workspace.fixture("s", { entry: { excludeTools: ["env"] } }) },
    policy: [{ tools: "s.echo", action: "deny" }],
  };
  writeFileSync(workspace.path("strict.json"), JSON.stringify(strict));
  const [free, bound] = [
    await workspace.serve(),
    await workspace.serve({ flags: ["--config", "strict.json"] }),
  ];
  expect([(await free.call("s__echo")).text, (await bound.call("s__echo")).outcome.reason]).toEqual(
    ["{}", "Denied"],
  );
  expect([
    (await free.toolNames()).includes("s__env"),
    (await bound.toolNames()).includes("s__env"),
  ]).toEqual([true, false]);
  expect((await workspace.run("call s.echo --config strict.json")).code).toBe(3);
  expect(workspace.ledger("started")).toHaveLength(1);
});

test("under session isolation a named session keeps its own process from command to command, until released", async () => {
  const workspace = shared({ s: { entry: { isolation: "session" } } });
  const pidIn = async (session) =>
    Number((await workspace.run(`call s.pid --session ${session}`)).stdout);
  const [one, two] = [await pidIn("one"), await pidIn("two")];
  expect([await pidIn("one"), one === two]).toEqual([one, false]);
  expect((await workspace.run("sessions")).stdout).toMatch(/one +0 +0 +10 min/);
  expect((await workspace.run("release one")).code).toBe(0);
  expect(stillRunning([one, two]).map(({ pid }) => pid)).toEqual([two]);
  expect((await workspace.json("sessions")).map(({ name }) => name)).toEqual(["two"]);
});

test("abort stops one session's calls at once, with every slot full, and no other's", async () => {
  const workspace = shared({ s: {} }, { limits: { callsPerSession: 2 } });
  const [mine, other] = [
    await workspace.serve({ flags: ["--session", "mine"] }),
    await workspace.serve(),
  ];
  const hanging = [mine.call("s__hang"), mine.call("s__hang")];
  let hasOtherEnded = false;
  void other.call("s__hang").then(() => (hasOtherEnded = true));
  await callsSeen(workspace, 3);
  expect(await workspace.json("abort mine")).toEqual({ name: "mine", interruptedCalls: 2 });
  for (const { outcome } of await Promise.all(hanging))
    expect(outcome).toEqual({ delivery: "unknown", reason: "Interrupted" });
  expect([
    (await mine.call("s__echo")).text,
    hasOtherEnded,
    workspace.ledger("cancelled").length,
  ]).toEqual(["{}", false, 2]);
  expect(await workspace.run("abort mien")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "mine"'),
  });
});

test("a client that stops reading holds up no other session, and two with one progress token each get their own", async () => {
  const workspace = shared({ s: {} });
  const [stuck, one, two] = [
    await workspace.serve(),
    await workspace.serve(),
    await workspace.serve(),
  ];
  stuck.lines.close();
  for (let count = 0; count < 10; count++) void stuck.call("s__fill", { bytes: 2 ** 20 });
  await callsSeen(workspace, 10);
  await Promise.all(
    [one, two].map((client, index) =>
      client.call("s__progress", { label: `${index}` }, { progressToken: "same" }),
    ),
  );
  expect(
    [one, two].map((client) =>
      client
        .notifications("progress")
        .map(({ params }) => params.message)
        .join(""),
    ),
  ).toEqual(["00", "11"]);
});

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

test("logs shows stderr without secrets, status the last error, and restart replaces even a hung server", async () => {
  const workspace = shared({
    s: { says: "\u001b[2Jkey is", entry: { env: { API_KEY: "hunter2-hunter2" } } },
  });
  await workspace.run("call s.crash");
  expect((await workspace.run("logs s")).stdout).toBe(
    "\\u001b[2Jkey is ${API_KEY}\nout of cheese\n",
  );
  expect((await workspace.run("status")).stdout).toMatch(
    /s +failed.*last error: it exited with code 3/s,
  );

  const blocked = workspace.run("call s.block");
  await callsSeen(workspace, 2);
  expect((await workspace.run("restart s")).stdout).toBe("s has restarted.\n");
  expect((await blocked).code).toBe(4);
  expect(workspace.survivors().map(({ pid }) => pid)).toEqual([workspace.ledger("started")[2].pid]);
  expect((await workspace.run("restart nobody")).code).toBe(2);
});

test("a home whose path is too long for a socket works", async () => {
  const workspace = shared({ s: {} });
  const before = readdirSync("/tmp");
  workspace.env.BELAY_HOME = workspace.path(`é ${"long".repeat(30)}`);
  const answers = [await workspace.run("call s.pid"), await workspace.run("call s.pid")];
  expect(answers[1]).toEqual({ code: 0, stdout: answers[0].stdout, stderr: "" });
  await workspace.run("daemon stop");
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
    file.endsWith(".js"),
  )) {
    writeFileSync(
      workspace.path(`old/${name}`),
      readFileSync(workspace.path(`old/${name}`), "utf8").replaceAll(stamp, "older"),
    );
  }
  const client = await workspace.serve({
    command: [process.execPath, workspace.path("old/cli.js")],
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
  const sources = {
    named: workspace.configPath,
    cwd: workspace.folder,
    folders: { config: state, cache, state },
    environment: {},
  };
  const client = handOver(loadConfig(sources).success, sources);
  const stop = Latch.makeUnsafe(false);
  const layer = Layer.provideMerge(
    hostLayer(cache),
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

test("another environment leaves a session's servers alone, and an edit stops a changed one before its successor starts", async () => {
  const workspace = shared({ s: { stubborn: true, entry: { isolation: "session" } } });
  const pid = async () => (await workspace.run("call s.pid")).stdout;
  const first = await pid();
  await workspace.run("list", { env: { ...workspace.env, LANG: "other" } });
  expect(await pid()).toBe(first);

  workspace.configure({
    mcpServers: { s: workspace.fixture("s", { entry: { env: { A: "1" } } }) },
  });
  const calling = workspace.run("call s.wait ms=1500");
  await callsSeen(workspace, 3);
  expect(stillRunning([Number(first)])).toEqual([]);
  await calling;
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

test("--refresh asks a server that is already running", async () => {
  const workspace = shared({ s: {} });
  await workspace.run("call s.grow quietly=true");
  expect((await workspace.run("list s")).stdout).not.toContain("s.grown");
  expect((await workspace.run("list s --refresh")).stdout).toContain("s.grown");
});
