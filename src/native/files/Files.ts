import * as fs from "node:fs";
import { dirname, resolve } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { describeCause } from "../../internal/Format.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import { jsonOrNothing } from "../../protocol/json/JsonText.ts";

/** The system's name for an error, such as `ENOENT`. */
export const errorCode = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? "";

const PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: "it does not exist",
  EISDIR: "it is a folder",
  EACCES: "permission is denied",
  ENOSPC: "the disk is full",
  EROFS: "the file system is read-only",
};

export const describeFileError = (error: unknown): string =>
  (error as NodeJS.ErrnoException).syscall === "chown"
    ? "it would pass from its owner to you. Run this as its owner"
    : (PROBLEMS[errorCode(error)] ?? describeCause(error));

/** Runs file operations. A failure reads `<failure>: <cause>`. */
export const tryFiles = <A>(failure: string, work: () => A): Result.Result<A, string> =>
  Result.try({ try: work, catch: (error) => `${failure}: ${describeFileError(error)}` });

/** Undefined if the path is missing or cannot be reached. */
export const fileStats = (path: string): fs.Stats | undefined =>
  orNothing(() => fs.statSync(path, { throwIfNoEntry: false }));

/** A value that changes whenever the file does. */
export const fileStamp = (path: string): string | undefined => {
  const stats = fileStats(path);
  return stats && [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
};

/** False only if the path is known to be missing, so that an unreadable file is never skipped. */
export const isPresent = (path: string): boolean => {
  try {
    return fs.statSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    return errorCode(error) !== "ENOTDIR";
  }
};

/** Check this before reading a file that nobody named: a device or a pipe could block for ever. */
export const isOrdinaryFile = (path: string): boolean => fileStats(path)?.isFile() ?? false;

export const realPath = (path: string): string => orNothing(() => fs.realpathSync(path)) ?? path;

/** The file that a write to `path` changes, even through a link whose target is missing. */
export const linkTarget = (path: string): string => {
  const link = isPresent(path) ? undefined : orNothing(() => fs.readlinkSync(path));
  return link === undefined ? realPath(path) : linkTarget(resolve(realPath(dirname(path)), link));
};

/** Empty if the folder cannot be read. */
export const namesIn = (folder: string): ReadonlyArray<string> =>
  orNothing(() => fs.readdirSync(folder).toSorted()) ?? [];

export const makePrivateFolder = (path: string): void =>
  void fs.mkdirSync(path, { recursive: true, mode: 0o700 });

export const removeFile = (path: string): Result.Result<void, string> =>
  tryFiles(`${path} cannot be removed`, () => fs.rmSync(path, { force: true }));

/** Reads one of belay's JSON files. Undefined if it is missing, damaged or of another version. */
export const readStored = <A>(path: string, schema: Schema.Decoder<A>): A | undefined =>
  fileStats(path) &&
  orNothing(() => Schema.decodeUnknownSync(schema)(jsonOrNothing(fs.readFileSync(path))));

/** At most `length` bytes of a file, from `start`. It may throw. */
export const readBytes = (path: string, start: number, length: number): Buffer => {
  const file = fs.openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, fs.readSync(file, bytes, 0, length, start));
  } finally {
    fs.closeSync(file);
  }
};
