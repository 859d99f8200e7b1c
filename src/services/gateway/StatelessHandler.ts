import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import {
  declares,
  GET_SKILL,
  LIST_SKILLS,
  needsExtension,
  READ_DIRECTORY,
  withExtension,
} from "../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { LOG_MESSAGE, REVISIONS } from "../../protocol/Mcp.ts";
import {
  type Declaration,
  DISCOVER,
  dressResult,
  LISTEN,
  META,
  metaOf,
  needsInput,
  readDeclaration,
} from "../../protocol/Modern.ts";
import { CLIENT_FEATURES, ELICIT, lacking, PAGE_KEY } from "../../protocol/ServerRequests.ts";
import { CANCEL_TASK, GET_TASK, UPDATE_TASK } from "../../protocol/Tasks.ts";
import { ErrorCode, internalError, type RequestId, RpcError } from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import { type Answer, type ClientConnection, progressOf } from "./ClientConnection.ts";
import type { HeldCall } from "./HeldCall.ts";
import { listen } from "./Listening.ts";
import { answerCommon, FEATURES, gatherInstructions, LISTED_BY } from "./Methods.ts";
import { calledThrough } from "./SearchMode.ts";
import type { Subscribe } from "./Subscriptions.ts";
import * as SuspendedCalls from "./SuspendedCalls.ts";
import { outline, type Tasks } from "./Tasks.ts";

const MAY_NEED_INPUT = new Set(["tools/call", "prompts/get", "resources/read"]);

/** What belay serves differs by user, and changes with any edit. */
const NOT_TO_BE_CACHED = { ttlMs: 0, cacheScope: "private" };

const CACHEABLE = new Set([
  DISCOVER,
  "resources/read",
  LIST_SKILLS,
  GET_SKILL,
  READ_DIRECTORY,
  ...LISTED_BY.keys(),
]);

/** Revision 2026-07-28 has no code of its own for a missing resource, nor for a page to visit. */
const modernise = (error: RpcError, { uri }: JsonObject): RpcError => {
  const { code, message, data } = error;
  if (code === ErrorCode.urlElicitationRequired)
    return new RpcError({ code: ErrorCode.internal, message, data });
  if (code !== ErrorCode.resourceNotFound) return error;
  const withUri = { uri, ...(isObject(data) && data) };
  return new RpcError({ code: ErrorCode.invalidParams, message, data: withUri });
};

/** Turns a legacy server's error that names pages to visit into questions. `params` began the call. */
const askForVisits = (
  error: RpcError,
  params: JsonObject,
  capabilities: JsonObject,
): Effect.Effect<object, RpcError> => {
  const { code, data } = error;
  if (code !== ErrorCode.urlElicitationRequired) return Effect.fail(error);
  const pages = (isObject(data) ? [data.elicitations].flat() : []).filter(isObject);
  const questions = pages.map(({ elicitationId: _id, ...page }) => ({
    method: ELICIT,
    params: page,
  }));
  // The server has asked to be called again. If the client has been here before, the visit did not help.
  const canAsk =
    params.inputResponses === undefined &&
    questions.length > 0 &&
    !questions.some((question) => lacking(capabilities, question));
  if (!canAsk) return Effect.fail(error);
  const inputRequests = Object.fromEntries(
    questions.map((question, index) => [PAGE_KEY + index, question]),
  );
  return Effect.succeed({ resultType: "input_required", inputRequests });
};

const OF_TASKS = new Set([GET_TASK, UPDATE_TASK, CANCEL_TASK]);

const answerAboutTask = Effect.fnUntraced(function* (
  tasks: Tasks,
  method: string,
  { taskId, inputResponses }: JsonObject,
  caller: ClientHandle,
) {
  if (!declares(caller.capabilities, "tasks")) return yield* needsExtension("tasks");
  // These are no rounds of a call, whatever else they bring.
  const asker = { ...caller, continuation: {} };
  if (method === CANCEL_TASK) return yield* Effect.as(tasks.cancel(taskId, asker), {});
  const task = yield* tasks.find(taskId, asker);
  if (method === GET_TASK) return tasks.describe(task);
  task.held.take(inputResponses);
  return {};
});

/** Serves revision 2026-07-28, in which each request stands alone. */
export const make = Effect.fnUntraced(function* (
  connection: ClientConnection,
  subscribe: Subscribe,
  ownTasks: Effect.Effect<Tasks>,
): Effect.fn.Return<Answer, never, Scope.Scope> {
  const hold = yield* SuspendedCalls.make;

  const answer = (
    method: string,
    params: JsonObject,
    id: RequestId,
    { capabilities, logLevel }: Declaration,
  ): Effect.Effect<object, RpcError> => {
    const { inputResponses, requestState, name, uri } = params;
    const info = metaOf(params)[META.client];
    let isOpen = method !== LISTEN && method !== DISCOVER;
    const caller: ClientHandle = {
      capabilities,
      info: isObject(info) ? info : undefined,
      ask: () => internalError(`A client cannot be asked anything during ${method}.`),
      logLevel: () => logLevel,
      defaultLogLevel: undefined,
      notify: (told, fields) =>
        told === LOG_MESSAGE && isOpen && connection.advise(told, fields, id),
      continuation: {
        ...(inputResponses !== undefined && { inputResponses }),
        ...(requestState !== undefined && { requestState }),
      },
    };
    connection.introduce(caller);
    if (method === LISTEN)
      return Effect.flatMap(ownTasks, (tasks) =>
        listen({ connection, subscribe, tasks }, params, id, caller),
      );
    if (OF_TASKS.has(method))
      return Effect.flatMap(ownTasks, (tasks) => answerAboutTask(tasks, method, params, caller));
    if (method === DISCOVER) {
      return Effect.map(gatherInstructions(connection), (instructions) => ({
        supportedVersions: REVISIONS,
        capabilities: withExtension(FEATURES, "tasks"),
        ...instructions,
      }));
    }
    const reach = { caller, onProgress: progressOf(connection, params, id) };
    const asTask =
      method === "tools/call" && declares(capabilities, "tasks")
        ? Effect.fnUntraced(function* (held: HeldCall) {
            const tasks = yield* ownTasks;
            const task = yield* tasks.adopt(held, String(calledThrough(params) ?? name), caller);
            return { resultType: "task", ...outline(tasks.describe(task)) };
          })
        : undefined;
    const mayBeAsked =
      asTask !== undefined ||
      requestState !== undefined ||
      CLIENT_FEATURES.some((feature) => capabilities[feature]);
    const answered =
      MAY_NEED_INPUT.has(method) && mayBeAsked
        ? hold(
            {
              ...reach,
              asTask,
              subject: JSON.stringify([method, name ?? uri, calledThrough(params)]),
            },
            (held) =>
              Effect.catch(answerCommon(connection, method, params, held), (error) =>
                held.caller.continuation
                  ? askForVisits(error, params, capabilities)
                  : Effect.fail(error),
              ),
          )
        : answerCommon(connection, method, params, reach);
    return Effect.ensuring(
      answered,
      Effect.sync(() => (isOpen = false)),
    );
  };

  return (method, params, id) =>
    Effect.flatMap(Effect.fromResult(readDeclaration(params)), (declaration) =>
      answer(method, params, id, declaration).pipe(
        Effect.mapError((error) => modernise(error, params)),
        Effect.map((result) =>
          dressResult(
            CACHEABLE.has(method) && !needsInput(result as JsonObject)
              ? { ...NOT_TO_BE_CACHED, ...result }
              : result,
          ),
        ),
      ),
    );
});
