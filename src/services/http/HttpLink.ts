import type { ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { FrameInbox } from "../../native/FrameInbox.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { ErrorCode, isRequestId, type Link, type RequestId } from "../../protocol/Link.ts";

const BACKLOG_BYTES = 1024 * 1024;

interface Exchange {
  readonly response: ServerResponse;
  readonly clientId: RequestId;
  readonly clientToken: unknown;
  readonly isStream: boolean;
}

export const sendJson = (
  response: ServerResponse,
  status: number,
  body: object,
  headers: Readonly<Record<string, string>> = {},
): void => {
  const text = JSON.stringify(body);
  response
    .writeHead(status, {
      "content-type": "application/json",
      "content-length": Buffer.byteLength(text),
      ...headers,
    })
    .end(text);
};

const beginStream = (response: ServerResponse): void =>
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();

const event = (message: object): string => `data: ${JSON.stringify(message)}\n\n`;

/**
 * One session's HTTP requests as a link. Each request gets an id and a progress token of the link's
 * own, because separate programs may post to one session with the same ones.
 */
export class HttpLink implements Link {
  readonly #inbox = new FrameInbox();
  readonly #exchanges = new Map<number, Exchange>();
  readonly #open = new Set<ServerResponse>();
  /** Change notifications that came while no stream was open. There are only three kinds. */
  readonly #untold = new Map<unknown, object>();
  #listener: ServerResponse | undefined;
  #lastId = 0;

  /** Open while the session has no connection. */
  readonly isUnused = Latch.makeUnsafe(true);
  /** Grows with every HTTP request. */
  visits = 0;

  readonly read = this.#inbox.read;
  // A client that does not read keeps its responses open, and there is a limit on those.
  readonly isCongested = (): boolean => false;
  readonly drained = Effect.void;

  get openResponses(): number {
    return this.#open.size;
  }

  post(message: JsonObject, response: ServerResponse, wantsStream: boolean): void {
    this.#hold(response);
    const { id: clientId, method } = message;
    const params = isObject(message.params) ? message.params : undefined;
    if (!isRequestId(clientId) || method === undefined) {
      if (method === "notifications/cancelled") {
        for (const [id, exchange] of this.#exchanges)
          if (exchange.clientId === params?.requestId) this.#cancel(id);
      }
      return void response.writeHead(202).end();
    }
    const id = ++this.#lastId;
    const meta = isObject(params?._meta) ? params._meta : {};
    const isStream = wantsStream && method === "tools/call";
    this.#exchanges.set(id, { response, clientId, clientToken: meta.progressToken, isStream });
    // An answer cannot be fetched later, so a client that has gone will never have it.
    response.once("close", () => this.#cancel(id));
    if (isStream) beginStream(response);
    const tokenised = isRequestId(meta.progressToken) && {
      params: { ...params, _meta: { ...meta, progressToken: id } },
    };
    this.#pass({ ...message, id, ...tokenised });
  }

  /** A later stream replaces an earlier one, whose client may have gone without a word. */
  listen(response: ServerResponse): void {
    this.#hold(response);
    this.#listener?.end();
    this.#listener = response;
    beginStream(response);
    this.#tell();
  }

  readonly write = (sent: object): void => {
    const message = sent as JsonObject;
    if (message.method === undefined) return this.#answer(message.id as number, message);
    if (message.method !== "notifications/progress") {
      this.#untold.set(message.method, message);
      return this.#tell();
    }
    const params = message.params as JsonObject;
    const exchange = this.#exchanges.get(params.progressToken as number);
    if (exchange?.isStream !== true || exchange.response.writableLength > BACKLOG_BYTES) return;
    exchange.response.write(
      event({ ...message, params: { ...params, progressToken: exchange.clientToken } }),
    );
  };

  close(): void {
    this.#inbox.close("the session has ended");
    this.#listener?.end();
    const message = "The session ended before the answer came. The request may have taken effect.";
    for (const id of this.#exchanges.keys())
      this.#answer(id, { jsonrpc: "2.0", error: { code: ErrorCode.internal, message } });
  }

  #hold(response: ServerResponse): void {
    this.visits++;
    this.#open.add(response);
    this.isUnused.closeUnsafe();
    response.once("close", () => {
      this.#open.delete(response);
      if (this.#listener === response) this.#listener = undefined;
      if (this.#open.size === 0) this.isUnused.openUnsafe();
    });
  }

  #pass(value: JsonObject): void {
    this.#inbox.add({ _tag: "Message", value, bytes: 0 });
    this.#inbox.flush();
  }

  #take(id: number): Exchange | undefined {
    const exchange = this.#exchanges.get(id);
    this.#exchanges.delete(id);
    return exchange;
  }

  #answer(id: number, message: JsonObject): void {
    const exchange = this.#take(id);
    if (exchange === undefined) return;
    const answer = { ...message, id: exchange.clientId };
    if (exchange.isStream) exchange.response.end(event(answer));
    else sendJson(exchange.response, 200, answer);
  }

  #cancel(requestId: number): void {
    const response = this.#take(requestId)?.response;
    if (response === undefined) return;
    this.#pass({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });
    (response.headersSent ? response : response.writeHead(202)).end();
  }

  #tell(): void {
    const listener = this.#listener;
    if (listener === undefined || listener.writableEnded || listener.writableLength > BACKLOG_BYTES)
      return;
    for (const message of this.#untold.values()) listener.write(event(message));
    this.#untold.clear();
  }
}
