import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import v8 from "node:v8";
import vm from "node:vm";
import * as Current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Effect, Layer, Schema, Supervisor } from "effect";
import { TestClock } from "effect/testing";
import { expect, onTestFinished, test } from "vitest";
import {
  defineCapability,
  defineTool,
  mcpServer,
  sessionResource,
  Timing,
} from "../../src/index.ts";
import { listen } from "../../src/services/gateway/http/HttpServer.ts";
import * as HttpSessions from "../../src/services/gateway/http/HttpSessions.ts";
import { Tokens } from "../../src/services/access/Tokens.ts";
import { Runtime } from "../../src/services/runtime/Runtime.ts";
import { agent as connect, FORM, overHttp } from "../support/Agent.ts";
import { watchFibers } from "../support/Fibers.mjs";
import { inProject, Workspace } from "../support/Workspace.ts";

const TOKEN = "a-token-for-tests";

/** Gives a function that sends one request, and answers with its status, headers and body. */
const sender =
  (url, token = TOKEN) =>
  async (message, { path, method = "POST", signal, ...headers } = {}) => {
    const all = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      ...headers,
    };
    const sent = request(new URL(path ?? "", url), { method, headers: all, signal, agent: false });
    sent.end(
      typeof message === "object" ? JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) : message,
    );
    const [response] = await once(sent, "response");
    const body = await text(response);
    return {
      status: response.statusCode,
      headers: response.headers,
      ...(body.startsWith("{") && JSON.parse(body)),
      http: response.statusCode,
    };
  };

const serveHttp = async (
  workspace,
  { args = ["serve", "--http", "--port", "0"], token = TOKEN, ...options } = {},
) => {
  workspace.env.BELAY_TOKEN = token;
  const child = workspace.spawn(args, options);
  let printed = "";
  child.stdout.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed).toContain("tools/list");
  const [url] = /http:\S+/.exec(printed);
  return { child, url, printed, send: sender(url) };
};

const call = (name, args) => ({ method: "tools/call", params: { name, arguments: args } });
const named = (name) => ({ "belay-session": name });
const INITIALIZE = { method: "initialize", params: { protocolVersion: "2025-06-18" } };

test.each([
  ["SDK 1", Client, StreamableHTTPClientTransport],
  ["SDK 2", Current.Client, Current.StreamableHTTPClientTransport],
])(
  "the client of %s calls, hears progress and changes, cancels, and ends its session",
  async (sdk, SdkClient, Transport) => {
    const workspace = Workspace.with({ s: { entry: { isolation: "session" } } });
    const { url } = await serveHttp(workspace);
    const transport = new Transport(new URL(url), {
      requestInit: { headers: { authorization: `Bearer ${TOKEN}` } },
    });
    const client = new SdkClient({ name: "test", version: "1" });
    const notified = [];
    client.fallbackNotificationHandler = async ({ method }) => notified.push(method);
    onTestFinished(() => client.close());
    await client.connect(transport);
    const use = (name, args, options) =>
      client.callTool({ name, arguments: args }, ...(sdk === "SDK 1" ? [undefined] : []), options);

    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("s__echo");
    const progress = [];
    expect(
      (
        await use(
          "s__progress",
          { label: "é" },
          { onprogress: (update) => progress.push(update.progress) },
        )
      ).content[0].text,
    ).toBe("é");
    expect(progress).toEqual([1, 2]);
    await use("s__grow", {});
    await expect.poll(() => notified).toContain("notifications/tools/list_changed");

    const cancelling = new AbortController();
    const hanging = use("s__hang", {}, { signal: cancelling.signal }).catch(() => "cancelled");
    await expect.poll(() => workspace.ledger("call")).toHaveLength(3);
    cancelling.abort();
    expect(await hanging).toBe("cancelled");
    await expect.poll(() => workspace.ledger("cancelled")).toHaveLength(1);
    await transport.terminateSession();
    await expect.poll(() => workspace.survivors()).toEqual([]);
  },
);

