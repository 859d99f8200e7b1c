import type { Socket } from "node:net";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import * as StreamTransport from "../../../native/framing/StreamTransport.ts";
import { registerSocket } from "../../../native/socket/SocketRegistry.ts";
import { BUILD, CONTROL_SOCKET, type Greeting, Hello } from "../../../protocol/Daemon.ts";
import type { Control, ControlAnswers } from "../../../protocol/Reports.ts";
import { RpcError, type Transport } from "../../../protocol/Transport.ts";
import { answerControl } from "../../operations/control/Control.ts";
import type { RequestHandler } from "../../rpc/IncomingRequests.ts";
import { readOpening } from "../../rpc/Opening.ts";
import * as Peer from "../../rpc/Peer.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import { DaemonTiming } from "./Timing.ts";

/** Clients have been held to the limits by their own belays. This only stops a runaway. */
const MAX_MESSAGE_BYTES = 500 * 1024 * 1024;

/** Greets whoever has connected, and gives their hello, unless none comes in time. */
export const greet = Effect.fnUntraced(function* (
  socket: Socket,
  greeting: Partial<Greeting> = {},
) {
  const transport = yield* StreamTransport.make(socket, socket, { maxBytes: MAX_MESSAGE_BYTES });
  transport.write({ belay: BUILD, pid: process.pid, ...greeting });
  const opening = yield* Effect.timeoutOption(
    readOpening(transport, Hello),
    (yield* DaemonTiming).daemon,
  );
  return Option.getOrUndefined(Option.flatten(opening));
});

/** Welcomes a connection, and answers it until it closes. */
export const serveControl = Effect.fnUntraced(function* (
  transport: Transport,
  control: Control<RpcError>,
) {
  transport.write({});
  const onRequest: RequestHandler = (method, params) =>
    control(method as keyof ControlAnswers, params);
  yield* (yield* Peer.make(transport, { facing: "client", onRequest })).closed;
});

/** Lets the commands and the dashboard see and steer this process, until the scope closes. */
export const openControlSocket = Effect.fnUntraced(function* (
  stateFolder: string,
  control: Control<RpcError>,
): Effect.fn.Return<void, never, Scope.Scope> {
  const run = yield* FiberSet.makeRuntime();
  const converse = Effect.fnUntraced(function* (socket: Socket) {
    const [hello, transport] = (yield* greet(socket)) ?? [];
    if (hello?.intent === "control" && transport !== undefined)
      yield* serveControl(transport, control);
  }, Effect.scoped);
  // The agent can do without it, and the commands say what is wrong with the folder.
  yield* Effect.ignore(
    registerSocket(stateFolder, CONTROL_SOCKET, (socket) => void run(converse(socket))),
  );
});

/** Opens a control socket for a process that serves one client or lends its tools. */
export const exposeRuntime = (
  stateFolder: string,
  ownCwd: string,
): Effect.Effect<void, never, Runtime | Scope.Scope> =>
  Effect.flatMap(answerControl({ ownCwd, isKept: () => false }), (control) =>
    openControlSocket(stateFolder, control),
  );
