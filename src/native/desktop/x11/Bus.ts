import { Message, sessionBus } from "@jellybrick/dbus-next";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Attempt } from "../Backend.ts";
import { refused } from "./Failures.ts";

/** An application that says nothing for so long is taken to be hung. */
const SILENCE_MS = 3000;
/** Enough to keep an application busy, and few enough to leave it no backlog if we give up. */
const MAX_IN_FLIGHT = 256;

export interface Target {
  readonly name: string;
  readonly path: string;
}

/** A method call whose first result is an `A`. */
export interface Call<A> {
  readonly interface: string;
  readonly member: string;
  readonly signature: string;
  readonly body: Array<unknown>;
  readonly result?: A;
}

/** Sends a call without waiting. `then` gets undefined for an error, and may ask more. */
export type Ask = <A>(target: Target, call: Call<A>, then: (result: A | undefined) => void) => void;

export interface Bus {
  /** Ends when all that `start` asks, and all that follows from it, has been answered. */
  readonly pipeline: (start: (ask: Ask) => void) => Attempt<void>;
  /** Undefined for an error. */
  readonly call: <A>(target: Target, call: Call<A>) => Attempt<A | undefined>;
}

export const connect = Effect.fnUntraced(function* (
  address: string | undefined,
): Effect.fn.Return<Bus, never, Scope.Scope> {
  const bus = yield* Effect.acquireRelease(
    Effect.sync(() => sessionBus(address === undefined ? {} : { busAddress: address })),
    (opened) => Effect.sync(() => opened.disconnect()),
  );
  (bus as unknown as NodeJS.EventEmitter).on("error", () => {});

  const pipeline: Bus["pipeline"] = (start) =>
    Effect.callback((resume) => {
      const queue: Array<() => void> = [];
      let sent = 0;
      let answered = 0;
      let isOver = false;
      const end = (outcome: Attempt<void>): void => {
        isOver = true;
        clearTimeout(silence);
        resume(outcome);
      };
      const silence = setTimeout(
        () => end(Effect.fail(refused("the application does not answer: wait, and look again"))),
        SILENCE_MS,
      );
      const advance = (): void => {
        while (sent < queue.length && sent - answered < MAX_IN_FLIGHT) queue[sent++]?.();
        if (answered === queue.length) end(Effect.void);
      };
      start((target, call, then) => {
        const settle = (result: unknown): void => {
          if (isOver) return;
          silence.refresh();
          then(result as typeof call.result);
          answered++;
          advance();
        };
        queue.push(() => {
          bus.call(new Message({ destination: target.name, path: target.path, ...call })).then(
            (reply) =>
              settle(call.member === "GetSelection" ? reply?.body : (reply?.body[0] ?? null)),
            () => settle(undefined),
          );
        });
      });
      advance();
      return Effect.sync(() => end(Effect.void));
    });

  return {
    pipeline,
    call: Effect.fnUntraced(function* <A>(target: Target, call: Call<A>) {
      let answer: A | undefined;
      yield* pipeline((ask) => ask(target, call, (result) => (answer = result)));
      return answer;
    }),
  };
});
