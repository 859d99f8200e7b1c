import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as TestClock from "effect/testing/TestClock";
import * as LegacyManner from "../../src/services/mcp/LegacyManner.ts";

it.effect("a call waits 250 ms for a legacy server to take new roots in, and only new ones", () =>
  Effect.gen(function* () {
    const told = [];
    let roots = [{ uri: "file:///a" }];
    const manner = yield* LegacyManner.make(
      { notify: (method) => told.push(method) },
      {},
      () => roots,
    );
    const waitedMs = Effect.gen(function* () {
      const call = yield* Effect.forkChild(manner.introduce(undefined), { startImmediately: true });
      let ms = 0;
      for (; call.pollUnsafe() === undefined; ms += 50) yield* TestClock.adjust(50);
      return ms;
    });

    expect([yield* waitedMs, yield* waitedMs, told]).toEqual([250, 0, []]);
    roots = [{ uri: "file:///b" }];
    expect([yield* waitedMs, yield* waitedMs, told]).toEqual([
      250,
      0,
      ["notifications/roots/list_changed"],
    ]);
  }),
);
