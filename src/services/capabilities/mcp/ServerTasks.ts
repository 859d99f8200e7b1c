import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberMap from "effect/FiberMap";
import * as Latch from "effect/Latch";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import {
  type CallError,
  ConnectionLost,
  Interrupted,
  InvalidResult,
  ServerError,
} from "../../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { questionsIn, type ServerRequest } from "../../../protocol/ServerRequests.ts";
import {
  CANCEL_TASK,
  GET_TASK,
  TASK_NEWS,
  TASK_RESULT,
  type TaskNews,
  UPDATE_TASK,
  withoutRelatedTask,
} from "../../../protocol/Tasks.ts";
import { ErrorCode } from "../../../protocol/Transport.ts";
import type { Peer } from "../../rpc/Peer.ts";
import type { CallContext } from "../../runtime/Capability.ts";
import type { Exchange } from "./ProtocolAdapter.ts";
import { McpTiming } from "./Timing.ts";

const SHORTEST_POLL_MS = 20;
const LONGEST_POLL_MS = 60_000;

type Followed = Effect.Effect<JsonObject, CallError>;

interface Following {
  readonly call: CallContext;
  readonly exchange: Exchange;
  readonly answer: (question: ServerRequest) => Followed;
  /** Whether the caller has the task's id, and decides itself when it is cancelled. */
  readonly isCallers: boolean;
}

/** A server's task stays one open call, so its server keeps running and the journal has its true end. */
export interface ServerTasks {
  /** For the Tasks extension. It begins with what the server has last said of the task. */
  readonly follow: (first: JsonObject, following: Following) => Followed;
  /** For revision 2025-11-25. */
  readonly followLegacy: (first: JsonObject, call: CallContext, exchange: Exchange) => Followed;
  /** Has the task looked at now, since it has just been changed. */
  readonly wake: (taskId: unknown) => void;
}

const numberOr = (value: unknown): number | undefined =>
  typeof value === "number" ? value : undefined;

const newsOf = (task: JsonObject): TaskNews => ({
  statusMessage: typeof task.statusMessage === "string" ? task.statusMessage : undefined,
  pollIntervalMs: numberOr(task.pollIntervalMs ?? task.pollInterval),
  ttlMs: numberOr(task.ttlMs ?? task.ttl),
});

const hasEnded = ({ status }: JsonObject): boolean =>
  status === "completed" || status === "failed" || status === "cancelled";

const outcomeOf = ({ status, result, error, statusMessage }: JsonObject): Followed => {
  if (status === "cancelled") return new Interrupted({ by: "cancel", delivery: "unknown" });
  if (status === "completed")
    return isObject(result)
      ? Effect.succeed(result)
      : new InvalidResult({ reason: "its task has completed with no result" });
  const { code, message = statusMessage, data } = isObject(error) ? error : ({} as JsonObject);
  return new ServerError({
    code: numberOr(code) ?? ErrorCode.internal,
    message: typeof message === "string" ? message : "The task has failed.",
    data,
  });
};

/** Whatever becomes of a request about a task, the task itself may have acted. */
const asUnknown = (error: CallError): CallError => {
  if (error._tag === "ServerError")
    return new InvalidResult({
      reason: `the server no longer answers for its task (${error.message})`,
    });
  return error._tag === "Unavailable" || error._tag === "ConnectionLost"
    ? new ConnectionLost({
        capability: error.capability,
        reason: error.reason,
        delivery: "unknown",
      })
    : error;
};

