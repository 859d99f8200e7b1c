import * as fs from "node:fs";
import { join } from "node:path";
import * as Result from "effect/Result";
import { orNothing } from "../../../internal/OrNothing.ts";
import { errorCode, makePrivateFolder, namesIn } from "../../../native/files/Files.ts";
import { ownedName, ownerOf } from "../../../native/process/Owner.ts";

const DRAFT = ".draft-";
/** For a draft whose owner cannot be checked. */
const DRAFT_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;
const LONGEST_NAME_BYTES = 200;

// What any of the systems refuses, so that a name means the same everywhere. Hidden names too.
const UNUSABLE = /[\\/:*?"<>|\p{Cc}\p{Cs}]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/iu;

/** The name without `.mp4`, or undefined if no file should be called so. */
export const usableStem = (name: string): string | undefined =>
  name === "" || UNUSABLE.test(name) || Buffer.byteLength(name) > LONGEST_NAME_BYTES
    ? undefined
    : name.replace(/\.mp4$/i, "");

/** A private folder for one recording in the making. */
export const makeDraft = (folder: string): string => {
  const draft = join(folder, DRAFT + ownedName());
  makePrivateFolder(draft);
  return draft;
};

/** One that resists is left for a later sweep. */
export const removeDraft = (draft: string): void =>
  void Result.try(() => fs.rmSync(draft, { recursive: true, force: true, maxRetries: 3 }));

/** Removes the drafts of processes that were killed. */
export const sweepDrafts = (folder: string): void => {
  for (const name of namesIn(folder).filter((entry) => entry.startsWith(DRAFT))) {
    const draft = join(folder, name);
    const owner = ownerOf(name.slice(DRAFT.length));
    const ageMs = orNothing(() => Date.now() - fs.statSync(draft).mtimeMs) ?? 0;
    if (owner === "dead" || (owner === "unknown" && ageMs > DRAFT_LIFETIME_MS)) removeDraft(draft);
  }
};

/** Moves `file` to the first free one of `stem.mp4`, `stem-2.mp4` and so on, and gives that. */
export const publish = (file: string, folder: string, stem: string): string => {
  for (let number = 1; ; number++) {
    const path = join(folder, number === 1 ? `${stem}.mp4` : `${stem}-${number}.mp4`);
    try {
      // A rename would overwrite, so the name is claimed first.
      fs.writeFileSync(path, "", { flag: "wx", mode: 0o600 });
    } catch (error) {
      if (errorCode(error) === "EEXIST") continue;
      throw error;
    }
    try {
      fs.renameSync(file, path);
      return path;
    } catch (error) {
      fs.rmSync(path, { force: true });
      throw error;
    }
  }
};
