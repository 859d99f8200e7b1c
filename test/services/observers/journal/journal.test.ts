import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { SegmentWriter } from "../../../../src/native/files/SegmentLog.ts";
import { History } from "../../../../src/services/observers/journal/History.ts";
import { agent, overHttp } from "../../../support/Agent.ts";
import { httpFixture, sendJson, withRemote } from "../../../support/HttpFixture.ts";
import { writeCalls } from "../../../support/Journal.ts";
import { RawClient } from "../../../support/RawClient.ts";
import { modes, isWindows, isWine, Workspace } from "../../../support/Workspace.ts";

const folderOf = (workspace) => workspace.path("home/state/journal");
const filesOf = (workspace) =>
  fs.readdirSync(folderOf(workspace)).map((name) => `${folderOf(workspace)}/${name}`);
const brief = (calls) => calls.map(({ tool, delivery }) => `${tool} ${delivery}`);
const count = (text, part) => text.split(part).length - 1;

test("each way that a call can end is recorded, and belay calls shows and filters them", async () => {
  const workspace = Workspace.with(
    { s: {}, down: { exitUnless: "/no/such/file" } },
    { policy: [{ tools: "s.pid", action: "deny" }], limits: { callsPerSession: 1 } },
  );
  const client = await workspace.serve({ flags: ["--session", "ann"] });
  const beganMs = Date.now();
  await client.call("s__wait", { ms: 30, note: "private words" });
  await client.call("s__give", { result: { content: [], isError: true } });
  for (const name of ["s__pid", "no\x1b[2Jsuch", "down__echo", "s__crash"]) await client.call(name);
  await client.request("resources/read", { uri: "belay://s/file:///a" });
  void client.call("s__hang");
  await expect.poll(() => workspace.ledger("call").at(-1).tool).toBe("hang");
  await client.call("s__echo");

  const calls = await workspace.json("calls");
  expect(calls.map(({ tool, delivery, reason }) => [tool, delivery, reason])).toEqual([
    ["s.wait", "completed", null],
    ["s.give", "completed", null],
    ["s.pid", "not-sent", "Denied"],
    ["no\x1b[2Jsuch", "not-sent", "NotFound"],
    ["down.echo", "not-sent", "Unavailable"],
    ["s.crash", "unknown", "ConnectionLost"],
    ["s.file:///a", "completed", null],
    ["s.hang", "running", null],
    ["s__echo", "not-sent", "LimitExceeded"],
  ]);
  expect(calls.slice(1, 6).map(({ error }) => error)).toEqual([
    undefined,
    expect.stringContaining('The policy rule "s.pid" denies'),
    expect.stringContaining("There is no tool"),
    expect.stringContaining("cannot log in"),
    "The connection was lost: it exited with code 3.",
  ]);
  expect(calls[0]).toMatchObject({ session: "ann", method: "tools/call", isError: false });
  expect(Date.parse(calls[0].startedAt)).toBeGreaterThanOrEqual(beganMs);
  expect(calls[0].durationMs).toBeGreaterThan(25);
  const [file] = filesOf(workspace);
  expect(fs.readFileSync(file, "utf8")).not.toMatch(/private words|waited|out of cheese/);
  expect([file, folderOf(workspace)].map((path) => fs.statSync(path).mode & 0o777)).toEqual(
    modes(0o600, 0o700),
  );

  client.child.kill("SIGKILL");
  await client.child.ended;
  const [table, unknown, failed, late, other, wrong] = await Promise.all([
    workspace.run("calls"),
    workspace.json("calls --delivery unknown --session a* --since 1h"),
    workspace.json("calls s --failed -n 3"),
    workspace.json("calls --since 2999-01-01"),
    workspace.run("calls --tool s.* --session bob"),
    workspace.run("calls --until tomorrow"),
  ]);
  expect(table.stdout).toMatch(/^STARTED +CLIENT +PROJECT +SESSION +TOOL +TOOK +DELIVERY\n/);
  expect(table.stdout).toMatch(/ann +s\.give +[\d.]+ m?s +completed \(tool error\)\n/);
  expect(table.stdout).toMatch(/ann +s\.hang +- +unknown \(CutOff\)\n/);
  expect(table.stdout).not.toContain("\x1b");
  expect(brief(unknown)).toEqual(["s.crash unknown", "s.hang unknown"]);
  expect(brief(failed)).toEqual(["s.pid not-sent", "s.crash unknown", "s.hang unknown"]);
  expect([late, other.stdout]).toEqual([[], "No recorded call matches.\n"]);
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("such as 30s") });
});

