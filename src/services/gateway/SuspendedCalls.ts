import { randomUUID } from "node:crypto";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { HELD_KEY, LIST_ROOTS, type ServerRequest } from "../../protocol/ServerRequests.ts";
import { internalError, invalidParams, type RpcError } from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import type { CallerOptions } from "./Methods.ts";
import { GatewayTiming } from "./Timing.ts";

type Answered = Effect.Effect<object, RpcError>;

/** One request of a modern client: the first of a call, or one that brings answers. */
export interface Round extends CallerOptions {
  readonly caller: ClientHandle;
  /** The method, with the name or URI. */
  readonly subject: string;
}

export type SuspendedCalls = (
  round: Round,
  start: (callerOptions: CallerOptions) => Answered,
) => Answered;

class Held {
  readonly subject: string;
  readonly questions = new Map<
    string,
    { question: ServerRequest; answer: Deferred.Deferred<JsonObject> }
  >();
  readonly hasNews = Latch.makeUnsafe(false);
  /** The request that is open now. */
  round: Round | undefined;
  isOver = false;
  readonly #askingRoots = Semaphore.makeUnsafe(1);
  #lastKey = 0;
  #roots: JsonObject | undefined;

  constructor(subject: string) {
    this.subject = subject;
  }

  // A server's start and then its call may both want the roots, and each question costs a round.
  readonly ask: ClientHandle["ask"] = (question) =>
    question.method === LIST_ROOTS
      ? Effect.suspend(() =>
          this.#roots
            ? Effect.succeed(this.#roots)
            : Effect.map(this.#put(question), (roots) => (this.#roots = roots)),
        ).pipe(this.#askingRoots.withPermits(1))
      : this.#put(question);

  readonly #put: ClientHandle["ask"] = (question) =>
    Effect.suspend(() => {
      if (this.isOver) return internalError("The call has ended.");
      const key = `${HELD_KEY}${++this.#lastKey}`;
      const answer = Deferred.makeUnsafe<JsonObject>();
      this.questions.set(key, { question, answer });
      this.hasNews.openUnsafe();
      return Effect.ensuring(
        Deferred.await(answer),
        Effect.sync(() => this.questions.delete(key)),
      );
    });

  take(responses: unknown): void {
    for (const [key, { answer }] of this.questions) {
      const response = isObject(responses) ? responses[key] : undefined;
      if (!isObject(response)) continue;
      this.questions.delete(key);
      Deferred.doneUnsafe(answer, Effect.succeed(response));
    }
  }
}

interface Running {
  readonly held: Held;
  readonly work: Fiber.Fiber<object, RpcError>;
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
  const waiting = new Map<unknown, Running & { readonly expiry: Fiber.Fiber<unknown> }>();

  const remove = (state: unknown): Running | undefined => {
    const running = waiting.get(state);
    waiting.delete(state);
    running?.expiry.interruptUnsafe();
    return running;
  };

  const park = Effect.fnUntraced(function* (running: Running) {
    const requestState = randomUUID();
    const inputRequests = Object.fromEntries(
      Array.from(running.held.questions, ([key, { question }]) => [key, question]),
    );
    // A client that comes back late is still told how its call ended, for a while.
    const forget = Effect.delay(
      Effect.sync(() => waiting.delete(requestState)),
      timing.outcome,
    );
    const expiry = yield* Effect.forkIn(Effect.andThen(Fiber.await(running.work), forget), scope);
    waiting.set(requestState, { ...running, expiry });
    if (waiting.size > limits.callsPerSession)
      remove(waiting.keys().next().value)?.work.interruptUnsafe();
    return { resultType: "input_required", inputRequests, requestState };
  }, Effect.uninterruptible);

  const attend = Effect.fnUntraced(
    function* (running: Running, round: Round) {
      const { held, work } = running;
      held.round = round;
      while (held.questions.size === 0 && !held.isOver) {
        held.hasNews.closeUnsafe();
        yield* held.hasNews.await;
      }
      held.round = undefined;
      return yield* held.questions.size > 0 ? park(running) : Fiber.join(work);
    },
    (attending, { work }) => Effect.onInterrupt(attending, () => Fiber.interrupt(work)),
  );

  const begin = (round: Round, start: (callerOptions: CallerOptions) => Answered): Answered => {
    const held = new Held(round.subject);
    held.round = round;
    const callerOptions: CallerOptions = {
      onProgress: round.onProgress && ((progress) => held.round?.onProgress?.(progress)),
      caller: {
        ...round.caller,
        ask: held.ask,
        logLevel: () => held.round?.caller.logLevel(),
        notify: (method, params) => held.round?.caller.notify(method, params),
      },
    };
    return Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(
        Effect.forkIn(start(callerOptions), scope, { startImmediately: true }),
        (work) => {
          work.addObserver(() => {
            held.isOver = true;
            held.hasNews.openUnsafe();
          });
          return restore(attend({ held, work }, round));
        },
      ),
    );
  };

  return (round, start) => {
    const { requestState, inputResponses } = round.caller.continuation ?? {};
    const running = waiting.get(requestState);
    // Any other state is a modern server's own, or is refused where the server is known to be older.
    if (running === undefined) return begin(round, start);
    if (running.held.subject !== round.subject)
      return invalidParams('This "requestState" belongs to another request.');
    remove(requestState);
    running.held.take(inputResponses);
    return attend(running, round);
  };
});
