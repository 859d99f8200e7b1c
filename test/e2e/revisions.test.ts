import { setTimeout as sleep } from "node:timers/promises";
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { agent, declaring, FORM, overHttp, rawModern } from "../support/Agent.ts";
import {
  answerTo,
  asEvent,
  httpFixture,
  openEvents,
  sendJson,
  withRemote,
} from "../support/HttpFixture.ts";
import { inProject, Workspace } from "../support/Workspace.ts";

const methodsHeard = (workspace, type) => workspace.ledger(type).map(({ method }) => method);

test.each([
  ["exit", 2],
  ["ignore", 1],
  ["reject", 1],
])(
  "an older server that meets server/discover with %s is used, and not probed again",
  async (onUnknown, starts) => {
    const workspace = Workspace.with({ s: { onUnknown } });
    expect(await workspace.run("call s.echo")).toEqual({ code: 0, stdout: "{}\n", stderr: "" });
    expect(workspace.ledger("started")).toHaveLength(starts);
    expect((await workspace.run("call s.echo")).code).toBe(0);
    expect(workspace.ledger("started")).toHaveLength(starts + 1);
    expect(methodsHeard(workspace, "unknown")).toEqual(["server/discover"]);
    expect(workspace.survivors()).toEqual([]);
  },
);

test("a modern server that is slow to start is not taken for an older one", async () => {
  const workspace = Workspace.with({ s: { era: "modern", startMs: 1300 } });
  const handshakes = () =>
    methodsHeard(workspace, "heard").filter((method) => /discover|initialize/.test(method));
  expect((await workspace.run("call s.about")).code).toBe(0);
  expect(handshakes()).toEqual(["server/discover", "initialize"]);
  expect((await workspace.run("call s.about")).code).toBe(0);
  expect(handshakes().slice(2)).toEqual(["server/discover"]);
});

test("a slow server of both eras, which takes both handshakes, gets its client's roots", async () => {
  const args = [inProject("test/fixtures/dual.mjs"), "1100"];
  const workspace = new Workspace().configure({
    mcpServers: { d: { command: process.execPath, args, roots: true } },
  });
  const ann = await agent(workspace, "legacy", { roots: ["file:///a"] });
  expect((await ann.use("d__roots")).roots).toEqual([{ uri: "file:///a" }]);
});

test("a server that is remembered as modern, and no longer is, has its roots for the first call", async () => {
  const workspace = Workspace.with({ s: { era: "modern", entry: { roots: true } } });
  await workspace.run("list s");
  writeFileSync(workspace.path("ledger.downgraded"), "");
  const ann = await agent(workspace, "legacy", { roots: ["file:///a"] });
  expect((await ann.use("s__about")).roots).toEqual([{ uri: "file:///a" }]);
});

test("a remote server that is slow to answer server/discover is waited for", async () => {
  const order = [];
  const server = await httpFixture({
    intercept: async ({ method }) => {
      if (method === "server/discover") await sleep(1300);
      order.push(method);
    },
  });
  expect((await withRemote({ url: server.url }).run("call r.echo")).code).toBe(0);
  expect(order.slice(0, 2)).toEqual(["server/discover", "initialize"]);
});

test("a revision can be pinned, and a server that lacks it says so", async () => {
  const workspace = Workspace.with({
    old: { era: "legacy", entry: { revision: "2025-03-26", isolation: "shared", roots: false } },
    new: { era: "modern", entry: { revision: "2025-11-25" } },
  });
  expect(JSON.parse((await workspace.run("call old.about")).stdout).declared).toEqual({
    sampling: {},
    extensions: { "io.modelcontextprotocol/ui": expect.anything() },
  });
  expect(await workspace.run("call new.about")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("it answered initialize with error -32601"),
  });
  expect(methodsHeard(workspace, "heard")).not.toContain("server/discover");
});