test("a call is recorded with its client and its folder, and is found by them", async () => {
  const workspace = Workspace.sharing({ s: {} }).withDaemon();
  const [blue, deep] = ["blue", "blue-2/deep"].map((name) => workspace.path(name));
  for (const [cwd, name] of [
    [blue, "codex-mcp-client"],
    [deep, "Visual Studio Code"],
  ]) {
    fs.mkdirSync(cwd, { recursive: true });
    await (await workspace.serve({ cwd, name })).call("s__echo");
  }
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": { name: "new\x1b[2J", version: "1" },
  };
  const modern = new RawClient(workspace.spawn(["serve"]));
  await modern.request("tools/call", { name: "s__echo", _meta });
  await workspace.run("call s.echo", { cwd: blue });
  const found = async (flags) =>
    (await workspace.json(`calls${flags}`)).map(({ client, folder }) => [client, folder]);
  const all = await found("");
  expect(all).toEqual([
    ["codex-mcp-client", blue],
    ["Visual Studio Code", deep],
    ["new\x1b[2J", workspace.folder],
    [null, blue],
  ]);
  const filters = ["client codex", "client visual", "folder blue", "folder blue-2", "folder deep"];
  expect(await Promise.all(filters.map((filter) => found(` --${filter}`)))).toEqual(
    [[0], [1], [0, 3], [1], [1]].map((indexes) => indexes.map((index) => all[index])),
  );
  const { stdout } = await workspace.run("calls");
  expect(stdout).toMatch(/codex-mcp-client +blue +stdio-\d+ +s\.echo/);
  expect(stdout + (await workspace.run("sessions")).stdout).not.toContain("\x1b");
  expect((await workspace.json("sessions")).map(({ client }) => client)).toContain(all[0][0]);
});

test("today and yesterday begin at the user's midnight, and --until ends the calls", async () => {
  const workspace = new Workspace();
  // A zone in which it is about noon, so that no day ends during the test.
  const hoursEast = 12 - new Date().getUTCHours();
  workspace.env.TZ = `Etc/GMT${hoursEast > 0 ? "-" : "+"}${Math.abs(hoursEast)}`;
  const midnight = new Date().setUTCHours(-hoursEast, 0, 0, 0);
  const times = { old: -86_400_001, first: -86_400_000, last: -1, new: 0 };
  writeCalls(
    workspace,
    Object.entries(times).map(([tool, ms]) => ({ tool, at: midnight + ms })),
  );
  const tools = async (flags) => (await workspace.json(`calls ${flags}`)).map(({ tool }) => tool);
  expect(await tools("--since yesterday --until today")).toEqual(["first", "last"]);
  expect(await tools("--since today")).toEqual(["new"]);
  expect(await tools("--until yesterday")).toEqual(["old"]);
  expect((await workspace.run("calls --since yesterday --until yesterday")).code).toBe(2);
});

test("an error that is stored by default has no word of the call's arguments", async () => {
  const mcp = await httpFixture({
    intercept: ({ body, response }) =>
      body.includes("tools/call") && sendJson(response, 429, { error: `Slow down, ${body}` }),
  });
  const workspace = withRemote({ url: mcp.url });
  expect((await workspace.run("call r.echo to=Zanzibar/4711")).stderr).toContain("Zanzibar");
  const [{ error }] = await workspace.json("calls");
  expect(error).toContain("429");
  expect(error).not.toMatch(/Zanzibar|4711/);
});

