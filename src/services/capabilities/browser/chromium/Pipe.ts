import type { Readable, Writable } from "node:stream";
import type { ConnectOverCDPTransport } from "playwright-core";

export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
const EDGE_BYTES = 128;

/** A message of the DevTools protocol. */
export interface Message {
  readonly id?: number;
  readonly sessionId?: string;
  readonly method?: string;
  readonly params?: Readonly<Record<string, unknown>>;
  readonly result?: Readonly<Record<string, unknown>>;
}

/** Opens each page in its own window: a background tab renders only once a second. */
const inOwnWindow = (message: Message): Message =>
  message.method === "Target.createTarget"
    ? { ...message, params: { ...message.params, newWindow: true } }
    : message;

/** An oversized event is dropped. An oversized reply becomes an error, so that nobody waits for it. */
const inPlaceOf = (head: string, tail: string): string | undefined => {
  const id = /^\{"id":(\d+)/.exec(head)?.[1];
  const sessionId = /"sessionId":"(\w+)"\}$/.exec(tail)?.[1];
  const error = { code: -32_000, message: `The reply passes ${MAX_MESSAGE_BYTES} bytes` };
  return id === undefined ? undefined : JSON.stringify({ id: Number(id), sessionId, error });
};

/** The DevTools protocol as Chromium speaks it on a pipe: JSON, with a zero byte after each message. */
export const pipeTransport = (
  input: Writable,
  output: Readable,
  observe: (message: Message) => void = () => {},
): ConnectOverCDPTransport => {
  const transport: ConnectOverCDPTransport = {
    send: (message) => void input.write(`${JSON.stringify(inOwnWindow(message))}\0`),
    close: () => void input.end(),
  };
  let parts: Array<Buffer> = [];
  let bytes = 0;
  let head: string | undefined;

  const append = (part: Buffer): void => {
    parts.push(part);
    bytes += part.length;
    if (bytes <= MAX_MESSAGE_BYTES) return;
    head ??= Buffer.concat(parts, EDGE_BYTES).toString();
    parts = [Buffer.concat(parts.slice(-2)).subarray(-EDGE_BYTES)];
  };

  const deliver = (text: string): void => {
    try {
      const message = JSON.parse(text) as Message;
      observe(message);
      transport.onmessage?.(message);
    } catch {
      // One message that Playwright cannot take must not end belay.
    }
  };

  output.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(0); end !== -1; end = chunk.indexOf(0, start)) {
      append(chunk.subarray(start, end));
      const kept = Buffer.concat(parts).toString();
      const text = head === undefined ? kept : inPlaceOf(head, kept);
      // Playwright expects what one message resolves to have run before the next arrives.
      if (text !== undefined) setImmediate(deliver, text);
      [parts, bytes, head, start] = [[], 0, undefined, end + 1];
    }
    append(chunk.subarray(start));
  });
  output.once("close", () => setImmediate(() => transport.onclose?.()));
  return transport;
};
