import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import {
  createTaskSessionFromClient,
  resultFromTaskOutcome,
} from "@modelcontextprotocol/ext-tasks/client";
import { expect, onTestFinished, test } from "vitest";
import {
  declaring,
  EXTENSIONS_SERVER,
  serveModern,
  TAKES_TASKS,
  withExtensions,
} from "../support/ModernClient.ts";
import { CLI, inProject, printedUrl, Workspace } from "../support/Workspace.ts";

const slow = (seconds) => ({ name: "s__slow_compute", arguments: { seconds } });
const YES = { action: "accept", content: { approve: true } };

const reaching = async (client, { taskId }, status) => {
  await expect.poll(() => client.ask("tasks/get", { taskId })).toMatchObject({ status });
  return client.ask("tasks/get", { taskId });
};

const journal = async (workspace) =>
  (await workspace.json("calls"))
    .map(({ tool, method, delivery }) => `${tool} ${method} ${delivery}`)
    .toSorted();

const remote = async (rest) => {
  const workspace = new Workspace();
  const env = { LEDGER: workspace.path("ledger") };
  workspace.server = workspace.spawn(["--http"], {
    command: [process.execPath, EXTENSIONS_SERVER],
    env,
  });
  const url = await printedUrl(workspace.server);
  return workspace.configure({ mcpServers: { s: { url } }, ...rest });
};

test.each(["session", "shared"])(
  "a task of a %s server asks, completes, and is one call in the journal",
  async (isolation) => {
    const workspace = withExtensions({ s: { isolation, idleTimeoutMs: 100 } }).withDaemon();
    const client = serveModern(workspace);
    const task = await client.ask("tools/call", { name: "s__multi_input" });
    expect(task).toMatchObject({ resultType: "task", ttlMs: 60_000, pollIntervalMs: 50 });
    const asked = () =>
      client.ask("tasks/get", task).then(({ inputRequests = {} }) => Object.keys(inputRequests));
    await expect.poll(asked).toHaveLength(2);
    // Longer than its server may be idle.
    await new Promise((resolve) => setTimeout(resolve, 300));
    expect(await journal(workspace)).toEqual(["s.multi_input tools/call running"]);
    for (const key of await asked())
      await client.ask("tasks/update", { taskId: task.taskId, inputResponses: { [key]: YES } });
    expect((await reaching(client, task, "completed")).result.content[0].text).toBe(
      JSON.stringify([YES, YES]),
    );
    expect(workspace.ledger("call")).toHaveLength(1);
    await expect.poll(() => journal(workspace)).toEqual(["s.multi_input tools/call completed"]);
  },
);

test("a client that listens is told of a task's end, and one without the extension is refused", async () => {
  const client = serveModern(withExtensions({ s: {} }));
  const { taskId } = await client.ask("tools/call", slow(0.2));
  void client.ask("subscriptions/listen", { notifications: { taskIds: [taskId, "another"] } });
  await expect
    .poll(() => client.notifications("tasks").at(-1)?.params)
    .toMatchObject({ taskId, status: "completed", result: { content: [{ text: "Computed." }] } });
  expect(client.notifications("subscriptions/acknowledged")[0].params.notifications).toEqual({
    taskIds: [taskId],
  });
  expect(await client.ask("tasks/get", { taskId }, {})).toMatchObject({ code: -32021 });
  expect(await client.ask("tasks/get", { taskId: "another" })).toMatchObject({ code: -32602 });
  expect(client.others.filter(({ method }) => method.startsWith("belay"))).toEqual([]);
});

test.each([
  ["tasks/cancel", (client, task) => client.ask("tasks/cancel", task), "cancelled"],
  ["the emergency stop", (_, __, workspace) => workspace.run("stop"), "completed"],
])("%s reaches the server's task, once", async (_, end, status) => {
  const workspace = withExtensions({ s: {} });
  const client = serveModern(workspace);
  const task = await client.ask("tools/call", slow(60));
  await end(client, task, workspace);
  expect(JSON.stringify(await reaching(client, task, status))).toContain("may have taken effect");
  await expect.poll(() => workspace.ledger("cancel")).toHaveLength(1);
});

test("a task outlasts its client's belay, and is found only where it may be seen", async () => {
  const workspace = await remote({ profiles: { blind: { servers: [] } } });
  const first = serveModern(workspace);
  const task = await first.ask("tools/call", { name: "s__confirm_delete" });
  first.child.stdin.end();
  await first.child.ended;
  expect(
    await serveModern(workspace, TAKES_TASKS, ["--profile", "blind"]).ask("tasks/get", task),
  ).toMatchObject({ code: -32602 });
  const second = serveModern(workspace);
  const [key] = Object.keys((await reaching(second, task, "input_required")).inputRequests);
  await second.ask("tasks/update", { taskId: task.taskId, inputResponses: { [key]: YES } });
  expect((await reaching(second, task, "completed")).createdAt).toBe(task.createdAt);
  expect([workspace.ledger("call").length, workspace.ledger("cancel").length]).toEqual([1, 0]);
});