test.skipIf(isWine)(
  "writers side by side lose nothing, a torn line costs only itself, and newer records are passed over",
  async () => {
    const workspace = Workspace.with({ s: {} });
    const names = ["a", "b", "c"];
    const clients = await Promise.all(
      names.map((name) => workspace.serve({ flags: ["--session", name] })),
    );
    const round = () =>
      Promise.all(
        clients.flatMap((client) => Array.from({ length: 100 }, () => client.call("s__echo"))),
      );
    await round();
    const [file] = filesOf(workspace);
    fs.appendFileSync(file, '{"v":2,"id":"x"}\n{"v":1,"at":"never"}\nnull\n{"v":1,"id":"to');
    expect(await workspace.json("calls")).toHaveLength(300);
    // This call has only the one record, which comes straight after the torn line.
    await clients[0].call("nothing");
    await round();

    const { stdout, stderr } = await workspace.run("calls --json");
    const calls = JSON.parse(stdout);
    expect(
      brief(
        calls.splice(
          calls.findIndex(({ isError }) => isError),
          1,
        ),
      ),
    ).toEqual(["nothing not-sent"]);
    expect(new Set(brief(calls))).toEqual(new Set(["s.echo completed"]));
    expect(names.map((name) => calls.filter(({ session }) => session === name).length)).toEqual([
      200, 200, 200,
    ]);
    expect(stderr).toContain("a newer belay");
  },
);

test.skipIf(process.platform !== "linux")(
  "with no room to write, calls go on with one warning, and the journal then catches up",
  async () => {
    const workspace = Workspace.with({ s: {} });
    const client = await workspace.serve();
    await client.call("s__pid");
    const [file] = filesOf(workspace);
    const limitTo = (bytes) =>
      execFileSync("prlimit", [`--pid=${client.child.pid}`, `--fsize=${bytes}:`]);
    const room = fs.statSync(file).size + 40;
    limitTo(room);
    for (const n of [1, 2, 3])
      expect((await client.call("s__echo", { n })).text).toBe(`{"n":${n}}`);
    expect(fs.statSync(file).size).toBe(room);
    expect(brief(await workspace.json("calls"))).toEqual(["s.pid completed"]);

    limitTo("unlimited");
    await client.call("s__env");
    await expect.poll(() => count(fs.readFileSync(file, "utf8"), '"completed"')).toBe(5);
    expect((await workspace.json("calls")).map(({ tool }) => tool)).toEqual(
      ["pid", "echo", "echo", "echo", "env"].map((name) => `s.${name}`),
    );
    expect(count(client.child.errorText, "cannot be written")).toBe(1);
  },
);

