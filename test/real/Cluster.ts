import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { expect, onTestFinished } from "vitest";
import { printedUrl } from "../support/Workspace.ts";
import { nginxBin } from "./install.mjs";
import { freePort, startPostgres } from "./Postgres.ts";

export const TOKEN = "a-token-for-the-cluster";
const SECRET = "the-secret-of-the-nodes-in-these-tests";

/** Nodes with one configuration and a state folder each, as on separate machines. */
export const startCluster = async (workspace, count) => {
  const database = await startPostgres();
  const nodes = [];
  const envOf = (name) => ({
    ...workspace.env,
    BELAY_HOME: workspace.path(name),
    BELAY_TOKEN: TOKEN,
    BELAY_CLUSTER_SECRET: SECRET,
  });
  let made = 0;
  const add = async ({ env: more, flags = [], url = database.url } = {}) => {
    const env = { ...envOf(`node-${++made}`), ...more };
    const child = workspace.spawn(
      ["serve", "--http", "--port", "0", "--json", "--cluster", url, ...flags],
      { env },
    );
    const node = {
      child,
      url: await printedUrl(child),
      run: (line) => workspace.run(line, { env }),
    };
    nodes.push(node);
    return node;
  };
  /** A node whose `cut` parts it from the database, and from the nodes that call it. Clients still reach it. */
  const addRemote = async () => {
    const [toDatabase, toNode] = [await freePort(), await freePort()];
    const url = Object.assign(new URL(database.url), { port: toDatabase }).href;
    let port = 0;
    const links = [
      await relay(toDatabase, () => new URL(database.url).port),
      await relay(toNode, () => port),
    ];
    const node = await add({ url, flags: ["--advertise", `127.0.0.1:${toNode}`] });
    ({ port } = new URL(node.url));
    return Object.assign(node, { cut: () => links.forEach((link) => (link.isCut = true)) });
  };
  await Promise.all(Array.from({ length: count }, () => add()));
  /** The node that an `Mcp-Session-Id` belongs to. */
  const holderOf = (id) => {
    const address = database.sql(
      `SELECT address FROM belay_nodes WHERE id = '${id.split(".")[0]}'`,
    );
    return nodes.find(({ url }) => new URL(url).host === address);
  };
  return { database, nodes, add, addRemote, envOf, holderOf };
};

/** nginx in front of the nodes, round robin. Gives its URL for MCP. */
export const startNginx = async (workspace, nodes) => {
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

/** Sends one request with no stream, and says how far it got. */
export const post = async ({ url }, headers, method, params, signal) => {
  const response = await fetch(url, {
    method: "POST",
    signal,
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
  const { result, error } = await response.json();
  const outcome = result?._meta?.["belay/outcome"];
  return {
    status: response.status,
    id: response.headers.get("mcp-session-id"),
    text: result?.content?.[0]?.text ?? error?.message,
    delivery: response.ok ? (outcome?.delivery ?? "completed") : "not-sent",
    reason: outcome?.reason,
  };
};

export const call = (node, headers, name) => post(node, headers, "tools/call", { name });

/** A TCP relay on loopback that can be made to drop everything, as a broken network does. */
const relay = async (port, target) => {
  const state = { isCut: false };
  const sockets = [];
  const server = createServer((near) => {
    const far = connect(target(), "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ])
      sockets.push(
        from
          .on("data", (chunk) => state.isCut || to.write(chunk))
          .on("error", () => {})
          .on("close", () => state.isCut || to.destroy()),
      );
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void (server.close(), sockets.forEach((socket) => socket.destroy())));
  return state;
};
