import * as Result from "effect/Result";
import { orNothing } from "../../../../internal/OrNothing.ts";
import { JsonReader } from "../../../../protocol/json/JsonReader.ts";
import { Violation } from "./Dialect.ts";
import type { Received } from "./Frames.ts";

/** A `JsonReader` that takes only UTF-8, and no byte order mark. */
export class StrictReader {
  readonly #reader = new JsonReader();
  readonly #utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  #isValid = true;

  get bytes(): number {
    return this.#reader.bytes;
  }

  push(chunk: Buffer): void {
    // No JSON begins with the mark's first byte.
    this.#isValid &&=
      (this.bytes > 0 || chunk[0] !== 0xef) &&
      orNothing(() => this.#utf8.decode(chunk, { stream: true })) !== undefined;
    this.#reader.push(chunk);
  }

  /** Ends the input. A partial character at the end makes it invalid. */
  end(what: string): Result.Result<unknown, Violation> {
    const value = this.#isValid ? this.#reader.end() : undefined;
    return value === undefined
      ? Result.fail(new Violation({ reason: `${what} is not JSON in UTF-8` }))
      : Result.succeed(value);
  }
}

export const parseStrictly = (what: string, bytes: Buffer): Result.Result<unknown, Violation> => {
  const reader = new StrictReader();
  reader.push(bytes);
  return reader.end(what);
};

const NEWLINE = 0x0a;

/** Splits bytes into lines of JSON. Unlike `Framer`, it stops at the first fault. */
export class StrictLines {
  readonly #maxBytes: number;
  readonly #emit: (line: Result.Result<Received, Violation>) => void;
  #line = new StrictReader();
  #isBroken = false;

  /** `maxBytes` counts the newline. */
  constructor(maxBytes: number, emit: (line: Result.Result<Received, Violation>) => void) {
    this.#maxBytes = maxBytes;
    this.#emit = emit;
  }

  push(chunk: Buffer): void {
    for (let start = 0; start < chunk.length && !this.#isBroken;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline === -1 ? chunk.length : newline + 1;
      this.#line.push(chunk.subarray(start, end));
      start = end;
      if (this.#line.bytes > this.#maxBytes)
        this.#break(new Violation({ reason: `a frame is over ${this.#maxBytes} bytes` }));
      else if (newline !== -1) this.#endLine();
    }
  }

  end(): void {
    if (this.#line.bytes > 0) this.#break(new Violation({ reason: "it stopped within a frame" }));
  }

  #endLine(): void {
    const line = this.#line;
    this.#line = new StrictReader();
    const parsed = line.end("a frame");
    if (Result.isFailure(parsed)) this.#break(parsed.failure);
    else this.#emit(Result.succeed({ value: parsed.success, bytes: line.bytes }));
  }

  #break(violation: Violation): void {
    this.#isBroken = true;
    this.#line = new StrictReader();
    this.#emit(Result.fail(violation));
  }
}
