import {
  Budget,
  type CursorEvent,
  ENTRY_BYTES,
  type FailureReason,
  OVER_BUDGET,
  type PlainMessage,
  type PlainReply,
} from "./wire/Turn.ts";

export interface Mapped {
  readonly event?: CursorEvent;
  /** To be sent back to the server. */
  readonly reply?: PlainReply;
}

/** Turns the plain messages of one turn into events and replies, and keeps its keys and values. */
export class EventMapper {
  readonly #values = new Map<string, Uint8Array>();
  readonly #budget = new Budget();
  #latestCallId = "";
  #hadSideEffect = false;

  /** False once the turn has had a local side effect. */
  get safeToRetry(): boolean {
    return !this.#hadSideEffect;
  }

  map(message: PlainMessage): Mapped {
    switch (message.type) {
      case "text":
        return { event: { type: "text_delta", text: message.text } };
      case "thinking":
        return { event: { type: "thinking_delta", thinking: message.thinking } };
      case "tool_call_start":
        this.#latestCallId = message.id;
        return { event: message };
      case "tool_call_delta":
      case "tool_call_end":
        return { event: { ...message, id: message.id ?? this.#latestCallId } };
      case "local_side_effect":
        this.#hadSideEffect = true;
        return { event: { type: "heartbeat" } };
      case "heartbeat":
      case "done":
        return { event: message };
      case "error":
        return this.#fail(message.reason ?? "server", message);
      case "kv_get": {
        const value = this.#values.get(message.key)?.slice();
        return { reply: { type: "kv_value", key: message.key, ...(value && { value }) } };
      }
      case "kv_set":
        return this.#store(message.key, message.value);
      case "exec": {
        const ok = /^request_?context(_?args)?$/i.test(message.execCase);
        const said = ok ? "The request context is empty." : "belay runs no plain exec request.";
        return { reply: { type: "exec_result", requestId: message.requestId, ok, message: said } };
      }
      default:
        // From a transport that knows more kinds.
        return {};
    }
  }

  #fail(reason: FailureReason, failure: Extract<PlainMessage, { type: "error" }>): Mapped {
    return { event: { ...failure, reason, safeToRetry: this.safeToRetry } };
  }

  #store(key: string, value: Uint8Array): Mapped {
    const earlier = this.#values.get(key);
    const growth =
      earlier === undefined
        ? ENTRY_BYTES + Buffer.byteLength(key) + value.length
        : value.length - earlier.length;
    if (!this.#budget.take(growth))
      return this.#fail("limit", { type: "error", message: OVER_BUDGET });
    this.#values.set(key, new Uint8Array(value));
    return { reply: { type: "kv_stored", key } };
  }
}
