import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { readMessages, writeMessage } from "./lines.mjs";

export const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

export const HELLO = {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "bench", version: "1" },
};

/** Starts a program that serves MCP on stdio, and shakes hands. */
export const start = async (commandLine, env, cwd, command = process.execPath) => {
  const child = spawn(command, commandLine, {
    env,
    cwd,
    // Real servers greet on stderr.
    stdio: ["pipe", "pipe", command === process.execPath ? "inherit" : "ignore"],
  });
  const waiting = new Map();
  let lastId = 0;
  readMessages(child.stdout, (message) => {
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  });
  const request = (method, params) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      writeMessage(child.stdin, { jsonrpc: "2.0", id: lastId, method, params });
    });
  await request("initialize", HELLO);
  writeMessage(child.stdin, { jsonrpc: "2.0", method: "notifications/initialized" });

  return { request, pid: child.pid, close: () => once(child.stdin.end() && child, "exit") };
};

export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

export const timeEach = async (count, work) => {
  const times = [];
  while (times.length < count) {
    const started = performance.now();
    await work();
    times.push(performance.now() - started);
  }
  return times;
};

export const format = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const printRow = ([label, ...cells]) =>
  console.log(label.padEnd(24) + cells.map((cell) => cell.padStart(19)).join(""));

export const printMachine = (rounds) =>
  console.log(
    `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}; median of ${rounds} rounds\n`,
  );

/**
 * The median of each figure of each measure, after a round to warm up. They take turns, so that a
 * busy moment on the machine does not fall on one alone.
 */
export const inTurns = async (measures, rounds) => {
  const taken = Object.entries(measures).map(([name, measure]) => ({ name, measure, all: [] }));
  for (let round = 0; round <= rounds; round++)
    for (const { measure, all } of taken) all.push(await measure());
  const medians = ([, ...counted]) =>
    Object.fromEntries(
      Object.keys(counted[0]).map((key) => [
        key,
        percentile(
          counted.map((figures) => figures[key]),
          0.5,
        ),
      ]),
    );
  return Object.fromEntries(taken.map(({ name, all }) => [name, medians(all)]));
};

/** The proportional set size of every process that a side has started, even a detached one: each has the folder in its environment or arguments. */
export const mebibytesInUse = (folder) =>
  readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .reduce((sum, pid) => {
      const read = (name) => readFileSync(`/proc/${pid}/${name}`, "utf8");
      try {
        if (!(read("cmdline") + read("environ")).includes(folder)) return sum;
        return sum + /^Pss:\s+(\d+)/m.exec(read("smaps_rollup"))[1] / 1024;
      } catch {
        return sum;
      }
    }, 0);
