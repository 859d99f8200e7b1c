import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { isWindows, stillRunning, Workspace } from "../support/Workspace.ts";

const MIB = 1024 * 1024;

/** By how many MiB belay grew, at most, while `work` ran. */
const growthDuring = async (client, work) => {
  const size = () => stillRunning([client.child.pid])[0].mebibytes;
  const before = size();
  let peak = before;
  const watching = setInterval(() => (peak = Math.max(peak, size())), 100);
  const value = await work().finally(() => clearInterval(watching));
  return { value, mebibytes: Math.max(peak, size()) - before };
};

const warmClient = async (servers, rest) => {
  const workspace = Workspace.with(servers, rest);
  const client = await workspace.serve();
  for (const name of Object.keys(servers)) await client.call(`${name}__echo`);
  return { workspace, client };
};

test("banners and log lines on stdout are skipped", async () => {
  const { client } = await warmClient({ s: { noisy: true } });
  expect((await client.call("s__echo", { a: 1 })).text).toBe('{"a":1}');
});

test("a flood on stderr is drained, and not kept", async () => {
  const { client } = await warmClient({ s: {} });
  const { value, mebibytes } = await growthDuring(client, () =>
    client.call("s__shout", { mebibytes: 300 }),
  );
  expect(value.text).toBe("shouted");
  expect(mebibytes).toBeLessThan(120);
  expect((await client.call("s__crash")).text.length).toBeLessThan(2000);
});

test.each([
  ["with its id first", { mebibytes: 200, idFirst: true }],
  ["with its id last", { mebibytes: 200 }],
  ["that never ends", {}],
  ["that never ends, with its id first", { idFirst: true }],
])(
  "a huge line %s fails that call by the limit, in flat memory, and the next call works",
  async (_, args) => {
    const { client } = await warmClient({ s: { entry: { isolation: "shared" } } });
    const { value, mebibytes } = await growthDuring(client, async () => [
      await client.call("s__flood", args),
      await client.call("s__echo"),
    ]);
    const [flooded, next] = value;
    expect(flooded).toMatchObject({
      text: expect.stringContaining('"resultBytes"'),
      outcome: { delivery: "unknown" },
    });
    expect(next.text).toBe("{}");
    expect(mebibytes).toBeLessThan(120);
  },
);

test("a server that pours out noise does not hold up another", async () => {
  const workspace = new Workspace();
  const noise = { command: "yes", args: ['{"jsonrpc":'], connectTimeoutMs: 3_600_000 };
  workspace.configure({ mcpServers: { noise, s: workspace.fixture("s") } });
  const client = await workspace.serve();
  void client.call("noise__anything");
  for (let count = 0; count < 60; count++) expect((await client.call("s__echo")).text).toBe("{}");
});

test("a result just below the limit arrives, and one above it fails that call alone", async () => {
  const { client, workspace } = await warmClient({ s: {} });
  expect((await client.call("s__fill", { bytes: 64 * MIB - 100 })).text).toHaveLength(
    64 * MIB - 100,
  );
  expect((await client.call("s__fill", { bytes: 64 * MIB })).outcome).toEqual({
    delivery: "unknown",
    reason: "LimitExceeded",
  });
  await client.call("s__echo");
  expect(workspace.ledger("started")).toHaveLength(1);
});

test("arguments that are too large or too deep are not sent", async () => {
  const { client, workspace } = await warmClient(
    { s: {} },
    { limits: { argumentBytes: 1000, jsonDepth: 8 } },
  );
  const nested = (depth) => (depth === 0 ? 0 : { a: nested(depth - 1) });
  expect((await client.call("s__pid", { text: "x".repeat(980) })).isError).toBeUndefined();
  expect((await client.call("s__pid", nested(8))).isError).toBeUndefined();

  expect((await client.call("s__pid", { text: "x".repeat(1000) })).text).toContain(
    '"argumentBytes" (1000)',
  );
  expect((await client.call("s__pid", { text: "x".repeat(MIB) })).error.message).toContain(
    '"argumentBytes" (1000)',
  );
  expect((await client.call("s__pid", nested(9))).text).toContain('"jsonDepth" (8)');
  expect(workspace.ledger("call")).toHaveLength(3);
});

test("nesting that would overflow the stack is refused", async () => {
  const { client } = await warmClient({ s: {} });
  const deep = `${"[".repeat(200_000)}${"]".repeat(200_000)}`;
  client.send(
    `{"jsonrpc":"2.0","id":"deep","method":"tools/call","params":{"name":"s__echo","arguments":{"a":${deep}}}}`,
  );
  await expect.poll(() => client.others[0]?.result.content[0].text).toContain('"jsonDepth" (256)');
});

test("a client that stops reading is not read either, and then gets every answer", async () => {
  const { client, workspace } = await warmClient({ s: {} });
  client.lines.pause();
  // belay learns that nobody reads only once it has an answer to write.
  const first = client.call("s__fill", { bytes: 4 * MIB });
  await expect.poll(() => client.child.stdout.readableLength).toBeGreaterThan(0);

  const answers = [];
  const { mebibytes } = await growthDuring(client, async () => {
    for (let count = 0; count < 200; count++) {
      answers.push(client.call("s__fill", { bytes: MIB }));
      await sleep(15);
    }
  });
  expect(workspace.ledger("call")).toHaveLength(2);
  expect(mebibytes).toBeLessThan(150);
  client.lines.resume();
  expect((await first).text).toHaveLength(4 * MIB);
  expect((await Promise.all(answers)).map(({ text }) => text.length)).toEqual(Array(200).fill(MIB));
});

