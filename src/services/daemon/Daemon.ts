import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Option from "effect/Option";
import * as Queue from "effect/Queue";
import * as Random from "effect/Random";
import * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { contend } from "../../native/DaemonSocket.ts";
import { isWindows } from "../../native/Platform.ts";
import * as StreamLink from "../../native/StreamLink.ts";
import { BUILD, CLOSING, Hello } from "../../protocol/Daemon.ts";
import type { Link } from "../../protocol/Link.ts";
import { describeCause } from "../../protocol/Wording.ts";
import { answerControl } from "../control/Control.ts";
import type { RequestHandler } from "../rpc/Incoming.ts";
import { readOpening } from "../rpc/Opening.ts";
import * as Peer from "../rpc/Peer.ts";
import { Runtime } from "../runtime/Runtime.ts";
import { findDaemon } from "./Client.ts";
import * as Leases from "./Leases.ts";
import { serveVisitor } from "./Visitors.ts";

const UNGREETED_CONNECTIONS = 1024;

/** Relays and commands have held their clients to the limits. This only stops a runaway. */
const MAX_MESSAGE_BYTES = 500 * 1024 * 1024;

/** Gives the socket's path, or undefined if another daemon is already serving. */
const becomeTheDaemon = Effect.fnUntraced(function* (
  stateFolder: string,
  onSocket: (socket: Socket) => void,
) {
  while ((yield* Effect.scoped(findDaemon(stateFolder))) === undefined) {
    const won = yield* contend(stateFolder, onSocket);
    if (won !== undefined) return won.path;
    // Two contenders may both have given way.
    yield* Effect.sleep(yield* Random.nextIntBetween(10, 150));
  }
  return undefined;
});

const tellOfClosing = (link: Link): void => link.write({ jsonrpc: "2.0", method: CLOSING });

/** Serves all of a user's clients, until it is unused or told to stop. */
export const runDaemon = Effect.fnUntraced(function* (
  stateFolder: string,
  asked: Effect.Effect<void>,
) {
  const runtime = yield* Runtime;
  const timing = yield* Timing;
  const scope = yield* Effect.scope;
  const leases = yield* Leases.make;
  const connections = yield* Scope.fork(scope, "parallel");
  const arrivals = yield* Queue.dropping<Socket>(UNGREETED_CONNECTIONS);
  const stopping = Latch.makeUnsafe(false);
  const visitors = new Set<Link>();
  let isKept = false;
  let visits = 0;

  const path = yield* becomeTheDaemon(
    stateFolder,
    (socket) => Queue.offerUnsafe(arrivals, socket) || socket.destroy(),
  );
  if (path === undefined) return;
  const control = yield* answerControl(leases, () => isKept);
  const onRequest: RequestHandler = (method, params) => {
    isKept ||= method === "keep";
    return control(method === "keep" ? "report" : method, params);
  };

  const welcome = (link: Link): void => {
    link.write({});
    visitors.add(link);
    if (stopping.isOpen()) tellOfClosing(link);
  };

  const converse = Effect.fnUntraced(function* (socket: Socket) {
    const greeted = yield* StreamLink.make(socket, socket, {
      maxBytes: MAX_MESSAGE_BYTES,
      skipsNoise: false,
    });
    greeted.write({ belay: BUILD, pid: process.pid });
    const opening = Option.flatten(
      yield* Effect.timeoutOption(readOpening(greeted, Hello), timing.daemon),
    );
    if (Option.isNone(opening)) return;
    // Whoever comes while it is closing waits here, and so is not told too early that it has gone.
    if (stopping.isOpen()) return yield* Effect.never;
    const [hello, link] = opening.value;

    if (hello.intent === "retire" && visitors.size > 0) {
      link.write({ refusal: "Clients are connected." });
    } else if (hello.intent === "stop" || hello.intent === "retire") {
      link.write({});
      stopping.openUnsafe();
      // The asker learns that all has stopped when this connection closes.
      return yield* Effect.never;
    } else if (hello.intent === "control") {
      link.write({});
      yield* (yield* Peer.make(link, { facing: "client", onRequest })).closed;
    } else {
      visits++;
      yield* Effect.ensuring(
        serveVisitor(link, hello, leases, () => welcome(link)),
        Effect.sync(() => visitors.delete(link)),
      );
    }
    yield* Effect.timeoutOption(link.flushed, timing.drain);
  }, Effect.scoped);

  const admit = Effect.flatMap(Queue.take(arrivals), (socket) =>
    converse(socket).pipe(
      Effect.catchCause((cause) =>
        Cause.hasInterruptsOnly(cause)
          ? Effect.void
          : Effect.logError(describeCause(Cause.squash(cause))),
      ),
      Effect.forkIn(connections, { startImmediately: true }),
    ),
  );
  yield* Effect.forkIn(Effect.forever(admit), connections);

  const unused = Effect.gen(function* () {
    while (true) {
      yield* leases.isEmpty.await;
      const before = visits;
      yield* Effect.sleep(timing.linger);
      if (visits === before && !isKept) return;
    }
  });
  // With its socket deleted nobody can reach it again, not even to stop it.
  const stranded = Effect.gen(function* () {
    while (isWindows || visitors.size > 0 || existsSync(path)) yield* Effect.sleep(timing.drain);
  });
  yield* Effect.raceAll([asked, stopping.await, unused, stranded]);

  stopping.openUnsafe();
  // Before any call is cut short, so that whoever then calls again is sent to the next daemon.
  visitors.forEach(tellOfClosing);
  yield* Effect.catch(runtime.close, ({ message }) => Effect.logWarning(message));
  // For the answers to the calls that closing has cut short.
  yield* Effect.sleep(timing.exitGrace);
}, Effect.scoped);