export const make = Effect.fnUntraced(function* (
  peer: Peer,
): Effect.fn.Return<ServerTasks, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const timing = yield* McpTiming;
  const wakers = new Map<unknown, Latch.Latch>();

  // These requests can be repeated safely, and a task outlasts a broken connection.
  const persistently = (request: Followed, isPoll = false): Followed =>
    Effect.retry(request, {
      schedule: Schedule.upTo(timing.restart, { duration: timing.taskSilence }),
      while: (error) =>
        !peer.closedWith() &&
        (error._tag === "ServerError"
          ? isPoll && error.code !== ErrorCode.invalidParams
          : error._tag === "Unavailable" || error._tag === "ConnectionLost"),
    });

  const poll = Effect.fnUntraced(function* (
    first: JsonObject,
    { call, exchange, isCallers }: Omit<Following, "answer">,
    onState: (task: JsonObject) => Effect.Effect<void>,
  ) {
    const taskId = String(first.taskId);
    const waker = Latch.makeUnsafe(false);
    wakers.set(taskId, waker);
    yield* Effect.addFinalizer(() => Effect.sync(() => wakers.delete(taskId)));
    let task = first;
    for (let looks = 0; ; looks++) {
      const news = newsOf(task);
      const { statusMessage: message, pollIntervalMs = Duration.toMillis(timing.taskPoll) } = news;
      call.onAlive();
      call.caller?.notify(TASK_NEWS, { ...news, ...(isCallers && { taskId }) });
      // The answer that creates a task has neither its result nor its questions.
      const isWhole = task.resultType !== "task";
      if (isWhole && hasEnded(task)) return task;
      if (!isCallers)
        call.onProgress?.({ progress: looks, ...(message !== undefined && { message }) });
      yield* onState(task);
      if (isWhole || task.status === "working")
        yield* Effect.timeoutOption(
          waker.await,
          Math.min(Math.max(pollIntervalMs, SHORTEST_POLL_MS), LONGEST_POLL_MS),
        );
      waker.closeUnsafe();
      task = {
        ...(yield* Effect.mapError(persistently(exchange({ taskId }, GET_TASK), true), asUnknown)),
        resultType: "complete",
      };
    }
  });

  /** The request outlasts the call, which is given little time to stop. */
  const cancel = ({ taskId }: JsonObject, exchange: Exchange): Effect.Effect<void> =>
    Effect.timeout(exchange({ taskId }, CANCEL_TASK), timing.probe).pipe(
      Effect.forkIn(scope, { startImmediately: true }),
      Effect.flatMap((sending) => Effect.timeoutOption(Fiber.await(sending), timing.stdinGrace)),
      Effect.asVoid,
    );

  const wake: ServerTasks["wake"] = (taskId) => wakers.get(taskId)?.openUnsafe();

  const untilEnded = Effect.fnUntraced(function* (first: JsonObject, following: Following) {
    const { taskId } = first;
    const asking = yield* FiberMap.make<string, void, CallError>();
    const asked = new Set<string>();
    const reply = Effect.fnUntraced(function* (key: string, question: ServerRequest) {
      const inputResponses = { [key]: yield* following.answer(question) };
      yield* Effect.mapError(
        persistently(following.exchange({ taskId, inputResponses }, UPDATE_TASK)),
        asUnknown,
      );
      wake(taskId);
    });
    const ask = Effect.fnUntraced(function* (task: JsonObject) {
      const open = new Map(questionsIn(task));
      for (const key of asked) if (!open.has(key)) yield* FiberMap.remove(asking, key);
      for (const [key, question] of open) {
        if (!asked.has(key)) yield* FiberMap.run(asking, key, reply(key, question));
        asked.add(key);
      }
    });
    return yield* Effect.raceFirst(
      poll(first, following, ask),
      Effect.andThen(FiberMap.join(asking), Effect.never),
    );
  }, Effect.scoped);

  return {
    wake,
    follow: (first, following) =>
      typeof first.taskId === "string"
        ? untilEnded(first, following).pipe(
            Effect.onError(() =>
              following.isCallers ? Effect.void : cancel(first, following.exchange),
            ),
            Effect.flatMap(outcomeOf),
          )
        : new InvalidResult({ reason: 'its task has no "taskId"' }),
    // There the result is waited for, and the server's questions come meanwhile. Polling gives only news.
    followLegacy: (first, call, exchange) =>
      Effect.raceFirst(
        Effect.scoped(poll(first, { call, exchange, isCallers: false }, () => Effect.void)).pipe(
          Effect.ignore,
          Effect.andThen(Effect.never),
        ),
        persistently(exchange({ taskId: first.taskId }, TASK_RESULT)),
      ).pipe(
        Effect.mapBoth({
          onSuccess: withoutRelatedTask,
          onFailure: (error) => (error._tag === "ServerError" ? error : asUnknown(error)),
        }),
        Effect.onInterrupt(() => cancel(first, exchange)),
      ),
  };
});