test.skipIf(isWindows)(
  "a client that has stopped reading cannot keep belay from ending",
  async () => {
    const { client, workspace } = await warmClient({ s: {} });
    client.lines.removeAllListeners("line").close();
    void client.call("s__fill", { bytes: 4 * MIB });
    await expect.poll(() => workspace.ledger("call")).toHaveLength(2);
    await sleep(300);
    client.child.kill("SIGTERM");
    expect(await client.child.ended).toBe(0);
  },
);

test.each([false, true])(
  "every broken message gets an error, and the connection goes on (daemon: %s)",
  async (usesDaemon) => {
    const client = await Object.assign(Workspace.with({}), { usesDaemon }).serve();
    const cases = [
      ['{"jsonrpc":"2.0","id":1,', null, -32700],
      ["hello", null, -32700],
      ["[]", null, -32600],
      ['[{"jsonrpc":"2.0","id":"a","method":"ping"}]', null, -32600],
      ["null", null, -32600],
      ['{"jsonrpc":"1.0","id":"b","method":"ping"}', "b", -32600],
      ['{"id":"c","method":"ping"}', "c", -32600],
      ['{"jsonrpc":"2.0","id":"d"}', "d", -32600],
      ['{"jsonrpc":"2.0","id":{},"method":"ping"}', null, -32600],
      ['{"jsonrpc":"2.0","id":"e","method":"constructor"}', "e", -32601],
      ['{"jsonrpc":"2.0","id":"f","method":"server/discover"}', "f", -32602],
      ['{"jsonrpc":"2.0","id":"g","method":"tools/call"}', "g", -32602],
      ['{"jsonrpc":"2.0","id":"h","method":"tools/call","params":[1]}', "h", -32602],
      [
        '{"jsonrpc":"2.0","id":"i","method":"tools/call","params":{"name":"x","arguments":"y"}}',
        "i",
        -32602,
      ],
      [
        '{"jsonrpc":"2.0","id":"j","method":"tools/list","params":{"cursor":"made up"}}',
        "j",
        -32602,
      ],
    ];
    for (const [line] of cases) client.send(line);
    client.send({ method: "notifications/unheard-of" });
    expect((await client.request("ping")).result).toEqual({});
    const seen = client.others.map(({ id, error }) => `${id} ${error.code}`);
    expect(seen.toSorted()).toEqual(cases.map(([, id, code]) => `${id} ${code}`).toSorted());
  },
);

test("ping is answered during a slow call, and the call's id cannot be used twice", async () => {
  const { client, workspace } = await warmClient({ s: {} });
  for (let count = 0; count < 2; count++)
    client.send({ id: "same", method: "tools/call", params: { name: "s__hang" } });
  expect((await client.request("ping")).result).toEqual({});
  await client.call("s__echo");
  expect(client.others).toMatchObject([{ id: "same", error: { code: -32600 } }]);
  expect(workspace.ledger("call").filter(({ tool }) => tool === "hang")).toHaveLength(1);
});

test("requests that are piped in are answered, though the input has ended", async () => {
  const input = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const workspace = Workspace.with({ s: {} });
  await workspace.run("list s");
  const { code, stdout } = await workspace.run("serve", { input: `\uFEFF\r\n${input}` });
  expect([code, JSON.parse(stdout).result.tools.length > 0]).toEqual([0, true]);
});

test("each call gets its own progress under its own token, and its _meta reaches the server", async () => {
  const { client, workspace } = await warmClient({ s: {} });
  await Promise.all([
    client.call("s__progress", { label: "one" }, { progressToken: 0, trace: "t" }),
    client.call("s__progress", { label: "two" }, { progressToken: "0" }),
  ]);
  const heard = (token) =>
    client
      .notifications("progress")
      .map(({ params }) => params)
      .filter(({ progressToken }) => progressToken === token);
  expect(heard(0)).toEqual(
    [1, 2].map((progress) => ({ progressToken: 0, progress, total: 2, message: "one" })),
  );
  expect(heard("0").map(({ message }) => message)).toEqual(["two", "two"]);
  expect(workspace.ledger("call")[1].meta.trace).toBe("t");
});

test("a garbled answer fails its call soon, and a log line that quotes one does not", async () => {
  const { client } = await warmClient({ s: {} });
  const garble = (line) => client.call("s__garble", { line });
  const answer = (value) => `{"jsonrpc":"2.0","id":ID,"result":{"content":[],"value":${value}}}`;
  const [notJson, glued, logged] = await Promise.all(
    [answer("NaN"), `working...${answer(1)}`, `log: ${answer(1)}`].map(garble),
  );
  for (const { outcome } of [notJson, glued])
    expect(outcome).toEqual({ delivery: "unknown", reason: "InvalidResult" });
  expect(logged.text).toBe("real");
});

test("a client that closes its end without reading is not waited for", async () => {
  const { client, workspace } = await warmClient({ s: {} });
  client.lines.removeAllListeners("line").close();
  void client.call("s__fill", { bytes: 4 * MIB });
  await expect.poll(() => workspace.ledger("call")).toHaveLength(2);
  for (let count = 0; count < 3; count++) {
    await sleep(300);
    void client.request("ping");
  }
  client.child.stdin.end();
  expect(await client.child.ended).toBe(isWindows ? 1 : 0);
});
