import { startPostgres } from "./Postgres.ts";
import { CLI, printedUrl } from "./Workspace.ts";

export const TOKEN = "a-token-for-the-cluster";
export const SECRET = "the-secret-of-the-nodes-in-these-tests";

/** Nodes with one configuration and a state folder each, on loopback or each on a host of `network`. */
export const startCluster = async (workspace, count, network) => {
  const databaseHost = await network?.addHost();
  const database = await startPostgres(databaseHost);
  const nodes = [];
  const envOf = (name) => ({
    ...workspace.env,
    BELAY_HOME: workspace.path(name),
    BELAY_TOKEN: TOKEN,
    BELAY_CLUSTER_SECRET: SECRET,
  });
  let made = 0;
  const add = async ({
    env: more,
    host: chosen,
    url = database.url,
    flags: given = ["--port", "0"],
  } = {}) => {
    const env = { ...envOf(`node-${++made}`), ...more };
    const host = chosen ?? (await network?.addHost());
    const flags = [...given, "--json", "--cluster", url, ...(host ? ["--host", host.address] : [])];
    const child = workspace.spawn(["serve", "--http", ...flags], {
      env,
      command: [...(host?.enter ?? []), process.execPath, CLI],
    });
    const node = {
      host,
      child,
      url: await printedUrl(child),
      run: (line) => workspace.run(line, { env }),
    };
    nodes.push(node);
    return node;
  };

  await Promise.all(Array.from({ length: count }, () => add()));
  /** The node that an `Mcp-Session-Id` belongs to. */
  const holderOf = (id) => {
    const address = database.sql(
      `SELECT address FROM belay_nodes WHERE id = '${id.split(".")[0]}'`,
    );
    return nodes.find(({ url }) => new URL(url).host === address);
  };
  return { database, databaseHost, nodes, add, envOf, holderOf };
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
    answer: result ?? error,
    id: response.headers.get("mcp-session-id"),
    text: result?.content?.[0]?.text ?? error?.message,
    delivery: response.ok ? (outcome?.delivery ?? "completed") : "not-sent",
    reason: outcome?.reason,
  };
};

export const call = (node, headers, name) => post(node, headers, "tools/call", { name });

export const LONG = { timeout: 40_000, interval: 200 };
export const named = (name) => ({ "belay-session": name });
export const begin = async (node) => ({
  "mcp-session-id": (await post(node, {}, "initialize", {})).id,
});
