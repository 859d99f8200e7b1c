import { randomBytes } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { sha256 } from "../protocol/Digest.ts";
import { describeCause } from "../protocol/Wording.ts";

export class DaemonUnreachable extends Data.TaggedError("DaemonUnreachable")<{
  readonly reason: string;
}> {}

const isWindows = process.platform === "win32";

// A socket's whole path has to fit in 104 bytes on macOS, and 108 on Linux.
const LONGEST_FOLDER_BYTES = 80;

const digest = (text: string): string => sha256(text).slice(0, 16);

const unreachable = (error: unknown): DaemonUnreachable =>
  new DaemonUnreachable({ reason: describeCause(error) });

/** Whoever can reach the socket can run anything as this user, so its folder has to be private. */
const socketFolder = (stateFolder: string): string => {
  const usual = join(stateFolder, "run");
  const folder =
    isWindows || Buffer.byteLength(usual) <= LONGEST_FOLDER_BYTES
      ? usual
      : `/tmp/belay-${process.getuid?.()}-${digest(usual)}`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (isWindows) return folder;
  const entry = lstatSync(folder);
  if (!entry.isDirectory() || entry.uid !== process.getuid?.() || (entry.mode & 0o077) !== 0) {
    throw new Error(`${folder} has to be a folder that only you can use (chmod 700)`);
  }
  return folder;
};

const pipeName = (stateFolder: string): string => `\\\\.\\pipe\\belay-${digest(stateFolder)}`;

const pathsOfKind = (
  stateFolder: string,
  kind: string,
): Effect.Effect<ReadonlyArray<string>, DaemonUnreachable> =>
  Effect.try({
    try: () => {
      const folder = socketFolder(stateFolder);
      return readdirSync(folder)
        .filter((name) => name.endsWith(`.${kind}`))
        .map((name) => join(folder, name));
    },
    catch: unreachable,
  });

const remove = (path: string): Effect.Effect<void> => Effect.ignore(Effect.try(() => rmSync(path)));

/** Where a daemon may be listening. Some may be left from daemons that were killed. */
export const socketPaths = (
  stateFolder: string,
): Effect.Effect<ReadonlyArray<string>, DaemonUnreachable> =>
  isWindows ? Effect.succeed([pipeName(stateFolder)]) : pathsOfKind(stateFolder, "sock");

/** Undefined if nobody listens there. */
export const dial = (
  path: string,
): Effect.Effect<Socket | undefined, DaemonUnreachable, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.callback<Socket | undefined, DaemonUnreachable>((resume) => {
      const socket = connect({ path, allowHalfOpen: true }, () => resume(Effect.succeed(socket)));
      socket.on("error", (error: NodeJS.ErrnoException) => {
        const isVacant = ["ECONNREFUSED", "ECONNRESET", "ENOENT", "ENOTSOCK"].includes(
          error.code ?? "",
        );
        resume(isVacant ? Effect.undefined : Effect.fail(unreachable(error)));
      });
    }),
    (socket) => Effect.sync(() => socket?.destroy()),
  );

const listen = (
  path: string,
  onSocket: (socket: Socket) => void,
): Effect.Effect<unknown, DaemonUnreachable, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.callback<ReturnType<typeof createServer>, DaemonUnreachable>((resume) => {
      const server = createServer({ allowHalfOpen: true }, (socket) =>
        onSocket(socket.on("error", () => {})),
      );
      server.on("error", (error) => resume(Effect.fail(unreachable(error))));
      server.listen(path, () => resume(Effect.succeed(server)));
    }),
    (server) => Effect.sync(() => server.close()),
  );

/** A socket of this process's own, which `doorsOf` finds by its `kind`, until the scope closes. */
export const openDoor = Effect.fnUntraced(function* (
  stateFolder: string,
  kind: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<void, DaemonUnreachable, Scope.Scope> {
  const folder = yield* Effect.try({ try: () => socketFolder(stateFolder), catch: unreachable });
  const path = join(folder, `${randomBytes(6).toString("hex")}.${kind}`);
  // It gets its name only once it listens, because a name at which nobody listens is removed.
  const draft = `${path}~`;
  yield* listen(isWindows ? pipeName(path) : draft, onSocket);
  yield* Effect.acquireRelease(
    Effect.try({
      try: () => (isWindows ? writeFileSync(path, "") : renameSync(draft, path)),
      catch: unreachable,
    }),
    () => remove(path),
  );
});

/** Connects to each open door of this kind, and removes those of processes that were killed. */
export const doorsOf = Effect.fnUntraced(function* (
  stateFolder: string,
  kind: string,
): Effect.fn.Return<ReadonlyArray<Socket>, DaemonUnreachable, Scope.Scope> {
  const sockets: Array<Socket> = [];
  for (const path of yield* pathsOfKind(stateFolder, kind)) {
    const socket = yield* dial(isWindows ? pipeName(path) : path);
    if (socket === undefined) yield* remove(path);
    else sockets.push(socket);
  }
  return sockets;
});

/**
 * Tries to become the one daemon, until the scope closes. Each contender listens on a name of its
 * own and only then looks for others, so of any two at least one sees the other and gives way. No
 * name is ever reused, which is why a dead one can be removed without a lock.
 */
export const contend = Effect.fnUntraced(function* (
  stateFolder: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<{ readonly path: string } | undefined, DaemonUnreachable, Scope.Scope> {
  if (isWindows) {
    const path = pipeName(stateFolder);
    return yield* Effect.orElseSucceed(
      Effect.as(listen(path, onSocket), { path }),
      () => undefined,
    );
  }
  const folder = yield* Effect.try({ try: () => socketFolder(stateFolder), catch: unreachable });
  const path = join(folder, `${randomBytes(6).toString("hex")}.sock`);
  const listening = yield* Scope.fork(yield* Effect.scope);
  let hasWon = false;
  yield* Scope.provide(
    listen(path, (socket) => (hasWon ? onSocket(socket) : socket.destroy())),
    listening,
  );

  const others = (yield* socketPaths(stateFolder)).filter((other) => other !== path);
  const answers = yield* Effect.scoped(Effect.forEach(others, dial));
  if (answers.some((socket) => socket !== undefined))
    return yield* Effect.as(Scope.close(listening, Exit.void), undefined);
  hasWon = true;
  for (const dead of others) yield* remove(dead);
  return { path };
});
