import { finished, type Readable, type Writable } from "node:stream";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { asSentence, describeCause } from "../../../internal/Format.ts";
import { quote } from "../../capabilities/mcp/remote/Address.ts";
import type { ByteTransport } from "./Options.ts";
import { TurnFailed } from "./wire/Turn.ts";

/** The bytes of one turn, in both directions. */
export interface TurnStream {
  readonly input: Stream.Stream<Uint8Array, TurnFailed>;
  readonly output: Writable;
  /** The server may still read answers after it has stopped writing. */
  readonly isHalfOpen: boolean;
  /** A server's words as a short line with no secret. */
  readonly quote: (text: string) => string;
}

export const lost = (cause: unknown): TurnFailed =>
  new TurnFailed({
    reason: "closed",
    message: `The stream broke: ${asSentence(describeCause(cause))}`,
  });

/**
 * Reads a stream on demand, and leaves it open. Node's own iterator would go on reading after the turn,
 * and take a chunk from the stream's owner.
 */
export const bytesOf = (input: Readable): TurnStream["input"] =>
  Stream.unwrap(
    Effect.gen(function* () {
      const news = Latch.makeUnsafe(false);
      const wake = (): void => void news.openUnsafe();
      let ending: TurnFailed | Cause.Done | undefined;
      input.on("readable", wake);
      const stopWatching = finished(input, { writable: false }, (error) => {
        ending = error ? lost(error) : Cause.Done();
        wake();
      });
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          input.off("readable", wake);
          stopWatching();
        }),
      );

      const next = Effect.gen(function* () {
        while (true) {
          news.closeUnsafe();
          const chunk = input.read() as Uint8Array | null;
          if (chunk !== null) return [chunk] as const;
          if (ending !== undefined) return yield* Effect.fail(ending);
          yield* news.await;
        }
      });
      return Stream.fromPull(Effect.succeed(next));
    }),
  );

const NOT_BYTES =
  'The transport\'s "input" gives text or objects. Give a stream of bytes, with no encoding set.';

const onlyBytes = (input: Readable): TurnStream["input"] =>
  Stream.tap(bytesOf(input), (chunk: unknown) =>
    ArrayBuffer.isView(chunk)
      ? Effect.void
      : new TurnFailed({ reason: "invalid-options", message: NOT_BYTES }),
  );

export const overBytes = ({
  input,
  output,
}: ByteTransport): Effect.Effect<TurnStream, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => {
      // Errors are met where they happen, and one that comes after the turn must not end the process.
      for (const stream of [input, output]) stream.on("error", () => {});
      return {
        input: onlyBytes(input),
        output,
        isHalfOpen: true,
        quote: (text) => quote(text, {}),
      };
    }),
    () => Effect.sync(() => output.end()),
  );
