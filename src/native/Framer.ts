import type { Envelope, Frame } from "../protocol/Link.ts";
import { EnvelopeScanner } from "./EnvelopeScanner.ts";

const NEWLINE = 0x0a;
const BYTE_ORDER_MARK = "\uFEFF";

export interface FramerOptions {
  readonly maxBytes: number;
  /** Skip lines that cannot be JSON-RPC, such as a server's banners, without parsing them. */
  readonly skipsNoise: boolean;
}

/** Splits bytes into lines of JSON. It never holds more than `maxBytes`. */
export class Framer {
  readonly #options: FramerOptions;
  readonly #emit: (frame: Frame) => void;
  #parts: Array<Buffer> = [];
  #bytes = 0;
  #overflow: { readonly scanner: EnvelopeScanner; isReported: boolean } | undefined;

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

  /** Also for the end of the input, where the last line may lack its newline. */
  endLine(): void {
    const parts = this.#parts;
    const bytes = this.#bytes;
    this.#parts = [];
    this.#bytes = 0;
    if (this.#overflow === undefined) {
      const [first] = parts;
      const line = first?.length === bytes ? first : Buffer.concat(parts, bytes);
      return this.#parse(line);
    }
    this.#reportDropped();
    this.#overflow = undefined;
    this.#emit({ _tag: "Recovered" });
  }

  #append(part: Buffer): void {
    this.#parts.push(part);
    this.#bytes += part.length;
    if (this.#bytes <= this.#options.maxBytes) return;
    if (this.#overflow === undefined) {
      this.#overflow = { scanner: new EnvelopeScanner(), isReported: false };
      this.#emit({ _tag: "Overflowing" });
    }
    const { scanner, isReported } = this.#overflow;
    if (!isReported) for (const held of this.#parts) scanner.scan(held);
    this.#parts = [];
    if (scanner.id !== undefined && scanner.kind !== undefined) this.#reportDropped();
  }

  #reportDropped(): void {
    if (this.#overflow === undefined || this.#overflow.isReported) return;
    this.#overflow.isReported = true;
    const { id, kind } = this.#overflow.scanner;
    this.#emit({ _tag: "Dropped", id, kind });
  }

  #parse(raw: Buffer): void {
    const line = raw.toString();
    if (this.#options.skipsNoise ? !line.includes('jsonrpc"') : line.trim() === "") return;
    let value: unknown;
    try {
      value = JSON.parse(line.startsWith(BYTE_ORDER_MARK) ? line.slice(1) : line);
    } catch {
      return this.#emit({ _tag: "NotJson", envelope: () => scanLine(line) });
    }
    this.#emit({ _tag: "Message", value, bytes: raw.length, line: raw });
  }
}

const scanLine = (line: string): Envelope => {
  const scanner = new EnvelopeScanner();
  scanner.scan(Buffer.from(line));
  return scanner;
};
