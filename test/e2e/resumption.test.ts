import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import { inProject, printedUrl, Workspace } from "../support/Workspace.ts";

const TOKEN = "a-token-for-tests";
const authorization = `Bearer ${TOKEN}`;

const serving = async () => {
  const args = [inProject("node_modules/@modelcontextprotocol/server-everything/dist/index.js")];
  const workspace = new Workspace().configure({
    mcpServers: { e: { command: process.execPath, args } },
  });
  workspace.env.BELAY_TOKEN = TOKEN;
  return {
    workspace,
    url: new URL(await printedUrl(workspace.spawn(["serve", "--http", "--port", "0", "--json"]))),
  };
};

const lasting = (duration, steps) => ({
  name: "e__trigger-long-running-operation",
  arguments: { duration, steps },
});

test("the official client loses no progress and no answer when its connections are cut", async () => {
  const { workspace, url } = await serving();
  const sockets = [];
  const relay = createServer((near) => {
    const far = connect(url.port, "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.splice(0).forEach((socket) => socket.destroy());
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close().then(() => (cut(), relay.close())));
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`http://127.0.0.1:${relay.address().port}/mcp`), {
      requestInit: { headers: { authorization } },
    }),
  );
  const heard = [];
  const onprogress = ({ progress }) => heard.push(progress) === 2 && cut();
  const { content } = await client.callTool(lasting(2, 10), { onprogress });
  expect(content[0].text).toContain("completed");
  // The client drops progress that it reads together with the answer.
  expect(heard).toEqual(Array.from({ length: Math.max(3, heard.length) }, (_, at) => at + 1));
  await expect.poll(() => workspace.json("calls")).toMatchObject([{ delivery: "completed" }]);
});

test("an answer that came while its client was away is kept for that session alone", async () => {
  const { workspace, url } = await serving();
  const headers = (session, more) => ({
    authorization,
    "belay-session": session,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": "2025-11-25",
    ...more,
  });
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 7,
    method: "tools/call",
    params: lasting(1, 1),
  });
  const reader = (
    await fetch(url, { method: "POST", headers: headers("one"), body })
  ).body.getReader();
  const [, id] = /^id: (.*)\nretry: \d+\ndata:\n/.exec(
    Buffer.from((await reader.read()).value).toString(),
  );
  await reader.cancel();
  await expect.poll(() => workspace.json("calls")).toMatchObject([{ delivery: "completed" }]);
  const resume = (session) => fetch(url, { headers: headers(session, { "last-event-id": id }) });
  expect((await resume("two")).status).toBe(410);
  // Twice, since the first copy may be lost on its way too.
  for (let time = 0; time < 2; time++)
    expect(await (await resume("one")).text()).toMatch(
      /^id: .*\ndata: .*completed.*"id":7|"id":7.*completed/,
    );
});
