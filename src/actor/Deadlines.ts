import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { InFlight } from "../internal/Collections.ts";

/** The longest single sleep, so that a timer for met deadlines does not keep an app's process alive. */
const LONGEST_SLEEP_MS = 1000;

interface Deadline {
  readonly atMs: number;
  readonly onMissed: () => void;
}

export interface Deadlines {
  /** Sets a deadline, and returns the function that withdraws it. `onMissed` must not throw. */
  readonly set: (afterMs: number, onMissed: () => void) => () => void;
  readonly stop: () => void;
}

/** Many deadlines on one timer. Nearly all are met, and a fiber and a timer for each would cost a tenth of a call. */
export const make: Effect.Effect<Deadlines> = Effect.gen(function* () {
  const clock = yield* Clock.Clock;
  const nowMs = (): number => Number(clock.monotonicTimeNanosUnsafe() / 1000n) / 1000;
  const pending = new InFlight<number, Deadline>();
  let lastNumber = 0;
  const hasSooner = Latch.makeUnsafe(false);
  let wakeAtMs = Infinity;

  const look = Effect.suspend(() => {
    const lookedAtMs = nowMs();
    wakeAtMs = pending.size === 0 ? Infinity : lookedAtMs + LONGEST_SLEEP_MS;
    for (const [number, deadline] of pending) {
      if (deadline.atMs > lookedAtMs) wakeAtMs = Math.min(wakeAtMs, deadline.atMs);
      else pending.take(number)?.onMissed();
    }
    hasSooner.closeUnsafe();
    return Effect.timeoutOption(hasSooner.await, wakeAtMs - lookedAtMs);
  });
  const timer = yield* Effect.forkDetach(Effect.forever(look, { disableYield: true }), {
    startImmediately: true,
  });

  return {
    set: (afterMs, onMissed) => {
      const deadline = { atMs: nowMs() + afterMs, onMissed };
      const number = ++lastNumber;
      pending.set(number, deadline);
      if (deadline.atMs < wakeAtMs) {
        wakeAtMs = deadline.atMs;
        hasSooner.openUnsafe();
      }
      return () => void pending.take(number);
    },
    stop: () => timer.interruptUnsafe(),
  };
});

/** The same, until the scope closes. */
export const scoped: Effect.Effect<Deadlines, never, Scope.Scope> = Effect.acquireRelease(
  make,
  ({ stop }) => Effect.sync(stop),
);
