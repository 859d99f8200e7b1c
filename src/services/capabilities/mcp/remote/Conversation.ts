import type * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { FrameInbox } from "../../../../native/framing/FrameInbox.ts";
import { itemsWith } from "../../../../protocol/json/LazyJson.ts";
import { isObject, type JsonObject } from "../../../../protocol/Json.ts";
import { asLegacyRevision } from "../../../../protocol/Mcp.ts";
import { REVISION_HEADER } from "../../../../protocol/McpHeaders.ts";
import { DISCOVER, LISTEN } from "../../../../protocol/Modern.ts";
import {
  type Frame,
  RequestFailed,
  type Routing,
  type Transport,
} from "../../../../protocol/Transport.ts";
import type { Endpoint, EndpointError } from "./Endpoint.ts";

/** Posts a message. For a request, it may go on until the answer has been heard. */
export type Channel = (
  message: JsonObject,
  routing?: Routing,
) => Effect.Effect<void, EndpointError>;

/** What servers and their proxies answer for a session that they no longer have. */
const SESSION_GONE = new Set([400, 404, 410, 503]);

/** Methods that have no deadline, and that no caller waits for. */
const UNAWAITED = new Set(["ping", "logging/setLevel", DISCOVER, LISTEN]);

export const endsSession = (error: EndpointError): boolean =>
  (error._tag === "Unreachable" && error.isOutage !== true) ||
  (error._tag === "Refused" && SESSION_GONE.has(error.status));

const isAnswer = (value: unknown): value is JsonObject =>
  isObject(value) && value.jsonrpc === "2.0" && value.method === undefined;

/** What a remote server has said, and which requests it has yet to answer. */
export class Conversation {
  readonly #inbox = new FrameInbox();
  readonly #endpoint: Endpoint;
  readonly #waiting = new Map<number, { readonly method: string; readonly ended: Latch.Latch }>();
  #retiredBecause: string | undefined;

  readonly read: Transport["read"] = this.#inbox.read;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  get isRetired(): boolean {
    return this.#retiredBecause !== undefined;
  }

  get isIdle(): boolean {
    return [...this.#waiting.values()].every(({ method }) => UNAWAITED.has(method));
  }

  /** Registers a request. The result completes when it is answered, fails or is forgotten. */
  expect({ id, method }: JsonObject): Effect.Effect<void> {
    const ended = Latch.makeUnsafe(false);
    this.#waiting.set(Number(id), { method: String(method), ended });
    return ended.await;
  }

  isWaiting(id: unknown): boolean {
    return this.#waiting.has(Number(id));
  }

  hear(frame: Frame): void {
    if (frame._tag === "Message" && Array.isArray(frame.value)) {
      // Revision 2025-03-26 allows batches.
      for (const value of itemsWith(frame.value, "jsonrpc").filter(isObject))
        this.hear({ ...frame, value });
      return;
    }
    if (frame._tag === "Message" && isAnswer(frame.value)) {
      this.#inbox.add({ ...frame, value: this.#inspect(frame.value) });
      this.forget(frame.value.id);
    } else {
      this.#inbox.add(frame);
      if (frame._tag === "Failed" || (frame._tag === "Dropped" && frame.kind === "response"))
        this.forget(frame.id);
    }
    this.#inbox.flush();
  }

  fail(id: unknown, error: EndpointError): void {
    const isUnknown =
      error._tag === "Refused" || (error._tag === "RequestFailed" && error.delivery === "unknown");
    const reason = this.#endpoint.hideSecrets(error.reason);
    const failure = new RequestFailed({ reason, delivery: isUnknown ? "unknown" : "not-sent" });
    this.hear({ _tag: "Failed", id: Number(id), error: failure });
  }

  forget(id: unknown): void {
    const request = this.#waiting.get(Number(id));
    this.#waiting.delete(Number(id));
    request?.ended.openUnsafe();
    this.#closeIfDone();
  }

  /** Closes once the requests in flight have ended, so that the next call gets a new session. */
  retire(reason: string): void {
    this.#retiredBecause ??= reason;
    this.#closeIfDone();
  }

  close(reason: string): void {
    this.#inbox.close(this.#endpoint.hideSecrets(reason));
  }

  #inspect(answer: JsonObject): JsonObject {
    const { id, result, error } = answer;
    const method = this.#waiting.get(Number(id))?.method ?? "";
    if (method === "initialize" && isObject(result)) {
      const revision = asLegacyRevision(result.protocolVersion);
      if (revision !== undefined) this.#endpoint.sessionHeaders[REVISION_HEADER] = revision;
    }
    // A call's error passes unchanged. These are quoted in belay's own messages.
    const isQuoted = method === "initialize" || method === DISCOVER || method.endsWith("/list");
    return isQuoted && isObject(error) && typeof error.message === "string"
      ? { ...answer, error: { ...error, message: this.#endpoint.hideSecrets(error.message) } }
      : answer;
  }

  #closeIfDone(): void {
    if (this.#retiredBecause !== undefined && this.isIdle) this.close(this.#retiredBecause);
  }
}
