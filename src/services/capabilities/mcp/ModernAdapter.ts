import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { Timing } from "../../../actor/Timing.ts";
import { InputFailed } from "../../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { changeFilter, LIST_KINDS, LISTS } from "../../../protocol/Mcp.ts";
import { declaring, DISCOVER, LISTEN, needsInput } from "../../../protocol/Modern.ts";
import { inLaterRound, type ServerRequest } from "../../../protocol/ServerRequests.ts";
import { invalidParams, type RpcError } from "../../../protocol/Transport.ts";
import type { RequestError } from "../../rpc/OutgoingRequests.ts";
import type { Peer } from "../../rpc/Peer.ts";
import { type ClientHandle, logThreshold } from "../../runtime/ClientHandle.ts";
import { type ClientFeatures, declarationFor } from "./ClientFeatures.ts";
import { askCaller, forbidden, undeclared } from "./Forwarding.ts";
import type { Owner } from "./Handshake.ts";
import type { Exchange, ProtocolAdapter } from "./ProtocolAdapter.ts";
import { completed } from "./ResultValidation.ts";

const MAX_ROUNDS = 100;
const QUESTIONS_AT_ONCE = 16;

const inputFailed = ({ message }: { readonly message: string }): InputFailed =>
  new InputFailed({ reason: message });

const questionsIn = ({
  inputRequests,
}: JsonObject): ReadonlyArray<readonly [string, ServerRequest]> =>
  Object.entries(isObject(inputRequests) ? inputRequests : {}).map(([key, request]) => {
    const { method, params } = isObject(request) ? request : ({} as JsonObject);
    return [key, { method: String(method), params: isObject(params) ? params : {} }];
  });

/** A server of revision 2026-07-28. Each request tells it what that request's client can do. */
export const make = Effect.fnUntraced(function* (
  peer: Peer,
  features: JsonObject,
  clientFeatures: ClientFeatures,
  owner: Owner | undefined,
): Effect.fn.Return<ProtocolAdapter> {
  const timing = yield* Timing;
  const ask: ProtocolAdapter["ask"] = (method, params, options) =>
    peer.outgoing.request(
      method,
      declaring(params, declarationFor(clientFeatures, owner?.())),
      options,
    );

  const answer = (
    questions: ReturnType<typeof questionsIn>,
    caller: ClientHandle | undefined,
  ): Effect.Effect<JsonObject, InputFailed> =>
    Effect.forEach(
      questions,
      ([key, question]) =>
        Effect.map(askCaller(caller, question), (given) => [key, given] as const),
      { concurrency: QUESTIONS_AT_ONCE },
    ).pipe(Effect.mapBoth({ onSuccess: Object.fromEntries, onFailure: inputFailed }));

  // The request is sent again only because the server asks for that.
  const converse = Effect.fnUntraced(function* (
    params: JsonObject,
    caller: ClientHandle | undefined,
    exchange: Exchange,
  ) {
    const declared = declaring(params, {
      ...declarationFor(clientFeatures, caller),
      logLevel: logThreshold(caller),
    });
    let result = yield* exchange({ ...declared, ...caller?.continuation });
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
    return yield* completed(result);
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
