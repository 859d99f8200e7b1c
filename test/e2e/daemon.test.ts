import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { getPriority } from "node:os";
import { Effect, Latch, Layer } from "effect";
import { expect, onTestFinished, test } from "vitest";
import { Timing } from "../../src/index.ts";
import { hostLayer } from "../../src/layers/Host.ts";
import { BUILD, CLOSING } from "../../src/protocol/Daemon.ts";
import { findDaemon, introduce } from "../../src/services/gateway/daemon/Client.ts";
import { runDaemon } from "../../src/services/gateway/daemon/Daemon.ts";
import { handOver } from "../../src/services/gateway/daemon/ClientContext.ts";
import { loadConfig } from "../../src/services/config/Config.ts";
import { viewOver } from "../../src/services/gateway/daemon/RemoteView.ts";
import {
  CLI,
  descendantsOf,
  inProject,
  isWindows,
  stillRunning,
  Workspace,
} from "../support/Workspace.ts";

const shared = (servers, rest) => Workspace.sharing(servers, rest).withDaemon();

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
  expect((await client.call("s__echo")).content).toEqual([{ type: "text", text: "{}" }]);
  expect(
    workspace
      .ledger("call")
      .map(({ tool }) => tool)
      .join(" "),
  ).toBe("echo hang hang echo");
  const sockets = readdirSync(workspace.path("home/state/run")).filter((name) =>
    name.endsWith(".sock"),
  );
  expect(sockets, "the stale socket is gone").toHaveLength(1);
});

test("a session whose own servers went with the daemon is told once for all of them, and others are not", async () => {
  const workspace = Workspace.with({ a: {}, b: {} }).withDaemon();
  const [named, plain] = [
    await workspace.serve({ flags: ["--session", "mine"] }),
    await workspace.serve(),
  ];
  const { text } = await plain.call("a__pid");
  await Promise.all([named.call("a__echo"), named.call("b__echo")]);
  await workspace.run("daemon stop");
  expect((await named.call("a__echo")).outcome).toEqual({
    delivery: "not-sent",
    reason: "StateLost",
  });
  expect([(await named.call("a__echo")).text, (await named.call("b__echo")).text]).toEqual([
    "{}",
    "{}",
  ]);
  expect((await plain.call("a__pid")).text).toBe(text);
});

test.skipIf(isWindows)(
  "the daemon is no descendant of the client that started it, and has none of its limits",
  async () => {
    const workspace = new Workspace().withDaemon();
    const { command, args } = workspace.fixture("s");
    const script = 'echo "$(ulimit -n) $(ulimit -t) $(nice)" > limits; exec "$@"';
    workspace.configure({
      mcpServers: {
        s: { command: "sh", args: ["-c", script, "sh", command, ...args], isolation: "shared" },
      },
    });
    const limited = await workspace.serve({
      command: [
        "sh",
        "-c",
        'ulimit -n 100; ulimit -t 300; exec nice -n 15 "$@"',
        "sh",
        process.execPath,
        CLI,
      ],
    });
    await limited.call("s__echo");
    expect(descendantsOf(limited.child.pid)).toEqual([]);
    await workspace.run("call s.echo");
    const [files, seconds, nice] = readFileSync(workspace.path("limits"), "utf8").trim().split(" ");
    expect([Number(files) > 100, seconds, Number(nice) <= getPriority()]).toEqual([
      true,
      "unlimited",
      true,
    ]);
    expect((await limited.call("s__echo")).text).toBe("{}");
  },
);

