import { JsonReader, LARGE_BYTES } from "../../protocol/json/JsonReader.ts";
import { exactJsonOrNothing } from "../../protocol/json/JsonText.ts";
import { finderOf } from "../../protocol/json/Rope.ts";
import type { Envelope, Frame } from "../../protocol/Transport.ts";
import { EnvelopeScanner } from "./EnvelopeScanner.ts";

const NEWLINE = 0x0a;
const BYTE_ORDER_MARK = "\uFEFF";
const SIGN_OF_MESSAGE = 'jsonrpc"';

export interface FramerOptions {
  readonly maxBytes: number;
  /** Skip lines that cannot be JSON-RPC, such as a server's banners, without parsing them. */
  readonly skipsNoise?: boolean;
}

/** Parses a long line chunk by chunk, since doing it all at the end would stall other calls. */
class LongLine {
  readonly envelope = new EnvelopeScanner();
  /** Undefined once the line has passed the limit. */
  reader: JsonReader | undefined = new JsonReader();
  hasSign = false;
  isReported = false;
  readonly #findSign = finderOf(SIGN_OF_MESSAGE);

  get isIdentified(): boolean {
    return this.envelope.id !== undefined && this.envelope.kind !== undefined;
  }

  push(part: Buffer): void {
    if (!this.isIdentified) this.envelope.scan(part);
    if (this.reader === undefined) return;
    this.hasSign ||= this.#findSign(part);
    this.reader.push(part);
  }
}

/** Splits bytes into lines of JSON. It never holds more than `maxBytes`. */
export class Framer {
  readonly #options: FramerOptions;
  readonly #emit: (frame: Frame) => void;
  #parts: Array<Buffer> = [];
  #bytes = 0;
  #long: LongLine | undefined;

  constructor(options: FramerOptions, emit: (frame: Frame) => void) {
    this.#options = options;
    this.#emit = emit;
  }

  push(chunk: Buffer): void {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      if (newline === -1) return this.#append(chunk.subarray(start));
      this.#append(chunk.subarray(start, newline));
      this.endLine();
      start = newline + 1;
    }
  }

  /** Ends the current line. Call it at the end of input too, where the newline may be missing. */
  endLine(): void {
    const parts = this.#parts;
    const bytes = this.#bytes;
    const long = this.#long;
    this.#parts = [];
    this.#bytes = 0;
    this.#long = undefined;
    if (long === undefined) {
      const [first] = parts;
      this.#parse(first?.length === bytes ? first : Buffer.concat(parts, bytes));
    } else if (long.reader === undefined) {
      this.#reportDropped(long);
      this.#emit({ _tag: "Recovered" });
    } else if (long.hasSign || !this.#options.skipsNoise) {
      const value = long.reader.end();
      const { envelope } = long;
      this.#emit(
        value === undefined
          ? { _tag: "NotJson", envelope: () => envelope }
          : { _tag: "Message", value, bytes },
      );
    }
  }

  #append(part: Buffer): void {
    const { maxBytes } = this.#options;
    this.#parts.push(part);
    this.#bytes += part.length;
    if (this.#bytes <= Math.min(maxBytes, LARGE_BYTES)) return;
    const long = (this.#long ??= new LongLine());
    if (this.#bytes > maxBytes && long.reader !== undefined) {
      long.reader = undefined;
      this.#emit({ _tag: "Overflowing" });
    }
    for (const held of this.#parts) long.push(held);
    this.#parts = [];
    if (long.reader === undefined && long.isIdentified) this.#reportDropped(long);
  }

  #reportDropped(long: LongLine): void {
    if (long.isReported) return;
    long.isReported = true;
    const { id, kind } = long.envelope;
    this.#emit({ _tag: "Dropped", id, kind });
  }

  #parse(raw: Buffer): void {
    const line = raw.toString();
    if (this.#options.skipsNoise ? !line.includes(SIGN_OF_MESSAGE) : line.trim() === "") return;
    const value = exactJsonOrNothing(line.startsWith(BYTE_ORDER_MARK) ? line.slice(1) : line);
    this.#emit(
      value === undefined
        ? { _tag: "NotJson", envelope: () => scanLine(raw) }
        : { _tag: "Message", value, bytes: raw.length },
    );
  }
}

const scanLine = (line: Buffer): Envelope => {
  const scanner = new EnvelopeScanner();
  scanner.scan(line);
  return scanner;
};
