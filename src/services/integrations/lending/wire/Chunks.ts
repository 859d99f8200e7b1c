import * as Result from "effect/Result";
import { jsonPieces } from "../../../../protocol/json/JsonText.ts";
import { Rope } from "../../../../protocol/json/Rope.ts";
import { isBase64, Violation } from "./Dialect.ts";
import type { ProviderFrame } from "./Frames.ts";
import { StrictReader } from "./StrictJson.ts";

const PIECE_BYTES = 36_864;

const LARGEST_INLINE_BYTES = 32 * 1024;

/** A server's bytes that are not UTF-8 would end the link, so they are replaced. */
const inUtf8 = (result: object): Rope => {
  const bytes = new Rope();
  const mending = new TextDecoder("utf-8", { ignoreBOM: true });
  for (const piece of jsonPieces(result))
    bytes.add(
      Buffer.from(typeof piece === "string" ? piece : mending.decode(piece, { stream: true })),
    );
  return bytes;
};

/** The frames that carry a result. Each piece is encoded only when it is asked for. */
export function* framesOf(invocationId: string, result: object): Generator<ProviderFrame> {
  const bytes = inUtf8(result);
  if (bytes.length <= LARGEST_INLINE_BYTES) return yield { kind: "result", invocationId, result };
  const chunkCount = Math.ceil(bytes.length / PIECE_BYTES);
  yield { kind: "result_start", invocationId, byteLength: bytes.length, chunkCount };
  for (let index = 0; index < chunkCount; index++) {
    const piece = bytes.pieces({ start: index * PIECE_BYTES, end: (index + 1) * PIECE_BYTES });
    yield {
      kind: "result_chunk",
      invocationId,
      index,
      data: Buffer.concat(piece).toString("base64"),
    };
  }
}

/** Puts a chunked result together. It holds only what has come, whatever was announced. */
export class Assembly {
  readonly #reader = new StrictReader();
  #pieceCount = 0;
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
      (index !== this.#pieceCount && "is out of order") ||
      (!isBase64(data) && "is not base64") ||
      (piece.length !== Math.min(PIECE_BYTES, this.#missingBytes) && "has the wrong length");
    if (fault !== false)
      return Result.fail(new Violation({ reason: `a piece of a result ${fault}` }));
    this.#missingBytes -= piece.length;
    this.#pieceCount++;
    this.#reader.push(piece);
    return this.#missingBytes > 0
      ? Result.succeed(undefined)
      : Result.map(this.#reader.end("a result"), (value) => ({ value }));
  }
}
