import { expect, test } from "vitest";
import {
  agent,
  ASK,
  named,
  declaring,
  ERAS,
  FORM,
  pair,
  PAIRINGS,
  rawModern,
  SAMPLE,
} from "../support/Agent.ts";
import { killDaemon, Workspace } from "../support/Workspace.ts";

const LEVEL = "io.modelcontextprotocol/logLevel";

test.each(PAIRINGS)(
  "a %s client and a %s server have all of MCP between them, through the daemon",
  async (client, era) => {
    const workspace = Workspace.with({
      t: { era, instructions: "Mind the gap." },
      s: { era, instructions: "Ask first.", entry: { roots: true } },
    }).withDaemon();
    // Listed beforehand, so that a slow machine cannot outlast the handshake's wait.
    await Promise.all([workspace.run("list s"), workspace.run("list t")]);
    const ann = await agent(workspace, client, { roots: ["file:///a"] });
    expect(ann.client.getInstructions()).toBe(
      '# Server "t" (its tools\' names begin with t__)\n\nMind the gap.\n\n' +
        '# Server "s" (its tools\' names begin with s__)\n\nAsk first.',
    );

    expect(await ann.use(ASK, { ...FORM, times: 2 })).toEqual([named("ann"), named("ann")]);
    // A legacy server runs the call once. A modern one asks for each further round.
    expect(workspace.ledger("call")).toHaveLength(era === "legacy" ? 1 : 3);
    expect(await ann.use(ASK, SAMPLE)).toMatchObject([{ result: { content: { text: "ann" } } }]);
    expect(await ann.use(ASK, { method: "roots/list" })).toEqual([
      { result: { roots: [{ uri: "file:///a" }] } },
    ]);

    const complete = async (ref) =>
      (await ann.client.complete({ ref, argument: { name: "name", value: "x" } })).completion
        .values;
    expect(await complete({ type: "ref/prompt", name: "s__greet" })).toEqual(["s greet x"]);
    expect(await complete({ type: "ref/resource", uri: "note://{name}" })).toEqual([
      "t note://{name} x",
    ]);
    expect(await complete({ type: "ref/resource", uri: "belay://s/note://{name}" })).toEqual([
      "s note://{name} x",
    ]);

    if (client === "legacy") await ann.client.setLoggingLevel("warning");
    await ann.use(
      "s__log",
      { levels: ["info", "error"] },
      client === "modern" ? { [LEVEL]: "warning" } : undefined,
    );
    expect(ann.heard("message")).toEqual([{ level: "error", logger: "s/db", data: "error" }]);

    await ann.subscribe("belay://s/note://a");
    await ann.use("s__touch", { uri: "note://a" });
    await expect
      .poll(() => ann.heard("resources/updated"))
      .toMatchObject([{ uri: "belay://s/note://a" }]);

    await ann.client.listTools();
    if (client === "modern") await ann.client.listen({ toolsListChanged: true });
    await ann.use("t__grow");
    await expect.poll(() => ann.heard("tools/list_changed")).toHaveLength(1);
    expect(await ann.use("t__grown")).toBe("grown");

    // What belongs to one hop stays there.
    const { _meta } = await ann.use("t__about", {}, { trace: "abc" });
    expect(_meta.trace).toBe("abc");
    expect(_meta["io.modelcontextprotocol/clientInfo"]?.name).toBe(
      era === "modern" ? "ann" : undefined,
    );
  },
);

test.each(PAIRINGS)(
  "of two %s clients of a shared %s server, only the caller is asked and told",
  async (client, era) => {
    const workspace = Workspace.sharing({ s: { era } });
    const [ann, bob] = await pair(workspace, client);
    expect(await ann.use(ASK, FORM)).toEqual([named("ann")]);
    expect(await bob.use(ASK, SAMPLE)).toMatchObject([{ result: { content: { text: "bob" } } }]);
    await bob.use(
      "s__log",
      { levels: ["debug", "info"] },
      client === "modern" ? { [LEVEL]: "info" } : undefined,
    );
    expect([ann.asked, bob.asked]).toEqual([[FORM.method], [SAMPLE.method]]);
    expect([ann.heard("message").length, bob.heard("message").length]).toEqual([0, 1]);
    expect(workspace.ledger("started")).toHaveLength(1);
  },
);

