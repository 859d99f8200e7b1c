import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { formatMillis } from "../../../internal/Format.ts";
import { CursorTiming } from "./Timing.ts";
import { lost, type TurnStream } from "./TurnStream.ts";
import { type ClientMessage, encode } from "./wire/Messages.ts";
import { CURSOR_LIMITS, ENTRY_BYTES, TurnFailed } from "./wire/Turn.ts";

export interface Outbox {
  /** Waits only while the server is far behind in reading. */
  readonly write: (frame: Uint8Array) => Effect.Effect<void>;
  readonly send: (...messages: ReadonlyArray<ClientMessage>) => Effect.Effect<void>;
  /** Ends when all has left this process, and fails if it never will. */
  readonly flushed: Effect.Effect<void, TurnFailed>;
  /** Fails once frames can no longer be written. Later ones are dropped. */
  readonly broken: Effect.Effect<never, TurnFailed>;
}

export const make = Effect.fnUntraced(function* ({
  output,
  isHalfOpen,
}: TurnStream): Effect.fn.Return<Outbox> {
  const { cursorSilence } = yield* CursorTiming;
  const broken = Deferred.makeUnsafe<never, TurnFailed>();
  const progress = Latch.makeUnsafe(false);
  let unreadBytes = 0;

  const breakWith = ({ reason, message }: TurnFailed): void => {
    const failure = new TurnFailed({ reason, message, isUndelivered: true });
    Deferred.doneUnsafe(broken, Effect.fail(failure));
    progress.openUnsafe();
  };
  const stalled = Effect.sync(() => {
    const message = `The server read nothing for ${formatMillis(Duration.toMillis(cursorSilence))}.`;
    breakWith(new TurnFailed({ reason: "silent", message }));
  });

  /** Runs `then` in the same step that sees no more than `bytes` unread, so writers cannot overshoot together. */
  const whenWithin = (bytes: number, then: () => void): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (Deferred.isDoneUnsafe(broken)) return Effect.void;
      if (unreadBytes <= bytes) return Effect.succeed(then());
      progress.closeUnsafe();
      return Effect.andThen(
        Effect.timeoutOrElse(progress.await, { duration: cursorSilence, orElse: () => stalled }),
        whenWithin(bytes, then),
      );
    });

  const write: Outbox["write"] = (frame) =>
    whenWithin(CURSOR_LIMITS.unreadBytes, () => {
      // Where both directions end together, the input tells why, and an error here would hide that.
      if (!isHalfOpen && !output.writable) return;
      const bytes = ENTRY_BYTES + frame.length;
      unreadBytes += bytes;
      output.write(frame, (error) => {
        // First, or a flush would take the lost frame for a delivered one.
        if (error && isHalfOpen) breakWith(lost(error));
        unreadBytes -= bytes;
        progress.openUnsafe();
      });
    });

  return {
    write,
    send: (...messages) => Effect.suspend(() => write(Buffer.concat(messages.map(encode)))),
    flushed: Effect.andThen(
      whenWithin(0, () => {}),
      () => (Deferred.isDoneUnsafe(broken) ? Deferred.await(broken) : Effect.void),
    ),
    broken: Deferred.await(broken),
  };
});