test("each client gets results in a form that its revision has", async () => {
  const workspace = Workspace.with({ s: { era: "modern" }, old: { era: "legacy" } });
  const audio = { type: "audio", data: "AAAA", mimeType: "audio/wav" };
  const link = { type: "resource_link", uri: "note://a", name: "a", annotations: { priority: 1 } };
  const given = { content: [audio, link], structuredContent: [1, 2] };
  const params = { name: "s__give", arguments: { result: given } };
  const resultIn = async (revision) =>
    (await (await workspace.serve({ revision })).request("tools/call", params)).result;

  const structuredContent = { result: [1, 2] };
  const asText = {
    type: "text",
    text: 'Resource link: {"uri":"note://a","name":"a"}',
    annotations: { priority: 1 },
  };
  const asResource = {
    type: "resource",
    resource: { uri: "belay:audio", mimeType: "audio/wav", blob: "AAAA" },
  };
  expect(await resultIn("2025-06-18")).toEqual({ content: [audio, link], structuredContent });
  expect(await resultIn("2025-03-26")).toEqual({ content: [audio, asText], structuredContent });
  expect(await resultIn("2024-11-05")).toEqual({
    content: [asResource, asText],
    structuredContent,
  });

  const modern = rawModern(workspace);
  const bare = { result: { content: [], structuredContent: null } };
  expect((await modern.request("tools/call", { ...params, arguments: bare })).result).toEqual({
    content: [],
  });
  expect((await modern.ask("tools/call", params)).result).toEqual({
    ...given,
    resultType: "complete",
    _meta: { "io.modelcontextprotocol/serverInfo": { name: "belay", version: expect.any(String) } },
  });
  const uri = "belay://old/note://a";
  expect((await modern.ask("resources/read", { uri })).error).toEqual({
    code: -32602,
    message: "Gone",
    data: { uri },
  });
  const task = await modern.ask("tools/call", {
    name: "s__give",
    arguments: { result: { resultType: "task" } },
  });
  expect(task.result._meta["belay/outcome"]).toEqual({
    delivery: "unknown",
    reason: "InvalidResult",
  });
});

test("a modern client on stdio is refused what its revision lacks, and its listening ends with its input", async () => {
  const client = rawModern(Workspace.with({}));
  const codeOf = async (method, params) => (await client.ask(method, params)).error?.code;
  expect(await codeOf("ping")).toBe(-32601);
  expect(await codeOf("initialize")).toBe(-32601);
  expect(
    await codeOf("subscriptions/listen", { notifications: { resourceSubscriptions: "a" } }),
  ).toBe(-32602);
  expect(await codeOf("tools/list", { _meta: declaring(null) })).toBe(-32602);
  expect(
    await codeOf("tools/list", {
      _meta: declaring({}, { "io.modelcontextprotocol/protocolVersion": "2099-01-01" }),
    }),
  ).toBe(-32022);

  const listening = client.ask("subscriptions/listen", {
    notifications: { toolsListChanged: true, resourceSubscriptions: ["no://such"] },
  });
  await expect.poll(() => client.others).toHaveLength(1);
  const _meta = { "io.modelcontextprotocol/subscriptionId": client.lastId };
  expect(client.others[0].params).toEqual({ notifications: { toolsListChanged: true }, _meta });
  client.child.stdin.end();
  expect((await listening).result).toMatchObject({ resultType: "complete", _meta });
});

test("one belay uses another over HTTP in revision 2026-07-28, with arguments in headers", async () => {
  const properties = { region: { type: "string", "x-mcp-header": "Region" } };
  const tools = [{ name: "where", inputSchema: { type: "object", properties } }];
  const inner = Workspace.with({ s: { era: "legacy" }, h: { lists: { tools } } });
  const { url, headers } = await overHttp(inner);
  const ann = await agent(withRemote({ url, headers }), "legacy");

  expect(await ann.use("r__s__ask", FORM)).toMatchObject([
    { result: { content: { name: "ann" } } },
  ]);
  const { content } = await ann.client.callTool({
    name: "r__h__where",
    arguments: { region: " Zürich\n" },
  });
  expect(content[0].text).toBe('h where {"region":" Zürich\\n"}');
  await ann.subscribe("note://a");
  await ann.use("r__s__touch", { uri: "note://a" });
  await expect.poll(() => ann.heard("resources/updated")).toHaveLength(1);

  const stop = new AbortController();
  ann.client.callTool({ name: "r__s__hang" }, { signal: stop.signal }).catch(() => {});
  await expect.poll(() => inner.ledger("call").at(-1).tool).toBe("hang");
  stop.abort();
  await expect.poll(() => methodsHeard(inner, "heard")).toContain("notifications/cancelled");

  const post = (region) =>
    fetch(url, {
      method: "POST",
      headers: {
        ...headers,
        "content-type": "application/json",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "h__where",
        "mcp-param-region": region,
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 7,
        method: "tools/call",
        params: { name: "h__where", arguments: { region: "eu" }, _meta: declaring() },
      }),
    });
  expect((await post("eu")).status).toBe(200);
  const refused = await post("us");
  expect([refused.status, await refused.json()]).toMatchObject([
    400,
    { id: 7, error: { code: -32020 } },
  ]);
  expect(inner.ledger("call").filter(({ tool }) => tool === "where")).toHaveLength(2);
});

