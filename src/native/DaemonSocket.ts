import type { Socket } from "node:net";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import * as LocalSocket from "./LocalSocket.ts";
import { isWindows } from "./Platform.ts";
import { newPath, pathsOfKind, pipeName, removePath } from "./SocketFolder.ts";

export class DaemonUnreachable extends Data.TaggedError("DaemonUnreachable")<{
  readonly reason: string;
}> {
  override get message(): string {
    return this.reason;
  }
}

const KIND = "sock";

const unreachable = ({ reason }: LocalSocket.SocketFailed): DaemonUnreachable =>
  new DaemonUnreachable({ reason });

/** Where a daemon may be listening. Some may be left from daemons that were killed. */
export const socketPaths = (
  stateFolder: string,
): Effect.Effect<ReadonlyArray<string>, DaemonUnreachable> =>
  isWindows
    ? Effect.succeed([pipeName(stateFolder)])
    : Effect.mapError(pathsOfKind(stateFolder, KIND), unreachable);

/** Undefined if no daemon listens there. */
export const dial = (
  path: string,
): Effect.Effect<Socket | undefined, DaemonUnreachable, Scope.Scope> =>
  Effect.mapError(LocalSocket.dial(path), unreachable);

/**
 * Tries to become the one daemon, until the scope closes. Each contender listens on a name of its
 * own and only then looks for others, so of any two at least one sees the other and gives way.
 */
export const contend = Effect.fnUntraced(function* (
  stateFolder: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<{ readonly path: string } | undefined, LocalSocket.SocketFailed, Scope.Scope> {
  if (isWindows) {
    const path = pipeName(stateFolder);
    return yield* Effect.orElseSucceed(
      Effect.as(LocalSocket.listen(path, onSocket), { path }),
      () => undefined,
    );
  }
  const path = yield* newPath(stateFolder, KIND);
  const listening = yield* Scope.fork(yield* Effect.scope);
  let hasWon = false;
  yield* Scope.provide(
    LocalSocket.listen(path, (socket) => (hasWon ? onSocket(socket) : socket.destroy())),
    listening,
  );
  const others = (yield* pathsOfKind(stateFolder, KIND)).filter((other) => other !== path);
  const answers = yield* Effect.scoped(Effect.forEach(others, LocalSocket.dial));
  if (answers.some((socket) => socket !== undefined))
    return yield* Effect.as(Scope.close(listening, Exit.void), undefined);
  hasWon = true;
  for (const dead of others) yield* removePath(dead);
  return { path };
}, Effect.mapError(unreachable));
