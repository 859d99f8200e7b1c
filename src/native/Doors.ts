import { renameSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { dial, listen, type SocketFailed, socketFailed } from "./LocalSocket.ts";
import { isWindows } from "./Platform.ts";
import { newPath, pathsOfKind, pipeName, removePath } from "./SocketFolder.ts";

/** A socket of this process's own, which `doorsOf` finds by its `kind`, until the scope closes. */
export const openDoor = Effect.fnUntraced(function* (
  stateFolder: string,
  kind: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<void, SocketFailed, Scope.Scope> {
  const path = yield* newPath(stateFolder, kind);
  // It gets its name only once it listens, because a name at which nobody listens is removed.
  const draft = `${path}~`;
  yield* listen(isWindows ? pipeName(path) : draft, onSocket);
  yield* Effect.acquireRelease(
    Effect.try({
      try: () => (isWindows ? writeFileSync(path, "") : renameSync(draft, path)),
      catch: socketFailed,
    }),
    () => removePath(path),
  );
});

/** Connects to each open door of this kind, and removes those of processes that were killed. */
export const doorsOf = Effect.fnUntraced(function* (
  stateFolder: string,
  kind: string,
): Effect.fn.Return<ReadonlyArray<Socket>, SocketFailed, Scope.Scope> {
  const sockets: Array<Socket> = [];
  for (const path of yield* pathsOfKind(stateFolder, kind)) {
    const socket = yield* dial(isWindows ? pipeName(path) : path);
    if (socket === undefined) yield* removePath(path);
    else sockets.push(socket);
  }
  return sockets;
});
