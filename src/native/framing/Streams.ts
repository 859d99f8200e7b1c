import { createWriteStream } from "node:fs";
import type { Readable, Writable } from "node:stream";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Piece } from "../../protocol/json/RawJson.ts";
import { isWindows } from "../Platform.ts";

/** A stream that has kept belay busy for this long lets the other streams have a turn. */
const FAIR_SHARE_MS = 3;

/** Thousands of short lines fit in a chunk, so the clock is read between slices of it. */
const SLICE_BYTES = 8 * 1024;

/**
 * Hands over a stream's bytes, a fair share in each turn of the event loop. Left to itself, Node
 * reads 2 MiB from one stream before it looks at the next. While `isFull`, the stream is paused:
 * call the result when that may have changed.
 */
export const readFairly = (
  input: Readable,
  take: (chunk: Buffer) => void,
  isFull: () => boolean = () => false,
): (() => void) => {
  let busyMs = 0;
  const goOn = (): void => {
    if (busyMs <= FAIR_SHARE_MS && !isFull()) input.resume();
  };
  const beginTurn = (): void => {
    busyMs = 0;
    goOn();
  };
  input.on("data", (chunk: Buffer) => {
    // A short chunk that nothing waits behind is the last of its turn.
    if (chunk.length < SLICE_BYTES && input.readableLength === 0) take(chunk);
    else {
      let start = 0;
      do {
        const startedMs = performance.now();
        const isOneLine = start === 0 && !chunk.includes("\n") && !chunk.includes("\r");
        take(chunk.subarray(start, (start += isOneLine ? chunk.length : SLICE_BYTES)));
        busyMs += performance.now() - startedMs;
      } while (start < chunk.length && busyMs <= FAIR_SHARE_MS);
      if (busyMs > FAIR_SHARE_MS) {
        input.pause();
        if (start < chunk.length) input.unshift(chunk.subarray(start));
        setImmediate(beginTurn);
      }
    }
    if (isFull()) input.pause();
  });
  return goOn;
};

/** Ends a request or a response with these pieces. A single one goes out with the headers. */
export const endWith = (message: Writable, pieces: ReadonlyArray<Piece>): void => {
  for (const piece of pieces.slice(0, -1)) message.write(piece);
  message.end(pieces.at(-1));
};

/** On Windows Node's own waits for its reader, so a client that stops reading would stop belay. */
export const standardOutput: Effect.Effect<Writable, never, Scope.Scope> = isWindows
  ? Effect.acquireRelease(
      Effect.sync(() => createWriteStream("", { fd: 1, autoClose: false })),
      // Node would not exit while one of its threads is still writing.
      (output) =>
        Effect.sync(
          () => output.writable && output.writableLength > 0 && process.kill(process.pid),
        ),
    )
  : Effect.sync(() => process.stdout);
