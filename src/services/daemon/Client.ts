import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { daemonLogPath, spawnDaemon, type StartedDaemon } from "../../native/DaemonProcess.ts";
import { DaemonUnreachable, dial, socketPaths } from "../../native/DaemonSocket.ts";
import type { EntryPoint } from "../../native/EntryPoint.ts";
import * as StreamLink from "../../native/StreamLink.ts";
import { BUILD, CLOSING, Greeting, type Hello, Welcome } from "../../protocol/Daemon.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { DEFAULT_LIMITS, Limits } from "../../protocol/Limits.ts";
import type { Link } from "../../protocol/Link.ts";
import { methodNotFound } from "../rpc/Incoming.ts";
import { readOpening } from "../rpc/Opening.ts";
import type { RequestOptions } from "../rpc/Outgoing.ts";
import * as Peer from "../rpc/Peer.ts";

export class DaemonRefused extends Data.TaggedError("DaemonRefused")<{
  readonly message: string;
  readonly code?: number;
}> {}

export interface DaemonLink extends StreamLink.StreamLink {
  readonly greeting: Greeting;
  /** Says that nothing more will be sent. Answers still come. */
  readonly end: () => void;
}

/** Keeps what `attempt` acquired only if it gave something. */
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

const greetAt = Effect.fnUntraced(function* (path: string) {
  const socket = yield* dial(path);
  if (socket === undefined) return undefined;
  // The daemon has already held what it sends to the limits.
  const link = yield* StreamLink.make(socket, socket, { maxBytes: Infinity, skipsNoise: false });
  return Option.getOrUndefined(
    Option.map(yield* readOpening(link, Greeting), ([greeting, rest]): DaemonLink => ({
      ...rest,
      greeting,
      end: () => socket.end(),
    })),
  );
}, unlessVain);

const inTime = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | DaemonUnreachable, R> =>
  Effect.flatMap(Timing, ({ daemon }) =>
    Effect.timeoutOrElse(work, {
      duration: daemon,
      orElse: () => Effect.fail(new DaemonUnreachable({ reason: "it does not answer" })),
    }),
  );

/** The daemon that is running, of whatever version. It starts none. */
export const findDaemon = Effect.fnUntraced(function* (stateFolder: string) {
  for (const path of yield* socketPaths(stateFolder)) {
    const daemon = yield* greetAt(path);
    if (daemon !== undefined) return daemon;
  }
  return undefined;
}, inTime);

/** Undefined if the daemon went before it answered, as one that is exiting does. */
export const introduce = Effect.fnUntraced(function* (daemon: DaemonLink, hello: Hello) {
  daemon.write(hello);
  const answer = yield* readOpening(daemon, Welcome);
  if (Option.isNone(answer)) return undefined;
  const [{ refusal }, link] = answer.value;
  return refusal === undefined ? link : yield* new DaemonRefused({ message: refusal });
}, inTime);

export const describeOtherVersion = ({ belay, pid }: Greeting): string =>
  `the daemon (pid ${pid}) is version ${belay}, and this is ${BUILD}. To replace it, run: belay daemon stop`;

/** A connection to a daemon of this version, which is started if need be. */
export const joinDaemon = Effect.fnUntraced(function* (
  stateFolder: string,
  hello: Hello,
): Effect.fn.Return<DaemonLink, DaemonUnreachable | DaemonRefused, Scope.Scope | EntryPoint> {
  const timing = yield* Timing;
  let started: StartedDaemon | undefined;

  const attempt = Effect.gen(function* () {
    const daemon = yield* findDaemon(stateFolder);
    if (daemon?.greeting.belay === BUILD) return yield* introduce(daemon, hello);
    if (daemon !== undefined) {
      const inUse = new DaemonUnreachable({ reason: describeOtherVersion(daemon.greeting) });
      const retiring = yield* Effect.catchTag(
        introduce(daemon, { intent: "retire" }),
        "DaemonRefused",
        () => inUse,
      );
      // It closes this connection when its servers have stopped.
      if (retiring !== undefined) yield* Effect.ignore(retiring.read);
    } else if (started?.state() === "failed") {
      return yield* new DaemonUnreachable({
        reason: `it failed to start: see ${daemonLogPath(stateFolder)}`,
      });
    }
    if (started?.state() !== "running") started = yield* spawnDaemon(stateFolder);
    return undefined;
  });

  while (true) {
    const link = yield* unlessVain(attempt);
    if (link !== undefined) return link;
    yield* Effect.sleep(timing.poll);
  }
}, inTime);

export type Ask = (
  method: string,
  params?: JsonObject,
  options?: Pick<RequestOptions, "onProgress" | "onSent">,
) => Effect.Effect<JsonObject, DaemonRefused>;

/** Requests over a connection that has been welcomed. */
export const askOver = Effect.fnUntraced(function* (link: Link) {
  let isClosing = false;
  const peer = yield* Peer.make(link, {
    facing: "server",
    onRequest: (method) => Effect.fail(methodNotFound(method)),
    onNotification: (method) => (isClosing ||= method === CLOSING),
  }).pipe(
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
          ? new DaemonRefused({ message: error.message, code: error.code })
          : new DaemonRefused({ message: "The daemon ended before it had answered." }),
    );
  return {
    ask,
    notify: peer.notify,
    isLost: () => isClosing || peer.closedWith() !== undefined,
    gone: peer.closed,
  };
});
