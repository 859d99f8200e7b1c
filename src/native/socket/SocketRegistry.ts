import { randomBytes } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { basename, join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { sha256 } from "../../internal/Digest.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import { replaceFile } from "../files/AtomicFile.ts";
import { makePrivateFolder } from "../files/Files.ts";
import { isWindows } from "../Platform.ts";
import { trySignal } from "../process/Launch.ts";
import { dial, listen, type SocketFailed, socketFailed } from "./LocalSocket.ts";

// Where a user's belays find each other. A socket's name is its process's id, a random part and its kind.

// A socket's whole path has to fit in 104 bytes on macOS, and 108 on Linux.
const LONGEST_FOLDER_BYTES = 80;

const digest = (text: string): string => sha256(text).slice(0, 16);

/** The socket folder under the state folder, unless that path is too long for a socket. */
export const usualSocketFolder = (stateFolder: string): string => join(stateFolder, "run");

export const socketFolderPath = (stateFolder: string): string => {
  const usual = usualSocketFolder(stateFolder);
  return isWindows || Buffer.byteLength(usual) <= LONGEST_FOLDER_BYTES
    ? usual
    : `/tmp/belay-${process.getuid?.()}-${digest(usual)}`;
};

/** Whoever can reach a socket can run anything as this user, so the folder has to be private. */
const socketFolder = (stateFolder: string): string => {
  const folder = socketFolderPath(stateFolder);
  makePrivateFolder(folder);
  if (isWindows) return folder;
  const entry = lstatSync(folder);
  if (!entry.isDirectory() || entry.uid !== process.getuid?.() || (entry.mode & 0o077) !== 0)
    throw new Error(`${folder} has to be a folder that only you can use (chmod 700)`);
  return folder;
};

/** On Windows the file only holds the secret of a named pipe. */
const loadPipes = Effect.promise(() => import("../windows/NamedPipes.ts"));

const dialPipe = Effect.fnUntraced(function* (path: string) {
  const { authenticate, pipeName } = yield* loadPipes;
  const secret = orNothing(() => readFileSync(path, "utf8"));
  const socket = secret ? yield* dial(pipeName(secret)) : undefined;
  if (!secret || socket === undefined) return undefined;
  return (yield* Effect.promise(() => authenticate(socket, secret, "caller"))) ? socket : undefined;
});

/** Listens, and gives the function that makes `path` lead there. */
const listenForPath = Effect.fnUntraced(function* (
  path: string,
  onSocket: (socket: Socket) => void,
) {
  if (!isWindows) {
    yield* listen(`${path}~`, onSocket);
    return () => renameSync(`${path}~`, path);
  }
  const { authenticate, newSecret, pipeName } = yield* loadPipes;
  const secret = newSecret();
  yield* listen(pipeName(secret), (socket) => {
    void authenticate(socket, secret, "listener").then((isKnown) => isKnown && onSocket(socket));
  });
  return () => replaceFile(path, secret, { flush: false });
});

/** A socket path that is never reused, so that a dead one can be removed without a lock. */
const newPath = (stateFolder: string, kind: string): Effect.Effect<string, SocketFailed> =>
  Effect.try({
    try: () =>
      join(socketFolder(stateFolder), `${process.pid}-${randomBytes(4).toString("hex")}.${kind}`),
    catch: socketFailed,
  });

const pathsOfKind = (
  stateFolder: string,
  kind: string,
): Effect.Effect<ReadonlyArray<string>, SocketFailed> =>
  Effect.try({
    try: () => {
      const folder = socketFolder(stateFolder);
      return readdirSync(folder)
        .filter((name) => name.endsWith(`.${kind}`))
        .map((name) => join(folder, name));
    },
    catch: socketFailed,
  });

const removePath = (path: string): Effect.Effect<void> =>
  Effect.ignore(Effect.try(() => rmSync(path)));

/** The socket of a belay process, which may have been killed. */
export interface RegisteredSocket {
  readonly path: string;
  readonly pid: number | undefined;
  /** Connects. If nobody listens, it removes the socket file and returns undefined. */
  readonly dial: Effect.Effect<Socket | undefined, SocketFailed, Scope.Scope>;
}

const socketAt = (path: string): RegisteredSocket => ({
  path,
  pid: Number(/^(\d+)-/.exec(basename(path))?.[1]) || undefined,
  dial: Effect.tap((isWindows ? dialPipe : dial)(path), (socket) =>
    socket === undefined ? removePath(path) : Effect.void,
  ),
});

export const registeredSockets = (
  stateFolder: string,
  kind: string,
): Effect.Effect<ReadonlyArray<RegisteredSocket>, SocketFailed> =>
  Effect.map(pathsOfKind(stateFolder, kind), (paths) => paths.map(socketAt));

/** A socket of this process's own, which `registeredSockets` finds by its `kind`, until the scope closes. Gives its path. */
export const registerSocket = Effect.fnUntraced(function* (
  stateFolder: string,
  kind: string,
  onSocket: (socket: Socket) => void,
): Effect.fn.Return<string, SocketFailed, Scope.Scope> {
  // Or those of processes that were killed would gather until somebody looked.
  for (const listener of yield* registeredSockets(stateFolder, kind))
    if (listener.pid !== undefined && !trySignal(listener.pid, 0))
      yield* Effect.ignore(Effect.scoped(listener.dial));
  const path = yield* newPath(stateFolder, kind);
  // It gets its name only once it listens, because a name at which nobody listens is removed.
  const publish = yield* listenForPath(path, onSocket);
  yield* Effect.acquireRelease(Effect.try({ try: publish, catch: socketFailed }), () =>
    removePath(path),
  );
  return path;
});
