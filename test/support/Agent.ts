import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { RawClient } from "./RawClient.ts";
import { CLI } from "./Workspace.ts";

export const ERAS = ["legacy", "modern"];

/** Each era of client with each era of server. */
export const PAIRINGS = ERAS.flatMap((client) => ERAS.map((server) => [client, server]));

export const FORM = {
  method: "elicitation/create",
  params: {
    message: "Who are you?",
    requestedSchema: { type: "object", properties: { name: { type: "string" } } },
  },
};

export const SAMPLE = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: { type: "text", text: "Hi" } }], maxTokens: 5 },
};

/**
 * The official SDK's client in one era, on `belay serve` or at `url`. It answers every question
 * with its name, and keeps what it was asked and told.
 */
export const agent = async (workspace, era, { name = "ann", url, headers, roots, can } = {}) => {
  const capabilities = can ?? {
    elicitation: {},
    sampling: {},
    ...(roots && { roots: { listChanged: true } }),
  };
  const client = new Client(
    { name, version: "1" },
    {
      capabilities,
      versionNegotiation: { mode: era === "modern" ? { pin: "2026-07-28" } : "legacy" },
    },
  );
  const self = { client, roots, asked: [], told: [] };
  const answers = {
    elicitation: [FORM.method, () => ({ action: "accept", content: { name } })],
    sampling: [
      SAMPLE.method,
      () => ({ role: "assistant", content: { type: "text", text: name }, model: "m" }),
    ],
    roots: ["roots/list", () => ({ roots: self.roots.map((uri) => ({ uri })) })],
  };
  for (const [feature, [method, answer]] of Object.entries(answers))
    if (feature in capabilities)
      client.setRequestHandler(method, async () => (self.asked.push(method), answer()));
  client.fallbackNotificationHandler = async (message) => self.told.push(message);
  onTestFinished(() => client.close());
  await client.connect(
    url === undefined
      ? new StdioClientTransport({
          command: process.execPath,
          args: [CLI, "serve", ...(workspace.usesDaemon ? [] : ["--standalone"])],
          env: workspace.env,
          cwd: workspace.folder,
          stderr: "ignore",
        })
      : new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }),
  );
  return Object.assign(self, {
    /** What a tool of talker.mjs answers. */
    use: async (tool, args = {}, _meta = undefined) => {
      const { content, isError } = await client.callTool({ name: tool, arguments: args, _meta });
      if (isError) throw new Error(content[0].text);
      return JSON.parse(content[0].text);
    },
    heard: (method) =>
      self.told
        .filter((told) => told.method === `notifications/${method}`)
        .map(({ params }) => params),
    /** Gives the function that unsubscribes. */
    subscribe: async (uri) => {
      if (era === "legacy") {
        await client.subscribeResource({ uri });
        return () => client.unsubscribeResource({ uri });
      }
      const listening = await client.listen({ resourceSubscriptions: [uri] });
      expect(listening.honoredFilter.resourceSubscriptions).toEqual([uri]);
      return () => listening.close();
    },
  });
};

export const declaring = (capabilities = {}, more = {}) => ({
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": capabilities,
  ...more,
});

/** A modern client that does nothing by itself. */
export const rawModern = (workspace, capabilities, flags = []) => {
  const client = new RawClient(workspace.spawn(["serve", ...flags]));
  client.ask = (method, params) =>
    client.request(method, { _meta: declaring(capabilities), ...params });
  return client;
};

/** Runs `belay serve --http`, and gives where and how to reach it. */
export const overHttp = async (workspace) => {
  workspace.env.BELAY_TOKEN = "a-token-for-tests";
  const child = workspace.spawn(["serve", "--http", "--port", "0", "--json"]);
  let printed = "";
  child.stdout.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed).toContain("}");
  const { url } = JSON.parse(printed);
  return { child, url, headers: { authorization: `Bearer ${workspace.env.BELAY_TOKEN}` } };
};

/** Two clients of one `serve --http`, which is the quickest way to two sessions. */
export const pair = async (workspace, era, options = {}) => {
  const { url, headers } = await overHttp(workspace);
  const join = (name) =>
    agent(workspace, era, {
      name,
      url,
      headers: { ...headers, ...(era === "modern" && { "belay-session": name }) },
      ...options[name],
    });
  return Promise.all(["ann", "bob"].map(join));
};

export const ASK = "s__ask";
export const named = (name) => ({ result: { action: "accept", content: { name } } });
