// The least that any gateway does over HTTP: parse each request, pass it on, and write the answer.
// Its arguments are the port, and the server's.
import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { readMessages, writeMessage } from "./lines.mjs";

const [port, ...args] = process.argv.slice(2);
const server = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"] });
const waiting = new Map();

readMessages(server.stdout, (message) => {
  waiting
    .get(message.id)
    .setHeader("content-type", "application/json")
    .end(JSON.stringify(message));
  waiting.delete(message.id);
});

createServer({ keepAliveTimeout: 0 }, (request, response) => {
  const parts = [];
  request.on("data", (part) => parts.push(part));
  request.on("end", () => {
    const message = JSON.parse(Buffer.concat(parts).toString());
    if (message.id === undefined) response.writeHead(202).end();
    else waiting.set(message.id, response);
    writeMessage(server.stdin, message);
  });
}).listen(Number(port), "127.0.0.1");
