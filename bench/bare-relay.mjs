// The least that any gateway does: parse each line and write it again.
import { spawn } from "node:child_process";
import { readMessages, writeMessage } from "./lines.mjs";

const server = spawn(process.execPath, process.argv.slice(2), {
  stdio: ["pipe", "pipe", "inherit"],
});
readMessages(process.stdin, (message) => writeMessage(server.stdin, message));
readMessages(server.stdout, (message) => writeMessage(process.stdout, message));
process.stdin.on("end", () => server.stdin.end());
