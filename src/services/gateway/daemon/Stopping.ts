import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { isSuspended, killDaemon } from "../../../native/process/DaemonProcess.ts";
import { type RegisteredSocket, registeredSockets } from "../../../native/socket/SocketRegistry.ts";
import { COMMAND_SESSION, DAEMON_SOCKET, DaemonUnreachable } from "../../../protocol/Daemon.ts";
import { greetAt, introduce, unreachable } from "./Client.ts";
import { SessionNotes } from "./SessionNotes.ts";
import { DaemonTiming } from "./Timing.ts";

const stopAt = Effect.fnUntraced(function* (listener: RegisteredSocket) {
  const timing = yield* DaemonTiming;
  const { pid } = listener;
  const ask = Effect.gen(function* () {
    const daemon = yield* Effect.timeout(greetAt(listener), timing.control);
    if (daemon === undefined) return false;
    // It closes the connection when its servers have stopped.
    const closed = Effect.flatMap(introduce(daemon, { intent: "stop" }), (transport) =>
      Effect.ignore(transport?.read ?? Effect.void),
    );
    yield* Effect.timeout(closed, timing.release);
    return true;
  }).pipe(Effect.scoped, Effect.option);

  // Dialling shows that the id is still the listener's.
  const isFrozen =
    pid !== undefined &&
    isSuspended(pid) &&
    (yield* Effect.scoped(Effect.orElseSucceed(Effect.map(listener.dial, Boolean), () => true)));
  const wasRunning = isFrozen ? Option.none() : yield* ask;
  if (Option.isSome(wasRunning)) return wasRunning.value;
  if (pid === undefined || !killDaemon(pid))
    return yield* new DaemonUnreachable({
      reason: 'it does not answer. End the process "belay daemon run"',
    });
  // Its reaper takes this long at most to end its servers.
  yield* Effect.sleep(timing.drain);
  yield* Effect.ignore(Effect.scoped(listener.dial));
  return true;
});

/** Stops every daemon of any version, and kills one that does not answer. False if there was none. */
export const stopDaemons = Effect.fnUntraced(function* (stateFolder: string) {
  const listeners = yield* Effect.mapError(
    registeredSockets(stateFolder, DAEMON_SOCKET),
    unreachable,
  );
  // Whoever gives this command needs no telling at their next. Afterwards the note may be a new daemon's.
  new SessionNotes(stateFolder).remove(COMMAND_SESSION);
  const stopped = yield* Effect.forEach(listeners, stopAt, { concurrency: "unbounded" });
  return stopped.includes(true);
});
