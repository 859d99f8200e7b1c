import * as fs from "node:fs";
import { join } from "node:path";
import { errorCode, makePrivateFolder, readBytes } from "./Files.ts";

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

/** Lists segments, oldest first. It throws if the folder exists and cannot be read. */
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

const CHUNK_BYTES = 1024 * 1024;
const FIRST_CHUNK_BYTES = 32 * 1024;
const LINE_END = 0x0a;

/** Empty if the segment has been deleted. */
const readRange = ({ path }: Segment, start: number, end: number): Buffer => {
  try {
    return readBytes(path, start, end - start);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return Buffer.alloc(0);
    throw error;
  }
};

interface Place {
  /** Tells a segment from a later one of the same name. */
  readonly inode: number;
  offset: number;
}

/** Reads each line of a folder's segments once, while they grow. */
export class SegmentReader {
  readonly #places = new Map<string, Place>();

  /** Gives a segment's lines from its end, a growing piece at a time. `read` then goes on from that end. */
  *readBack(segment: Segment): Generator<ReadonlyArray<string>> {
    const place = this.#placeIn(segment);
    let end = (place.offset = segment.stats.size);
    for (let size = FIRST_CHUNK_BYTES; end > 0; size = Math.min(2 * size, CHUNK_BYTES)) {
      const start = Math.max(0, end - size);
      const bytes = readRange(segment, start, end);
      const last = bytes.lastIndexOf(LINE_END) + 1;
      // A last line with no end may still be growing.
      if (end === segment.stats.size && last > 0) place.offset = start + last;
      const first = start === 0 ? 0 : bytes.indexOf(LINE_END) + 1;
      yield bytes.toString("utf8", first, last).split("\n");
      // The first line is cut, and is read with the next piece. One that fills a chunk is none that belay wrote.
      const isProgress = first > 0 && start + first < end;
      end = isProgress ? start + first : start === 0 || size === CHUNK_BYTES ? start : end;
    }
  }

  /** Skips the segment's current content. */
  skip(segment: Segment): void {
    this.#placeIn(segment).offset = segment.stats.size;
  }

  /** Forgets the segments that are not among these. */
  retain(segments: ReadonlyArray<Segment>): void {
    const paths = new Set(segments.map(({ path }) => path));
    for (const path of this.#places.keys()) if (!paths.has(path)) this.#places.delete(path);
  }

  /**
   * Gives the next lines that are new, and says whether there are more. A last line with no end may
   * still be growing, and is left.
   */
  read(segment: Segment, onLine: (line: string) => void): boolean {
    const place = this.#placeIn(segment);
    if (place.offset === segment.stats.size) return false;
    const bytes = readRange(
      segment,
      place.offset,
      Math.min(place.offset + CHUNK_BYTES, segment.stats.size),
    );
    const end = bytes.lastIndexOf(LINE_END) + 1;
    if (end === 0 && bytes.length < CHUNK_BYTES) return false;
    for (const line of bytes.toString("utf8", 0, end).split("\n")) onLine(line);
    // A line that fills a chunk is none that belay wrote.
    place.offset += end || bytes.length;
    return place.offset < segment.stats.size;
  }

  #placeIn(segment: Segment): Place {
    const known = this.#places.get(segment.path);
    const inode = segment.stats.ino;
    if (known?.inode === inode && known.offset <= segment.stats.size) return known;
    const place = { inode, offset: 0 };
    this.#places.set(segment.path, place);
    return place;
  }
}