test("a task whose server does not answer is not denied, and is found once it does", async () => {
  const workspace = await remote();
  const first = serveModern(workspace);
  const task = await first.ask("tools/call", { name: "s__confirm_delete" });
  first.child.stdin.end();
  await first.child.ended;
  workspace.server.kill("SIGSTOP");
  const second = serveModern(workspace);
  expect((await second.ask("tasks/get", task)).message).toContain("may still be running");
  workspace.server.kill("SIGCONT");
  await reaching(second, task, "input_required");
  expect([workspace.ledger("call").length, workspace.ledger("cancel").length]).toEqual([1, 0]);
});

test("over HTTP a task belongs to its token and its session", async () => {
  const workspace = withExtensions({ s: {} });
  workspace.env.BELAY_TOKEN = "the-first-token-of-tests";
  const { token: other } = await workspace.json("token create other");
  const url = await printedUrl(workspace.spawn(["serve", "--http", "--port", "0", "--json"]));
  const ask = async (method, params, token = workspace.env.BELAY_TOKEN, session = "one") => {
    const headers = {
      authorization: `Bearer ${token}`,
      "belay-session": session,
      "content-type": "application/json",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
      "mcp-name": params.taskId ?? params.name,
    };
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method,
      params: declaring(TAKES_TASKS, params),
    });
    const { result, error } = await (await fetch(url, { method: "POST", headers, body })).json();
    return result ?? error;
  };
  const { taskId } = await ask("tools/call", slow(0.1));
  expect(await ask("tasks/get", { taskId }, other)).toMatchObject({ code: -32602 });
  expect(await ask("tasks/cancel", { taskId }, undefined, "two")).toMatchObject({ code: -32602 });
  await expect.poll(() => ask("tasks/get", { taskId })).toMatchObject({ status: "completed" });
});

test("a call that waits for approval is a task, which then takes a server's own questions too", async () => {
  const workspace = withExtensions({ s: {} }, { policy: [{ tools: "s.*", action: "ask" }] });
  const client = serveModern(workspace);
  const task = await client.ask("tools/call", { name: "s__test_tool_with_task" });
  expect(task).toMatchObject({
    resultType: "task",
    statusMessage: expect.stringContaining("approval"),
  });
  for (const words of ["Allow this call", "Give user_name"]) {
    await expect
      .poll(async () => JSON.stringify(await client.ask("tasks/get", task)))
      .toContain(words);
    expect(workspace.ledger("call")).toEqual([]);
    const [key] = Object.keys((await client.ask("tasks/get", task)).inputRequests);
    await client.ask("tasks/update", { taskId: task.taskId, inputResponses: { [key]: YES } });
  }
  expect((await reaching(client, task, "completed")).result.content[0].text).toContain("user_name");

  const refused = await client.ask("tools/call", slow(0));
  await client.ask("tasks/cancel", refused);
  await reaching(client, refused, "cancelled");
  expect(workspace.ledger("call")).toHaveLength(1);
});

test("for a command and an older client belay waits for the task, and cancels it with the call", async () => {
  const workspace = withExtensions({ s: {} });
  expect(await workspace.run("call s.failing_job")).toMatchObject({ code: 1 });
  const client = await workspace.serve({ revision: "2025-06-18" });
  expect((await client.call("s__protocol_error_job")).error).toEqual({
    code: -32603,
    message: "It broke.",
  });
  void client.call("s__slow_compute", { seconds: 60 }, { progressToken: 1 });
  await expect.poll(() => client.notifications("progress").length).toBeGreaterThan(1);
  client.send({ method: "notifications/cancelled", params: { requestId: client.lastId } });
  await expect.poll(() => workspace.ledger("cancel")).toHaveLength(1);
  expect(workspace.ledger("call").map(({ tool }) => tool)).toEqual([
    "failing_job",
    "protocol_error_job",
    "slow_compute",
  ]);
});