test.skipIf(isWindows)(
  "under a frozen daemon calls end by their deadlines, none runs that was not sent, and daemon stop ends it",
  async () => {
    const entry = { callTimeoutMs: 1500 };
    const workspace = shared({ warm: { entry }, cold: { entry } });
    const client = await workspace.serve();
    await client.toolNames();
    await client.call("warm__echo");
    const command = workspace.run("call warm.hang");
    await callsSeen(workspace, 2);
    const pid = await daemonPid(workspace);
    process.kill(pid, "SIGSTOP");
    const [warm, cold] = await Promise.all([client.call("warm__echo"), client.call("cold__echo")]);
    expect([warm.outcome, cold.outcome.delivery, (await command).code]).toEqual([
      { delivery: "unknown", reason: "DeadlineExceeded" },
      "not-sent",
      4,
    ]);
    process.kill(pid, "SIGCONT");
    await client.call("cold__pid");
    expect(workspace.ledger("call").filter(({ name }) => name === "cold")).toMatchObject([
      { tool: "pid" },
    ]);

    process.kill(pid, "SIGSTOP");
    expect(await workspace.run("daemon stop")).toMatchObject({ code: 0 });
    expect(stillRunning([pid])).toEqual([]);
    await expect.poll(() => workspace.survivors(), { timeout: 5000 }).toEqual([]);
    expect((await client.call("warm__echo")).text).toBe("{}");
  },
);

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

test.skipIf(isWindows)("a home whose path is too long for a socket works", async () => {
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

test.skipIf(isWindows)(
  "where the socket's folder is open to others, a command says so and runs standalone",
  async () => {
    const workspace = shared({ s: {} });
    mkdirSync(workspace.path("home/state/run"), { recursive: true });
    chmodSync(workspace.path("home/state/run"), 0o777);
    expect(await workspace.run("call s.echo")).toMatchObject({
      code: 0,
      stdout: "{}\n",
      stderr: expect.stringMatching(/Running standalone.*chmod 700/),
    });
    expect(workspace.survivors()).toEqual([]);
  },
);

/** A copy of the command. With a name, it is another build. */
const install = (workspace, build) => {
  const folder = workspace.path("installed");
  rmSync(folder, { recursive: true, force: true });
  cpSync(inProject("dist"), folder, {
    recursive: true,
    filter: (path) => !/\/lib$|\.bytecode$/.test(path),
  });
  const stamp = readFileSync(inProject("dist/.sources"), "utf8").slice(0, 8);
  for (const name of readdirSync(`${folder}/chunks`).filter((file) => file.endsWith(".cjs"))) {
    const path = `${folder}/chunks/${name}`;
    writeFileSync(path, readFileSync(path, "utf8").replaceAll(stamp, build));
  }
  return { command: [process.execPath, `${folder}/cli.cjs`] };
};

const daemonsOf = async (workspace) =>
  (await workspace.json("status")).processes
    .filter(({ isDaemon }) => isDaemon)
    .map(({ version }) => version.split("+")[1]);

test("a daemon of another build goes on for its clients, and is replaced once it has none", async () => {
  const workspace = shared({ s: {} });
  const client = await workspace.serve(install(workspace, "older"));
  const { text } = await client.call("s__pid");
  expect(await workspace.run("call s.echo", install(workspace, "newer"))).toEqual({
    code: 0,
    stdout: "{}\n",
    stderr: "",
  });
  expect((await client.call("s__pid")).text).toBe(text);
  expect((await daemonsOf(workspace)).toSorted()).toEqual(["newer", "older"]);

  client.child.stdin.end();
  await client.child.ended;
  await expect.poll(() => stillRunning([Number(text)])).toEqual([]);
  expect((await workspace.run("call s.echo", install(workspace, "newest"))).code).toBe(0);
  expect(await daemonsOf(workspace)).toEqual(["newest"]);
});

test.each([
  ["upgraded", (workspace) => install(workspace, "newer")],
  ["being rebuilt", (workspace) => rmSync(workspace.path("installed"), { recursive: true })],
])(
  "a client whose belay is %s, and whose daemon ends, goes on by itself and leaves no daemon",
  async (_, change) => {
    const workspace = shared({ s: { entry: { validateArguments: true } } });
    const client = await workspace.serve(install(workspace, "older"));
    await client.call("s__echo");
    await workspace.run("daemon stop");
    change(workspace);
    expect([(await client.call("s__echo")).text, (await client.call("s__echo")).text]).toEqual([
      "{}",
      "{}",
    ]);
    expect(client.child.errorText.match(/Running standalone/g)).toHaveLength(1);
    expect(await daemonsOf(workspace)).toEqual([]);
  },
);

test("a daemon whose socket has been deleted exits, since nobody can reach it", async () => {
  const workspace = shared({});
  const { pid } = await workspace.json("daemon start");
  rmSync(workspace.path("home/state/run"), { recursive: true });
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
    return Number(
      (yield* (yield* viewOver(link, { limits: {}, servers: new Map() })).call({ tool: "s__pid" }))
        .content[0].text,
    );
  }, Effect.scoped);
  const pids = await Effect.runPromise(Effect.forEach(["a", "b", "c"], visit, { concurrency: 3 }));
  expect(new Set(pids).size).toBe(3);
  await expect.poll(() => workspace.survivors()).toEqual([]);
  await daemon;
  expect(readdirSync(`${state}/run`)).toEqual([]);
});

