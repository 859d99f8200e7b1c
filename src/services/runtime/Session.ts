import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Actor from "../../actor/Actor.ts";
import { freeAll } from "../../actor/Finalizers.ts";
import { InFlight } from "../../internal/Collections.ts";
import type { FreeFailure } from "../../protocol/Errors.ts";
import type { Call } from "./Call.ts";
import type { Events } from "./Events.ts";
import { SessionScope } from "./SessionScope.ts";
import {
  type Command,
  initial,
  type Message,
  type State,
  step,
  type StopReason,
} from "./SessionState.ts";

const MAILBOX_CAPACITY = 1024;

export interface Options {
  readonly id: string;
  readonly events: Events;
  /** Completes when finalizers have had long enough. */
  readonly patience: Effect.Effect<void>;
  /** Called when the session holds nothing and nobody waits on it, so that it can be forgotten. */
  readonly onBlank: () => void;
}

/** A call's place in its session. */
export interface CallSlot {
  /** The session's scope, once any release that is under way has ended. */
  readonly ready: Effect.Effect<SessionScope>;
  readonly leave: Effect.Effect<void>;
}

export interface Session {
  readonly callCount: () => number;
  /** Takes effect synchronously, before the returned Effect runs, so that the session cannot be retired in between. */
  readonly slot: (call: Call) => Effect.Effect<CallSlot>;
  /** Takes effect synchronously too. Completes when the calls have settled and, unless it aborts, the resources are freed. */
  readonly stop: (by: StopReason) => Effect.Effect<ReadonlyArray<FreeFailure>>;
  readonly interruptCalls: (by: StopReason) => void;
  readonly retire: () => void;
}

export const make = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Session> {
  const { id, events } = options;
  const slots = new InFlight<number, { call: Call; ready: Deferred.Deferred<SessionScope> }>();
  const tickets = new Map<number, Deferred.Deferred<ReadonlyArray<FreeFailure>>>();
  let sessionScope = new SessionScope(id, events);
  let lastNumber = 0;

  const reportIfBlank = (): void => {
    if (slots.size === 0 && tickets.size === 0 && sessionScope.isBlank) options.onBlank();
  };

  const free = Effect.fnUntraced(function* (ended: SessionScope) {
    const failures = yield* freeAll(ended.resources.surrender(), options.patience);
    if (ended.hasStarted) events.emit({ _tag: "SessionReleased", sessionId: id });
    yield* actor.tell({ _tag: "Freed", failures });
  });

  const perform = (command: Command): Effect.Effect<void> => {
    switch (command._tag) {
      case "Begin": {
        const slot = slots.get(command.call);
        if (slot !== undefined) Deferred.doneUnsafe(slot.ready, Effect.succeed(sessionScope));
        return Effect.void;
      }
      case "Interrupt":
        slots.get(command.call)?.call.interrupt(command.by);
        return Effect.void;
      case "Free": {
        const ended = sessionScope;
        sessionScope = new SessionScope(id, events);
        return Effect.asVoid(Effect.forkDetach(free(ended)));
      }
      case "Answer": {
        const answer = tickets.get(command.ticket);
        tickets.delete(command.ticket);
        reportIfBlank();
        if (answer !== undefined) Deferred.doneUnsafe(answer, Effect.succeed(command.failures));
        return Effect.void;
      }
    }
  };

  const actor: Actor.Actor<Message> = yield* Actor.start<State, Message, Command>({
    capacity: MAILBOX_CAPACITY,
    initial,
    step,
    perform,
  });

  return {
    callCount: () => slots.size,
    slot: (call) => {
      const number = ++lastNumber;
      const ready = Deferred.makeUnsafe<SessionScope>();
      slots.set(number, { call, ready });
      const leave = Effect.suspend(() => {
        slots.take(number);
        reportIfBlank();
        return actor.tell({ _tag: "Left", call: number });
      });
      return Effect.as(actor.tell({ _tag: "Arrived", call: number }), {
        ready: Deferred.await(ready),
        leave,
      });
    },
    stop: (by) => {
      const ticket = ++lastNumber;
      const answer = Deferred.makeUnsafe<ReadonlyArray<FreeFailure>>();
      tickets.set(ticket, answer);
      return Effect.andThen(
        actor.tell({ _tag: "Stop", ticket, by }),
        Effect.interruptible(Deferred.await(answer)),
      );
    },
    interruptCalls: (by) => slots.values().forEach(({ call }) => call.interrupt(by)),
    retire: actor.stop,
  };
});
