import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import { Limits } from "../../protocol/Limits.ts";
import { HELD_STATE } from "../../protocol/ServerRequests.ts";
import { invalidParams, type RpcError } from "../../protocol/Transport.ts";
import { HeldCall, type Reach, type Start } from "./HeldCall.ts";
import { GatewayTiming } from "./Timing.ts";

/** One request of a modern client: the first of a call, or one that brings answers. */
export interface Round extends Reach {
  /** The method, with the name or URI. */
  readonly subject: string;
  /** For a client that takes tasks: makes the call one, and gives the answer that says so. */
  readonly asTask?: ((held: HeldCall) => Effect.Effect<object>) | undefined;
}

export type SuspendedCalls = (round: Round, start: Start) => Effect.Effect<object, RpcError>;

interface Waiting {
  readonly held: HeldCall;
  readonly subject: string;
  readonly expiry: Fiber.Fiber<unknown>;
}

/**
 * A modern client cannot be asked in the middle of a call, and a legacy server cannot be called
 * twice. So the call goes on here while the client is told `input_required`, and the client's next
 * request, which looks like a repeat, only brings the answers and takes the result.
 */
export const make: Effect.Effect<SuspendedCalls, never, Scope.Scope> = Effect.gen(function* () {
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  const timing = yield* GatewayTiming;
  const limits = yield* Limits;
  /** By `requestState`, each of which serves once. Oldest first. */
  const waiting = new Map<unknown, Waiting>();

  const remove = (state: unknown): HeldCall | undefined => {
    const known = waiting.get(state);
    waiting.delete(state);
    known?.expiry.interruptUnsafe();
    return known?.held;
  };

  const park = Effect.fnUntraced(function* (held: HeldCall, subject: string) {
    const requestState = HELD_STATE + randomUUID();
    // A client that comes back late is still told how its call ended, for a while.
    const forget = Effect.delay(
      Effect.sync(() => waiting.delete(requestState)),
      timing.outcome,
    );
    const expiry = yield* Effect.forkIn(Effect.andThen(Fiber.await(held.work), forget), scope);
    waiting.set(requestState, { held, subject, expiry });
    if (waiting.size > limits.callsPerSession)
      remove(waiting.keys().next().value)?.work.interruptUnsafe();
    return { resultType: "input_required", inputRequests: held.inputRequests, requestState };
  }, Effect.uninterruptible);

  const attend = Effect.fnUntraced(
    function* (held: HeldCall, round: Round) {
      const asTask = (): Round["asTask"] => held.news && round.asTask;
      const isDue = (): boolean => held.questions.size > 0 || asTask() !== undefined;
      held.reach = round;
      while (!isDue() && !held.isOver) yield* held.until(isDue);
      held.reach = undefined;
      return yield* (
        asTask()?.(held) ?? (held.questions.size > 0 ? park(held, round.subject) : held.result)
      );
    },
    (attending, { work }) => Effect.onInterrupt(attending, () => Fiber.interrupt(work)),
  );

  return (round, start) => {
    const { requestState, inputResponses } = round.caller.continuation ?? {};
    const known = waiting.get(requestState);
    // Any other state is a modern server's own, or is refused where the server is known to be older.
    if (known === undefined)
      return Effect.uninterruptibleMask((restore) =>
        Effect.flatMap(HeldCall.start(round, start, scope, round.asTask !== undefined), (held) =>
          restore(attend(held, round)),
        ),
      );
    if (known.subject !== round.subject)
      return invalidParams('This "requestState" belongs to another request.');
    remove(requestState);
    known.held.take(inputResponses);
    return attend(known.held, round);
  };
});
