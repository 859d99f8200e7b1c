import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { inProject, killDaemon, Workspace } from "../../../support/Workspace.ts";
import { abort, call, command, envelope, exec, framed, said, TURN_ENDED, until } from "./Server.ts";

const official = (name, ...args) => ({
  command: process.execPath,
  args: [inProject(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

test("it answers with real servers, and with what is pending when stdin ends", async () => {
  const workspace = new Workspace();
  const resources = [{ uri: "memo://shelf/1", name: "shelf", annotations: { priority: 1 } }];
  workspace.configure({
    mcpServers: {
      files: official("filesystem", workspace.folder),
      pantry: workspace.fixture("pantry", { lists: { resources } }),
    },
  });
  writeFileSync(workspace.path("a.txt"), "one\ntwo\n");
  const server = command(workspace, "--standalone", "--prompt", "Read it", "--model", "m");
  await server.ask(call(9, "files__list_allowed_directories"));
  server.end(
    call(1, "pantry__wait", { ms: 200 }),
    call(2, "files__read_text_file", { path: workspace.path("a.txt"), head: "1" }),
    call(3, "pantry__fail"),
    ...["list_resources_args", "read_resource_args", "text_delta"].map(framed),
    exec(6, { readMcpResourceExecArgs: { server: "pantri", uri: "a://b" } }),
    TURN_ENDED,
  );
  expect([await server.code, server.child.errorText]).toEqual([0, ""]);
  expect(server.heard[0].runRequest.modelDetails).toEqual({ modelId: "m" });
  expect([1, 2, 3, 4, 5, 6].flatMap((id) => server.answers(id))).toEqual([
    said("waited"),
    said("one"),
    { mcpResult: { error: { error: "The server answered with error -32603: it broke." } } },
    {
      listMcpResourcesExecResult: {
        success: {
          resources: [{ ...resources[0], server: "pantry", annotations: { priority: "1" } }],
        },
      },
    },
    {
      readMcpResourceExecResult: {
        success: { uri: "memo://shelf/1", text: "pantry has memo://shelf/1" },
      },
    },
    {
      readMcpResourceExecResult: {
        error: { uri: "a://b", error: expect.stringContaining('mean "pantry"') },
      },
    },
  ]);
  expect(server.events().filter(({ type }) => type !== "heartbeat")).toMatchObject([
    { type: "text_delta", text: "Héllo ✓" },
    { type: "done", usage: { outputTokens: 0 } },
  ]);
  expect(workspace.survivors()).toEqual([]);
});

test("through the daemon an abort stops one call, a crash costs one, and a signal ends the turn", async () => {
  const workspace = Workspace.with({ s: {} }).withDaemon();
  const server = command(workspace, "--session", "mine").send(
    call(1, "s__hang"),
    call(2, "s__hang"),
  );
  const errorOf = async (id) => (await server.answer(id)).mcpResult.error.error;
  await until(() => workspace.ledger("call").length === 2);
  server.send(abort(1));
  expect(await errorOf(1)).toMatch(/cancelled it. The call may have taken effect/);
  expect(await server.ask(call(3, "s__echo", { a: "1" }))).toEqual(said('{"a":"1"}'));
  expect([workspace.ledger("cancelled").length, server.answers(2)]).toEqual([1, []]);
  expect(JSON.stringify(await workspace.json("sessions"))).toContain('"mine"');

  server.send(call(4, "s__crash"));
  expect(await errorOf(4)).toMatch(/was lost.*may have taken effect/s);
  server.send(call(5, "s__hang"));
  await until(() => workspace.ledger("call").length === 5);
  server.child.kill("SIGTERM");
  expect(await server.code).toBe(4);
  expect(await errorOf(5)).toMatch(/may have taken effect/);
  expect(server.events().at(-1)).toMatchObject({ reason: "cancelled", safeToRetry: false });
  // With no prompt it only answers.
  expect(server.heard.every((message) => message.execClientMessage)).toBe(true);
});

test("a turn has one connection to the daemon, and finds the next daemon if that one dies", async () => {
  const workspace = Workspace.with({ s: {} }).withDaemon();
  const server = command(workspace).send(call(1, "s__hang"));
  await until(() => workspace.ledger("call").length === 1);
  expect(JSON.stringify(await workspace.json("sessions"))).toContain('"connections":1,');

  await killDaemon(workspace);
  expect((await server.answer(1)).mcpResult.error.error).toMatch(/may have taken effect/);
  expect((await server.ask(call(2, "s__echo"))).mcpResult.error.error).toMatch(/restarted/);
  expect(await server.ask(call(3, "s__echo"))).toEqual(said("{}"));
  expect(workspace.ledger("call")).toHaveLength(2);
});

test("a call that comes while the daemon is closing goes to the next", async () => {
  const workspace = Workspace.with({ s: { stubborn: true } }).withDaemon();
  const server = command(workspace).send(call(1, "s__hang"));
  await until(() => workspace.ledger("call").length === 1);
  const stopping = workspace.spawn(["daemon", "stop"]);
  expect((await server.answer(1)).mcpResult.error.error).toMatch(/belay is closing/);
  // The next daemon is at work before the command has ended.
  stopping.kill("SIGSTOP");
  expect(await server.ask(call(2, "s__echo"))).toEqual(said("{}"));
  stopping.kill("SIGCONT");
  expect([await stopping.ended, workspace.ledger("call").length]).toEqual([0, 2]);

  // The stop excuses no later loss.
  await killDaemon(workspace);
  expect((await workspace.run("call s.echo")).stderr).toMatch(/has been restarted/);
});

test.each([
  ["", envelope('{"error":{"code":"unavailable"}}', 2), 1, "error: unavailable. Nothing was run"],
  [" --prompt hi", "", 2, "Give both --prompt and --model"],
  [" --events no/such/folder", "", 2, "no/such/folder cannot be written"],
  ["", "hello, world", 3, "binary Connect stream"],
])("a failure (%#) is a sentence and an exit code", async (flags, input, code, words) => {
  expect(await Workspace.with({}).run(`cursor --standalone${flags}`, { input })).toEqual({
    code,
    stdout: "",
    stderr: expect.stringContaining(words),
  });
});

test("answers that are lost after the turn has ended give exit code 4", async () => {
  const server = command(Workspace.with({}), "--standalone");
  server.child.stdout.destroy();
  server.end(TURN_ENDED, call(1, "none"));
  expect([await server.code, server.events().at(-1).type]).toEqual([4, "done"]);
  expect(server.child.errorText).toMatch(/stream broke.*check before repeating/);
});

test("--events does not overwrite the input", async () => {
  const workspace = Workspace.with({});
  const path = workspace.path("frames");
  writeFileSync(path, framed("turn_ended"));
  const line = `"$0" "$1" cursor --standalone --events "$2" < "$2"`;
  const { code } = await workspace.run(
    ["-c", line, process.execPath, inProject("dist/cli.cjs"), path],
    { command: ["sh"] },
  );
  expect([code, readFileSync(path)]).toEqual([2, framed("turn_ended")]);
});

const node = (...args) =>
  new Workspace().run(args, { command: [process.execPath], cwd: inProject("") });

test("a consumer can use belay-runtime/cursor with its types, and it exports only these", async () => {
  const { folder } = new Workspace();
  const flags =
    "--ignoreConfig --strict --skipLibCheck --module nodenext --types node --rootDir test";
  const tsc = ["node_modules/typescript/bin/tsc", ...flags.split(" "), "--outDir", folder];
  expect(await node(...tsc, "test/fixtures/cursor-consumer.ts")).toMatchObject({
    code: 0,
    stdout: "",
  });
  const script = readFileSync(`${folder}/fixtures/cursor-consumer.js`, "utf8");
  expect(await node("--input-type=module", "-e", script)).toEqual({
    code: 0,
    stdout: "Cursor EventMapper\ntext_delta\ndone\n",
    stderr: "",
  });
});
