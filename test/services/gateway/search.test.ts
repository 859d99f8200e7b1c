import { expect, test } from "vitest";
import { agent, ERAS, FORM, named, overHttp, rawModern } from "../../support/Agent.ts";
import { Workspace } from "../../support/Workspace.ts";

const SEARCHING = { toolMode: "search" };

const search = async (client, query) =>
  JSON.parse((await client.call("search_tools", { query })).text);
const names = ({ tools }) => tools.map(({ name }) => name);

test("the list and the handshake stay small, and so does an answer, whatever the catalog's size", async () => {
  const tools = Array.from({ length: 1000 }, (_, index) => ({ name: `report_${index}` }));
  const workspace = new Workspace();
  const broken = Array.from({ length: 120 }, (_, index) => [
    `${'"サーバー"'.repeat(3)}${index}`,
    {},
  ]);
  workspace.configure({
    ...SEARCHING,
    mcpServers: {
      big: workspace.fixture("big", { lists: { tools } }),
      talker: workspace.fixture("talker", {
        era: "legacy",
        instructions: "Mind this. ".repeat(1000),
      }),
      ...Object.fromEntries(broken),
    },
  });
  const client = await workspace.serve();
  const answer = await search(client, "report");
  expect(answer.tools).toHaveLength(5);
  expect(answer.tools[0].inputSchema).toEqual({ type: "object" });
  expect(JSON.stringify(answer).length).toBeLessThan(10_000);
  expect((await search(client, "touch")).instructions.talker).toMatch(/^Mind this.{3000,4000}$/);

  const opening = [await client.request("initialize", {}), await client.request("tools/list")];
  expect(names(opening[1].result)).toEqual(["search_tools", "call_tool"]);
  expect(Buffer.byteLength(JSON.stringify(opening))).toBeLessThan(2000);
  expect((await workspace.json("list big")).tools).toHaveLength(1000);
});

test("a search waits for a first list, follows changes, and says which servers failed", async () => {
  const workspace = Workspace.with(
    { s: { startMs: 300 }, down: { exitUnless: "/nowhere" } },
    SEARCHING,
  );
  const client = await workspace.serve();
  expect(await search(client, "echo")).toMatchObject({
    tools: [{ name: "s__echo" }],
    notes: [expect.stringMatching(/^"down" has failed.*code 7/)],
  });
  expect(names(await search(client, "grown"))).not.toContain("s__grown");
  await client.call("call_tool", { name: "s__grow" });
  await expect.poll(async () => names(await search(client, "grown"))[0]).toBe("s__grown");
  expect(await search(client, "zzzzzz")).toMatchObject({ tools: [], servers: { down: 0 } });
  expect((await client.call("search_tools", {})).text).toContain("query: must be a string");
});

test("call_tool is the real tool to policy, validation, progress and cancellation", async () => {
  const inputSchema = { type: "object", properties: { n: { type: "number" } } };
  const workspace = Workspace.with(
    {
      s: {},
      t: {
        lists: { tools: [{ name: "count_words", inputSchema }] },
        entry: { validateArguments: true },
      },
    },
    { ...SEARCHING, policy: [{ tools: "s.crash", action: "deny" }] },
  );
  const client = await workspace.serve();
  const call = (name, args, meta) => client.call("call_tool", { name, arguments: args }, meta);

  expect((await call("s__crash")).text).toContain("denies s.crash");
  expect((await call("t__count_words", { n: "x" })).text).toContain(
    "t.count_words: n: must be number",
  );
  expect((await call("s__echo", [1])).text).toContain("arguments: must be an object");
  expect((await client.call("call_tool", { name: "s__echo", a: 1 })).text).toContain(
    'inside "arguments"',
  );
  for (const name of ["count_words", "t.count_words", "t__cuont_words", "countWords"])
    expect(await call(name)).toMatchObject({
      outcome: { delivery: "not-sent", reason: "NotFound" },
      text: expect.stringContaining('Did you mean "t__count_words"'),
    });
  expect(workspace.ledger("call")).toEqual([]);

  expect((await call("s__echo", '{"a":1}')).text).toBe('{"a":1}');
  await call("s__progress", { label: "half" }, { progressToken: "mine" });
  expect(client.notifications("progress")[0].params).toMatchObject({
    progressToken: "mine",
    message: "half",
  });

  void call("s__hang");
  await expect.poll(() => workspace.ledger("call").at(-1).tool).toBe("hang");
  client.send({ method: "notifications/cancelled", params: { requestId: client.lastId } });
  await expect.poll(() => workspace.ledger("cancelled")).toHaveLength(1);
});

test("a modern client searches over stdio, through the daemon", async () => {
  const client = rawModern(Workspace.with({ s: {} }, SEARCHING).withDaemon());
  expect(names((await client.ask("tools/list")).result)).toEqual(["search_tools", "call_tool"]);
  const use = async (name, args) =>
    JSON.parse((await client.ask("tools/call", { name, arguments: args })).result.content[0].text);
  const [name] = names(await use("search_tools", { query: "echo" }));
  expect(await use("call_tool", { name, arguments: { a: 1 } })).toEqual({ a: 1 });
});

test("clients of both eras search, call and answer questions over HTTP, with servers of both", async () => {
  const workspace = Workspace.with(
    { legacy: { era: "legacy" }, modern: { era: "modern" } },
    SEARCHING,
  );
  const { url, headers } = await overHttp(workspace);
  for (const era of ERAS) {
    const { client, use } = await agent(workspace, era, { url, headers });
    expect(names(await client.listTools())).toEqual(["search_tools", "call_tool"]);
    for (const server of ERAS) {
      const [name] = names(await use("search_tools", { query: `${server} ask` }));
      expect(name).toBe(`${server}__ask`);
      const answers = await use("call_tool", { name, arguments: { ...FORM, times: 2 } });
      expect(answers).toEqual([named("ann"), named("ann")]);
    }
  }
});
