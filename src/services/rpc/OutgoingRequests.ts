import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { InFlight } from "../../internal/Collections.ts";
import { wordsInJson } from "../../protocol/ErrorWords.ts";
import { Beginning, isWide, peek } from "../../protocol/json/LazyJson.ts";
import { isObject, type JsonObject, nestsDeeperThan } from "../../protocol/Json.ts";
import { isNumber } from "../../protocol/JsonNumber.ts";
import type { LimitName, LimitValues } from "../../protocol/Limits.ts";
import { CANCELLED, type Progress } from "../../protocol/Mcp.ts";
import { META, metaOf, withMeta } from "../../protocol/Modern.ts";
import {
  ErrorCode,
  isRequestId,
  type LinkClosed,
  RequestFailed,
  type Routing,
  RpcError,
  type Transport,
} from "../../protocol/Transport.ts";

class AnswerTooLarge extends Data.TaggedError("AnswerTooLarge")<{
  readonly limit: LimitName;
}> {}

class AnswerMalformed extends Data.TaggedError("AnswerMalformed") {}

export type RequestError = RpcError | LinkClosed | RequestFailed | AnswerTooLarge | AnswerMalformed;

export interface RequestOptions extends Routing {
  readonly sizeLimit: "resultBytes" | "catalogBytes" | "argumentBytes";
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** Makes it a long-running request: one that is acknowledged, and answered only when it ends. */
  readonly onAcknowledged?: (params: JsonObject) => void;
  readonly onSent?: (id: number) => void;
  /** Asked when the request is interrupted. Without it the other end is not told. */
  readonly cancelReason?: () => string;
}

/** The options of a request to a client, such as a question for its user. */
export const TO_A_CLIENT: RequestOptions = {
  sizeLimit: "argumentBytes",
  cancelReason: () => "the answer is no longer needed",
};

interface Pending {
  readonly options: RequestOptions;
  wasGarbled: boolean;
  readonly settle: (answer: Effect.Effect<JsonObject, RequestError>) => void;
}

/** The requests that one end of a transport has sent, until each is answered. None is ever resent. */
export class OutgoingRequests {
  readonly #transport: Transport;
  readonly #limits: LimitValues;
  readonly #pending = new InFlight<number, Pending>();
  #lastId: number;
  #closed: LinkClosed | undefined;

  constructor(transport: Transport, limits: LimitValues, lastId: number) {
    this.#transport = transport;
    this.#lastId = lastId;
    this.#limits = limits;
  }

