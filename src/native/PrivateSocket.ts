import { chmodSync, lstatSync, rmSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../protocol/Wording.ts";
import { dial } from "./DaemonSocket.ts";

export class SocketRefused extends Data.TaggedError("SocketRefused")<{ readonly reason: string }> {}

// The system cuts a longer one short without a word.
const LONGEST_PATH_BYTES = 100;

const isWindows = process.platform === "win32";

export const whyNotSocketPath = (path: string): string | undefined =>
  !isWindows && Buffer.byteLength(path) > LONGEST_PATH_BYTES
    ? `a socket's path takes at most ${LONGEST_PATH_BYTES} bytes`
    : undefined;

const refused = (error: unknown): SocketRefused =>
  new SocketRefused({ reason: describeCause(error) });

const clearStale = Effect.fnUntraced(function* (path: string) {
  const entry = yield* Effect.try({
    try: () => lstatSync(path, { throwIfNoEntry: false }),
    catch: refused,
  });
  if (entry === undefined) return;
  if (!entry.isSocket()) return yield* refused("something other than a socket is there");
  const answer = yield* Effect.mapError(Effect.scoped(dial(path)), ({ reason }) => refused(reason));
  if (answer !== undefined) return yield* refused("another program listens there");
  yield* Effect.try({ try: () => rmSync(path, { force: true }), catch: refused });
});

/** Listens on a socket that only this user can reach, in place of one that a dead process has left. */
export const listenPrivately = Effect.fnUntraced(function* (
  path: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<void, SocketRefused, Scope.Scope> {
  const fault = whyNotSocketPath(path);
  if (fault !== undefined) return yield* refused(fault);
  if (!isWindows) yield* clearStale(path);
  yield* Effect.acquireRelease(
    Effect.callback<Server, SocketRefused>((resume) => {
      const server = createServer((socket) => onSocket(socket.on("error", () => {})));
      server.on("error", (error) => resume(Effect.fail(refused(error))));
      // It binds at once, so there is no instant in which others could connect.
      const mask = process.umask(0o177);
      try {
        server.listen({ path: isWindows || path.includes("/") ? path : `./${path}` }, () =>
          resume(Effect.succeed(server)),
        );
      } finally {
        process.umask(mask);
      }
    }),
    (server) => Effect.sync(() => server.close()),
  );
  // A folder's default ACL overrides the mask.
  if (!isWindows) yield* Effect.try({ try: () => chmodSync(path, 0o600), catch: refused });
});
