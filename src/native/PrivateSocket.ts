import { chmodSync, lstatSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { dial, listen, type SocketFailed, socketFailed } from "./LocalSocket.ts";
import { isWindows } from "./Platform.ts";

// The system cuts a longer one short without a word.
const LONGEST_PATH_BYTES = 100;

export const whyNotSocketPath = (path: string): string | undefined =>
  !isWindows && Buffer.byteLength(path) > LONGEST_PATH_BYTES
    ? `a socket's path takes at most ${LONGEST_PATH_BYTES} bytes`
    : undefined;

const clearStale = Effect.fnUntraced(function* (path: string) {
  const entry = yield* Effect.try({
    try: () => lstatSync(path, { throwIfNoEntry: false }),
    catch: socketFailed,
  });
  if (entry === undefined) return;
  if (!entry.isSocket()) return yield* socketFailed("something other than a socket is there");
  const answer = yield* Effect.scoped(dial(path));
  if (answer !== undefined) return yield* socketFailed("another program listens there");
  yield* Effect.try({ try: () => rmSync(path, { force: true }), catch: socketFailed });
});

/** Listens at a path of the user's choice, for that user alone, in place of a socket that a dead process has left. */
export const listenPrivately = Effect.fnUntraced(function* (
  path: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<void, SocketFailed, Scope.Scope> {
  const fault = whyNotSocketPath(path);
  if (fault !== undefined) return yield* socketFailed(fault);
  if (!isWindows) yield* clearStale(path);
  // Node takes a name of digits alone for a port.
  const address = isWindows || path.includes("/") ? path : `./${path}`;
  yield* listen(address, onSocket, { allowHalfOpen: false, umask: 0o177 });
  // A folder's default ACL overrides the mask.
  if (!isWindows) yield* Effect.try({ try: () => chmodSync(path, 0o600), catch: socketFailed });
});