  request(
    method: string,
    params: JsonObject,
    options: RequestOptions,
  ): Effect.Effect<JsonObject, RequestError> {
    return Effect.callback((settle) => {
      if (this.#closed !== undefined) return settle(Effect.fail(this.#closed));
      const id = ++this.#lastId;
      this.#pending.set(id, { options, settle, wasGarbled: false });
      // The id is the progress token, because the callers' own tokens may be the same.
      const sent =
        options.onProgress === undefined ? params : withMeta(params, { progressToken: id });
      options.onSent?.(id);
      try {
        this.#transport.write({ jsonrpc: "2.0", id, method, params: sent }, options);
      } catch (error) {
        // From `JSON.stringify`, so no byte has gone out.
        if (!(error instanceof RangeError)) throw error;
        const reason = "the request nests too deeply to be written";
        return this.fail(id, new RequestFailed({ reason, delivery: "not-sent" }));
      }
      return Effect.sync(() => this.#cancel(id));
    });
  }

  /** Returns a function that tells whether any request that is waiting now is still waiting. */
  markWaiting(): () => boolean {
    const lastId = this.#lastId;
    return () =>
      [...this.#pending].some(([id, { options }]) => id <= lastId && !options.onAcknowledged);
  }

  answer(response: JsonObject, bytes: number): void {
    const pending = this.#take(response.id);
    pending?.settle(this.#judge(response, bytes, pending.options.sizeLimit));
  }

  dropAnswer(id: unknown): void {
    const pending = this.#take(id);
    pending?.settle(new AnswerTooLarge({ limit: pending.options.sizeLimit }));
  }

  /** Records an answer that was not valid JSON. True the first time for a waiting request. */
  noteGarbled(id: unknown): boolean {
    const pending = this.#pending.get(ownId(id));
    if (pending === undefined || pending.wasGarbled) return false;
    return (pending.wasGarbled = true);
  }

  fail(id: unknown, error: RequestFailed): void {
    this.#take(id)?.settle(Effect.fail(error));
  }

  progress(params: JsonObject): void {
    const { progressToken, progress, total, _meta } = params;
    if (!isNumber(progress)) return;
    const message = wordsOf(params);
    // A `JsonNumber` does for a number in sums and in text, and keeps its digits when it is sent on.
    this.#pending.get(ownId(progressToken))?.options.onProgress?.({
      progress: progress as number,
      ...(isNumber(total) && { total: total as number }),
      ...(message !== undefined && { message: message.text }),
      ...(isObject(_meta) && { _meta }),
    });
  }

  acknowledge(params: JsonObject): void {
    this.#pending.get(ownId(metaOf(params)[META.subscription]))?.options.onAcknowledged?.(params);
  }

  /** A modern server may end a long-running request by cancelling it, with no answer. */
  endLongRunning(id: unknown): void {
    if (this.#pending.get(ownId(id))?.options.onAcknowledged)
      this.#take(id)?.settle(Effect.succeed({}));
  }

  close(closed: LinkClosed): void {
    this.#closed = closed;
    for (const [id] of this.#pending) this.#take(id)?.settle(Effect.fail(closed));
  }

  #take(id: unknown): Pending | undefined {
    return this.#pending.take(ownId(id));
  }

  #cancel(requestId: number): void {
    const options = this.#take(requestId)?.options;
    const reason = options?.cancelReason?.();
    if (reason === undefined) return;
    const params = { requestId, reason };
    this.#transport.write({ jsonrpc: "2.0", method: CANCELLED, params }, options);
  }

  #judge(
    { result, error }: JsonObject,
    bytes: number,
    sizeLimit: LimitName,
  ): Effect.Effect<JsonObject, RequestError> {
    if (bytes > this.#limits[sizeLimit]) return new AnswerTooLarge({ limit: sizeLimit });
    const { jsonDepth } = this.#limits;
    // Each level takes two brackets, so a short message needs no walk.
    if (bytes > 2 * jsonDepth && nestsDeeperThan(error ?? result, jsonDepth))
      return new AnswerTooLarge({ limit: "jsonDepth" });
    if (isWide(error ?? result)) {
      const reason = "its answer has too many members outside its content to be read";
      return new RequestFailed({ reason, delivery: "unknown" });
    }
    if (error) return Effect.fail((isObject(error) && readError(error)) || oddError(error, bytes));
    return isObject(result) ? Effect.succeed(result) : new AnswerMalformed();
  }
}

/** Reading more of a message's words would hold up other calls. */
const LONGEST_WORDS_BYTES = 1024 * 1024;

const wordsOf = (holder: JsonObject): { text: string; isCut: boolean } | undefined => {
  const message = peek(holder, "message", LONGEST_WORDS_BYTES);
  if (message instanceof Beginning)
    return { text: `${message.text}… (${message.unreadBytes} more bytes)`, isCut: true };
  return typeof message === "string" ? { text: message, isCut: false } : undefined;
};

const readError = (error: JsonObject): RpcError | undefined => {
  const { code } = error;
  const message = wordsOf(error);
  if (!isNumber(code) || !Number.isFinite(Number(code)) || message === undefined) return undefined;
  // A long string is not read for the sake of `data`, either.
  const data = peek(error, "data", LONGEST_WORDS_BYTES);
  const isWhole = typeof code === "number" && !message.isCut && !(data instanceof Beginning);
  return new RpcError({
    code: Number(code),
    message: message.text,
    ...(data !== undefined && !(data instanceof Beginning) && { data }),
    ...(!isWhole && { original: error }),
  });
};

/** An error that is not in JSON-RPC's form is still the server's answer. A client would drop it as it is. */
const oddError = (error: unknown, bytes: number): RpcError | AnswerMalformed =>
  bytes > LONGEST_WORDS_BYTES
    ? new AnswerMalformed()
    : new RpcError({ code: ErrorCode.internal, message: wordsInJson(error), data: error });

// Some servers give a number back as a string.
const ownId = (id: unknown): number => (isRequestId(id) ? Number(id) : Number.NaN);