test.each(ERAS)(
  "when a legacy server could mean either of two %s clients, it is told of isolation",
  async (client) => {
    const workspace = Workspace.sharing({
      s: { era: "legacy" },
      own: { era: "legacy", entry: { isolation: "session" } },
      modern: { era: "modern" },
    });
    const [ann, bob] = await pair(workspace, client);
    const stop = new AbortController();
    for (const name of ["s__hang", "own__hang", "modern__hang"])
      bob.client.callTool({ name }, { signal: stop.signal }).catch(() => {});
    await expect.poll(() => workspace.ledger("call")).toHaveLength(3);

    const refused = [{ error: { message: expect.stringContaining('"isolation": "session"') } }];
    expect(await ann.use(ASK, FORM)).toMatchObject(refused);
    await ann.use(
      "s__log",
      { levels: ["error"] },
      client === "modern" ? { [LEVEL]: "info" } : undefined,
    );
    expect([ann.asked, bob.asked, ann.heard("message"), bob.heard("message")]).toEqual([
      [],
      [],
      [],
      [],
    ]);
    expect(await ann.use("own__ask", FORM)).toEqual([named("ann")]);
    expect(await ann.use("modern__ask", FORM)).toEqual([named("ann")]);

    // The server may still be at work on a call that was cancelled.
    stop.abort();
    await expect
      .poll(() =>
        workspace.ledger("heard").filter(({ method }) => method === "notifications/cancelled"),
      )
      .toHaveLength(3);
    expect(await ann.use(ASK, FORM)).toMatchObject(refused);
    expect(bob.asked).toEqual([]);
  },
);

test("a client is asked nothing that it lacks, and a server nothing that it is not offered", async () => {
  const closed = { elicitation: false, sampling: false, roots: false };
  const workspace = Workspace.with({
    old: { era: "legacy" },
    new: { era: "modern" },
    oldClosed: { era: "legacy", entry: closed },
    newClosed: { era: "modern", entry: closed },
  });
  const [ann, bob] = await pair(workspace, "legacy", {
    ann: { roots: ["file:///a"] },
    bob: { can: {} },
  });
  const declared = async (server) => Object.keys((await ann.use(`${server}__about`)).declared);
  for (const server of ["old", "new"]) {
    expect(await declared(server)).toEqual(["elicitation", "sampling", "roots"]);
    expect(await declared(`${server}Closed`)).toEqual([]);
  }
  const page = { ...FORM, params: { mode: "url", url: "https://example.com", message: "Go" } };
  const errorOf = async (who, question) => (await who.use("old__ask", question))[0].error.message;
  expect(await errorOf(bob, FORM)).toBe("The client does not support elicitation.");
  expect(await errorOf(ann, page)).toBe("The client does not support elicitation by URL.");
  expect((await ann.use("oldClosed__ask", { method: "roots/list" }))[0].error.message).toContain(
    'set "roots": true',
  );
  expect(
    (await bob.use("old__about")).declared,
    "a server knows what its own client lacks",
  ).toEqual({});
  await expect(bob.use("new__ask", SAMPLE)).rejects.toThrow(
    /does not support sampling.*may have taken effect/,
  );
  await expect(ann.use("newClosed__ask", { method: "roots/list" })).rejects.toThrow(
    'set "roots": true',
  );
  await expect(ann.use("newClosed__ask", FORM)).rejects.toThrow('set "elicitation": true');
  expect([ann.asked, bob.asked]).toEqual([["roots/list"], []]);
});

test("roots are part of a shared legacy server's definition, and a private one hears of changes", async () => {
  const workspace = Workspace.with({
    s: { era: "legacy", entry: { isolation: "shared" } },
    own: { era: "legacy" },
  });
  const [ann, bob] = await pair(workspace, "legacy", {
    ann: { roots: ["file:///a"] },
    bob: { roots: ["file:///b"] },
  });
  const [a, b, own] = [
    await ann.use("s__about"),
    await bob.use("s__about"),
    await bob.use("own__about"),
  ];
  expect([a, b, own].map(({ roots }) => roots[0].uri)).toEqual([
    "file:///a",
    "file:///b",
    "file:///b",
  ]);
  expect(bob.asked).toEqual(["roots/list"]);

  bob.roots = ["file:///a"];
  await bob.client.sendRootsListChanged();
  expect(await bob.use("s__about")).toMatchObject({ pid: a.pid, roots: a.roots });
  expect(await bob.use("own__about")).toMatchObject({ pid: own.pid, roots: a.roots });
  // The shared one that was started only to be listed stops.
  await expect.poll(() => workspace.survivors()).toHaveLength(4);
});

