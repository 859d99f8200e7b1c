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

/** How long a client is asked to wait before it resumes a stream. */
const RETRY_MS = 500;

/** Messages to a client, as an event stream that begins with the first of them. */
export class SseWriter {
  #response: RawResponse | undefined;
  /** Change notifications that could not be written yet, without duplicates. */
  readonly #untold = new Set<string>();

  /** Begins its events' ids. Without one they have none, and the stream cannot be resumed. */
  readonly #name: string | undefined;
  /** The latest events by their numbers, for a client that has missed them. */
  readonly #sent = new Map<number, ReadonlyArray<Piece>>();
  #sentBytes = 0;
  #lastNumber = 0;
  #hasEnded = false;

  constructor(response?: RawResponse, name?: string) {
    this.#response = response;
    this.#name = name;
  }

  /** Whether the client has been given an id to come back with. */
  get canResume(): boolean {
    return this.#lastNumber > 0;
  }

  get isSmall(): boolean {
    return this.#sentBytes <= BACKLOG_BYTES;
  }

  /** Attaches a stream. It replaces any earlier one, whose client may have gone silently. Events after `lastSeen` are sent again. */
  attach(response: RawResponse, lastSeen = Infinity): void {
    this.#response?.end();
    this.#response = response;
    this.#open()?.flushHeaders();
    const missed = [...this.#sent].flatMap(([number, pieces]) => (number > lastSeen ? pieces : []));
    if (this.#hasEnded) return endWith(response, missed);
    for (const piece of missed) response.write(piece);
    this.#catchUp();
  }

  /** Gives the client an id to come back with, in an event that is otherwise empty. */
  prime(): void {
    if (!this.canResume)
      this.#open()?.write(`id: ${this.#name}.${++this.#lastNumber}\nretry: ${RETRY_MS}\ndata:\n\n`);
  }

  /** Keeps a message for a client that is away, and is expected back. */
  keep(message: JsonObject): void {
    this.#event(message);
  }

  /** False if the client is not reading. An announcement is then kept, and all else is dropped. */
  send(message: JsonObject): boolean {
    const response = this.#open();
    if (response !== undefined) for (const piece of this.#event(message)) response.write(piece);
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
    this.#hasEnded = true;
    const pieces = last ? this.#event(last) : [];
    if (this.#response?.destroyed === false) endWith(this.#response, pieces);
  }

  #event(message: JsonObject): ReadonlyArray<Piece> {
    if (this.#name === undefined) return jsonPieces(message, "data: ", "\n\n");
    const pieces = jsonPieces(message, `id: ${this.#name}.${++this.#lastNumber}\ndata: `, "\n\n");
    for (const [number, old] of this.#sent) {
      if (this.isSmall) break;
      this.#sent.delete(number);
      this.#sentBytes -= bytesOf(old);
    }
    this.#sent.set(this.#lastNumber, pieces);
    this.#sentBytes += bytesOf(pieces);
    return pieces;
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
