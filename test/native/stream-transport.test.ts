import { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Effect } from "effect";
import { it } from "@effect/vitest";
import { expect } from "vitest";
import * as StreamTransport from "../../src/native/framing/StreamTransport.ts";

/** Gives what went out in each system call, while `use` had the link and until a turn later. */
const writesOf = Effect.fnUntraced(function* (use) {
  const writes = [];
  const socket = new Duplex({
    read: () => {},
    writev: (chunks, done) => {
      writes.push(chunks.map(({ chunk }) => chunk).join(""));
      done();
    },
  });
  const opened = StreamTransport.make(socket, socket, { maxBytes: 100, skipsNoise: false });
  yield* Effect.scoped(Effect.flatMap(opened, use));
  yield* Effect.promise(() => nextTurn());
  return writes;
});

it.live(
  "a line goes out at once after a quiet spell, and otherwise with the others of its tick or turn",
  () =>
    Effect.gen(function* () {
      const writes = yield* writesOf((link) =>
        Effect.promise(async () => {
          link.write([1]);
          link.write([2]);
          await new Promise(process.nextTick);
          link.write([3]);
          await new Promise(process.nextTick);
          link.write([4]);
          await nextTurn();
          link.write([5]);
        }),
      );
      expect(writes).toEqual(["[1]\n", "[2]\n", "[3]\n[4]\n", "[5]\n"]);
    }),
);

it.live("lines that are held back are written before the link closes its socket", () =>
  Effect.gen(function* () {
    const writes = yield* writesOf((link) => Effect.sync(() => [[1], [2]].forEach(link.write)));
    expect(writes).toEqual(["[1]\n", "[2]\n"]);
  }),
);