test("a shared server's question is withdrawn when its call ends, and when the daemon dies", async () => {
  const workspace = Workspace.sharing({ s: { era: "legacy" } }).withDaemon();
  const client = await workspace.serve({ capabilities: { elicitation: {} } });
  const questions = () =>
    client.others.filter(({ method }) => method === FORM.method).map(({ id }) => id);
  const withdrawn = () => client.notifications("cancelled").map(({ params }) => params.requestId);
  client.send({ id: "call", method: "tools/call", params: { name: ASK, arguments: FORM } });
  await expect.poll(questions).toHaveLength(1);
  client.send({ method: "notifications/cancelled", params: { requestId: "call" } });
  await expect.poll(withdrawn).toEqual(questions());
  await expect
    .poll(() => workspace.ledger("answered"))
    .toMatchObject([{ error: { message: "The call has ended." } }]);

  const second = client.call(ASK, FORM);
  await expect.poll(questions).toHaveLength(2);
  await killDaemon(workspace);
  expect((await second).outcome.delivery).toBe("unknown");
  await expect.poll(withdrawn).toEqual(questions());

  // An answer to the dead daemon's question answers none of the next one's.
  const third = client.call(ASK, FORM);
  await expect.poll(questions).toHaveLength(3);
  for (const [index, id] of questions().entries()) client.send({ id, ...named(`answer ${index}`) });
  expect(JSON.parse((await third).text)).toEqual([named("answer 2")]);
});

test("a call that is held for a modern client's input runs once, whatever the client sends back", async () => {
  const workspace = Workspace.with({
    s: { era: "legacy" },
    brief: { era: "legacy", entry: { callTimeoutMs: 3000 } },
  });
  const client = rawModern(workspace, { elicitation: {} });
  const call = (more) => client.ask("tools/call", { name: ASK, arguments: FORM, ...more });
  const first = (await call()).result;
  expect(first).toMatchObject({ resultType: "input_required", inputRequests: { "input-1": FORM } });

  expect((await call({ name: "s__about", requestState: first.requestState })).error.code).toBe(
    -32602,
  );
  const { requestState, inputRequests } = (
    await call({ requestState: first.requestState, inputResponses: {} })
  ).result;
  expect(inputRequests).toEqual(first.inputRequests);
  const inputResponses = { "input-1": named("ann").result };
  expect(JSON.parse((await call({ requestState, inputResponses })).result.content[0].text)).toEqual(
    [named("ann")],
  );
  for (const spent of [requestState, first.requestState, "made up"]) {
    expect(
      (await call({ requestState: spent, inputResponses })).result._meta["belay/outcome"],
    ).toEqual({
      delivery: "unknown",
      reason: "InputFailed",
    });
  }
  expect((await call({ inputResponses })).result.isError).toBe(true);
  expect(workspace.ledger("call")).toHaveLength(1);

  const late = (await call({ name: "brief__ask" })).result;
  await expect.poll(() => workspace.ledger("answered")).toHaveLength(2);
  const { result } = await call({
    name: "brief__ask",
    requestState: late.requestState,
    inputResponses,
  });
  expect(result._meta["belay/outcome"]).toEqual({
    delivery: "unknown",
    reason: "DeadlineExceeded",
  });
});

