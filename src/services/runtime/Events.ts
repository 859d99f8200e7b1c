import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { addUntilClosed } from "../../internal/Collections.ts";
import type { CallError, Delivery } from "../../protocol/Errors.ts";
import type { Request, Status } from "./Capability.ts";

/** A subscriber that falls further behind loses its oldest events, and slows nobody. */
const BACKLOG = 4096;

interface CallEvent {
  readonly sessionId: string;
  readonly turnId: string | undefined;
  readonly callId: string;
  readonly method: Request["method"];
  /** The tool's or prompt's own name, or the resource's URI. */
  readonly name: string;
  readonly startedAtMs: number;
}

export type BelayEvent =
  /** A session's first accepted call, and its first after each release. */
  | { readonly _tag: "SessionStarted"; readonly sessionId: string }
  /** A turn's first accepted call to a capability. */
  | {
      readonly _tag: "CapabilityUsed";
      readonly sessionId: string;
      readonly turnId: string | undefined;
      readonly capability: string;
    }
  /** Just before a call is sent. */
  | (CallEvent & { readonly _tag: "CallDispatched"; readonly capability: string })
  /** Exactly one for each admitted call. */
  | (CallEvent & {
      readonly _tag: "CallSettled";
      /** Undefined if the name was not found. */
      readonly capability: string | undefined;
      /** For belay alone; it may change in any release. */
      readonly guessedLabel?: string | undefined;
      readonly delivery: Delivery;
      /** Why there is no result. */
      readonly reason: CallError["_tag"] | undefined;
      /** True for a result with the error flag, too. */
      readonly isError: boolean;
      readonly durationMs: number;
    })
  | { readonly _tag: "SessionReleased"; readonly sessionId: string }
  | ({ readonly _tag: "CapabilityChanged"; readonly capability: string } & Status)
  | { readonly _tag: "Closing" }
  /** The last event. */
  | { readonly _tag: "Closed" };

export class Events {
  readonly #backlogs = new Set<Queue.Queue<BelayEvent, Cause.Done>>();
  readonly #observers = new Set<(event: BelayEvent) => void>();
  #hasEnded = false;

  readonly subscribe: Effect.Effect<Stream.Stream<BelayEvent>, never, Scope.Scope> =
    Effect.acquireRelease(
      Effect.map(Queue.sliding<BelayEvent, Cause.Done>(BACKLOG), (backlog) => {
        if (this.#hasEnded) endWithClosed(backlog);
        else this.#backlogs.add(backlog);
        return backlog;
      }),
      (backlog) =>
        Effect.sync(() => {
          this.#backlogs.delete(backlog);
          Queue.endUnsafe(backlog);
        }),
    ).pipe(Effect.map((backlog) => Stream.fromQueue(backlog)));

  /** `listener` misses nothing, because it runs as each event happens. It must not block or throw. */
  observe(listener: (event: BelayEvent) => void): Effect.Effect<void, never, Scope.Scope> {
    return addUntilClosed(this.#observers, listener);
  }

  emit(event: BelayEvent): void {
    for (const observer of this.#observers) observer(event);
    for (const backlog of this.#backlogs) Queue.offerUnsafe(backlog, event);
  }

  end(): void {
    this.#hasEnded = true;
    this.#backlogs.forEach(endWithClosed);
  }
}

const endWithClosed = (backlog: Queue.Queue<BelayEvent, Cause.Done>): void => {
  Queue.offerUnsafe(backlog, { _tag: "Closed" });
  Queue.endUnsafe(backlog);
};
