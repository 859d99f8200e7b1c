import { exactJsonOrNothing } from "../../protocol/json/JsonText.ts";
import { type Envelope, isRequestId, type RequestId } from "../../protocol/Transport.ts";

const code = (character: string): number => character.charCodeAt(0);
const QUOTE = code('"');
const BACKSLASH = code("\\");
const COLON = code(":");
const COMMA = code(",");
const OPEN_BRACE = code("{");
const CLOSE_BRACE = code("}");
const OPEN_BRACKET = code("[");
const CLOSE_BRACKET = code("]");

const MAX_TOKEN_BYTES = 256;

/** Skips over string content, the bulk of a huge message. Returns the next byte that could end it. */
const skipText = (bytes: Uint8Array, start: number): number => {
  let index = start;
  while (index < bytes.length - 1 && bytes[index] !== QUOTE && bytes[index] !== BACKSLASH) index++;
  return index;
};

/**
 * Finds whose message is streaming past, in constant memory. The official SDK writes the id after
 * the result, so the start of a message is not enough.
 */
export class EnvelopeScanner implements Envelope {
  id: RequestId | undefined;
  kind: Envelope["kind"];
  #depth = 0;
  #isInString = false;
  #isEscaped = false;
  #key: unknown;
  /** The top-level key or value being read. */
  #token: Array<number> = [];

  scan(bytes: Uint8Array): void {
    for (let index = 0; index < bytes.length; index++) {
      if (this.#isInString && !this.#isEscaped && !this.#isKeeping) index = skipText(bytes, index);
      const byte = bytes[index] as number;
      if (this.#isInString) {
        if (this.#isEscaped) this.#isEscaped = false;
        else if (byte === BACKSLASH) this.#isEscaped = true;
        else if (byte === QUOTE) this.#isInString = false;
        this.#keep(byte);
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        this.#depth++;
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        if (this.#depth-- === 1) this.#endValue();
      } else if (this.#depth === 1 && byte === COLON) {
        this.#endKey();
      } else if (this.#depth === 1 && byte === COMMA) {
        this.#endValue();
      } else {
        this.#isInString = byte === QUOTE;
        this.#keep(byte);
      }
    }
  }

  get #isKeeping(): boolean {
    return this.#depth === 1 && this.#token.length < MAX_TOKEN_BYTES;
  }

  #keep(byte: number): void {
    if (this.#isKeeping) this.#token.push(byte);
  }

  #endKey(): void {
    this.#key = this.#takeToken();
    if (this.#key === "method") this.kind = "request";
    if (this.#key === "result" || this.#key === "error") this.kind = "response";
  }

  #endValue(): void {
    const value = this.#key === "id" ? this.#takeToken() : undefined;
    if (isRequestId(value)) this.id = value;
    this.#key = undefined;
    this.#token = [];
  }

  #takeToken(): unknown {
    const text = Buffer.from(this.#token).toString();
    this.#token = [];
    return exactJsonOrNothing(text);
  }
}
