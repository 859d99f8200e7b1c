import * as fs from "node:fs";
import { makePrivateFolder } from "./Files.ts";
import { listSegments, type Segment, segmentPath } from "./Segments.ts";

const SEGMENTS = 8;

// Looking at the folder costs more than a write, so it is done only now and then.
const LOOK_EVERY_MS = 100;
const LOOKS_IN_A_SEGMENT = 64;

interface Current {
  readonly descriptor: number;
  readonly number: number;
  readonly inode: number;
}

/** Appends lines to a folder of segments, and keeps the folder within a size. */
export class SegmentWriter {
  readonly #folder: string;
  #current: Current | undefined;
  #lookedAtMs = 0;
  #bytesSinceLook = 0;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** When this returns, the line outlives this process. It throws if the line was not written whole. */
  append(line: string, maxBytes: number): void {
    try {
      // The first line end keeps this line apart from one that another process left torn.
      const text = `\n${line}\n`;
      const bytes = Buffer.byteLength(text);
      const descriptor = this.#descriptor(maxBytes);
      this.#bytesSinceLook += bytes;
      if (fs.writeSync(descriptor, text) < bytes - 1)
        throw new Error("there was no room for all of a record");
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close(): void {
    const current = this.#current;
    this.#current = undefined;
    try {
      if (current !== undefined) fs.closeSync(current.descriptor);
    } catch {
      // A network file system may report here what it could not write. The descriptor is free all the same.
    }
  }

  #descriptor(maxBytes: number): number {
    const segmentBytes = maxBytes / SEGMENTS;
    const nowMs = performance.now();
    const isDue =
      nowMs - this.#lookedAtMs > LOOK_EVERY_MS ||
      this.#bytesSinceLook > segmentBytes / LOOKS_IN_A_SEGMENT;
    if (this.#current !== undefined && !isDue) return this.#current.descriptor;
    this.#lookedAtMs = nowMs;
    this.#bytesSinceLook = 0;
    if (this.#current === undefined || !this.#isStillNewest(this.#current, segmentBytes)) {
      this.close();
      this.#current = this.#open(segmentBytes, maxBytes);
    }
    return this.#current.descriptor;
  }

  #isStillNewest({ number, inode }: Current, segmentBytes: number): boolean {
    const stats = fs.statSync(segmentPath(this.#folder, number), { throwIfNoEntry: false });
    return (
      stats?.ino === inode &&
      stats.size < segmentBytes &&
      !fs.existsSync(segmentPath(this.#folder, number + 1))
    );
  }

  #open(segmentBytes: number, maxBytes: number): Current {
    makePrivateFolder(this.#folder);
    const segments = listSegments(this.#folder);
    const newest = segments.at(-1);
    const hasRoom = newest !== undefined && newest.stats.size < segmentBytes;
    const number = hasRoom ? newest.number : (newest?.number ?? 0) + 1;
    const descriptor = fs.openSync(segmentPath(this.#folder, number), "a", 0o600);
    if (!hasRoom) prune(segments, maxBytes - segmentBytes);
    return { descriptor, number, inode: fs.fstatSync(descriptor).ino };
  }
}

const prune = (segments: ReadonlyArray<Segment>, keptBytes: number): void => {
  let bytes = 0;
  for (const { path, stats } of segments.toReversed()) {
    bytes += stats.size;
    try {
      if (bytes > keptBytes) fs.unlinkSync(path);
    } catch {
      // Another process has been quicker, or the next to begin a segment will try again.
    }
  }
};
