import type { Writable } from "node:stream";
import * as Effect from "effect/Effect";
import { endWith } from "../../../native/framing/Streams.ts";
import { jsonPieces, stringifyJson } from "../../../protocol/json/JsonText.ts";
import type { Piece } from "../../../protocol/json/RawJson.ts";
import { bytesOf, type JsonObject } from "../../../protocol/Json.ts";

const BACKLOG_BYTES = 1024 * 1024;
const MAX_UNTOLD = 4096;
const ANNOUNCEMENT = /\/(list_changed|updated)$/;

/** As much of Node's response as belay uses. */
export interface RawResponse extends Writable {
  readonly headersSent: boolean;
  setHeader(name: string, value: string): this;
  writeHead(status: number, headers?: Readonly<Record<string, string | number>>): this;
  flushHeaders(): void;
}

export const sendJson = (
  response: RawResponse,
  status: number,
  body: object,
  headers: Readonly<Record<string, string>> = {},
): void => {
  const pieces = jsonPieces(body);
  response.writeHead(status, {
    "content-type": "application/json",
    "content-length": bytesOf(pieces),
    ...headers,
  });
  endWith(response, pieces);
};

const event = (message: object): ReadonlyArray<Piece> => jsonPieces(message, "data: ", "\n\n");

/** Messages to a client, as an event stream that begins with the first of them. */
export class SseWriter {
  #response: RawResponse | undefined;
  /** Change notifications that could not be written yet, without duplicates. */
  readonly #untold = new Set<string>();

  constructor(response?: RawResponse) {
    this.#response = response;
  }

  /** Attaches a stream. It replaces any earlier one, whose client may have gone silently. */
  attach(response: RawResponse): void {
    this.#response?.end();
    this.#response = response;
    this.#open()?.flushHeaders();
    this.#catchUp();
  }

  /** False if the client is not reading. An announcement is then kept, and all else is dropped. */
  send(message: JsonObject): boolean {
    const response = this.#open();
    if (response !== undefined) for (const piece of event(message)) response.write(piece);
    if (
      response === undefined &&
      ANNOUNCEMENT.test(String(message.method)) &&
      this.#untold.size < MAX_UNTOLD
    )
      this.#untold.add(`data: ${stringifyJson(message)}\n\n`);
    return response !== undefined;
  }

  /** Writes a comment, since proxies and clients drop a silent reply. */
  keepAlive(): void {
    this.#open()?.write(":\n\n");
  }

  end(last?: JsonObject): void {
    if (this.#response !== undefined) endWith(this.#response, last ? event(last) : []);
  }

  #open(): RawResponse | undefined {
    const response = this.#response;
    if (response === undefined || response.destroyed || response.writableEnded) return undefined;
    if (!response.headersSent) {
      response.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
      response.on("drain", () => this.#catchUp());
    }
    return response.writableLength > BACKLOG_BYTES ? undefined : response;
  }

  #catchUp(): void {
    const response = this.#open();
    if (response === undefined) return;
    for (const text of this.#untold) response.write(text);
    this.#untold.clear();
  }
}

/** Ends when the answer has been sent, or its client has gone. */
export const whenClosed = (response: RawResponse): Effect.Effect<void> =>
  Effect.callback((resume) => {
    if (response.destroyed) resume(Effect.void);
    else response.once("close", () => resume(Effect.void));
  });
