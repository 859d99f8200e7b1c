import * as Data from "effect/Data";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import * as StreamTransport from "../../../native/framing/StreamTransport.ts";
import {
  daemonLogPath,
  type EntryPoint,
  ExitReason,
  isEnough,
  isSuspended,
  spawnDaemon,
  type StartedDaemon,
} from "../../../native/process/DaemonProcess.ts";
import type { SocketFailed } from "../../../native/socket/LocalSocket.ts";
import { type RegisteredSocket, registeredSockets } from "../../../native/socket/SocketRegistry.ts";
import {
  BUILD,
  CLOSING,
  DAEMON_SOCKET,
  DaemonUnreachable,
  Greeting,
  type Hello,
  Welcome,
} from "../../../protocol/Daemon.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import { DEFAULT_LIMITS, Limits } from "../../../protocol/Limits.ts";
import type { Transport } from "../../../protocol/Transport.ts";
import { methodNotFound } from "../../rpc/IncomingRequests.ts";
import { readOpening } from "../../rpc/Opening.ts";
import type { RequestOptions } from "../../rpc/OutgoingRequests.ts";
import * as Peer from "../../rpc/Peer.ts";
import { DaemonTiming } from "./Timing.ts";

export class DaemonRefused extends Data.TaggedError("DaemonRefused")<{
  readonly message: string;
  readonly code?: number;
  readonly data?: unknown;
}> {}

export interface DaemonTransport extends StreamTransport.StreamTransport {
  readonly greeting: Greeting;
}

/** Runs `attempt`, and frees what it acquired if it returns undefined. */
const unlessVain = <A, E, R>(
  attempt: Effect.Effect<A | undefined, E, R>,
): Effect.Effect<A | undefined, E, R | Scope.Scope> =>
  Effect.flatMap(
    Effect.flatMap(Effect.scope, (scope) => Scope.fork(scope)),
    (own) =>
      Effect.onExit(Scope.provide(attempt, own), (exit) =>
        Exit.isSuccess(exit) && exit.value !== undefined
          ? Effect.void
          : Scope.close(own, Exit.void),
      ),
  );

export const unreachable = ({ reason }: SocketFailed): DaemonUnreachable =>
  new DaemonUnreachable({ reason });

/** Reads the greeting at a socket. Undefined if nobody listens. A frozen process makes it wait. */
export const greetAt = Effect.fnUntraced(function* (listener: RegisteredSocket) {
  const socket = yield* Effect.mapError(listener.dial, unreachable);
  if (socket === undefined) return undefined;
  // The daemon has already held what it sends to the limits.
  const transport = yield* StreamTransport.make(socket, socket, { maxBytes: Infinity });
  return Option.getOrUndefined(
    Option.map(yield* readOpening(transport, Greeting), ([greeting, rest]): DaemonTransport => ({
      ...rest,
      greeting,
    })),
  );
}, unlessVain);

const SILENT = "does not answer. To end it, run: belay daemon stop";
export const NO_ANSWER = `it ${SILENT}`;

const inTime = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | DaemonUnreachable, R> =>
  Effect.flatMap(DaemonTiming, ({ daemon }) =>
    Effect.timeoutOrElse(work, {
      duration: daemon,
      orElse: () => new DaemonUnreachable({ reason: NO_ANSWER }),
    }),
  );

/** The daemons of any version at the wanted sockets. It starts none. */
export const findDaemons = Effect.fnUntraced(function* (
  stateFolder: string,
  isWanted: (listener: RegisteredSocket) => boolean = () => true,
) {
  const listeners = yield* Effect.mapError(
    registeredSockets(stateFolder, DAEMON_SOCKET),
    unreachable,
  );
  const found = yield* Effect.forEach(listeners.filter(isWanted), greetAt);
  return found.filter((daemon) => daemon !== undefined);
}, inTime);

/** Whether a daemon can run this process's servers as this process would. */
export const suits = ({ greeting }: DaemonTransport): boolean =>
  greeting.belay === BUILD && isEnough(greeting.allowance);

const restrictions = ({ greeting }: DaemonTransport): number =>
  Object.keys(greeting.allowance ?? {}).length;

// A client with limits stays with the daemon that it started.
const choose = (all: ReadonlyArray<DaemonTransport>): DaemonTransport | undefined => {
  const serving = all
    .filter(({ greeting }) => greeting.isContending !== true)
    .toSorted((one, other) => restrictions(other) - restrictions(one));
  return serving.find(suits) ?? serving[0];
};

const isAwake = ({ pid }: RegisteredSocket): boolean => pid === undefined || !isSuspended(pid);

type Search = Effect.Effect<DaemonTransport | undefined, DaemonUnreachable, Scope.Scope>;

/** Like `findDaemon`, but it waits for none that is known to be suspended. */
export const findAwakeDaemon = (stateFolder: string): Search =>
  Effect.map(findDaemons(stateFolder, isAwake), choose);

/** The daemon that this process would use, or else any. */
export const findDaemon = (stateFolder: string): Search =>
  Effect.filterOrElse(
    findAwakeDaemon(stateFolder),
    (daemon) => daemon !== undefined && suits(daemon),
    () => Effect.map(findDaemons(stateFolder), choose),
  );

