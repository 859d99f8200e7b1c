import type { Readable, Writable } from "node:stream";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { batched } from "../../internal/Ticks.ts";
import { jsonPieces } from "../../protocol/json/JsonText.ts";
import type { Piece } from "../../protocol/json/RawJson.ts";
import type { Transport } from "../../protocol/Transport.ts";
import { FrameInbox } from "./FrameInbox.ts";
import { Framer, type FramerOptions } from "./Framer.ts";
import { readFairly } from "./Streams.ts";

const CONGESTION_BYTES = 1024 * 1024;

/** More than a pipe holds, so that the end of the input is seen behind requests that are waiting. */
const READ_AHEAD_BYTES = 256 * 1024;

export interface StreamTransport extends Transport {
  readonly close: (reason: string) => void;
  /** Ends when all that was written has left this process, or never will. */
  readonly flushed: Effect.Effect<void>;
}

/** Lines of JSON over a pair of byte streams. */
export const make = Effect.fnUntraced(function* (
  input: Readable,
  output: Writable,
  options: FramerOptions,
): Effect.fn.Return<StreamTransport, never, Scope.Scope> {
  let bytesAhead = 0;
  const inbox = new FrameInbox(() => {
    bytesAhead = 0;
    readOn();
  });
  const framer = new Framer(options, (frame) => inbox.add(frame));
  const readOn = readFairly(
    input,
    (chunk) => {
      bytesAhead += chunk.length;
      framer.push(chunk);
      inbox.flush();
    },
    (): boolean => bytesAhead > READ_AHEAD_BYTES && !inbox.isHungry,
  );

  const hasEnded = Latch.makeUnsafe(false);
  input.on("end", () => {
    hasEnded.openUnsafe();
    framer.endLine();
    inbox.close("it closed its output");
  });
  input.on("error", (error) => inbox.close(`reading from it failed (${error.message})`));

  const room = Latch.makeUnsafe(true);
  let isBroken = false;
  const breakOutput = (): void => {
    isBroken = true;
    room.openUnsafe();
  };
  output.on("drain", () => room.openUnsafe());
  output.on("close", breakOutput);
  output.on("error", () => {
    breakOutput();
    // An answer that it wrote before it went may still be waiting to be read.
    setImmediate(() => inbox.close("it closed its input"));
  });
  const uncork = (): void => output.uncork();
  // The two may be one socket, which would drop what is held back.
  yield* Effect.addFinalizer(() => Effect.map(Effect.sync(uncork), () => input.destroy()));

  // Whoever has stopped both writing and reading is not waited for.
  const { drain } = yield* Timing;
  const deserted = Effect.andThen(hasEnded.await, Effect.delay(Effect.sync(breakOutput), drain));
  const drained = Effect.suspend(() =>
    room.isOpen() ? Effect.void : Effect.raceFirst(room.await, deserted),
  );

  let linesInBatch = 0;
  let isBusy = false;
  const uncorkSoon = batched(() => {
    isBusy = linesInBatch > 1;
    linesInBatch = 0;
    uncork();
  });
  const isWritable = (): boolean => !isBroken && output.writable;
  // Lines that come together go out in one system call. After one that came alone, the next waits for no others.
  const put = (line: ReadonlyArray<Piece>): void => {
    const isFirst = linesInBatch++ === 0;
    if (isFirst && isBusy) output.cork();
    for (const piece of line) output.write(piece);
    if (isFirst && !isBusy) output.cork();
    uncorkSoon();
    if (output.writableLength > CONGESTION_BYTES) room.closeUnsafe();
  };

  return {
    read: inbox.read,
    write: (message) => {
      if (isWritable()) put(jsonPieces(message, "", "\n"));
    },
    isCongested: () => !room.isOpen(),
    drained,
    flushed: Effect.callback((resume) => {
      if (isWritable()) output.write("", () => resume(Effect.void));
      else resume(Effect.void);
    }),
    close: (reason) => inbox.close(reason),
  };
});