test("an extension that belay does not know reaches no server, and a need for it is explained", async () => {
  const workspace = withExtensions({ s: {} });
  const client = serveModern(workspace, { extensions: { "com.example/unknown": {} } });
  const why = expect.stringContaining("only Tasks, Apps and Skills");
  expect(await client.ask("tools/call", { name: "s__needs_unknown" })).toMatchObject({
    code: -32021,
    message: why,
  });
  expect(workspace.ledger("call")[0].capabilities).toEqual({});
  expect(await client.ask("example/unknown")).toMatchObject({ code: -32601, message: why });
});

const withEverything = () =>
  new Workspace().configure({
    mcpServers: {
      e: {
        command: process.execPath,
        args: [inProject("node_modules/@modelcontextprotocol/server-everything/dist/index.js")],
      },
    },
  });
const RESEARCH = { name: "e__simulate-research-query", arguments: { topic: "beans" } };

test("the official client of 2025-11-25 runs the official server's task through belay", async () => {
  const workspace = withEverything();
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, "serve", "--standalone"],
      env: workspace.env,
    }),
  );
  onTestFinished(() => client.close());
  const session = createTaskSessionFromClient(client, { endpointId: "belay" });
  const execution = await session.callTool(RESEARCH.name, RESEARCH.arguments);
  expect(execution.kind).toBe("task");
  expect(resultFromTaskOutcome((await execution.settle()).outcome).content[0].text).toContain(
    "beans",
  );
  await session.close();
});

test("that server's task is a task of the extension for a client of 2026-07-28", async () => {
  const client = serveModern(withEverything());
  const task = await client.ask("tools/call", RESEARCH);
  expect(task.resultType).toBe("task");
  const { result } = await reaching(client, task, "completed");
  expect(result.content[0].text).toContain("beans");
  expect(JSON.stringify(result)).not.toContain("related-task");
});

test("a client of 2025-11-25 gets a newer server's questions while it waits for the result", async () => {
  const client = await withExtensions({ s: {} }).serve({ capabilities: { elicitation: {} } });
  const { task } = (await client.request("tools/call", { name: "s__confirm_delete", task: {} }))
    .result;
  await expect
    .poll(async () => (await client.request("tasks/list")).result.tasks)
    .toMatchObject([{ taskId: task.taskId, status: "input_required" }]);
  const waiting = client.request("tasks/result", task);
  await expect.poll(() => client.others).toMatchObject([{ method: "elicitation/create" }]);
  client.send({ id: client.others[0].id, result: YES });
  expect((await waiting).result).toMatchObject({
    content: [{ text: JSON.stringify([YES]) }],
    _meta: { "io.modelcontextprotocol/related-task": { taskId: task.taskId } },
  });
  expect((await client.request("tasks/cancel", task)).error.code).toBe(-32602);
});

test("a session at its limit can cancel, keeps its latest outcomes, and outwaits a busy server", async () => {
  const workspace = withExtensions(
    { s: { env: { IS_BUSY: "1" } } },
    { limits: { callsPerSession: 2 } },
  );
  const client = serveModern(workspace);
  const [first, second] = [
    await client.ask("tools/call", slow(60)),
    await client.ask("tools/call", slow(60)),
  ];
  await client.ask("tasks/cancel", second);
  await reaching(client, second, "cancelled");
  expect(
    (await reaching(client, await client.ask("tools/call", slow(0)), "completed")).result.isError,
  ).toBeUndefined();
  await client.ask("tasks/cancel", first);
  await reaching(client, first, "cancelled");
  expect(await client.ask("tasks/get", second)).toMatchObject({ code: -32602 });
});

test("an earlier belay's task is never called not sent, and can be cancelled under the emergency stop", async () => {
  const workspace = await remote();
  const first = serveModern(workspace);
  const task = await first.ask("tools/call", slow(60));
  first.child.stdin.end();
  await first.child.ended;
  await workspace.run("stop");
  const second = serveModern(workspace);
  expect((await second.ask("tasks/get", task)).message).toMatch(
    /\(Stopped\). The task may still be running/,
  );
  await second.ask("tasks/cancel", task);
  expect(workspace.ledger("cancel")).toHaveLength(1);
});

test("an approval's round that comes again starts no second call of a newer server", async () => {
  const workspace = withExtensions({ s: {} }, { policy: [{ tools: "s.*", action: "ask" }] });
  const client = serveModern(workspace, { elicitation: {} });
  const approving = ({ requestState, inputRequests }) =>
    client.ask("tools/call", {
      name: "s__greet",
      requestState,
      inputResponses: { [Object.keys(inputRequests)[0]]: YES },
    });
  const asked = await client.ask("tools/call", { name: "s__greet" });
  expect((await approving(asked)).isError).toBeUndefined();
  expect((await approving(await approving(asked))).isError).toBe(true);
  expect(workspace.ledger("call")).toHaveLength(1);
});