test.skipIf(isWindows)(
  "whoever starts the daemon lends it neither their umask nor their Node settings",
  async () => {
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
  },
);

test.skipIf(isWindows)(
  "the daemon reads no client's files: a pipe serves, and a broken file is survived across its restart",
  async () => {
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
  },
);

test("a client cannot speak to the daemon as its belay does", async () => {
  const client = await shared({ s: {} }, { policy: [{ tools: "*", action: "deny" }] }).serve();
  const params = { servers: [], policy: [], limits: {}, lineage: {} };
  client.send({ method: "belay/edited", params });
  expect((await client.request("belay/edited", params)).error.code).toBe(-32601);
  expect((await client.call("s__echo")).outcome.reason).toBe("Denied");
});

test.each([
  [
    { intent: "serve", isNamed: false, isRejoining: false, edits: 0 },
    "belay/call",
    { method: "tools/call", capability: "s", params: { name: "hang" } },
  ],
  [{ intent: "command" }, "call", { tool: "s__hang" }],
])(
  "the daemon tells %j that it is closing before it cuts a call short",
  async (hello, method, params) => {
    const workspace = shared({ s: {} });
    const state = workspace.path("home/state");
    const client = handoverOf(workspace, { config: state, cache: state, state });
    await workspace.run("daemon start");
    const heard = await Effect.gen(function* () {
      const link = yield* introduce(yield* findDaemon(state), { ...hello, session: "a", client });
      link.write({ jsonrpc: "2.0", id: 1, method, params });
      yield* Effect.promise(() => callsSeen(workspace, 1).then(() => workspace.run("daemon stop")));
      const messages = [];
      const readOn = Effect.map(link.read, (all) =>
        messages.push(...all.map(({ value }) => value)),
      );
      yield* Effect.ignore(Effect.forever(readOn));
      return messages.map((message) => message.id ?? message.method);
    }).pipe(Effect.scoped, Effect.runPromise);
    expect(heard.filter((each) => each === 1 || each === CLOSING)).toEqual([CLOSING, 1]);
  },
);

test.skipIf(isWindows)(
  "a request that comes while the daemon is closing goes to the next, and a serve that is stopped answers its calls",
  async () => {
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
  },
);

test.runIf(process.platform === "linux")(
  "the daemon is not held to the processors of the client that started it",
  async () => {
    const workspace = shared({ s: {} });
    const processorsOf = (pid) =>
      /Cpus_allowed_list:\s*(.*)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1];
    const first = String(Number.parseInt(processorsOf("self")));
    await workspace.run("daemon start", {
      command: ["taskset", "-c", first, process.execPath, CLI],
    });
    expect(processorsOf(await daemonPid(workspace))).toBe(processorsOf("self"));
  },
);
