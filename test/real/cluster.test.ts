import { mkdirSync, writeFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import { documentedExceptions } from "../conformance/Documented.ts";
import { LEGACY, MODERN, runSuite } from "../conformance/Suite.ts";
import { startCluster, TOKEN } from "../support/Cluster.ts";
import { freePort } from "../support/FreePort.mjs";
import { withExtensions } from "../support/ModernClient.ts";
import { inProject, printedUrl, Workspace } from "../support/Workspace.ts";
import { nginxBin } from "./install.mjs";

/** nginx in front of the nodes, round robin. Gives its URL for MCP. */
const startNginx = async (workspace, nodes) => {
  const port = await freePort();
  const folder = workspace.path("nginx");
  mkdirSync(folder);
  // As root it looks up a group that Debian lacks, though it starts no worker.
  const user = process.getuid() === 0 ? "user root root;" : "";
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${folder};`,
  );
  writeFileSync(
    `${folder}/nginx.conf`,
    `${user} daemon off; master_process off; pid ${folder}/pid; events {}
    http {
      access_log off; ${temporary.join(" ")}
      upstream belay { ${nodes.map(({ url }) => `server ${new URL(url).host};`).join(" ")} }
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass http://belay; proxy_http_version 1.1; proxy_set_header Host $http_host; }
      }
    }`,
  );
  const child = workspace.spawn(["-p", folder, "-e", "stderr", "-c", `${folder}/nginx.conf`], {
    command: [nginxBin],
  });
  onTestFinished(() => void child.kill());
  await expect
    .poll(() =>
      fetch(`http://127.0.0.1:${port}/health`).then(
        ({ status }) => status,
        () => child.errorText,
      ),
    )
    .toBe(200);
  return `http://127.0.0.1:${port}/mcp`;
};

test("the official client has progress, a large result and a session's state through nginx", async () => {
  const workspace = new Workspace();
  const e = {
    command: process.execPath,
    args: [inProject("node_modules/@modelcontextprotocol/server-everything/dist/index.js")],
  };
  workspace.configure({ mcpServers: { e, s: workspace.fixture("s") } });
  const { nodes } = await startCluster(workspace, 3);
  const transport = new StreamableHTTPClientTransport(new URL(await startNginx(workspace, nodes)), {
    requestInit: { headers: { authorization: `Bearer ${TOKEN}` } },
  });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const pids = new Set();
  const text = "é".repeat(400_000);
  for (let time = 0; time < 3; time++) {
    const heard = [];
    await client.callTool(
      { name: "e__trigger-long-running-operation", arguments: { duration: 0.4, steps: 4 } },
      { onprogress: (each) => heard.push(each) },
    );
    expect(heard.length).toBeGreaterThan(1);
    pids.add((await client.callTool({ name: "s__pid" })).content[0].text);
  }
  for (let time = 0; time < 3; time++)
    expect((await client.callTool({ name: "s__echo", arguments: { text } })).content[0].text).toBe(
      JSON.stringify({ text }),
    );
  expect(pids.size).toBe(1);
  await transport.terminateSession();
  await client.close();
  await expect.poll(() => workspace.survivors()).toEqual([]);
});

test.each([LEGACY, MODERN])(
  "the conformance suite of %s loses nothing more through nginx and three nodes",
  async (revision) => {
    const workspace = new Workspace();
    const url = await printedUrl(
      workspace.spawn(["--http"], {
        command: [process.execPath, inProject("test/conformance/fixture/main.mjs")],
      }),
    );
    workspace.configure({
      mcpServers: { fixture: { url, revision, toolPrefix: "", roots: true } },
    });
    const { nodes } = await startCluster(workspace, 3);
    const flags = ["--url", await startNginx(workspace, nodes), "--timeout", "15000"];
    const { passed, faults } = await runSuite(workspace, "server", revision, flags, {
      SUITE_BEARER_TOKEN: TOKEN,
    });
    const excepted = documentedExceptions("Exceptions as a server", revision, revision);
    expect([...faults].filter(([check]) => !excepted.includes(check))).toEqual([]);
    expect(passed.length).toBeGreaterThanOrEqual(revision === LEGACY ? 79 : 133);
  },
);

test("a task's questions and its cancellation go through any node", async () => {
  const workspace = withExtensions({ s: { toolPrefix: "" } });
  const url = await startNginx(workspace, (await startCluster(workspace, 3)).nodes);
  for (const scenario of ["tasks-lifecycle", "tasks-mrtr-input"]) {
    const { passed, faults } = await runSuite(
      workspace,
      "server",
      MODERN,
      ["--url", url],
      { SUITE_BEARER_TOKEN: TOKEN },
      scenario,
    );
    expect([[...faults], passed.length > 2]).toEqual([[], true]);
  }
});
