import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import { type CallError, InputFailed } from "../../../protocol/Errors.ts";
import { declares, withExtension } from "../../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { changeFilter, LIST_KINDS, LISTS } from "../../../protocol/Mcp.ts";
import {
  type Declaration,
  declaring,
  DISCOVER,
  LISTEN,
  needsInput,
} from "../../../protocol/Modern.ts";
import {
  HELD_STATE,
  inLaterRound,
  questionsIn,
  type ServerRequest,
} from "../../../protocol/ServerRequests.ts";
import { CANCEL_TASK, GET_TASK } from "../../../protocol/Tasks.ts";
import { invalidParams, type RpcError } from "../../../protocol/Transport.ts";
import type { RequestError } from "../../rpc/OutgoingRequests.ts";
import type { Peer } from "../../rpc/Peer.ts";
import type { CallContext, Request } from "../../runtime/Capability.ts";
import {
  absentCaller,
  type ClientHandle,
  logThreshold,
  refuseContinuation,
} from "../../runtime/ClientHandle.ts";
import { type ClientFeatures, declarationFor, FOR_PAGES } from "./ClientFeatures.ts";
import { askCaller, forbidden, undeclared } from "./Forwarding.ts";
import type { Owner } from "./Handshake.ts";
import type { Exchange, ProtocolAdapter } from "./ProtocolAdapter.ts";
import { completed } from "./ResultValidation.ts";
import * as ServerTasks from "./ServerTasks.ts";

const MAX_ROUNDS = 100;
const QUESTIONS_AT_ONCE = 16;

const inputFailed = ({ message }: { readonly message: string }): InputFailed =>
  new InputFailed({ reason: message });

/** A server of revision 2026-07-28. Each request tells it what that request's client can do. */
export const make = Effect.fnUntraced(function* (
  peer: Peer,
  features: JsonObject,
  clientFeatures: ClientFeatures,
  owner: Owner | undefined,
): Effect.fn.Return<ProtocolAdapter, never, Scope.Scope> {
  const timing = yield* Timing;
  const tasks = yield* ServerTasks.make(peer);
  const hasTasks = declares(features, "tasks");
  const ask: ProtocolAdapter["ask"] = (method, params, options) =>
    peer.outgoing.request(
      method,
      declaring(
        params,
        declarationFor(clientFeatures, owner ? owner() : absentCaller({ capabilities: FOR_PAGES })),
      ),
      options,
    );

  const answer = (
    questions: ReturnType<typeof questionsIn>,
    caller: ClientHandle | undefined,
  ): Effect.Effect<JsonObject, InputFailed> =>
    Effect.forEach(
      questions,
      ([key, question]) =>
        Effect.map(answerOne(question, caller), (given) => [key, given] as const),
      { concurrency: QUESTIONS_AT_ONCE },
    ).pipe(Effect.map(Object.fromEntries));

  const answerOne = (
    question: ServerRequest,
    caller: ClientHandle | undefined,
  ): Effect.Effect<JsonObject, InputFailed> =>
    Effect.mapError(
      forbidden(clientFeatures, question.method) ?? askCaller(caller, question),
      inputFailed,
    );

  // The request is sent again only because the server asks for that.
  const converse = Effect.fnUntraced(function* (
    { method, params }: Request,
    call: CallContext,
    exchange: Exchange,
  ) {
    const { caller } = call;
    const state = caller?.continuation?.requestState;
    // It is spent, and the server would take it for a new call.
    if (typeof state === "string" && state.startsWith(HELD_STATE))
      yield* refuseContinuation(caller);
    const declaration = {
      ...declarationFor(clientFeatures, caller),
      logLevel: logThreshold(caller),
    };
    const withTasks = (): Declaration => ({
      ...declaration,
      capabilities: withExtension(declaration.capabilities, "tasks"),
    });
    const follow = (task: JsonObject): Effect.Effect<JsonObject, CallError> =>
      tasks
        .follow(task, {
          call,
          isCallers: declares(caller?.capabilities, "tasks"),
          exchange: (about, taskMethod) => exchange(declaring(about, withTasks()), taskMethod),
          answer: (question) => answerOne(question, caller),
        })
        .pipe(Effect.flatMap(completed));
    // A client of another revision cannot declare the extension, so belay does, and waits for it.
    const waitsForCaller =
      hasTasks && method === "tools/call" && caller?.continuation === undefined;
    const declared = declaring(params, waitsForCaller ? withTasks() : declaration);
    let result = yield* exchange({ ...declared, ...caller?.continuation });
    if (method === GET_TASK) return yield* follow({ ...result, taskId: params.taskId });
    if (method === CANCEL_TASK) tasks.wake(params.taskId);
    for (let round = 1; needsInput(result); round++) {
      const questions = questionsIn(result);
      const refusal = questions
        .map(
          ([, question]) =>
            forbidden(clientFeatures, question.method) ?? undeclared(caller, question),
        )
        .find(Boolean);
      if (refusal !== undefined) return yield* inputFailed(refusal);
      if (caller?.continuation !== undefined) return result;
      if (round > MAX_ROUNDS)
        return yield* new InputFailed({ reason: `The server asked more than ${MAX_ROUNDS} times` });
      // With no question it only wants to be called again.
      if (questions.length === 0) yield* Effect.sleep(timing.relist);
      const { requestState } = result;
      result = yield* exchange({
        ...declared,
        ...(questions.length > 0 && { inputResponses: yield* answer(questions, caller) }),
        ...(requestState !== undefined && { requestState }),
      }).pipe(Effect.mapError(inLaterRound));
    }
    return yield* method === "tools/call" && result.resultType === "task"
      ? follow(result)
      : completed(result);
  });

  const listen = (
    notifications: JsonObject,
    onAcknowledged: (honoured: JsonObject) => void,
  ): Effect.Effect<unknown, RequestError> =>
    ask(
      LISTEN,
      { notifications },
      {
        sizeLimit: "resultBytes",
        cancelReason: () => "nobody is listening any more",
        onAcknowledged: (params) =>
          onAcknowledged(isObject(params.notifications) ? params.notifications : {}),
      },
    );

  const watch: ProtocolAdapter["watch"] = (uri, onHeld) =>
    Effect.suspend(() => {
      const declined = Deferred.makeUnsafe<never, RpcError>();
      const message = "The server does not offer a subscription to this resource.";
      const listening = listen({ resourceSubscriptions: [uri] }, ({ resourceSubscriptions }) => {
        if (Array.isArray(resourceSubscriptions) && resourceSubscriptions.length > 0) onHeld();
        else Deferred.doneUnsafe(declined, invalidParams(message));
      });
      return Effect.raceFirst(listening, Deferred.await(declined));
    });

  const changing = LIST_KINDS.filter((kind) => {
    const feature = features[LISTS[kind].feature];
    return isObject(feature) && feature.listChanged === true;
  });

  return {
    ask,
    ping: DISCOVER,
    introduce: () => Effect.void,
    converse,
    watch,
    unwatch: () => Effect.void,
    hearChanges: (onListening) =>
      changing.length === 0
        ? Effect.sync(onListening)
        : listen(
            Object.fromEntries(changing.map((kind) => [changeFilter(kind), true])),
            onListening,
          ).pipe(
            // A stream that ends is opened again. One that is refused is not.
            Effect.catchIf(
              (error) => error._tag !== "RpcError",
              () => Effect.void,
            ),
            Effect.repeat(timing.restart),
            Effect.match({ onSuccess: () => {}, onFailure: onListening }),
          ),
  };
});
