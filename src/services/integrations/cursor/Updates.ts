import type { CallerCalls } from "./CallerCalls.ts";
import type { InteractionUpdate } from "./wire/generated/agent_pb.ts";
import type { PlainMessage, Usage } from "./wire/Turn.ts";

/** Reads a turn's updates as plain messages, and counts its tokens. */
export class Updates {
  readonly #calls: CallerCalls;
  readonly #guess: ContextGuess;
  #outputTokens = 0;
  #contextTokens = 0;

  constructor(calls: CallerCalls, guess: ContextGuess) {
    this.#calls = calls;
    this.#guess = guess;
  }

  /** The context's size in tokens, or 0 until the server has reported it. */
  get contextTokens(): number {
    return this.#contextTokens;
  }

  get usage(): Usage {
    const outputTokens = this.#outputTokens;
    const { earlierTokens, requestTokens } = this.#guess;
    const context = this.#contextTokens || earlierTokens || requestTokens + outputTokens;
    return {
      inputTokens: Math.max(0, context - outputTokens),
      outputTokens,
      totalTokens: Math.max(context, outputTokens),
      ...(this.#contextTokens === 0 && { estimated: true }),
    };
  }

  checkpoint(usedTokens: number): void {
    this.#contextTokens = Math.max(this.#contextTokens, usedTokens);
  }

  end(): PlainMessage {
    if (!this.#calls.hasOpen) return { type: "done" };
    const message = "The turn ended in the middle of a tool call.";
    return { type: "error", reason: "protocol", message };
  }

  read({ message: { case: kind, value } }: InteractionUpdate): ReadonlyArray<PlainMessage> {
    switch (kind) {
      case "textDelta":
        return value.text === "" ? [] : [{ type: "text", text: value.text }];
      case "thinkingDelta":
        return value.text === "" ? [] : [{ type: "thinking", thinking: value.text }];
      case "toolCallStarted":
        return [
          { type: "heartbeat" },
          ...this.#calls.note(value.callId, value.toolCall?.mcpToolCall?.args),
        ];
      case "partialToolCall":
        return this.#calls.note(
          value.callId,
          value.toolCall?.mcpToolCall?.args,
          value.argsTextDelta,
        );
      case "toolCallDelta":
        return [{ type: "heartbeat" }];
      case "toolCallCompleted":
        return this.#calls.complete(value.callId, value.toolCall?.mcpToolCall?.args);
      case "tokenDelta":
        this.#outputTokens += Math.max(0, value.tokens);
        return [];
      case "turnEnded":
        return [this.end()];
      default:
        return [];
    }
  }
}

/** The basis for estimating a context's size when a turn has no checkpoint. */
export interface ContextGuess {
  /** The size at the conversation's last checkpoint. */
  readonly earlierTokens: number | undefined;
  readonly requestTokens: number;
}