test("a request that is unauthorized, foreign or malformed is turned away, and runs nothing", async () => {
  const workspace = Workspace.with({ s: {} }, { limits: { argumentBytes: 1000 } });
  const { url, send } = await serveHttp(workspace, {
    args: ["serve", "--http", "--port", "0", "--allow-host", "mine.test"],
  });
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const cases = [
    [{ authorization: "" }, 401],
    [{ authorization: "Bearer wrong" }, 401],
    [{ host: "rebound.test" }, 403],
    [{ host: "localhost.rebound.test" }, 403],
    [{ origin: "http://other.test" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "null" }, 403],
    [{ "content-type": "text/plain" }, 415],
    [{ "mcp-protocol-version": "1999-01-01" }, 400],
    [{ method: "PUT" }, 405],
    [{ path: "/elsewhere" }, 404],
  ];
  for (const [headers, status] of cases)
    expect([headers, (await send(call("s__echo"), { ...named("x"), ...headers })).http]).toEqual([
      headers,
      status,
    ]);
  expect((await send(call("s__echo"))).http).toBe(400);
  expect((await send(call("s__echo"), { "mcp-session-id": "made-up" })).http).toBe(404);
  expect(await send("{", named("x"))).toMatchObject({ http: 400, error: { code: -32700 } });
  for (const body of ["[]", '{"jsonrpc":"2.0","id":{},"method":"ping"}', '{"jsonrpc":"2.0"}']) {
    expect(await send(body, named("x"))).toMatchObject({ http: 400, error: { code: -32600 } });
  }
  expect(await send(call("s__echo", { text: "x".repeat(10_000) }), named("x"))).toMatchObject({
    http: 413,
    error: { message: expect.stringContaining("argumentBytes") },
  });
  expect(workspace.ledger("started")).toEqual([]);

  expect(
    await send(undefined, { method: "GET", path: "/health", authorization: "" }),
  ).toMatchObject({ http: 200, status: "ok" });
  expect(
    (await send(call("s__echo"), { ...named("x"), host: "mine.test", origin: "https://mine.test" }))
      .result.content[0].text,
  ).toBe("{}");
});

test("tokens have roles, are stored hashed, keep their sessions apart, and fail once revoked", async () => {
  const workspace = Workspace.with({ s: { entry: { isolation: "session" } } });
  const { url, send } = await serveHttp(workspace);
  const [agent, admin] = [
    (await workspace.json("token create agent")).token,
    (await workspace.json("token create boss --role admin")).token,
  ];
  const folder = workspace.path("home/state/tokens");
  expect(readdirSync(folder).map((name) => statSync(`${folder}/${name}`).mode & 0o777)).toEqual([
    0o600, 0o600,
  ]);
  expect(
    readFileSync(`${folder}/agent.json`, "utf8") + (await workspace.run("token list")).stdout,
  ).not.toContain(agent);
  for (const line of ["token create agent", "token create ../x", "token revoke ../agent"])
    expect((await workspace.run(line)).code).toBe(2);

  const pidAs = async (token) =>
    (await sender(url, token)(call("s__pid"), named("same"))).result.content[0].text;
  expect(await pidAs(agent)).toBe(await pidAs(agent));
  expect(await pidAs(agent)).not.toBe(await pidAs(TOKEN));
  const session = { "mcp-session-id": (await send(INITIALIZE)).headers["mcp-session-id"] };
  const pingAs = async (token, headers) =>
    (await sender(url, token)({ method: "ping" }, headers)).http;
  expect([
    await pingAs(TOKEN, session),
    await pingAs(agent, session),
    await pingAs(admin, named("x")),
  ]).toEqual([200, 404, 403]);
  await workspace.run("token revoke agent");
  expect(await pingAs(agent, named("same"))).toBe(401);
});

/** A call of revision 2026-07-28 from a client of this name, as a message and its headers. */
const modernCall = (client, name, headers) => [
  {
    method: "tools/call",
    params: {
      name,
      _meta: {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { name: client, version: "1" },
      },
    },
  },
  {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": name,
    ...headers,
  },
];

test("with no handshake, a session is the token, the client's name and Belay-Session", async () => {
  const workspace = Workspace.with({ s: { entry: { isolation: "session" } } });
  const { send } = await serveHttp(workspace);
  const requests = [
    modernCall("ann", "s__pid"),
    modernCall("bob", "s__pid"),
    modernCall("ann", "s__pid", named("xy")),
    modernCall("ann", "s__pid", named("x")),
    modernCall("bob", "s__pid", named("x")),
    [call("s__pid"), named("x")],
  ];
  const pidsNow = () =>
    Promise.all(requests.map(async (sent) => Number((await send(...sent)).result.content[0].text)));
  const pids = await pidsNow();
  expect(new Set(pids).size).toBe(6);
  expect(await pidsNow()).toEqual(pids);

  const remove = async () => (await send(undefined, { method: "DELETE", ...named("x") })).http;
  expect([await remove(), await remove()]).toEqual([204, 404]);
  await expect
    .poll(() => new Set(workspace.survivors().map(({ pid }) => pid)))
    .toEqual(new Set(pids.slice(0, 3)));
});

