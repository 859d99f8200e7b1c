import { Framer } from "../../../../native/framing/Framer.ts";
import type { Frame } from "../../../../protocol/Transport.ts";

export const EVENT_STREAM = "text/event-stream";

/** The limit for fields other than data: event names, ids and the endpoint. */
const LONGEST_FIELD = 8 * 1024;
const DATA = "data:";

export interface Listeners {
  readonly onFrame: (frame: Frame) => void;
  readonly onEndpoint?: (location: string) => void;
}

/** Where to resume a stream that has ended, and how soon. */
export interface Bookmark {
  lastEventId?: string | undefined;
  retryMs?: number | undefined;
  /** The start of its last event, unless that was a request or a notification. */
  lastWords?: string | undefined;
}

/** Reads server-sent events. Their data passes through a `Framer`, so at most `maxBytes` is held. */
export class EventStream {
  readonly #framer: Framer;
  readonly #listeners: Listeners;
  readonly #bookmark: Bookmark;
  /** Text is Latin-1 here, so that a character that is split between chunks stays whole. */
  #lineStart = "";
  #endedWithReturn = false;
  #isFirstLine = true;
  #event: { type?: string; id?: string; dataStart?: string } = {};

  constructor(maxBytes: number, listeners: Listeners, bookmark: Bookmark = {}) {
    this.#listeners = listeners;
    this.#bookmark = bookmark;
    this.#framer = new Framer({ maxBytes, skipsNoise: true }, (frame) => {
      const isMessage = (this.#event.type || "message") === "message";
      if (isMessage || frame._tag !== "Message") listeners.onFrame(frame);
    });
  }

  push(chunk: Buffer): void {
    const text = chunk.toString("latin1");
    const isHalfLineEnd = this.#endedWithReturn && text.startsWith("\n");
    this.#endedWithReturn = text.endsWith("\r");
    let start = isHalfLineEnd ? 1 : 0;
    for (const { index, 0: lineEnd } of text.matchAll(/\r\n?|\n/g)) {
      if (index < start) continue;
      this.#append(text.slice(start, index), chunk, index);
      this.#endLine();
      start = index + lineEnd.length;
    }
    this.#append(text.slice(start), chunk, chunk.length);
  }

  /** `part` is the text of the chunk's bytes up to `end`. */
  #append(part: string, chunk: Buffer, end: number): void {
    let line = this.#lineStart + part;
    if (this.#isFirstLine) line = line.replace(/^\xEF\xBB\xBF/, "");
    if (line.startsWith(DATA))
      this.#framer.push(
        chunk.subarray(end - Math.min(line.length - DATA.length, part.length), end),
      );
    this.#lineStart = line.slice(0, LONGEST_FIELD);
  }

  #endLine(): void {
    const line = this.#lineStart;
    this.#lineStart = "";
    this.#isFirstLine = false;
    if (line === "") return this.#endEvent();
    const [, field, value = ""] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
    if (field === "event") this.#event.type = value;
    else if (field === "id") this.#event.id = value;
    else if (field === "data") this.#event.dataStart ??= value;
    else if (field === "retry" && /^\d+$/.test(value)) this.#bookmark.retryMs = Number(value);
  }

  #endEvent(): void {
    const { type, id, dataStart = "" } = this.#event;
    if (id !== undefined) this.#bookmark.lastEventId = id || undefined;
    this.#framer.endLine();
    this.#event = {};
    const text = (): string => Buffer.from(dataStart, "latin1").toString();
    if (type === "endpoint") this.#listeners.onEndpoint?.(text());
    else if (dataStart !== "" && type !== "ping")
      this.#bookmark.lastWords =
        type === "error" || !dataStart.includes('"method"') ? text() : undefined;
  }
}
