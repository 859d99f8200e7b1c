import * as Effect from "effect/Effect";
import { InFlight } from "../../../internal/Collections.ts";
import { FrameInbox } from "../../../native/framing/FrameInbox.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { CANCELLED, PROGRESS } from "../../../protocol/Mcp.ts";
import { isModernRequest, LISTEN, META, withMeta } from "../../../protocol/Modern.ts";
import {
  ErrorCode,
  type Frame,
  isRequestId,
  keyOfId,
  RequestFailed,
  type RequestId,
  type Transport,
} from "../../../protocol/Transport.ts";
import type { Lease } from "../../runtime/SessionLeases.ts";
import type { RequestBody } from "./RequestBody.ts";
import { type RawResponse, sendJson, SseWriter } from "./SseWriter.ts";

interface Exchange {
  readonly response: RawResponse;
  /** Undefined if the client takes no event stream. */
  readonly writer: SseWriter | undefined;
  readonly clientId: RequestId;
  readonly isModern: boolean;
  readonly isListen: boolean;
}

const MODERN_STATUSES = new Map<unknown, number>([
  [ErrorCode.methodNotFound, 404],
  [ErrorCode.headerMismatch, 400],
  [ErrorCode.missingCapability, 400],
  [ErrorCode.unsupportedRevision, 400],
]);

/** Restores the client's own request id in a message, since that id names a subscription. */
const forClient = (message: JsonObject, { isListen, clientId }: Exchange): JsonObject => {
  const key = message.method === undefined ? "result" : "params";
  const body = message[key];
  return isListen && isObject(body)
    ? { ...message, [key]: withMeta(body, { [META.subscription]: clientId }) }
    : message;
};

/**
 * One session's HTTP requests as a transport. Each request gets a new id, because separate programs
 * may post to one session with equal ids.
 */
export class HttpTransport implements Transport {
  readonly #inbox = new FrameInbox();
  readonly #exchanges = new InFlight<unknown, Exchange>();
  /** The stream for messages that belong to no open request. */
  readonly #listener = new SseWriter();
  #lastId = 0;

  readonly #lease: Lease;

  constructor(lease: Lease) {
    this.#lease = lease;
  }

  readonly read = this.#inbox.read;
  // A client that does not read keeps its responses open, and there is a limit on those.
  readonly isCongested = (): boolean => false;
  readonly drained = Effect.void;

  get openResponses(): number {
    return this.#lease.connections;
  }

  post({ message, bytes }: RequestBody, response: RawResponse, takesStream: boolean): void {
    response.once("close", this.#lease.connect());
    const { id: clientId, method, params } = message;
    if (!isRequestId(clientId) || method === undefined) {
      if (method !== CANCELLED) this.#pass({ _tag: "Message", value: message, bytes });
      else if (isObject(params)) this.#cancelByClientId(params.requestId);
      return void response.writeHead(202).end();
    }
    const id = ++this.#lastId;
    const isListen = method === LISTEN;
    const writer = takesStream || isListen ? new SseWriter(response) : undefined;
    const isModern = isModernRequest(method, params);
    this.#exchanges.set(id, { response, writer, clientId, isModern, isListen });
    // An answer cannot be fetched later, so a client that has gone will never have it.
    response.once("close", () => this.#cancel(id));
    this.#pass({ _tag: "Message", value: { ...message, id }, bytes });
  }

  listen(response: RawResponse): void {
    response.once("close", this.#lease.connect());
    this.#listener.attach(response);
  }

  readonly write: Transport["write"] = (sent, routing) => {
    const message = sent as JsonObject;
    const { id, method } = message;
    if (method === undefined) return this.#answer(id, message);
    const exchange = this.#exchanges.get(routing?.about);
    if (exchange?.writer === undefined && (exchange?.isModern || method === PROGRESS)) return;
    const wasSent =
      exchange?.writer?.send(forClient(message, exchange)) ?? this.#listener.send(message);
    if (wasSent || !isRequestId(id)) return;
    const reason = "The client is reading no event stream on which it could be asked.";
    this.#pass({ _tag: "Failed", id, error: new RequestFailed({ reason, delivery: "not-sent" }) });
  };

  keepAlive(): void {
    this.#listener.keepAlive();
    for (const { writer } of this.#exchanges.values()) writer?.keepAlive();
  }

  close(): void {
    this.#inbox.close("the session has ended");
    this.#listener.end();
    const message = "The session ended before the answer came. The request may have taken effect.";
    for (const [id] of this.#exchanges)
      this.#answer(id, { jsonrpc: "2.0", error: { code: ErrorCode.internal, message } });
  }

  #pass(frame: Frame): void {
    this.#inbox.add(frame);
    this.#inbox.flush();
  }

  #answer(id: unknown, message: JsonObject): void {
    const exchange = this.#exchanges.take(id);
    if (exchange === undefined) return;
    const { response, writer, clientId, isModern } = exchange;
    const answer = { ...forClient(message, exchange), id: clientId };
    if (response.headersSent) return writer?.end(answer);
    const code = isModern && isObject(message.error) && message.error.code;
    sendJson(response, MODERN_STATUSES.get(code) ?? 200, answer);
  }

  // A modern client cancels by closing its request. Its ids may well be those of another program.
  #cancelByClientId(clientId: unknown): void {
    for (const [id, exchange] of this.#exchanges)
      if (keyOfId(exchange.clientId) === keyOfId(clientId) && !exchange.isModern) this.#cancel(id);
  }

  #cancel(requestId: unknown): void {
    const response = this.#exchanges.take(requestId)?.response;
    if (response === undefined) return;
    const value = { jsonrpc: "2.0", method: CANCELLED, params: { requestId } };
    this.#pass({ _tag: "Message", value, bytes: 0 });
    (response.headersSent ? response : response.writeHead(202)).end();
  }
}
