import { randomBytes } from "node:crypto";
import { lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { sha256 } from "../../internal/Digest.ts";
import { makePrivateFolder } from "../files/Files.ts";
import { isWindows } from "../Platform.ts";
import { type SocketFailed, socketFailed } from "./LocalSocket.ts";

// Where a user's belays find each other. A socket's name is its process's id, a random part and its kind.

// A socket's whole path has to fit in 104 bytes on macOS, and 108 on Linux.
const LONGEST_FOLDER_BYTES = 80;

const digest = (text: string): string => sha256(text).slice(0, 16);

/** Unless that path is too long. */
export const usualSocketFolder = (stateFolder: string): string => join(stateFolder, "run");

/** Whoever can reach a socket can run anything as this user, so the folder has to be private. */
const socketFolder = (stateFolder: string): string => {
  const usual = usualSocketFolder(stateFolder);
  const folder =
    isWindows || Buffer.byteLength(usual) <= LONGEST_FOLDER_BYTES
      ? usual
      : `/tmp/belay-${process.getuid?.()}-${digest(usual)}`;
  makePrivateFolder(folder);
  if (isWindows) return folder;
  const entry = lstatSync(folder);
  if (!entry.isDirectory() || entry.uid !== process.getuid?.() || (entry.mode & 0o077) !== 0) {
    throw new Error(`${folder} has to be a folder that only you can use (chmod 700)`);
  }
  return folder;
};

/** The named pipe that stands for a path on Windows. */
export const pipeName = (path: string): string => `\\\\.\\pipe\\belay-${digest(path)}`;

/** No name is ever reused, which is why a dead one can be removed without a lock. */
export const newPath = (stateFolder: string, kind: string): Effect.Effect<string, SocketFailed> =>
  Effect.try({
    try: () =>
      join(socketFolder(stateFolder), `${process.pid}-${randomBytes(4).toString("hex")}.${kind}`),
    catch: socketFailed,
  });

export const pathsOfKind = (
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

export const removePath = (path: string): Effect.Effect<void> =>
  Effect.ignore(Effect.try(() => rmSync(path)));
