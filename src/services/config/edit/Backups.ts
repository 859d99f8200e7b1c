import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import * as Result from "effect/Result";
import { replaceFile } from "../../../native/files/AtomicFile.ts";
import { namesIn, tryFiles } from "../../../native/files/Files.ts";

const MARK = ".belay-backup-";

const numbersOf = (path: string): ReadonlyArray<number> =>
  namesIn(dirname(path))
    .filter((name) => name.startsWith(basename(path) + MARK))
    .map((name) => Number(name.slice(basename(path).length + MARK.length)))
    .filter(Number.isSafeInteger)
    .toSorted((one, other) => one - other);

/** The oldest first. */
export const backupsOf = (path: string): ReadonlyArray<string> =>
  numbersOf(path).map((number) => path + MARK + number);

/** Beside the file, private to its owner, whole or absent, and never over an earlier one. */
export const backUp = (path: string): Result.Result<string, string> => {
  const backup = path + MARK + ((numbersOf(path).at(-1) ?? 0) + 1);
  return tryFiles(`Nothing was changed, because the backup ${backup} cannot be written`, () => {
    replaceFile(backup, fs.readFileSync(path), { owner: fs.statSync(path) });
    return backup;
  });
};
