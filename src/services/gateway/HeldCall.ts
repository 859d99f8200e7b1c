import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { HELD_KEY, LIST_ROOTS, type ServerRequest } from "../../protocol/ServerRequests.ts";
import { TASK_NEWS, type TaskNews } from "../../protocol/Tasks.ts";
import { internalError, type RpcError } from "../../protocol/Transport.ts";
import type { CallOptions } from "../runtime/CallPipeline.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";

/** How a call sends progress and requests back to its client. */
export interface Reach extends Pick<CallOptions, "onProgress"> {
  readonly caller: ClientHandle;
}

export type Start = (reach: Reach) => Effect.Effect<object, RpcError>;

/** A call that outlasts its client's request. Its questions are kept until the client comes for them. */
export class HeldCall {
  readonly questions = new Map<
    string,
    { question: ServerRequest; answer: Deferred.Deferred<JsonObject, RpcError> }
  >();
  /** The request that is open now. */
  reach: Reach | undefined;
  /** Defined once the call is worth making a task of. */
  news: TaskNews | undefined;
  isOver = false;
  work!: Fiber.Fiber<object, RpcError>;
  readonly listeners = new Set<() => void>();
  readonly #askingRoots = Semaphore.makeUnsafe(1);
  #lastKey = 0;
  #roots: JsonObject | undefined;

  /** `takesTask` if the call becomes a task at its first news. */
  static start(
    first: Reach,
    start: Start,
    scope: Scope.Scope,
    takesTask: boolean,
  ): Effect.Effect<HeldCall> {
    const held = new HeldCall();
    held.reach = first;
    const caller: ClientHandle = {
      ...first.caller,
      // A task's result cannot ask for input, so from then on belay puts a server's questions itself.
      get continuation() {
        return takesTask && held.news ? undefined : first.caller.continuation;
      },
      ask: held.#ask,
      logLevel: () => held.reach?.caller.logLevel(),
      notify: (method, params) =>
        method === TASK_NEWS ? held.#hear(params) : held.reach?.caller.notify(method, params),
    };
    const onProgress: Reach["onProgress"] =
      first.onProgress && ((progress) => held.reach?.onProgress?.(progress));
    return Effect.map(
      Effect.forkIn(start({ caller, onProgress }), scope, { startImmediately: true }),
      (work) => {
        held.work = work;
        work.addObserver(() => {
          held.isOver = true;
          held.#changed();
        });
        return held;
      },
    );
  }

  get inputRequests(): JsonObject {
    return Object.fromEntries(Array.from(this.questions, ([key, { question }]) => [key, question]));
  }

  get result(): Effect.Effect<object, RpcError> {
    return Fiber.join(this.work);
  }

  /** Ends when the condition holds, or the call is over. */
  until(condition: () => boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      const holds = Latch.makeUnsafe(false);
      const look = (): unknown => (this.isOver || condition()) && holds.openUnsafe();
      this.listeners.add(look);
      look();
      return Effect.ensuring(
        holds.await,
        Effect.sync(() => this.listeners.delete(look)),
      );
    });
  }

  take(responses: unknown): void {
    for (const [key, { answer }] of this.questions) {
      const response = isObject(responses) ? responses[key] : undefined;
      if (!isObject(response)) continue;
      this.questions.delete(key);
      Deferred.doneUnsafe(answer, Effect.succeed(response));
    }
  }

  refuse(key: string, refusal: RpcError): void {
    const answer = this.questions.get(key)?.answer;
    this.questions.delete(key);
    if (answer !== undefined) Deferred.doneUnsafe(answer, Effect.fail(refusal));
  }

  #changed(): void {
    for (const listener of this.listeners) listener();
  }

  #hear(news: TaskNews): void {
    if (JSON.stringify(news) === JSON.stringify(this.news)) return;
    this.news = news;
    this.#changed();
  }

  // A server's start and then its call may both want the roots, and each question costs a round.
  readonly #ask: ClientHandle["ask"] = (question) =>
    question.method === LIST_ROOTS
      ? Effect.suspend(() =>
          this.#roots
            ? Effect.succeed(this.#roots)
            : Effect.map(this.#put(question), (roots) => (this.#roots = roots)),
        ).pipe(this.#askingRoots.withPermits(1))
      : this.#put(question);

  #put(question: ServerRequest): Effect.Effect<JsonObject, RpcError> {
    return Effect.suspend(() => {
      if (this.isOver) return internalError("The call has ended.");
      const key = `${HELD_KEY}${++this.#lastKey}`;
      const answer = Deferred.makeUnsafe<JsonObject, RpcError>();
      this.questions.set(key, { question, answer });
      this.#changed();
      return Effect.ensuring(
        Deferred.await(answer),
        Effect.sync(() => (this.questions.delete(key), this.#changed())),
      );
    });
  }
}
