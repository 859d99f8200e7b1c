import { Agent, request as post } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { HELLO } from "./harness.mjs";

/** The answer is the body, or the last event of a stream. */
const answerIn = (body, type = "") =>
  body &&
  JSON.parse(
    type.includes("event-stream") ? body.slice(`\n${body}`.lastIndexOf("\ndata:") + 5) : body,
  );

/** Begins a session of streamable HTTP, as soon as there is something on the port. */
export const connectHttp = async (port, token, agent = new Agent({ keepAlive: true })) => {
  const headers = {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const send = (message, to = port) =>
    new Promise((resolve, reject) => {
      const target = { host: "127.0.0.1", port: to, path: "/mcp", method: "POST", headers, agent };
      post(target, (response) => {
        const parts = [];
        if (response.headers["mcp-session-id"])
          headers["mcp-session-id"] = response.headers["mcp-session-id"];
        response.on("data", (part) => parts.push(part)).on("error", reject);
        response.on("end", () =>
          resolve(answerIn(Buffer.concat(parts).toString(), response.headers["content-type"])),
        );
      })
        .on("error", reject)
        .end(JSON.stringify({ jsonrpc: "2.0", ...message }));
    });
  let lastId = 0;
  const request = (method, params) => send({ id: ++lastId, method, params });

  for (let tries = 1; ; tries++) {
    const answer = await request("initialize", HELLO).catch((error) => {
      if (error.code !== "ECONNREFUSED" || tries === 3000) throw error;
    });
    if (answer) break;
    await sleep(10);
  }
  headers["mcp-protocol-version"] = HELLO.protocolVersion;
  await send({ method: "notifications/initialized" });
  /** The same session, by way of another port. */
  const through = (other) => ({
    request: (method, params) => send({ id: ++lastId, method, params }, other),
  });
  return { request, agent, through };
};
