import { connect, createServer, type ServerOpts, type Socket } from "node:net";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../protocol/Wording.ts";
import { untilListening } from "./Listening.ts";

// Both ends of a Unix socket, or on Windows of a named pipe.

export class SocketFailed extends Data.TaggedError("SocketFailed")<{ readonly reason: string }> {}

export const socketFailed = (cause: unknown): SocketFailed =>
  new SocketFailed({ reason: describeCause(cause) });

const VACANT = new Set(["ECONNREFUSED", "ECONNRESET", "ENOENT", "ENOTSOCK"]);

/** Undefined if nobody listens there. */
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
