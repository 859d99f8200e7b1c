// The two ways from clients to servers. Each gives `lines` for a new client, and lets time pass.
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { Effect, Latch } from "effect";
import { Belay, mcpServer } from "../../../src/index.ts";
import { Processes } from "../../../src/native/process/Processes.ts";
import * as StreamTransport from "../../../src/native/framing/StreamTransport.ts";
import { Tail } from "../../../src/native/process/Tail.ts";
import * as RevisionRouter from "../../../src/services/gateway/RevisionRouter.ts";
import { simulate } from "../../support/Simulation.ts";
import { startServer } from "./Server.ts";

/** Each client starts its own copy of each server. */
export const directly = async (world, servers) => {
  const underWay = [];
  const connect = (name) => (read) => {
    const write = (line) => underWay.push(() => read(line));
    const server = startServer(world, name, servers[name], write);
    return { write: (line) => underWay.push(() => server.read(line)), close: server.stop };
  };
  return {
    lines: () => Object.fromEntries(Object.keys(servers).map((name) => [name, connect(name)])),
    pass: async () => {
      while (underWay.length > 0) underWay.shift()();
    },
    close: async () => {},
  };
};

/** Each client is a session of one runtime, and every line is a pair of byte streams. */
export const throughBelay = async (world, servers) => {
  let traffic = 0;
  let sessions = 0;

  const pipes = (read) => {
    const [toBelay, fromBelay] = [new PassThrough(), new PassThrough()];
    createInterface({ input: fromBelay }).on("line", (line) => (traffic++, read(line)));
    const write = (line) => (traffic++, toBelay.writable && toBelay.write(`${line}\n`));
    return { toBelay, fromBelay, write };
  };

  const spawn = ({ args: [name] }) =>
    Effect.acquireRelease(
      Effect.sync(() => {
        const { toBelay, fromBelay, write } = pipes((line) => server.read(line));
        const server = startServer(world, name, servers[name], write);
        const gone = Latch.makeUnsafe(false);
        return {
          pid: world.ledgers.length,
          stdin: fromBelay,
          stdout: toBelay,
          stderr: new Tail(),
          exited: Effect.as(gone.await, "exited with code 0"),
          silent: gone.await,
          stop: Effect.andThen(Effect.sync(server.stop), gone.open),
        };
      }),
      ({ stop }) => stop,
    );

  const capabilities = Object.keys(servers).map((name) => {
    const server = mcpServer({ name, command: process.execPath, args: [name] });
    const open = (host) =>
      Effect.updateService(server.open(host), Processes, (real) => ({ ...real, spawn }));
    return { ...server, open };
  });
  const sim = await simulate(() => Belay.layer({ capabilities }));
  const { belay } = sim;

  const connect = (read) => {
    const sessionId = `session ${++sessions}`;
    const { toBelay, fromBelay, write } = pipes(read);
    const options = { view: belay, sessionId, cwd: "/", abort: belay.abortSession(sessionId) };
    sim.fork(
      StreamTransport.make(toBelay, fromBelay, { maxBytes: 2 ** 20, skipsNoise: false }).pipe(
        Effect.flatMap((link) => RevisionRouter.serve(link, options)),
        Effect.andThen(belay.releaseSession(sessionId)),
        Effect.scoped,
      ),
    );
    return { write, close: () => toBelay.end() };
  };

  /** Whether anything was said. */
  const settle = async () => {
    const before = traffic;
    await sim.settle();
    return traffic !== before && (await settle(), true);
  };

  return {
    lines: () => ({ belay: connect }),
    // Streams move only between ticks, so those are short for as long as something is being said.
    pass: async (ms) => {
      await settle();
      for (let left = ms, tickMs = 100; left > 0;) {
        const before = traffic;
        await sim.advance(Math.min(left, tickMs), tickMs);
        left -= tickMs;
        tickMs = (await settle()) || traffic !== before ? 100 : tickMs * 8;
      }
    },
    close: () => sim.exitAfter(sim.dispose, 200),
  };
};
