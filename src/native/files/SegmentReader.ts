import * as fs from "node:fs";
import { errorCode } from "./Files.ts";
import type { Segment } from "./Segments.ts";

const CHUNK_BYTES = 1024 * 1024;
const LINE_END = 0x0a;

interface Place {
  /** Tells a segment from a later one of the same name. */
  readonly inode: number;
  offset: number;
}

/** Reads each line of a folder's segments once, while they grow. */
export class SegmentReader {
  readonly #places = new Map<string, Place>();

  /** Passes over what the segment holds now. */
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
    let descriptor: number | undefined;
    try {
      descriptor = fs.openSync(segment.path, "r");
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, segment.stats.size - place.offset));
      const length = fs.readSync(descriptor, buffer, 0, buffer.length, place.offset);
      const end = buffer.subarray(0, length).lastIndexOf(LINE_END) + 1;
      if (end === 0 && length < CHUNK_BYTES) return false;
      for (const line of buffer.toString("utf8", 0, end).split("\n")) if (line !== "") onLine(line);
      // A line that fills a chunk is none that belay wrote.
      place.offset += end || length;
      return place.offset < segment.stats.size;
    } catch (error) {
      if (errorCode(error) === "ENOENT") return false;
      throw error;
    } finally {
      if (descriptor !== undefined) fs.closeSync(descriptor);
    }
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