test("two copies of a client with the printed entry have servers of their own", async () => {
  const workspace = Workspace.with({ s: { entry: { isolation: "session" } } });
  const { printed } = await serveHttp(workspace);
  const entry = /\{"mcpServers.*/.exec(printed)[0].replace("${BELAY_TOKEN}", TOKEN);
  const { url, headers } = JSON.parse(entry).mcpServers.belay;
  expect(headers["Belay-Session"]).toMatch(/^auto-\w+$/);
  const begin = async () => {
    const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
    const client = new Client({ name: "same", version: "1" });
    onTestFinished(() => client.close());
    await client.connect(transport);
    const pid = async () => (await client.callTool({ name: "s__pid" })).content[0].text;
    return { transport, pid };
  };
  const [one, other] = [await begin(), await begin()];
  const kept = await other.pid();
  expect(await one.pid()).not.toBe(kept);
  await one.transport.terminateSession();
  await expect.poll(() => workspace.survivors().map(({ pid }) => String(pid))).toEqual([kept]);
  expect(await other.pid()).toBe(kept);
});

test("requests with one id get their own answers, and a client that goes has its call cancelled", async () => {
  const workspace = Workspace.with({ s: {} });
  const { send } = await serveHttp(workspace);
  const answers = await Promise.all([
    send(call("s__wait", { ms: 200 }), named("x")),
    send(call("s__echo"), named("x")),
  ]);
  expect(answers.map(({ id, result }) => [id, result.content[0].text])).toEqual([
    [1, "waited"],
    [1, "{}"],
  ]);
  const leaving = new AbortController();
  send(call("s__hang"), { ...named("x"), signal: leaving.signal }).catch(() => {});
  await expect.poll(() => workspace.ledger("call")).toHaveLength(3);
  leaving.abort();
  await expect.poll(() => workspace.ledger("cancelled")).toHaveLength(1);
});

test("on SIGTERM it takes nothing new, lets a running call finish, and leaves nothing", async () => {
  const workspace = Workspace.with({ s: {} });
  const { child, send } = await serveHttp(workspace);
  const running = send(call("s__wait", { ms: 3000 }), named("x"));
  await expect.poll(() => workspace.ledger("call")).toHaveLength(1);
  child.kill("SIGTERM");
  await expect
    .poll(async () => (await send(undefined, { method: "GET", path: "/health" })).status)
    .toBe("draining");
  expect((await send(call("s__echo"), named("x"))).http).toBe(503);
  expect((await running).result.content[0].text).toBe("waited");
  expect([await child.ended, workspace.survivors(), workspace.ledger("call").length]).toEqual([
    0,
    [],
    1,
  ]);
});

test("while it drains, a running call still gets its client's answer", async () => {
  const workspace = Workspace.with({ s: { era: "legacy" } });
  const { child, url, headers } = await overHttp(workspace);
  const ann = await connect(workspace, "legacy", { url, headers });
  ann.client.setRequestHandler(FORM.method, async () => {
    child.kill("SIGTERM");
    await expect.poll(async () => (await fetch(new URL("/health", url))).status).toBe(503);
    return { action: "decline" };
  });
  expect(await ann.use("s__ask", FORM)).toEqual([{ result: { action: "decline" } }]);
});

test("the server's own script keeps one token, prints it to no log, and refuses a port in use", async () => {
  const workspace = Workspace.with({ s: {} });
  const { url, printed } = await serveHttp(workspace, {
    args: ["--port", "0"],
    token: "",
    command: [process.execPath, inProject("dist/server.js")],
  });
  const { token } = await workspace.json("token show");
  expect(printed).not.toContain(token);
  expect(printed).toContain("token show");
  expect(
    (await sender(url, token)({ method: "tools/list" }, named("try"))).result.tools,
  ).not.toEqual([]);
  expect(await workspace.run(`serve --http --port ${new URL(url).port}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Choose another --port"),
  });
  expect((await workspace.run(["serve", "--http", "--host", ""])).code).toBe(2);
});

test("100 sessions that are abandoned leave no process, fiber or memory when their leases end", async () => {
  v8.setFlagsFromString("--expose-gc");
  const collect = vm.runInNewContext("gc");
  const heapMebibytes = () => (collect(), process.memoryUsage().heapUsed / 2 ** 20);
  let held = 0;
  // Half a mebibyte on the heap for each session, so that keeping them would show.
  const resource = sessionResource("r", () =>
    Effect.acquireRelease(
      Effect.sync(() => (held++, Array.from({ length: 2 ** 16 }, Math.random))),
      () => Effect.sync(() => held--),
    ),
  );
  const hold = defineTool({
    name: "hold",
    description: "",
    input: Schema.Struct({}),
    handler: (_, { use }) => Effect.asVoid(use(resource)),
  });
  const workspace = new Workspace();
  const { fibers, supervisor } = watchFibers();
  const layers = Layer.mergeAll(
    Timing.layer({ lease: "1 minute" }),
    TestClock.layer(),
    Supervisor.layer(supervisor),
  );
  await Effect.gen(function* () {
    const own = mcpServer({ name: "s", ...workspace.fixture("s"), isolation: "session" });
    const view = yield* (yield* Runtime).open({
      capabilities: [defineCapability({ name: "c", tools: [hold] }), own],
    });
    const tokens = new Tokens(workspace.folder, TOKEN);
    const { address } = yield* listen({
      view,
      sessions: yield* HttpSessions.make("/"),
      host: "127.0.0.1",
      port: 0,
      allowedHosts: [],
      tokens,
    });
    const run = Effect.runPromiseWith(yield* Effect.context());
    yield* Effect.promise(async () => {
      const send = sender(`http://127.0.0.1:${address.port}/mcp`);
      const begin = async (_, index) => {
        const session = { "mcp-session-id": (await send(INITIALIZE)).headers["mcp-session-id"] };
        for (const tool of index % 10 === 0 ? ["c__hold", "s__pid"] : ["c__hold"])
          expect((await send(call(tool), session)).result.isError).toBeUndefined();
        return session;
      };
      const left = async (seconds) => {
        await run(TestClock.adjust(`${seconds} seconds`));
        return [held, workspace.survivors().length];
      };
      await begin(undefined, 0);
      await expect.poll(() => left(61)).toEqual([0, 0]);
      await left(61);
      const before = { heap: heapMebibytes(), fibers: fibers.size };

      const [session] = await Promise.all(Array.from({ length: 100 }, begin));
      expect(await left(59)).toEqual([100, 10]);
      expect(heapMebibytes() - before.heap).toBeGreaterThan(40);
      await expect.poll(() => left(2)).toEqual([0, 0]);
      expect((await send({ method: "ping" }, session)).http).toBe(404);
      // The first server may still have been closing when they were counted.
      await expect
        .poll(async () => (await left(1), fibers.size))
        .toBeLessThanOrEqual(before.fibers);
      expect(heapMebibytes() - before.heap).toBeLessThan(5);
    });
  }).pipe(
    Effect.scoped,
    Effect.provide(Layer.provideMerge(Runtime.layer, layers)),
    Effect.runPromise,
  );
});

