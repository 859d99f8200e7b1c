import { chmodSync, lstatSync, rmSync } from "node:fs";
import { connect, createServer, type Server, type ServerOpts, type Socket } from "node:net";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../internal/Format.ts";
import { isWindows } from "../Platform.ts";

/** Runs `listen`, and ends when the server listens. Its later errors, of single connections, are ignored. */
export const untilListening = (server: Server, listen: () => void): Effect.Effect<void, Error> =>
  Effect.callback((resume) => {
    server.on("error", (error) => resume(Effect.fail(error)));
    server.once("listening", () => resume(Effect.void));
    listen();
  });

// Both ends of a Unix socket, or on Windows of a named pipe.

export class SocketFailed extends Data.TaggedError("SocketFailed")<{ readonly reason: string }> {}

export const socketFailed = (cause: unknown): SocketFailed =>
  new SocketFailed({ reason: describeCause(cause) });

const VACANT = new Set(["ECONNREFUSED", "ECONNRESET", "ENOENT", "ENOTSOCK"]);

/** Connects to a socket. Undefined if nobody listens. */
export const dial = (path: string): Effect.Effect<Socket | undefined, SocketFailed, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.callback<Socket | undefined, SocketFailed>((resume) => {
      const socket = connect({ path, allowHalfOpen: true }, () => resume(Effect.succeed(socket)));
      socket.on("error", (error: NodeJS.ErrnoException) =>
        resume(VACANT.has(error.code ?? "") ? Effect.undefined : Effect.fail(socketFailed(error))),
      );
    }),
    (socket) => Effect.sync(() => socket?.destroy()),
  );

interface ListenOptions extends Pick<ServerOpts, "allowHalfOpen"> {
  /** For a socket whose folder does not keep other users out. */
  readonly umask?: number;
}

/** Takes connections until the scope closes. */
export const listen = (
  path: string,
  onSocket: (socket: Socket) => void,
  { allowHalfOpen = true, umask }: ListenOptions = {},
): Effect.Effect<void, SocketFailed, Scope.Scope> =>
  Effect.suspend(() => {
    const server = createServer({ allowHalfOpen }, (socket) =>
      onSocket(socket.on("error", () => {})),
    );
    // It binds at once, so no other file is made under that mask.
    const bind = (): void => {
      const usual = umask === undefined ? undefined : process.umask(umask);
      try {
        server.listen({ path });
      } finally {
        if (usual !== undefined) process.umask(usual);
      }
    };
    return Effect.acquireRelease(Effect.mapError(untilListening(server, bind), socketFailed), () =>
      Effect.sync(() => server.close()),
    );
  });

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
