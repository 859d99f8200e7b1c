import * as fs from "node:fs";
import { dirname } from "node:path";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as Result from "effect/Result";
import { replaceFile } from "../../native/files/AtomicFile.ts";
import {
  describeFileError,
  linkTarget,
  makePrivateFolder,
  tryFiles,
} from "../../native/files/Files.ts";

export interface TextFile {
  readonly text: string;
  /** The encoding that its byte order mark names. A file with no mark is UTF-8. */
  readonly mark?: ReturnType<typeof getBOMEncoding>;
}

export const withoutLineEnd = (text: string): string => text.replace(/\r?\n$/, "");

/** Gives the line of each offset that is asked for, counted from 1. */
export const lineFinder = (text: string): ((offset: number) => number) => {
  const ends = Array.from(text.matchAll(/\r\n?|\n/g), ({ index }) => index);
  return (offset) => {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? offset) < offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
};

export const lineAt = (text: string, offset: number): number => lineFinder(text)(offset);

const encode = ({ text, mark }: TextFile): Buffer => {
  const bytes = Buffer.from(
    mark ? `\uFEFF${text}` : text,
    mark?.includes("16") ? "utf16le" : "utf8",
  );
  return mark === "utf-16be" ? bytes.swap16() : bytes;
};

/** Refuses a file that would not be written back byte for byte. Fails with the reason. */
export const readText = (path: string): Result.Result<TextFile, string> =>
  Result.flatMap(
    Result.try({ try: () => fs.readFileSync(path), catch: describeFileError }),
    (bytes) => {
      const file = { text: legacyHookDecode(bytes), mark: getBOMEncoding(bytes) };
      if (encode(file).equals(bytes)) return Result.succeed(file);
      const line = lineAt(file.text, file.text.indexOf("\uFFFD"));
      return Result.fail(`it is not UTF-8 text (line ${line}). Save it as UTF-8`);
    },
  );

/** Atomic. A file keeps its mode, its owner and the links to it; a new one is private. */
export const writeText = (path: string, file: TextFile): Result.Result<void, string> =>
  tryFiles(`${path} cannot be written`, () => {
    const target = linkTarget(path);
    makePrivateFolder(dirname(target));
    const existing = fs.statSync(target, { throwIfNoEntry: false });
    if (existing !== undefined) fs.accessSync(target, fs.constants.W_OK);
    replaceFile(target, encode(file), { mode: existing?.mode, owner: existing });
  });
