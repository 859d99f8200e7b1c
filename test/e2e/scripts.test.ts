import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { declare } from "../../src/services/capabilities/scripts/Declarations.ts";
import { pair } from "../support/Agent.ts";
import { serveModern, withExtensions } from "../support/ModernClient.ts";
import { inProject, Workspace } from "../support/Workspace.ts";

const official = (name, args = [], env = {}) => ({
  command: process.execPath,
  args: [inProject(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
  env,
});

const scripting = async (
  workspace = Workspace.with({ s: {} }, { toolMode: "code" }),
  options = {},
) => {
  const client = await workspace.serve(options);
  return { workspace, client, run: (code) => client.call("run_code", { code }) };
};

test("a script joins over 1 MB from two real servers into a short answer", async () => {
  const workspace = new Workspace();
  mkdirSync(workspace.path("data"));
  const people = Array.from({ length: 4000 }, (_, n) => ({
    type: "entity",
    name: `person ${n}`,
    entityType: n % 1000 ? "guest" : "owner",
    observations: ["é".repeat(60)],
  }));
  const orders = people.flatMap(({ name }, n) =>
    [1, 2].map((times) => ({ name, sum: n * times, note: "x".repeat(50) })),
  );
  writeFileSync(
    workspace.path("memory.jsonl"),
    people.map((each) => JSON.stringify(each)).join("\n"),
  );
  writeFileSync(workspace.path("data/orders.json"), JSON.stringify(orders));
  workspace.configure({
    toolMode: "code",
    mcpServers: {
      "my-files": official("filesystem", [workspace.path("data")]),
      memory: official("memory", [], { MEMORY_FILE_PATH: workspace.path("memory.jsonl") }),
    },
  });
  const { client, run } = await scripting(workspace);
  expect(await client.toolNames()).toEqual(["search_tools", "run_code"]);
  const { tools } = JSON.parse(
    (await client.call("search_tools", { query: "read_text_file" })).text,
  );
  expect(tools[0]).toMatch(
    /tools\["my-files"\]\.read_text_file\(args: \{ path: string; .*tail\?: number.*structuredContent: \{ content: string \}/,
  );

  const answer = await run(`
    interface Order { name: string; sum: number }
    const [file, graph] = await Promise.all([
      tools["my-files"].read_text_file({ path: ${JSON.stringify(workspace.path("data/orders.json"))} }),
      tools.memory.read_graph(),
    ]);
    const orders: Order[] = JSON.parse(file.content[0].text);
    const owners = graph.structuredContent.entities.filter((each) => each.entityType === "owner");
    const total = (name: string) => orders.filter((each) => each.name === name).reduce((sum, each) => sum + each.sum, 0);
    return { read: file.content[0].text.length + graph.content[0].text.length, totals: owners.map((each) => total(each.name)) };`);
  const { read, totals } = JSON.parse(answer.text);
  expect(totals).toEqual([0, 3000, 6000, 9000]);
  expect(read).toBeGreaterThan(1_000_000);
  expect(JSON.stringify(answer).length).toBeLessThan(2000);
  await expect
    .poll(async () => (await workspace.json("calls")).map(({ tool }) => tool).toSorted())
    .toEqual(["belay.run_code", "memory.read_graph", "my-files.read_text_file"]);
});

test("a script has nothing but tools, keeps long integers, and is told plainly what is wrong", async () => {
  const { run, workspace } = await scripting();
  for (const [code, expected] of [
    [
      "return [typeof process, typeof require, typeof fetch, typeof setTimeout].join()",
      /^(undefined,){3}undefined$/,
    ],
    ['await import("node:fs")', /failed.*node:fs/],
    ["globalThis.kept = 1", /^It returned nothing/],
    ["return typeof kept", /^undefined$/],
    ['return JSON.parse("[9007199254740993, 1.5]")', /^\[9007199254740993,1.5\]$/],
    ["return (await tools.s.echo({ id: 9007199254740993n })).content[0].text", /9007199254740/],
    ["\n\nnull.x", /TypeError.*\(line 3\)/],
    ["let let", /failed/],
    ["const f = () => f(); f()", /failed.*stack/i],
    ["await new Promise(() => {})", /nothing will settle/],
    ['return "x".repeat(300_000)', /Return less/],
    ["await tools.s.ech()", /Did you mean "s.echo"[^]*Not sent:\n1. tools.s.ech/],
    ['await tools.s["x".repeat(1e6)]()', /^.{0,200}too long/],
    [
      "await Promise.all(Array.from({ length: 100 }, () => tools.s.nothing()))",
      /\d\d later calls were waiting/,
    ],
    ["await tools.s.echo(1)", /must be an object/],
    ["await tools.s.echo({ a: 1 })", /^It returned nothing[^]*Completed:\n1. tools.s.echo/],
    ["async () => { return (await tools.s.echo({ a: 1 })).content[0].text };", /^{"a":1}$/],
    ["async function main(): Promise<number> { return 2 }", /^2$/],
    ["(async () => 3)()", /^3$/],
    ["function four() { return 4 }\nreturn four()", /^4$/],
    ["```ts\nreturn 5\n```", /^5$/],
    ["return (await tools.s__echo({ a: 6 })).content[0].text", /^{"a":6}$/],
    ["console.table([1]); return 7", /^7$/],
    ["Object.keys(tools.s)", /Use search_tools/],
    ["return [1].map(async (n) => n)", /not awaited/],
    ['return ["9007199254740993"].map(JSON.parse)', /^\[9007199254740993\]$/],
    ['return JSON.parse("[9007199254740993]", (_, value) => value)', /^\[9007199254740993\]$/],
    ["tools.s.nothing(); return 1", /Nothing awaited or caught this/],
    ["try { await tools.nobody.x() } catch (error) { return error.delivery }", /^not-sent$/],
  ])
    expect.soft((await run(code)).text, code).toMatch(expected);
  const before = workspace.ledger("call").length;
  const { content } = await run(
    "for (let n = 0; n < 100; n++) tools.s.echo({ n }); console.log('sent', { n: 100 })",
  );
  expect(content[1].text).toBe('Logged:\nsent {"n":100}');
  expect(workspace.ledger("call")).toHaveLength(before + 100);
});

test("policy holds within a script, and a failure says what became of each call", async () => {
  const policy = [{ tools: "s.pid", action: "deny" }];
  const { run, workspace } = await scripting(
    Workspace.with({ s: { entry: { callTimeoutMs: 300 } } }, { toolMode: "code", policy }),
  );
  const { text, isError, outcome } = await run(
    "await tools.s.echo({ n: 1 }); await tools.s.hang().catch(() => {}); await tools.s.pid(); await tools.s.echo({ n: 2 })",
  );
  expect([isError, outcome.delivery]).toEqual([true, "unknown"]);
  expect(text).toMatch(
    /denies s.pid[^]*Unknown.*\n2. tools.s.hang\({}\)\nCompleted:\n1. tools.s.echo\({"n":1}\)\nNot sent:\n3. tools.s.pid/,
  );
  expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual(["echo", "hang"]);
});

test("a script waits for approvals and tasks, and is not run again when its client answers", async () => {
  const workspace = withExtensions(
    { s: {} },
    { toolMode: "code", policy: [{ tools: "s.greet", action: "ask" }] },
  );
  const client = serveModern(workspace, { elicitation: {} });
  const params = {
    name: "run_code",
    arguments: {
      code: 'await tools.s.slow_compute({ seconds: 0.1 }); return (await tools.s.greet({ name: "you" })).content[0].text',
    },
  };
  const { requestState, inputRequests } = await client.ask("tools/call", params);
  const again = {
    ...params,
    requestState,
    inputResponses: {
      [Object.keys(inputRequests)[0]]: { action: "accept", content: { approve: true } },
    },
  };
  expect((await client.ask("tools/call", again)).content[0].text).toBe("Hello, you!");
  expect((await client.ask("tools/call", again)).isError).toBe(true);
  expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual(["slow_compute", "greet"]);
});

test("a script's pictures come as pictures, and its unknown calls before a long result or error", async () => {
  const { run } = await scripting(
    Workspace.with(
      { s: { entry: { callTimeoutMs: 300 } } },
      { toolMode: "code", results: { maxInlineBytes: 4000 } },
    ),
  );
  const { content } = await run(
    'return tools.s.give({ result: { content: [{ type: "image", mimeType: "image/png", data: "abcd".repeat(1e5) }] } })',
  );
  expect(content).toEqual([
    { type: "text", text: '{"content":["[image 1, attached]"]}' },
    { type: "image", mimeType: "image/png", data: "abcd".repeat(1e5) },
  ]);
  for (const ending of ["return", "throw"])
    expect(
      (await run(`await tools.s.hang().catch(() => {}); ${ending} "r".repeat(5000)`)).text,
    ).toMatch(/Unknown.*\n1. tools.s.hang/);
});

const asking = (timeoutMs) =>
  Workspace.with(
    { s: {} },
    { toolMode: "code", policy: [{ tools: "s.pid", action: "ask", askClient: false, timeoutMs }] },
  );

test("a script that has failed asks for no approval, and one that gets no answer ends", async () => {
  const failed = await scripting(asking(600_000));
  expect(
    (await failed.run("await Promise.all([tools.s.pid(), tools.s.echo().then(() => null.x)])"))
      .text,
  ).toMatch(/TypeError[^]*Not sent:\n1. tools.s.pid/);
  const { run, workspace } = await scripting(asking(200));
  expect((await run("await tools.s.pid().catch(() => {}); await tools.s.echo()")).isError).toBe(
    true,
  );
  expect(workspace.ledger("call")).toEqual([]);
});

test("a script that waits for approval is a task for a client that takes one", async () => {
  const workspace = asking(600_000);
  const client = serveModern(workspace);
  const task = await client.ask("tools/call", {
    name: "run_code",
    arguments: { code: 'await tools.s.pid(); return "done"' },
  });
  expect(task).toMatchObject({
    resultType: "task",
    statusMessage: expect.stringContaining("approval"),
  });
  await expect.poll(async () => (await workspace.json("approve")).calls).toHaveLength(1);
  await workspace.run(`approve ${(await workspace.json("approve")).calls[0].id}`);
  await expect
    .poll(() => client.ask("tasks/get", task))
    .toMatchObject({ result: { content: [{ text: "done" }] } });
});

test("one session's waiting scripts hold up no other session's", async () => {
  const workspace = Workspace.with({ s: {} }, { toolMode: "code" });
  const [ann, bob] = await pair(workspace, "legacy");
  for (let time = 0; time < 20; time++)
    ann.use("run_code", { code: "await tools.s.hang()" }).catch(() => {});
  await expect.poll(() => workspace.ledger("call")).toHaveLength(4);
  expect(await bob.use("run_code", { code: "return 1" })).toBe(1);
});

test("a tool with a name that JavaScript itself asks for is called as it is declared", async () => {
  // oxlint-disable-next-line unicorn/no-thenable -- it is a server's name
  const { client, run } = await scripting(Workspace.with({ then: {} }, { toolMode: "code" }));
  const { tools } = JSON.parse((await client.call("search_tools", { query: "then.echo" })).text);
  const [path] = /tools\.[\w.]+(?=\(args)/.exec(tools[0]);
  expect((await run(`return (await ${path}({ n: 1 })).content[0].text`)).text).toBe('{"n":1}');
});

test("a declaration keeps what a schema says of its branches, its items and itself", () => {
  const node = {
    type: "object",
    properties: { name: { type: "string", nullable: true }, next: { $ref: "#/$defs/node" } },
    additionalProperties: true,
  };
  const properties = {
    how: {
      anyOf: [
        { type: "string", description: "Replaces all" },
        { type: "array", items: { type: "number", description: "A line" } },
      ],
    },
    first: { $ref: "#/$defs/node" },
  };
  expect(
    declare({
      capability: "s",
      name: "t",
      definition: { inputSchema: { type: "object", properties, $defs: { node } } },
    }),
  ).toContain(
    "(args: { how?: (/** Replaces all */ string | /** A line */ number[]); first?: { name?: (string | null); next?: unknown; [other: string]: unknown } })",
  );
});

const PERSISTENT = "await tools.s.echo(); while (true) await tools.s.hang().catch(() => {})";

test.skipIf(!existsSync("/proc/self/task")).each([
  [
    "an endless loop",
    "await tools.s.echo(); while (true) {}",
    /computed for more than 10 s[^]*Completed:\n1\./,
  ],
  [
    "a memory hog",
    "await tools.s.echo(); const all = []; while (true) all.push(new Uint8Array(2 ** 22).fill(1))",
    /out of memory[^]*Completed:\n1\./,
  ],
  [
    "the emergency stop",
    PERSISTENT,
    /emergency stop[^]*Unknown.*\n2. tools.s.hang/,
    (workspace) => workspace.run("stop"),
  ],
  [
    "the client's leaving",
    PERSISTENT,
    /aborted[^]*Unknown.*\n2. tools.s.hang/,
    (_, client) => client.child.stdin.end(),
  ],
])(
  "%s ends a script, leaves no thread, and holds up no other call",
  async (_, code, expected, end) => {
    const { workspace, client, run } = await scripting();
    await run("await tools.s.echo()");
    const folder = `/proc/${client.child.pid}/task`;
    const threads = () => (existsSync(folder) ? readdirSync(folder).length : 0);
    const before = threads();
    const ending = run(code);
    await expect.poll(() => workspace.ledger("call").length).toBe(end ? 3 : 2);
    expect((await client.call("s__pid")).isError).toBeUndefined();
    await end?.(workspace, client);
    expect((await ending).text).toMatch(expected);
    await expect.poll(threads).toBeLessThanOrEqual(before);
    expect(workspace.ledger("call").filter(({ tool }) => tool === "hang")).toHaveLength(
      end ? 1 : 0,
    );
  },
  60_000,
);
