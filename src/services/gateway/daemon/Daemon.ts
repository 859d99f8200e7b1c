import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { getPriority, setPriority } from "node:os";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Latch from "effect/Latch";
import * as Queue from "effect/Queue";
import * as Random from "effect/Random";
import * as Scope from "effect/Scope";
import { describeCause } from "../../../internal/Format.ts";
import { ownAllowance } from "../../../native/process/DaemonProcess.ts";
import { registerSocket } from "../../../native/socket/SocketRegistry.ts";
import { BUILD, CLOSING, COMMAND_SESSION, DAEMON_SOCKET } from "../../../protocol/Daemon.ts";
import type { Control } from "../../../protocol/Reports.ts";
import { RpcError, type Transport } from "../../../protocol/Transport.ts";
import { answerControl } from "../../operations/control/Control.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import { type DaemonTransport, findDaemons, introduce, suits, unreachable } from "./Client.ts";
import { handleClient } from "./ClientHandler.ts";
import { greet, serveControl } from "./ControlSocket.ts";
import * as KeptSessions from "./KeptSessions.ts";
import { SessionNotes } from "./SessionNotes.ts";
import { DaemonTiming } from "./Timing.ts";

const UNGREETED_CONNECTIONS = 1024;

/** Asks an older daemon to exit, and waits: its servers may hold ports or locks that this one's need. */
const retire = (daemon: DaemonTransport): Effect.Effect<void> =>
  Effect.flatMap(
    introduce(daemon, { intent: "retire", isSuccessor: true }),
    (transport) => transport?.read ?? Effect.void,
  ).pipe(Effect.ignore);

/**
 * Claims the role of daemon, and returns the socket's path. Undefined if an equal one is serving. Each
 * contender listens before it looks for others, so of any two at least one gives way.
 */
const becomeTheDaemon = Effect.fnUntraced(function* (
  stateFolder: string,
  onSocket: (socket: Socket) => void,
) {
  const scope = yield* Effect.scope;
  while (true) {
    const listening = yield* Scope.fork(scope);
    const path = yield* Effect.mapError(
      Scope.provide(registerSocket(stateFolder, DAEMON_SOCKET, onSocket), listening),
      unreachable,
    );
    const rivals = yield* Effect.gen(function* () {
      const others = yield* findDaemons(stateFolder, (other) => other.path !== path);
      const found = others.filter(suits).map(({ greeting }) => greeting);
      if (found.length === 0)
        yield* Effect.forEach(
          others.filter(({ greeting }) => greeting.belay !== BUILD && !greeting.isContending),
          retire,
        );
      return found;
    }).pipe(Effect.scoped);
    if (rivals.length === 0) return path;
    yield* Scope.close(listening, Exit.void);
    if (rivals.some(({ isContending }) => !isContending)) return undefined;
    yield* Effect.sleep(yield* Random.nextIntBetween(10, 150));
  }
});

const tellOfClosing = (transport: Transport): void =>
  transport.write({ jsonrpc: "2.0", method: CLOSING });

/** Serves all of a user's clients, until it is unused or told to stop. False if it gave way to another. */
export const runDaemon = Effect.fnUntraced(function* (
  stateFolder: string,
  asked: Effect.Effect<void>,
) {
  const runtime = yield* Runtime;
  const timing = yield* DaemonTiming;
  const scope = yield* Effect.scope;
  const notes = new SessionNotes(stateFolder);
  const keptSessions = yield* KeptSessions.make(notes);
  const connections = yield* Scope.fork(scope, "parallel");
  // Made last, so that it closes first: whoever sees a connection end must not find the socket again.
  const listener = yield* Scope.fork(scope);
  const arrivals = yield* Queue.dropping<Socket>(UNGREETED_CONNECTIONS);
  const stopping = Latch.makeUnsafe(false);
  const clients = new Set<Transport>();
  let isKept = false;
  let visits = 0;

  let isContending = true;
  // Only some users may raise a priority. A client that has a higher one starts a daemon of its own.
  if (getPriority() > 0) yield* Effect.ignore(Effect.try(() => setPriority(0)));
  const allowance = ownAllowance();
  const control = yield* answerControl({ ...keptSessions, isKept: () => isKept });
  // `keep` is the daemon's own method, and is answered like `report`.
  const onRequest: Control<RpcError> = (method, params) => {
    const isKeep = (method as string) === "keep";
    isKept ||= isKeep;
    return control(isKeep ? ("report" as typeof method) : method, params);
  };

  const welcome = (transport: Transport): void => {
    transport.write({});
    clients.add(transport);
    if (stopping.isOpen()) tellOfClosing(transport);
  };

  const converse = Effect.fnUntraced(function* (socket: Socket) {
    const wasContending = isContending;
    const opening = yield* greet(socket, { allowance, isContending });
    if (opening === undefined || wasContending) return;
    // Whoever comes while it is closing waits here, and so is not told too early that it has gone.
    if (stopping.isOpen()) return yield* Effect.never;
    const [hello, transport] = opening;

    if (hello.intent === "retire" && (clients.size > 0 || hello.isSuccessor !== true)) {
      transport.write({ refusal: "Clients are connected." });
    } else if (hello.intent === "stop" || hello.intent === "retire") {
      // A command that is still connected would leave the note again as it goes.
      if (hello.intent === "stop") notes.forget(COMMAND_SESSION);
      transport.write({});
      stopping.openUnsafe();
      // The asker learns that all has stopped when this connection closes.
      return yield* Effect.never;
    } else if (hello.intent === "control") {
      yield* serveControl(transport, onRequest);
    } else {
      visits++;
      yield* Effect.ensuring(
        handleClient(transport, hello, keptSessions, () => welcome(transport)),
        Effect.sync(() => clients.delete(transport)),
      );
    }
    yield* Effect.timeoutOption(transport.flushed, timing.drain);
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

  const path = yield* Scope.provide(
    becomeTheDaemon(
      stateFolder,
      (socket) => Queue.offerUnsafe(arrivals, socket) || socket.destroy(),
    ),
    listener,
  );
  if (path === undefined) return false;
  isContending = false;

  const unused = Effect.gen(function* () {
    while (true) {
      yield* runtime.leases.isEmpty.await;
      const before = visits;
      yield* Effect.sleep(timing.linger);
      if (visits === before && !isKept) return;
    }
  });
  // With its socket deleted nobody can reach it again, not even to stop it.
  const stranded = Effect.gen(function* () {
    while (clients.size > 0 || existsSync(path)) yield* Effect.sleep(timing.drain);
  });
  yield* Effect.raceAll([asked, stopping.await, unused, stranded]);

  stopping.openUnsafe();
  // Before any call is cut short, so that whoever then calls again is sent to the next daemon.
  clients.forEach(tellOfClosing);
  yield* runtime.closeQuietly;
  // For the answers to the calls that closing has cut short.
  yield* Effect.sleep(timing.exitGrace);
  return true;
}, Effect.scoped);