test("a session that expired at a node, and comes back from another, is told of all that it lost", async () => {
  const workspace = new Workspace();
  const layers = Layer.merge(Timing.layer({ lease: "1 minute", batch: 0 }), TestClock.layer());
  let move;
  await Effect.gen(function* () {
    const capabilities = ["s", "t"].map((name) => mcpServer({ name, ...workspace.fixture(name) }));
    const sessions = yield* HttpSessions.make("/");
    const server = yield* listen({
      view: yield* (yield* Runtime).open({ capabilities }),
      sessions,
      host: "127.0.0.1",
      port: 0,
      allowedHosts: [],
      tokens: new Tokens(workspace.folder, TOKEN),
      front: () => ({ route: (...asked) => server.answerHere(...asked, { move }) }),
    });
    const send = sender(`http://127.0.0.1:${server.address.port}/mcp`);
    const reasonOf = (tool) =>
      Effect.promise(async () => {
        const { result } = await send(call(tool), named("one"));
        return result._meta?.["belay/outcome"].reason ?? "none";
      });
    expect(yield* reasonOf("s__pid")).toBe("none");
    while (sessions.count() > 0) yield* TestClock.adjust("61 seconds");
    move = "another claim";
    expect([yield* reasonOf("t__pid"), yield* reasonOf("t__pid")]).toEqual(["StateLost", "none"]);
  }).pipe(
    Effect.scoped,
    Effect.provide(Layer.provideMerge(Runtime.layer, layers)),
    Effect.runPromise,
  );
});
