import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type { JsonObject } from "../../protocol/Json.ts";
import { withMeta } from "../../protocol/Modern.ts";
import {
  CANCEL_TASK,
  GET_TASK,
  LIST_TASKS,
  RELATED_TASK,
  TASK_RESULT,
} from "../../protocol/Tasks.ts";
import { invalidParams, type RpcError } from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import { outline, type Task, type Tasks } from "./Tasks.ts";

// The tasks of revision 2025-11-25, for which the client asks, and whose result it then waits for.

export const LEGACY_TASKS = { list: {}, cancel: {}, requests: { tools: { call: {} } } };

export const describeLegacy = (tasks: Tasks, task: Task): JsonObject => {
  const whole = tasks.describe(task);
  const { ttlMs, pollIntervalMs, ...state } = outline(whole);
  const hasFailed = (whole.result as JsonObject | undefined)?.isError === true;
  return {
    ...state,
    ...(hasFailed && { status: "failed" }),
    ttl: ttlMs,
    pollInterval: pollIntervalMs,
  };
};

/** Puts the task's questions to the client while it waits. */
const awaitResult = Effect.fnUntraced(function* ({ id, held }: Task, caller: ClientHandle) {
  const related = { [RELATED_TASK]: { taskId: id } };
  while (!held.isOver) {
    yield* held.until(() => held.questions.size > 0);
    for (const [key, { question }] of held.questions) {
      const asked = caller.ask({ ...question, params: withMeta(question.params, related) });
      const answered = Effect.match(asked, {
        onSuccess: (answer) => held.take({ [key]: answer }),
        onFailure: (refusal) => held.refuse(key, refusal),
      });
      yield* Effect.raceFirst(
        answered,
        held.until(() => !held.questions.has(key)),
      );
    }
  }
  const exit = yield* Fiber.await(held.work);
  if (Exit.hasInterrupts(exit))
    return yield* invalidParams(
      "The task was cancelled, and has no result. It may have taken effect.",
    );
  return withMeta(yield* exit, related);
});

/** Undefined for a request that is about no task. */
export const answerLegacyTasks = (
  tasks: Tasks,
  method: string,
  { taskId }: JsonObject,
  caller: ClientHandle,
): Effect.Effect<object, RpcError> | undefined => {
  switch (method) {
    case LIST_TASKS:
      return Effect.succeed({ tasks: tasks.all().map((task) => describeLegacy(tasks, task)) });
    case GET_TASK:
      return Effect.map(tasks.find(taskId, caller), (task) => describeLegacy(tasks, task));
    case TASK_RESULT:
      return Effect.flatMap(tasks.find(taskId, caller), (task) => awaitResult(task, caller));
    case CANCEL_TASK:
      return Effect.flatMap(tasks.find(taskId, caller), (task) =>
        task.held.isOver
          ? invalidParams("The task has ended already.")
          : Effect.map(tasks.cancel(taskId, caller), () => describeLegacy(tasks, task)),
      );
    default:
      return undefined;
  }
};
