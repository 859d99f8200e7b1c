import type { Readable, Writable } from "node:stream";
import * as NodeStream from "@effect/platform-node/NodeStream";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { TurnFailed } from "../../protocol/cursor/Turn.ts";
import { asSentence, describeCause } from "../../protocol/Wording.ts";
import { quote } from "../remote/Address.ts";
import type { ByteTransport } from "./Options.ts";

/** The bytes of one turn, in both directions. */
export interface Wire {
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

export const bytesOf = (input: Readable): Wire["input"] =>
  NodeStream.fromReadable({
    evaluate: () => input,
    onError: lost,
    closeOnDone: false,
    chunkSize: 1,
  });

const NOT_BYTES =
  'The transport\'s "input" gives text or objects. Give a stream of bytes, with no encoding set.';

const onlyBytes = (input: Readable): Wire["input"] =>
  Stream.tap(bytesOf(input), (chunk: unknown) =>
    ArrayBuffer.isView(chunk)
      ? Effect.void
      : Effect.fail(new TurnFailed({ reason: "invalid-options", message: NOT_BYTES })),
  );

export const overBytes = ({
  input,
  output,
}: ByteTransport): Effect.Effect<Wire, never, Scope.Scope> =>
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