test("a page to visit reaches each era in its own form", async () => {
  const workspace = Workspace.with({
    s: { era: "legacy" },
    rooted: { era: "legacy" },
    new: { era: "modern" },
  });
  const page = { mode: "url", url: "https://example.com/pay", message: "Pay" };
  const error = {
    code: -32042,
    message: "Pay first",
    data: { elicitations: [{ ...page, elicitationId: "e1" }] },
  };
  const capabilities = { elicitation: { url: {} } };

  const modern = rawModern(workspace, capabilities);
  const call = (more) => modern.ask("tools/call", { name: "s__fail", arguments: error, ...more });
  expect((await call()).result.inputRequests).toEqual({
    "page-0": { method: FORM.method, params: page },
  });
  const after = (action) => call({ inputResponses: { "page-0": { action } } });
  expect((await after("decline")).result.content[0].text).toContain("did not agree");
  expect(workspace.ledger("call")).toHaveLength(1);
  expect((await after("accept")).error.code).toBe(-32603);
  expect(workspace.ledger("call")).toHaveLength(2);

  // Roots are asked for first, and their answer is not the page's.
  const _meta = declaring({ ...capabilities, roots: {} });
  const { requestState } = (await call({ name: "rooted__fail", _meta })).result;
  const inputResponses = { "input-1": { roots: [] } };
  expect(await call({ name: "rooted__fail", _meta, requestState, inputResponses })).toMatchObject({
    result: { inputRequests: { "page-0": { params: page } } },
  });

  const legacy = await workspace.serve({ capabilities });
  expect((await legacy.call("s__fail", error)).error).toEqual(error);
  for (const elicitationId of ["somebody else's", "e1"])
    await legacy.call("s__say", {
      method: "notifications/elicitation/complete",
      params: { elicitationId },
    });
  expect(legacy.notifications("elicitation/complete")).toMatchObject([
    { params: { elicitationId: "e1" } },
  ]);
  void legacy.call("new__ask", { method: FORM.method, params: page });
  await expect
    .poll(() => legacy.others.find(({ method }) => method === FORM.method)?.params)
    .toEqual({ ...page, elicitationId: expect.any(String) });
});

test("a log, question or update that cannot be passed on costs only itself", async () => {
  const workspace = Workspace.with({ s: { era: "legacy", entry: { callTimeoutMs: 5000 } } });
  const client = await workspace.serve({ capabilities: { elicitation: {} } });
  await client.request("resources/subscribe", { uri: "note://a" });
  const deep = "[".repeat(50_000) + "]".repeat(50_000);
  for (const fields of [
    `"method":"notifications/message","params":{"level":"error","data":${deep}}`,
    `"id":"q","method":"elicitation/create","params":{"message":${deep}}`,
    '"method":"notifications/resources/updated","params":{"uri":{"toString":1}}',
    `"method":"notifications/resources/updated","params":{"uri":"note://a/${"x".repeat(10_000)}"}`,
  ])
    expect((await client.call("s__sayLine", { line: `{"jsonrpc":"2.0",${fields}}` })).text).toBe(
      '"said"',
    );
  await expect.poll(() => client.others.map(({ params }) => params)).toEqual([{ uri: "note://a" }]);
  expect(workspace.ledger("reply")).toMatchObject([
    { id: "q", error: { message: expect.stringContaining("jsonDepth") } },
  ]);
  expect(workspace.ledger("started")).toHaveLength(1);
});

test("between modern peers a question needs its capability, and no later round is called not-sent", async () => {
  const workspace = Workspace.with({ s: { era: "modern" } }, { limits: { callsPerSession: 1 } });
  const client = rawModern(workspace, { elicitation: {} });
  const call = async (more) =>
    (await client.ask("tools/call", { name: ASK, arguments: FORM, ...more })).result;
  const outcomeOf = async (more) => (await call(more))._meta["belay/outcome"];
  const inputFailed = { delivery: "unknown", reason: "InputFailed" };
  expect(await outcomeOf({ arguments: SAMPLE })).toEqual(inputFailed);

  const deep = "[".repeat(50_000) + "]".repeat(50_000);
  const params = { name: ASK, _meta: declaring({ elicitation: "deep" }) };
  const line = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "tools/call", params });
  client.send(line.replace('"deep"', deep));
  await expect
    .poll(() => client.others[0]?.result._meta["belay/outcome"].delivery)
    .toBe("not-sent");

  const { requestState } = await call();
  void call({ name: "s__hang" });
  expect((await outcomeOf()).delivery).toBe("not-sent");
  expect(await outcomeOf({ requestState, inputResponses: {} })).toEqual(inputFailed);
});