/** Sends the hello. Undefined if the daemon closed before answering, as an exiting one does. */
export const introduce = Effect.fnUntraced(function* (daemon: DaemonTransport, hello: Hello) {
  daemon.write(hello);
  const answer = yield* readOpening(daemon, Welcome);
  if (Option.isNone(answer)) return undefined;
  const [{ refusal }, transport] = answer.value;
  return refusal === undefined ? transport : yield* new DaemonRefused({ message: refusal });
}, inTime);

/** A connection to a daemon that suits this process, which is started if need be. */
export const joinDaemon = Effect.fnUntraced(
  function* (
    stateFolder: string,
    hello: Hello,
  ): Effect.fn.Return<
    DaemonTransport,
    DaemonUnreachable | DaemonRefused,
    Scope.Scope | EntryPoint
  > {
    const timing = yield* DaemonTiming;
    const starts = yield* Scope.fork(yield* Effect.scope);
    let started: StartedDaemon | undefined;

    const attempt = Effect.gen(function* () {
      const daemon = yield* findDaemon(stateFolder);
      if (daemon !== undefined && suits(daemon)) return yield* introduce(daemon, hello);
      const state = started?.state() ?? ExitReason.gaveWay;
      if (state === ExitReason.otherBuild) {
        const reason =
          "belay has been replaced by another version since this process started. To share servers again, restart this client";
        return yield* new DaemonUnreachable({ reason });
      }
      if (state === ExitReason.confined) {
        const reason =
          "this client ends every process that it starts. To share servers, run in a terminal: belay daemon start";
        return yield* new DaemonUnreachable({ reason });
      }
      if (state === "failed")
        return yield* new DaemonUnreachable({
          reason: `it failed to start: see ${daemonLogPath(stateFolder)}`,
        });
      if (state === ExitReason.gaveWay)
        started = yield* Scope.provide(spawnDaemon(stateFolder), starts);
      return undefined;
    });

    const join = Effect.gen(function* () {
      while (true) {
        const transport = yield* unlessVain(attempt);
        if (transport !== undefined) return transport;
        yield* Effect.sleep(timing.poll);
      }
    });
    return yield* Effect.ensuring(join, Scope.close(starts, Exit.void));
  },
  inTime,
  Effect.mapError((error) =>
    // One that does not answer may hold the session's state, so nothing is to run without it.
    error.message === NO_ANSWER ? new DaemonRefused({ message: `The daemon ${SILENT}` }) : error,
  ),
);

export type Ask = (
  method: string,
  params?: JsonObject,
  options?: Pick<RequestOptions, "onProgress" | "onSent" | "cancelReason">,
) => Effect.Effect<JsonObject, DaemonRefused>;

export interface DaemonPeer {
  readonly ask: Ask;
  readonly notify: Peer.Peer["notify"];
  /** Whether the daemon has gone, or has said that it is closing. */
  readonly isLost: () => boolean;
  readonly wasStopped: () => boolean;
  readonly gone: Effect.Effect<unknown>;
  /** Completes when the daemon has ignored pings for this long. */
  readonly silentFor: (duration: Duration.Duration) => Effect.Effect<void>;
}

/** Requests over a connection that has been welcomed. */
export const askOver = Effect.fnUntraced(function* (
  transport: Transport,
  listeners: Partial<Omit<Peer.Options, "facing">> = {},
): Effect.fn.Return<DaemonPeer, never, Scope.Scope> {
  const { heartbeat } = yield* DaemonTiming;
  let isClosing = false;
  // A peer drops a server's questions while that is behind in reading, and the daemon's must all be answered.
  const peer = yield* Peer.make(
    { ...transport, isCongested: () => false },
    {
      facing: "server",
      onRequest: listeners.onRequest ?? ((method) => methodNotFound(method)),
      onNotification: (method, params, about) => {
        isClosing ||= method === CLOSING;
        listeners.onNotification?.(method, params, about);
      },
    },
  ).pipe(
    Effect.provideService(Limits, {
      ...DEFAULT_LIMITS,
      resultBytes: Infinity,
      jsonDepth: Infinity,
    }),
  );
  const ask: Ask = (method, params = {}, options) =>
    Effect.mapError(
      peer.outgoing.request(method, params, { sizeLimit: "resultBytes", ...options }),
      (error) =>
        error._tag === "RpcError"
          ? new DaemonRefused({ message: error.message, code: error.code, data: error.data })
          : new DaemonRefused({ message: "The daemon ended before it had answered." }),
    );

  // It counts beats and not time, so that a machine that has slept blames nobody.
  const silentFor = Effect.fnUntraced(function* (duration: Duration.Duration) {
    const beats = Math.max(2, Duration.toMillis(duration) / Duration.toMillis(heartbeat));
    for (let missed = 0; missed < beats;) {
      const heard = peer.messagesHeard();
      const beat = Effect.sleep(heartbeat);
      yield* missed === 0
        ? beat
        : Effect.raceFirst(beat, Effect.andThen(Effect.ignore(ask("ping")), Effect.never));
      missed = peer.messagesHeard() > heard ? 0 : missed + 1;
    }
  });

  return {
    ask,
    silentFor,
    notify: peer.notify,
    isLost: () => isClosing || peer.closedWith() !== undefined,
    wasStopped: () => isClosing,
    gone: peer.closed,
  };
});
