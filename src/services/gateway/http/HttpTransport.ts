import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Deadlines } from "../../../actor/Deadlines.ts";
import { InFlight, keepNewest } from "../../../internal/Collections.ts";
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
  response: RawResponse;
  /** Undefined if the client takes no event stream. */
  readonly writer: SseWriter | undefined;
  readonly clientId: RequestId;
  readonly isModern: boolean;
  readonly isListen: boolean;
  /** Withdraws the deadline for priming, or for its client to come back. */
  withdraw: (() => void) | undefined;
  isAway: boolean;
}

/** What a client can do with a request's event stream. Only from 2025-11-25 does it take an empty event. */
export type StreamSupport = "none" | "read" | "resume" | "prime";

export interface Resumption {
  readonly deadlines: Deadlines;
  readonly primingMs: number;
  readonly resumptionMs: number;
}

/** How many answers are kept after they were written, in case they were lost on the way. */
const KEPT_ANSWERS = 16;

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
  readonly #listener: SseWriter;
  /** Streams whose answers have come, by their requests' ids. */
  readonly #undelivered = new Map<unknown, Exchange>();
  readonly #delivered = new Map<unknown, SseWriter>();
  /** An earlier session of this name had the same ids. */
  readonly #stem = randomBytes(6).toString("hex");
  readonly #resumption: Resumption;
  #lastId = 0;

  readonly #lease: Lease;

  constructor(lease: Lease, resumption: Resumption) {
    this.#lease = lease;
    this.#resumption = resumption;
    this.#listener = new SseWriter(undefined, `${this.#stem}.0`);
  }

  readonly read = this.#inbox.read;
  // A client that does not read keeps its responses open, and there is a limit on those.
  readonly isCongested = (): boolean => false;
  readonly drained = Effect.void;

  get openResponses(): number {
    return this.#lease.connections;
  }

  post({ message, bytes }: RequestBody, response: RawResponse, support: StreamSupport): void {
    response.once("close", this.#lease.connect());
    const { id: clientId, method, params } = message;
    if (!isRequestId(clientId) || method === undefined) {
      if (method !== CANCELLED) this.#pass({ _tag: "Message", value: message, bytes });
      else if (isObject(params)) this.#cancelByClientId(params.requestId);
      return void response.writeHead(202).end();
    }
    const id = ++this.#lastId;
    const isListen = method === LISTEN;
    const isModern = isModernRequest(method, params);
    const name = support === "resume" || support === "prime" ? `${this.#stem}.${id}` : undefined;
    const writer = support !== "none" || isListen ? new SseWriter(response, name) : undefined;
    const { deadlines, primingMs } = this.#resumption;
    // Most answers come sooner, as plain JSON.
    const withdraw =
      support === "prime" && method !== "initialize"
        ? deadlines.set(primingMs, () => writer?.prime())
        : undefined;
    this.#exchanges.set(id, {
      response,
      writer,
      clientId,
      isModern,
      isListen,
      withdraw,
      isAway: false,
    });
    response.once("close", () => this.#onClosed(id, response));
    this.#pass({ _tag: "Message", value: { ...message, id }, bytes });
  }

  /** Serves a `GET`. False if it wants to resume a request's stream that is gone. */
  listen(response: RawResponse, lastEventId: unknown): boolean {
    const [stem, stream, number] = String(lastEventId).split(".");
    const [id, lastSeen] = [Number(stream), Number(number)];
    const isOwn = stem === this.#stem;
    const exchange = isOwn ? (this.#exchanges.get(id) ?? this.#undelivered.get(id)) : undefined;
    const writer = id > 0 ? isOwn && (exchange?.writer ?? this.#delivered.get(id)) : this.#listener;
    if (!writer) return false;
    response.once("close", this.#lease.connect());
    if (exchange !== undefined) {
      exchange.withdraw?.();
      Object.assign(exchange, { response, isAway: false, withdraw: undefined });
      response.once("close", () => this.#onClosed(id, response));
    }
    if (this.#undelivered.delete(id)) this.#keepDelivered(id, writer);
    writer.attach(response, isOwn ? lastSeen : undefined);
    return true;
  }

  readonly write: Transport["write"] = (sent, routing) => {
    const message = sent as JsonObject;
    const { id, method } = message;
    if (method === undefined) return this.#answer(id, message);
    const exchange = this.#exchanges.get(routing?.about);
    if (exchange?.writer === undefined && (exchange?.isModern || method === PROGRESS)) return;
    if (exchange?.isAway === true) return exchange.writer?.keep(message);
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
    if (exchange.isAway) this.#undelivered.set(id, exchange);
    else exchange.withdraw?.();
    if (response.headersSent) {
      writer?.end(answer);
      if (writer?.canResume === true && !exchange.isAway) this.#keepDelivered(id, writer);
      return;
    }
    const code = isModern && isObject(message.error) && message.error.code;
    sendJson(response, MODERN_STATUSES.get(code) ?? 200, answer);
  }

  #keepDelivered(id: unknown, writer: SseWriter): void {
    if (writer.isSmall) keepNewest(this.#delivered.set(id, writer), KEPT_ANSWERS);
  }

  /** A client with no id to come back with will never have the answer. */
  #onClosed(id: number, response: RawResponse): void {
    const exchange = this.#exchanges.get(id);
    if (exchange?.response !== response) return;
    if (exchange.writer?.canResume !== true) return this.#cancel(id);
    const { deadlines, resumptionMs } = this.#resumption;
    const release = this.#lease.connect();
    const withdraw = deadlines.set(resumptionMs, () => {
      exchange.withdraw?.();
      exchange.withdraw = undefined;
      this.#undelivered.delete(id);
      this.#cancel(id);
    });
    exchange.withdraw?.();
    exchange.withdraw = () => (withdraw(), release());
    exchange.isAway = true;
  }

  // A modern client cancels by closing its request. Its ids may well be those of another program.
  #cancelByClientId(clientId: unknown): void {
    for (const [id, exchange] of this.#exchanges)
      if (keyOfId(exchange.clientId) === keyOfId(clientId) && !exchange.isModern) this.#cancel(id);
  }

  #cancel(requestId: unknown): void {
    const { response, withdraw } = this.#exchanges.take(requestId) ?? {};
    if (response === undefined) return;
    withdraw?.();
    const value = { jsonrpc: "2.0", method: CANCELLED, params: { requestId } };
    this.#pass({ _tag: "Message", value, bytes: 0 });
    (response.headersSent ? response : response.writeHead(202)).end();
  }
}
