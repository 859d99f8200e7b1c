import * as Effect from "effect/Effect";
import { EventMapper } from "./EventMapper.ts";
import { type CursorEvent, type PlainMessage, TurnFailed, type Usage } from "./wire/Turn.ts";

/** Gives a turn's events to its caller. Exactly one `done` or `error` is the last. */
export class Reporter {
  /** Undefined until the turn has begun. */
  usage: (() => Usage) | undefined;
  readonly #mapper = new EventMapper();
  readonly #emit: (event: CursorEvent) => Effect.Effect<unknown>;
  #hasEnded = false;

  constructor(emit: (event: CursorEvent) => Effect.Effect<unknown>) {
    this.#emit = emit;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Reports plain messages. An error among them fails the Effect, so that the turn is wound up before it is reported. */
  say(...messages: ReadonlyArray<PlainMessage>): Effect.Effect<void, TurnFailed> {
    return Effect.forEach(
      messages,
      (said) =>
        said.type === "error"
          ? new TurnFailed({ reason: said.reason ?? "server", message: said.message })
          : this.#report(said),
      { discard: true },
    );
  }

  fail({ reason, message }: TurnFailed): Effect.Effect<unknown> {
    return this.#report({ type: "error", reason, message });
  }

  #report(message: PlainMessage): Effect.Effect<unknown> {
    return Effect.suspend(() => {
      if (this.hasEnded) return Effect.void;
      const isLast = message.type === "done" || message.type === "error";
      const { event } = this.#mapper.map(
        isLast && this.usage !== undefined ? { ...message, usage: this.usage() } : message,
      );
      if (event === undefined) return Effect.void;
      // Only once it is handed over: a wait for a slow reader can be cut short.
      return Effect.map(this.#emit(event), () => (this.#hasEnded ||= isLast));
    });
  }
}
