import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../../internal/Digest.ts";
import { replaceFile } from "../../../native/files/AtomicFile.ts";
import { isPresent, namesIn, removeFile, tryFiles } from "../../../native/files/Files.ts";
import type { Sources } from "../Config.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import { type ConfigFile, readConfigFile } from "../ConfigFile.ts";
import { readText, writeText } from "../TextFile.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import { pointerIn } from "./ClientFiles.ts";

const MARK = ".belay-backup-";

const numbersOf = (path: string): ReadonlyArray<number> =>
  namesIn(dirname(path))
    .filter((name) => name.startsWith(basename(path) + MARK))
    .map((name) => Number(name.slice(basename(path).length + MARK.length)))
    .filter(Number.isSafeInteger)
    .toSorted((one, other) => one - other);

/** A file's backups, oldest first. */
export const backupsOf = (path: string): ReadonlyArray<string> =>
  numbersOf(path).map((number) => path + MARK + number);

/** Writes a private backup beside the file, atomically, and never over an earlier one. */
export const backUp = (path: string): Result.Result<string, string> => {
  const backup = path + MARK + ((numbersOf(path).at(-1) ?? 0) + 1);
  return tryFiles(`Nothing was changed, because the backup ${backup} cannot be written`, () => {
    replaceFile(backup, fs.readFileSync(path), { owner: fs.statSync(path) });
    return backup;
  });
};

const Taken = Schema.Struct({
  name: Schema.String,
  at: Schema.Array(Schema.String),
  /** The entry as the client had it, secrets included. */
  value: Schema.Unknown,
});

export type Taken = typeof Taken.Type;

const InstallRecord = Schema.Struct({
  version: Schema.Literal(1),
  taken: Schema.Array(Taken),
  /** The profile that `install` made. */
  profile: Schema.optional(Schema.String),
  /** While only `install` has changed the file: the hashes of its text before the first and after the last. */
  untouched: Schema.optional(
    Schema.Struct({ before: Schema.NullOr(Schema.String), after: Schema.String }),
  ),
  /** After `uninstall`: belay's servers that the client saw, and has not been given. */
  offered: Schema.optional(Schema.Array(Schema.String)),
});

/** What `uninstall` needs to know of the installs into one file. */
export type InstallRecord = typeof InstallRecord.Type;

const decode = Schema.decodeResult(Schema.fromJsonString(InstallRecord));

const pathOf = (file: string, { folders }: Sources): string =>
  join(folders.state, "installs", `${sha256(file).slice(0, 32)}.json`);

export const takenFrom = (document: ConfigDocument, { name, at }: WrittenServer): Taken => ({
  name,
  at: at.map(String),
  value: document.valueAt(at),
});

/** Keeps the last entry for each path. */
export const latestOf = (taken: ReadonlyArray<Taken>): ReadonlyArray<Taken> => [
  ...new Map(taken.map((one) => [JSON.stringify(one.at), one])).values(),
];

/** Reconstructs a missing record: entries that the backups and belay have, and the file lacks. */
const fromBackups = (
  file: ConfigFile,
  own: ConfigFile | undefined,
  sources: Sources,
): InstallRecord => {
  const { document, dialect } = file;
  const taken = backupsOf(document.path).flatMap((backup) =>
    readText(backup).pipe(
      Result.flatMap((text) => ConfigDocument.parse(document.path, text)),
      Result.flatMap((old) => readConfigFile(old, sources, undefined, dialect)),
      Result.map((old) => old.servers.map((server) => takenFrom(old.document, server))),
      Result.getOrElse(() => []),
    ),
  );
  const isMoved = ({ name, at }: Taken): boolean =>
    document.valueAt(at) === undefined &&
    (own?.servers.some((server) => server.name === name) ?? true);
  return { version: 1, taken: latestOf(taken.filter(isMoved)) };
};

/** Undefined if belay was never put into this file. */
export const readRecord = (
  file: ConfigFile,
  own: ConfigFile | undefined,
  sources: Sources,
): Result.Result<InstallRecord | undefined, string> => {
  const path = pathOf(file.document.path, sources);
  if (!isPresent(path))
    return Result.succeed(pointerIn(file, sources) && fromBackups(file, own, sources));
  return readText(path).pipe(
    Result.flatMap(({ text }) =>
      Result.mapError(decode(text), () => "it is damaged, or of a newer belay"),
    ),
    Result.mapError(
      (why) =>
        `${path}, which says what was taken out of ${file.document.path}, cannot be read: ${why}. To go by that file's backups, remove it`,
    ),
  );
};

/** Writes the record, or removes it if it is undefined. */
export const writeRecord = (
  file: string,
  record: InstallRecord | undefined,
  sources: Sources,
): Result.Result<void, string> => {
  const path = pathOf(file, sources);
  return record === undefined
    ? removeFile(path)
    : writeText(path, { text: `${JSON.stringify(record)}\n` });
};
