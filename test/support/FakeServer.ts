import { Effect } from "effect";

/**
 * A transport to a server that lives in the test. `onMessage` gets each message and the server's
 * end, and returns true if it has dealt with it; the handshake and the lists are otherwise answered.
 */
export const fakeTransport = ({
  lists = () => ({}),
  onMessage = () => false,
  onStart = () => {},
  onClose = () => {},
}) =>
  Effect.sync(() => {
    const server = {
      isAlive: true,
      send: (message) => server.isAlive && transport.onmessage({ jsonrpc: "2.0", ...message }),
      crash: () => {
        server.isAlive = false;
        transport.onclose();
      },
    };
    const answer = ({ id, method, params }) => {
      if (id === undefined || method === undefined) return;
      const capabilities = { tools: {}, resources: {}, prompts: {} };
      const everyList = {
        tools: [],
        resources: [],
        resourceTemplates: [],
        prompts: [],
        ...lists(),
      };
      const kind =
        { "resources/templates/list": "resourceTemplates" }[method] ?? method.replace("/list", "");
      if (method === "initialize")
        server.send({ id, result: { protocolVersion: params.protocolVersion, capabilities } });
      else if (method === "ping") server.send({ id, result: {} });
      else if (kind in everyList) server.send({ id, result: { [kind]: everyList[kind] } });
      else server.send({ id, error: { code: -32601, message: "Method not found" } });
    };
    const transport = {
      start: async () => onStart(server),
      close: async () => {
        server.isAlive = false;
        await onClose(server);
      },
      send: async (message) => {
        if (server.isAlive && !onMessage(message, server)) answer(message);
      },
    };
    return transport;
  });

export const anyTool = (name) => ({ name, inputSchema: { type: "object" } });

export const textResult = (text) => ({ content: [{ type: "text", text }] });