// It has writers side by side too.
test.skipIf(isWine)(
  "it rotates within its size, and --follow misses no call across that, nor one that is cut off",
  async () => {
    const maxBytes = 65_536;
    const workspace = Workspace.with({ s: {} }, { journal: { maxBytes, arguments: true } });
    const clients = await Promise.all([workspace.serve(), workspace.serve()]);
    await clients[0].call("s__echo", { n: 0 });
    const follower = workspace.spawn(["calls", "--follow", "--json"]);
    const seen = [];
    createInterface({ input: follower.stdout }).on("line", (line) => seen.push(JSON.parse(line)));

    let made = 1;
    for (let batch = 0; batch < 4; batch++) {
      await expect.poll(() => seen.length).toBe(made);
      const pad = "x".repeat(500);
      await Promise.all(
        Array.from({ length: 40 }, () => clients[made % 2].call("s__echo", { n: made++, pad })),
      );
    }
    void clients[0].call("s__hang");
    await expect.poll(() => workspace.ledger("call").at(-1).tool).toBe("hang");
    clients[0].child.kill("SIGKILL");
    await expect.poll(() => brief(seen).at(-1)).toBe("s.hang unknown");
    expect(
      seen
        .slice(0, -1)
        .map((call) => call.arguments.n)
        .toSorted((a, b) => a - b),
    ).toEqual(Array.from({ length: made }, (_, n) => n));
    follower.kill("SIGINT");
    expect(await follower.ended).toBe(isWindows ? "SIGINT" : 0);

    const sizes = filesOf(workspace).map((file) => fs.statSync(file).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(maxBytes * 1.05);
    expect(sizes.length).toBeGreaterThan(5);

    // There a folder cannot be removed while a file in it is open.
    if (isWindows) return;
    fs.rmSync(folderOf(workspace), { recursive: true });
    await expect
      .poll(async () => (await clients[1].call("s__pid"), fs.existsSync(folderOf(workspace))))
      .toBe(true);
  },
);

test("thousands of writers that each write once stay within the size, and the newest calls are kept", () => {
  const workspace = new Workspace();
  for (let n = 0; n < 2000; n++) {
    const writer = new SegmentWriter(folderOf(workspace));
    const call = { v: 1, id: `${n}`, at: Date.now(), session: "cli", tool: "s.echo" };
    writer.append(JSON.stringify({ ...call, delivery: "completed", ms: 1 }), 65_536);
    writer.close();
  }
  const sizes = filesOf(workspace).map((file) => fs.statSync(file).size);
  expect(sizes.length).toBeLessThanOrEqual(8);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(65_536);
  const history = new History(folderOf(workspace), {
    sinceMs: 0,
    concerns: () => true,
    endedAs: () => true,
  });
  expect(history.newest(400).map(({ id }) => Number(id))).toEqual(
    Array.from({ length: 400 }, (_, n) => 1600 + n),
  );
});

test("of calls that come together, each is in the journal before its server has it, and before its answer", async () => {
  const workspace = Workspace.with({ s: {} });
  const client = await workspace.serve();
  await client.call("s__echo");
  const recorded = (part) => count(fs.readFileSync(filesOf(workspace)[0], "utf8"), part) - 1;
  let answered = 0;
  const call = async () => {
    await client.call("s__echo");
    expect(recorded('"completed"')).toBeGreaterThanOrEqual(++answered);
  };
  await Promise.all(Array.from({ length: 200 }, call));

  for (let sent = 0; sent < 200; sent++) client.call("s__hang").catch(() => {});
  await expect.poll(() => workspace.ledger("call").length).toBeGreaterThan(201);
  client.child.kill("SIGKILL");
  await client.child.ended;
  expect(recorded('"owner"')).toBeGreaterThanOrEqual(workspace.ledger("call").length - 1);
});

test("records that waited for room do not hide the newer ones before them", async () => {
  const workspace = new Workspace();
  const waited = { tool: "s.old", at: Date.now() - 3_600_000, late: true };
  writeCalls(workspace, [{ tool: "s.new" }, ...Array.from({ length: 2000 }, () => waited)]);
  expect(brief(await workspace.json("calls --since 10m"))).toEqual(["s.new completed"]);
});

test("a call that is cancelled while it waits for the journal is not sent, and says so", async () => {
  const workspace = Workspace.with({ s: {} });
  const client = await workspace.serve();
  // A call that is alone does not wait.
  void client.call("s__wait", { ms: 60_000 });
  await client.call("s__echo");
  const messages = [
    { id: "both", method: "tools/call", params: { name: "s__hang" } },
    { method: "notifications/cancelled", params: { requestId: "both" } },
  ];
  client.child.stdin.write(
    messages.map((each) => `${JSON.stringify({ jsonrpc: "2.0", ...each })}\n`).join(""),
  );
  await client.call("s__echo");
  expect(brief(await workspace.json("calls"))[2]).toBe("s.hang not-sent");
  expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual(["wait", "echo", "echo"]);
});

test("the newest calls are those of a whole reading, and only the journal's end is read for them", () => {
  const folder = folderOf(new Workspace());
  const beganMs = Date.now() - 100_000;
  // Calls overlap, a few outlast thousands of others, and some lines are longer than the first piece read.
  const lines = Array.from({ length: 10_000 }, (_, n) => {
    const call = { v: 1, id: `a-${n}`, at: beganMs + n, session: "cli", tool: `s.t${n % 100}` };
    const ms = Math.min(n % 997 === 0 ? 4000 : n % 7, 10_000 - n);
    const result = n % 1499 === 0 ? "é".repeat(40_000) : undefined;
    return [
      [n, { ...call, owner: "gone" }],
      [n + ms, { ...call, delivery: "completed", ms, result }],
    ].slice(0, n % 501 === 0 ? 1 : 2);
  });
  const writer = new SegmentWriter(folder);
  for (const [, record] of lines.flat().toSorted(([a], [b]) => a - b))
    writer.append(JSON.stringify(record), 2 ** 23);
  writer.close();

  let looked = 0;
  const open = (tool, sinceMs = 0) =>
    new History(folder, {
      sinceMs,
      concerns: (record) => (looked++, record.tool.startsWith(tool)),
      endedAs: () => true,
    });
  for (const query of [["s."], ["s.t97"], ["s.", beganMs + 5000]]) {
    const all = open(...query).latest();
    for (const newest of [1, 50, 3000, 20_000])
      expect(open(...query).newest(newest)).toEqual(all.slice(-newest));
  }
  looked = 0;
  expect(open("s.").newest(50)).toHaveLength(50);
  expect(looked).toBeLessThan(2000);
});

test("with a shared server each client's configuration decides, each call is recorded once, and each is told if nothing can be written", async () => {
  const workspace = Workspace.sharing({ s: {} }, { journal: { arguments: true } }).withDaemon();
  const quiet = workspace.path("quiet.json");
  const mcpServers = { s: workspace.fixture("s") };
  fs.writeFileSync(quiet, JSON.stringify({ mcpServers, journal: { enabled: false } }));
  fs.mkdirSync(workspace.path("home/state"), { recursive: true, mode: 0o700 });
  fs.writeFileSync(folderOf(workspace), "a file, where the folder should be");

  const client = await workspace.serve();
  await client.call("s__echo", { by: "agent" });
  await expect.poll(() => client.child.errorText).toContain("cannot be written");
  const [told, untold] = await Promise.all([
    workspace.run("call s.echo by=command"),
    workspace.run(`call s.pid --config ${quiet}`),
  ]);
  expect(told).toMatchObject({ code: 0, stderr: expect.stringContaining("cannot be written") });
  expect(untold).toMatchObject({ code: 0, stderr: "" });

  fs.rmSync(folderOf(workspace));
  void client.call("s__hang");
  await expect.poll(() => workspace.ledger("call").at(-1).tool).toBe("hang");
  await workspace.run("daemon stop");
  await expect
    .poll(() => workspace.json("calls"))
    .toMatchObject([
      { arguments: { by: "agent" }, delivery: "completed" },
      { arguments: { by: "command" }, session: "cli" },
      { tool: "s.hang", delivery: "unknown", reason: "Interrupted" },
    ]);
});

test.skipIf(isWine)(
  "over HTTP, arguments and results are stored on request, bounded, and without what is typed",
  async () => {
    const workspace = Workspace.with(
      { s: {}, browser: {} },
      { journal: { arguments: true, results: true } },
    );
    const { client } = await agent(workspace, "modern", await overHttp(workspace));
    const call = (name, args) => client.callTool({ name, arguments: args });
    const image = { type: "image", mimeType: "image/png", data: "QUJD".repeat(1000) };
    await call("s__echo", { issueKey: "ABC-123", login: { password: "open sesame" } });
    await call("s__fill", { bytes: 1_000_000, many: Array.from({ length: 100_000 }, () => []) });
    await call("s__give", { result: { content: [image] } });
    await call("browser__echo", { steps: [{ text: "tr0ub" }, { key: "4" }, { key: "Enter" }] });

    const [named, large, binary, typed] = await workspace.json("calls");
    expect(named.arguments).toEqual({ issueKey: "ABC-123", login: { password: "[secret]" } });
    expect(JSON.parse(named.result.content[0].text)).toEqual(named.arguments);
    expect(large.result.content[0].text).toMatch(/^x{8000,8192}… \(\d+ more characters\)$/);
    expect(binary.result.content).toEqual([{ ...image, data: "[4000 characters of base64]" }]);
    expect(typed.arguments.steps).toEqual([
      { text: "[typed]" },
      { key: "[typed]" },
      { key: "Enter" },
    ]);
    const stored = fs.readFileSync(filesOf(workspace)[0], "utf8");
    expect(stored).not.toMatch(/tr0ub|sesame/);
    expect(stored.length).toBeLessThan(20_000);
  },
);