test("a remote legacy server's question goes to the call in whose reply it came", async () => {
  const open = new Map();
  const server = await httpFixture({
    tools: {
      // Neither is asked until both calls are in flight.
      ask: ({ id, response }) => {
        open.set(`q${id}`, { id, response: openEvents(response) });
        for (const [question, call] of open.size === 2 ? open : [])
          call.response.write(asEvent({ id: question, ...FORM }));
      },
    },
    intercept: ({ id, result }) => {
      const call = result && open.get(id);
      call?.response.end(asEvent(answerTo(call.id, JSON.stringify(result.content.name))));
    },
  });
  const workspace = withRemote({ url: server.url, isolation: "shared" });
  const served = await overHttp(workspace);
  const agents = await Promise.all(
    ["ann", "bob"].map((name) => agent(workspace, "legacy", { name, ...served })),
  );
  expect(await Promise.all(agents.map(({ use }) => use("r__ask")))).toEqual(["ann", "bob"]);
});

test("a remote server that has dropped the older revisions is followed", async () => {
  let isModern = false;
  const server = await httpFixture({
    intercept: ({ id, method, response }) => {
      if (!isModern) return false;
      const error = { code: -32022, message: "Too old", data: { supported: ["2026-07-28"] } };
      const result = {
        resultType: "complete",
        supportedVersions: ["2026-07-28"],
        capabilities: {},
        tools: [{ name: "echo" }],
        content: [],
      };
      return method === "initialize"
        ? sendJson(response, 400, { jsonrpc: "2.0", id, error })
        : sendJson(response, 200, { jsonrpc: "2.0", id, result });
    },
  });
  const workspace = withRemote({ url: server.url });
  expect((await workspace.run("call r.echo")).stdout).toBe("echo\n");
  isModern = true;
  expect(await workspace.run("call r.echo")).toMatchObject({ code: 0, stderr: "" });
  expect(server.heard("tools/call").at(-1).headers).toMatchObject({
    "mcp-protocol-version": "2026-07-28",
    "mcp-name": "echo",
  });
});

test("a level or a subscription that a remote server never answers keeps no lost session open", async () => {
  const server = await httpFixture({
    intercept: ({ id, method, response, sessions }) => {
      const capabilities = { tools: {}, logging: {}, resources: { subscribe: true } };
      const answer = (result, headers) =>
        sendJson(response, 200, { jsonrpc: "2.0", id, result }, headers);
      if (method === "resources/list") return answer({ resources: [{ uri: "x://1", name: "1" }] });
      if (method !== "initialize") return /setLevel|\/subscribe/.test(method);
      sessions.add("one");
      return answer({ protocolVersion: "2025-11-25", capabilities }, { "mcp-session-id": "one" });
    },
  });
  const client = await withRemote({ url: server.url, callTimeoutMs: 3000 }).serve();
  await client.request("logging/setLevel", { level: "info" });
  client.send({ id: "s", method: "resources/subscribe", params: { uri: "x://1" } });
  await expect.poll(() => server.heard("resources/subscribe")).toHaveLength(1);
  client.send({ method: "notifications/cancelled", params: { requestId: "s" } });
  await expect.poll(() => server.heard("resources/unsubscribe")).toHaveLength(1);
  server.sessions.clear();
  expect((await client.call("r__echo")).outcome.delivery).toBe("unknown");
  expect((await client.call("r__echo")).text).toBe("echo");
});
