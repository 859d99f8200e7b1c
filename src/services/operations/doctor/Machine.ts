import * as fs from "node:fs";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { shellWord } from "../../../internal/Format.ts";
import { hasFfi, NO_FFI } from "../../../native/Ffi.ts";
import { fileStats, isPresent } from "../../../native/files/Files.ts";
import type { UserFolders } from "../../../native/files/UserFolders.ts";
import { isWindows } from "../../../native/Platform.ts";
import { daemonLogPath } from "../../../native/process/DaemonProcess.ts";
import { usualSocketFolder } from "../../../native/socket/SocketRegistry.ts";
import { BUILD } from "../../../protocol/Daemon.ts";
import { about, type Finding } from "../../../protocol/Finding.ts";
import { findDaemon } from "../../gateway/daemon/Client.ts";

const OLDEST_NODE = "20.19";

export const checkNode = (): Finding => {
  const { ok, fault } = about("node");
  const version = process.versions.node;
  if (isWindows && !hasFfi())
    return fault(
      `A killed belay would leave its servers running: ${NO_FFI}`,
      "Install belay again, with its optional dependencies.",
    );
  return version.localeCompare(OLDEST_NODE, "en", { numeric: true }) >= 0
    ? ok(`Version ${version}`)
    : fault(`Version ${version} is older than ${OLDEST_NODE}`, "Install Node 22 or 24.");
};

/** A path's permission bits, or 0 on Windows, where they say nothing about access. */
export const modeOf = (path: string): number => (isWindows ? 0 : (fileStats(path)?.mode ?? 0));

const nearestPresent = (path: string): string =>
  isPresent(path) || dirname(path) === path ? path : nearestPresent(dirname(path));

const { ok, fault } = about("daemon");

/** Checks that a folder is writable, or for a missing one its nearest existing parent. */
const checkFolder = (folder: string, isPrivate: boolean): Finding | undefined => {
  const path = nearestPresent(folder);
  const word = shellWord(path);
  if (Result.isFailure(Result.try(() => fs.accessSync(path, fs.constants.W_OK))))
    return fault(
      `${path} cannot be written`,
      "Make it yours and writable, or set BELAY_HOME to a folder that is.",
    );
  if (fileStats(path)?.isDirectory() !== true)
    return fault(
      `${path} is not a folder`,
      `To move it away, run: mv ${word} ${shellWord(`${path}.old`)}`,
    );
  return isPrivate && path === folder && (modeOf(path) & 0o077) !== 0
    ? fault(
        `${path} is open to other users, and is for tokens and the daemon's socket`,
        `To close it, run: chmod 700 ${word}`,
      )
    : undefined;
};

export const checkFolders = (folders: UserFolders): ReadonlyArray<Finding> => {
  const found = [
    checkFolder(folders.state, true),
    checkFolder(usualSocketFolder(folders.state), true),
    checkFolder(folders.cache, false),
  ].filter((finding) => finding !== undefined);
  return [...new Map(found.map((finding) => [finding.message, finding])).values()];
};

export const checkDaemon = Effect.fnUntraced(function* (folders: UserFolders) {
  // That fault is told with the folders.
  if (checkFolder(usualSocketFolder(folders.state), true) !== undefined) return [];
  const log = daemonLogPath(folders.state);
  // To look for a daemon makes the socket's folder.
  const hasEverRun = isPresent(usualSocketFolder(folders.state)) || isPresent(log);
  const found = yield* Effect.result(hasEverRun ? findDaemon(folders.state) : Effect.undefined);
  if (Result.isFailure(found)) {
    const fix = `End the process "belay daemon run", if there is one. Its log is ${log}.`;
    return [fault(`It cannot be used: ${found.failure.reason}`, fix)];
  }
  if (found.success === undefined) return [ok("Not running; it starts when it is needed")];
  const { belay, pid } = found.success.greeting;
  return [
    belay === BUILD
      ? ok(`Running (pid ${pid})`)
      : fault(
          `It is version ${belay} (pid ${pid}), and this belay is ${BUILD}`,
          "To replace it, run: belay daemon stop",
        ),
  ];
}, Effect.scoped);
