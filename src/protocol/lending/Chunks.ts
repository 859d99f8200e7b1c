import * as Result from "effect/Result";
import { isBase64, Violation } from "./Dialect.ts";
import type { ProviderFrame } from "./Frames.ts";

const PIECE_BYTES = 36_864;

const LARGEST_INLINE_BYTES = 32 * 1024;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export const parseStrictly = (what: string, bytes: Uint8Array): Result.Result<unknown, Violation> =>
  Result.try({
    try: (): unknown => JSON.parse(utf8.decode(bytes)),
    catch: () => new Violation({ reason: `${what} is not JSON in UTF-8` }),
  });

/** The frames that carry a result. Each piece is encoded only when it is asked for. */
export function* framesOf(invocationId: string, result: object): Generator<ProviderFrame> {
  const bytes = Buffer.from(JSON.stringify(result));
  if (bytes.length <= LARGEST_INLINE_BYTES) return yield { kind: "result", invocationId, result };
  const chunkCount = Math.ceil(bytes.length / PIECE_BYTES);
  yield { kind: "result_start", invocationId, byteLength: bytes.length, chunkCount };
  for (let index = 0; index < chunkCount; index++) {
    const data = bytes.toString("base64", index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
    yield { kind: "result_chunk", invocationId, index, data };
  }
}

/** Puts a chunked result together. It holds only what has come, whatever was announced. */
export class Assembly {
  readonly #pieces: Array<Buffer> = [];
  #missingBytes: number;

  private constructor(byteLength: number) {
    this.#missingBytes = byteLength;
  }

  static start(byteLength: number, chunkCount: number): Result.Result<Assembly, Violation> {
    return byteLength > 0 && chunkCount === Math.ceil(byteLength / PIECE_BYTES)
      ? Result.succeed(new Assembly(byteLength))
      : Result.fail(new Violation({ reason: "a result's chunkCount does not fit its byteLength" }));
  }

  /** Gives the result with its last piece. */
  add(index: number, data: string): Result.Result<{ value: unknown } | undefined, Violation> {
    const piece = Buffer.from(data, "base64");
    const fault =
      (index !== this.#pieces.length && "is out of order") ||
      (!isBase64(data) && "is not base64") ||
      (piece.length !== Math.min(PIECE_BYTES, this.#missingBytes) && "has the wrong length");
    if (fault !== false)
      return Result.fail(new Violation({ reason: `a piece of a result ${fault}` }));
    this.#pieces.push(piece);
    this.#missingBytes -= piece.length;
    return this.#missingBytes > 0
      ? Result.succeed(undefined)
      : Result.map(parseStrictly("a result", Buffer.concat(this.#pieces)), (value) => ({ value }));
  }
}
