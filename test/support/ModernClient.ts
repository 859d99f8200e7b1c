import { RawClient } from "./RawClient.ts";
import { inProject, Workspace } from "./Workspace.ts";

export const TAKES_TASKS = { elicitation: {}, extensions: { "io.modelcontextprotocol/tasks": {} } };

export const declaring = (capabilities, params = {}) => ({
  ...params,
  _meta: {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  },
});

/** A client of revision 2026-07-28 on `belay serve`. `ask` gives a result, or an error. */
export const serveModern = (workspace, capabilities = TAKES_TASKS, flags = []) => {
  const client = new RawClient(workspace.spawn(["serve", ...flags]));
  client.ask = async (method, params, declared = capabilities) => {
    const { result, error } = await client.request(method, declaring(declared, params));
    return result ?? error;
  };
  return client;
};

export const EXTENSIONS_SERVER = inProject("test/fixtures/extensions.mjs");

/** With a server that has tasks and skills under each name, and more keys for its entry. */
export const withExtensions = (servers, rest = {}, workspace = new Workspace()) =>
  workspace.configure({
    ...rest,
    mcpServers: {
      ...rest.mcpServers,
      ...Object.fromEntries(
        Object.entries(servers).map(([name, entry]) => [
          name,
          {
            command: process.execPath,
            args: [EXTENSIONS_SERVER],
            ...entry,
            env: { LEDGER: workspace.path("ledger"), ...entry.env },
          },
        ]),
      ),
    },
  });
