import { randomUUID } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";

import { OUTCOME } from "../../protocol/Errors.ts";
import { isObject, jsonBytes, type JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { type CallToolResult, textOf } from "../../protocol/Mcp.ts";
import { metaOf } from "../../protocol/Modern.ts";
import { CANCEL_TASK, GET_TASK, type TaskNews } from "../../protocol/Tasks.ts";
import { asJson, internalError, invalidParams, type RpcError } from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import type { ClientConnection } from "./ClientConnection.ts";
import { HeldCall, type Reach, type Start } from "./HeldCall.ts";
import { answerFailedCall } from "./Outcome.ts";
import { GatewayTiming } from "./Timing.ts";

const POLL_INTERVAL_MS = 500;

export interface Task {
  /** belay's own, which nobody can guess. */
  readonly id: string;
  readonly name: string;
  readonly held: HeldCall;
  readonly createdAtMs: number;
  updatedAtMs: number;
  /** Of its outcome, once it has one. */
  bytes: number | undefined;
}

/** A task as the Tasks extension has it. */
export interface TaskState {
  readonly taskId: string;
  readonly status: "working" | "input_required" | "completed" | "failed" | "cancelled";
  readonly statusMessage?: string;
  readonly createdAt: string;
  readonly lastUpdatedAt: string;
  readonly ttlMs: number | null;
  readonly pollIntervalMs: number;
  readonly inputRequests?: JsonObject;
  readonly result?: object;
  readonly error?: unknown;
}

/** One client's tasks: calls that go on while it has no request open. */
export interface Tasks {
  readonly adopt: (held: HeldCall, name: string, caller: ClientHandle) => Effect.Effect<Task>;
  /** Makes a call that is a task from its start. */
  readonly begin: (reach: Reach, name: string, start: Start) => Effect.Effect<Task>;
  /** Also a task that an earlier belay began, if its server still has it. */
  readonly find: (id: unknown, caller: ClientHandle) => Effect.Effect<Task, RpcError>;
  readonly all: () => ReadonlyArray<Task>;
  readonly cancel: (id: unknown, caller: ClientHandle) => Effect.Effect<void, RpcError>;
  readonly describe: (task: Task) => TaskState;
}

/** Why belay itself ended the call, if it did. */
const reasonOf = (exit: Exit.Exit<object, RpcError>): unknown => {
  if (Exit.hasInterrupts(exit)) return "Interrupted";
  const outcome = Exit.isSuccess(exit) && metaOf(exit.value)[OUTCOME];
  return isObject(outcome) ? outcome.reason : undefined;
};

const unknown = (): RpcError =>
  invalidParams("There is no such task. It may have expired, and may have taken effect.");

/** Not the failure's own words, which may say that nothing was sent: the task itself was. */
const unreached = (reason: unknown): RpcError =>
  internalError(
    `The task's server cannot be asked now (${String(reason)}). The task may still be running: ask again, and do not repeat its call.`,
  );

/** After these the server's task would go on, with nobody waiting for it. */
const CUT_SHORT = new Set<unknown>([
  "Interrupted",
  "Stopped",
  "DeadlineExceeded",
  "InputFailed",
  "InvalidResult",
]);

const statusOf = ({
  work,
  news,
  questions,
  inputRequests,
}: HeldCall): Pick<
  TaskState,
  "status" | "statusMessage" | "inputRequests" | "result" | "error"
> => {
  const exit = work.pollUnsafe();
  if (exit === undefined) {
    const statusMessage = news?.statusMessage;
    return {
      ...(statusMessage !== undefined && { statusMessage }),
      ...(questions.size > 0 ? { status: "input_required", inputRequests } : { status: "working" }),
    };
  }
  if (reasonOf(exit) === "Interrupted")
    return {
      status: "cancelled",
      ...(Exit.isSuccess(exit) && { statusMessage: textOf(exit.value as CallToolResult) }),
    };
  if (Exit.isSuccess(exit)) return { status: "completed", result: exit.value };
  const error = Option.getOrElse(Exit.findErrorOption(exit), () =>
    internalError("The call crashed."),
  );
  return { status: "failed", statusMessage: error.message, error: asJson(error) };
};

export const make = Effect.fnUntraced(function* (
  connection: ClientConnection,
): Effect.fn.Return<Tasks, never, Scope.Scope> {
  const { view, sessionId, cwd, taskRecords } = connection;
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  const timing = yield* GatewayTiming;
  const limits = yield* Limits;
  const clock = yield* Clock.Clock;
  const keptMs = Duration.toMillis(timing.task);
  /** Those that have ended are in the order of their ends. */
  const tasks = new Map<unknown, Task>();

  const cancelAtServer = (
    name: string,
    { capability, taskId }: TaskNews,
    caller: ClientHandle,
  ): Effect.Effect<unknown, RpcError> =>
    Effect.mapError(
      view.request({
        method: CANCEL_TASK,
        name,
        sessionId,
        cwd,
        caller: { ...caller, continuation: {} },
        capability,
        params: { taskId },
        timeout: timing.probe,
      }),
      (error) =>
        error._tag === "ServerError" || error._tag === "NotFound"
          ? unknown()
          : unreached(error._tag),
    );

  /** Forgets the oldest outcomes. Running tasks count as calls, and are limited as such. */
  const makeRoom = (): void => {
    const ended = [...tasks.values()].filter(({ bytes }) => bytes !== undefined);
    let bytes = ended.reduce((sum, task) => sum + (task.bytes ?? 0), 0);
    for (const [at, task] of ended.entries()) {
      if (bytes <= 2 * limits.resultBytes && ended.length - at <= limits.callsPerSession) return;
      tasks.delete(task.id);
      bytes -= task.bytes ?? 0;
    }
  };

  const attend = Effect.fnUntraced(function* (task: Task, caller: ClientHandle) {
    const { id, name, held, createdAtMs } = task;
    const recorded = Effect.flatMap(
      held.until(() => held.news?.taskId !== undefined),
      () => {
        const { capability, taskId } = held.news ?? {};
        if (capability === undefined || taskId === undefined) return Effect.void;
        return taskRecords?.save(id, { capability, name, taskId, createdAtMs }) ?? Effect.void;
      },
    );
    const exit = yield* Effect.acquireUseRelease(
      Effect.sync(connection.keepAlive),
      () => Effect.andThen(recorded, Fiber.await(held.work)),
      (release) => Effect.sync(release),
    );
    task.bytes = Exit.isSuccess(exit) ? jsonBytes(exit.value) : 0;
    tasks.delete(id);
    tasks.set(id, task);
    makeRoom();
    // A client that has only gone may come back for its task.
    if (
      held.news?.taskId !== undefined &&
      CUT_SHORT.has(reasonOf(exit)) &&
      !connection.isEnding() &&
      !cancelled.has(task)
    )
      yield* Effect.ignore(cancelAtServer(name, held.news, caller));
  });

  const cancelled = new WeakSet<Task>();

  const add = (
    held: HeldCall,
    name: string,
    caller: ClientHandle,
    id: string = randomUUID(),
    createdAtMs = clock.currentTimeMillisUnsafe(),
  ): Effect.Effect<Task> => {
    const task: Task = {
      id,
      name,
      held,
      createdAtMs,
      updatedAtMs: clock.currentTimeMillisUnsafe(),
      bytes: undefined,
    };
    held.listeners.add(() => (task.updatedAtMs = clock.currentTimeMillisUnsafe()));
    tasks.set(id, task);
    return Effect.as(Effect.forkIn(attend(task, caller), scope, { startImmediately: true }), task);
  };

  const resume = Effect.fnUntraced(function* (id: string, caller: ClientHandle) {
    const record = taskRecords && (yield* taskRecords.find(id));
    if (record === undefined) return yield* unknown();
    const { capability, name, taskId, createdAtMs } = record;
    const follow: Start = (reach) =>
      view
        .request({
          method: GET_TASK,
          name,
          params: { taskId },
          capability,
          sessionId,
          cwd,
          ...reach,
        })
        .pipe(
          Effect.catch(answerFailedCall),
          Effect.map((result) => connection.longResults.shorten(result)),
        );
    const held = yield* HeldCall.start({ caller }, follow, scope, true);
    held.reach = undefined;
    yield* Effect.timeoutOption(
      Effect.interruptible(held.until(() => held.news !== undefined)),
      timing.probe,
    ).pipe(Effect.onInterrupt(() => Fiber.interrupt(held.work)));
    // Another request may have resumed it meanwhile.
    const known = tasks.get(id);
    if (known === undefined && held.news !== undefined)
      return yield* add(held, name, caller, id, createdAtMs);
    const exit = held.work.pollUnsafe();
    held.work.interruptUnsafe();
    return (
      known ??
      (yield* exit?._tag === "Failure"
        ? unknown()
        : unreached(exit ? reasonOf(exit) : "DeadlineExceeded"))
    );
  }, Effect.uninterruptible);

  const cancel: Tasks["cancel"] = Effect.fnUntraced(function* (id, caller) {
    const task = tasks.get(id);
    if (task === undefined) {
      // Not by resuming it, which the emergency stop would refuse.
      const record = taskRecords && (yield* taskRecords.find(String(id)));
      return yield* record ? Effect.asVoid(cancelAtServer(record.name, record, caller)) : unknown();
    }
    const { work, news } = task.held;
    const exit = work.pollUnsafe();
    if (news?.taskId === undefined) return yield* Fiber.interrupt(work);
    // Only where belay has lost sight of it can a task that has ended here go on at its server.
    if (exit !== undefined && reasonOf(exit) !== "ConnectionLost") return;
    cancelled.add(task);
    yield* Effect.onError(cancelAtServer(task.name, news, caller), () =>
      Effect.sync(() => cancelled.delete(task)),
    );
    // The server decides how its task ends. Most end it at once, and the client's next look should show that.
    yield* Effect.timeoutOption(Fiber.await(work), timing.exitGrace);
  });

  const ttlOf = ({ held, createdAtMs, updatedAtMs }: Task): number | null =>
    held.isOver
      ? Math.max(held.news?.ttlMs ?? 0, Math.ceil(updatedAtMs - createdAtMs) + keptMs)
      : (held.news?.ttlMs ?? null);

  const forgetExpired = (): void => {
    const nowMs = clock.currentTimeMillisUnsafe();
    for (const task of tasks.values())
      if (task.held.isOver && task.createdAtMs + (ttlOf(task) ?? 0) < nowMs) tasks.delete(task.id);
  };

  return {
    adopt: (held, name, caller) => Effect.suspend(() => (forgetExpired(), add(held, name, caller))),
    begin: (reach, name, start) =>
      Effect.flatMap(
        HeldCall.start(reach, start, scope, true),
        (held) => (forgetExpired(), add(held, name, reach.caller)),
      ),
    find: (id, caller) => {
      const task = tasks.get(id);
      return task ? Effect.succeed(task) : typeof id === "string" ? resume(id, caller) : unknown();
    },
    all: () => (forgetExpired(), [...tasks.values()]),
    cancel,
    describe: (task) => ({
      taskId: task.id,
      createdAt: new Date(task.createdAtMs).toISOString(),
      lastUpdatedAt: new Date(task.updatedAtMs).toISOString(),
      ttlMs: ttlOf(task),
      pollIntervalMs: task.held.news?.pollIntervalMs ?? POLL_INTERVAL_MS,
      ...statusOf(task.held),
    }),
  };
});

/** A task's state without its questions and its outcome. */
export const outline = ({
  inputRequests: _asked,
  result: _result,
  error: _error,
  ...state
}: TaskState): TaskState => state;
