import * as fs from "node:fs";
import { join } from "node:path";
import { errorCode } from "./Files.ts";

// A log that many processes share with no lock. Each appends whole lines to the segment with the
// highest number, and whoever finds that one full begins the next. No file is ever renamed.

const SEGMENT_NAME = /^(\d{8,15})\.jsonl$/;

export interface Segment {
  readonly number: number;
  readonly path: string;
  readonly stats: fs.Stats;
}

export const segmentPath = (folder: string, number: number): string =>
  join(folder, `${String(number).padStart(8, "0")}.jsonl`);

/** Oldest first. It throws if the folder is there and cannot be read. */
export const listSegments = (folder: string): ReadonlyArray<Segment> => {
  try {
    return fs
      .readdirSync(folder)
      .flatMap((name) => {
        const path = join(folder, name);
        const stats = SEGMENT_NAME.test(name) && fs.statSync(path, { throwIfNoEntry: false });
        return stats && stats.isFile() ? { number: Number.parseInt(name, 10), path, stats } : [];
      })
      .toSorted((one, other) => one.number - other.number);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return [];
    throw error;
  }
};
