import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { keepNewest } from "../../../internal/Collections.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { LOG_MESSAGE, reaches } from "../../../protocol/Mcp.ts";
import {
  featureOf,
  lacking,
  LIST_ROOTS,
  type ServerRequest,
} from "../../../protocol/ServerRequests.ts";
import { withoutRelatedTask } from "../../../protocol/Tasks.ts";
import { ErrorCode, internalError, type RequestId, RpcError } from "../../../protocol/Transport.ts";
import { methodNotFound, type RequestHandler } from "../../rpc/IncomingRequests.ts";
import { type ClientHandle, logThreshold } from "../../runtime/ClientHandle.ts";
import type { ClientFeatures } from "./ClientFeatures.ts";
import type { Owner } from "./Handshake.ts";
import type { RequestCorrelator } from "./RequestCorrelator.ts";
import type { RootsSource } from "./Roots.ts";

const OPEN_QUESTIONS = 256;
const REMEMBERED_ELICITATIONS = 256;
const ELICITATION_COMPLETE = "notifications/elicitation/complete";

export const UNASKED = {
  nobody: "belay asked nobody, because this belongs to no call of any client.",
  several:
    'belay asked nobody: several sessions use this server, and it cannot tell which is meant. Give the server "isolation": "session" in belay\'s configuration.',
};

const unsupported = (message: string): RpcError =>
  new RpcError({ code: ErrorCode.methodNotFound, message });

/** Why the configuration does not let a server ask this, if it does not. */
export const forbidden = (
  clientFeatures: ClientFeatures,
  method: unknown,
): RpcError | undefined => {
  const feature = featureOf(method);
  if (feature === undefined) return methodNotFound(String(method));
  return clientFeatures[feature]
    ? undefined
    : unsupported(
        `belay offers this server no ${feature}. To change that, set "${feature}": true.`,
      );
};

export const undeclared = (
  caller: ClientHandle | undefined,
  question: ServerRequest,
): RpcError | undefined => {
  const lack = lacking(caller?.capabilities ?? {}, question);
  return lack === undefined ? undefined : unsupported(`The client does not support ${lack}.`);
};

export const askCaller = (
  caller: ClientHandle | undefined,
  question: ServerRequest,
): Effect.Effect<JsonObject, RpcError> => {
  const refusal = undeclared(caller, question);
  return caller === undefined || refusal !== undefined
    ? (refusal ?? internalError(UNASKED.nobody))
    : caller.ask(question);
};

export interface Forwarding {
  readonly onRequest: RequestHandler;
  readonly onNotification: (method: string, params: JsonObject, about?: RequestId) => void;
  /** An error can ask the user to visit pages, whose completion is announced later. */
  readonly noteError: (error: RpcError, caller: ClientHandle | undefined) => void;
}

/** Forwards a server's own requests and notifications to the client that they are meant for. */
export const make = (options: {
  readonly clientFeatures: ClientFeatures;
  readonly correlator: RequestCorrelator;
  readonly owner: Owner | undefined;
  readonly answerRoots: RootsSource["asked"];
}): Forwarding => {
  const { clientFeatures, correlator, owner } = options;
  const elicited = new Map<unknown, ClientHandle>();
  let openQuestions = 0;

  const noteElicitation = (params: unknown, caller: ClientHandle | undefined): void => {
    if (!isObject(params) || typeof params.elicitationId !== "string" || caller === undefined)
      return;
    elicited.set(params.elicitationId, caller);
    keepNewest(elicited, REMEMBERED_ELICITATIONS);
  };

  // All that a session's own server says is for that session, whenever it says it.
  const find = (about: RequestId | undefined): ReturnType<RequestCorrelator["find"]> => {
    const found = correlator.find(about);
    if (owner === undefined) return found;
    const { caller = owner(), over = Effect.never } = Result.getOrUndefined(found) ?? {};
    // A modern client can be asked only while its call is open.
    return Result.succeed({ caller, over: caller?.continuation ? over : Effect.never });
  };

  const onRequest: RequestHandler = (method, params, { about }) => {
    if (method === "ping") return Effect.succeed({});
    const refusal = forbidden(clientFeatures, method);
    if (refusal !== undefined) return refusal;
    const found = find(about);
    if (method === LIST_ROOTS)
      return options.answerRoots(
        Result.match(found, {
          onSuccess: ({ caller }) => caller,
          onFailure: (why) => (why === "several" ? why : undefined),
        }),
      );
    if (openQuestions >= OPEN_QUESTIONS)
      return internalError("Too many of this server's questions are unanswered.");
    if (Result.isFailure(found)) return internalError(UNASKED[found.failure]);
    const { caller, over } = found.success;
    noteElicitation(params, caller);
    const withdrawn = Effect.andThen(over, internalError("The call has ended."));
    return Effect.acquireUseRelease(
      Effect.sync(() => openQuestions++),
      () =>
        Effect.raceFirst(
          askCaller(caller, { method, params: withoutRelatedTask(params) }),
          withdrawn,
        ),
      () => Effect.sync(() => openQuestions--),
    );
  };

  return {
    onRequest,
    onNotification: (method, params, about) => {
      if (method === ELICITATION_COMPLETE) {
        elicited.get(params.elicitationId)?.notify(method, params);
        elicited.delete(params.elicitationId);
      } else if (method === LOG_MESSAGE) {
        const caller = Result.getOrUndefined(find(about))?.caller;
        // Until its client sets a level, a session's own server chooses what to tell.
        const isUnfiltered = owner && caller?.defaultLogLevel && !caller.logLevel();
        if (isUnfiltered || reaches(params.level, logThreshold(caller)))
          caller?.notify(method, params);
      }
    },
    noteError: ({ code, data }, caller) => {
      if (code !== ErrorCode.urlElicitationRequired || !isObject(data)) return;
      for (const params of [data.elicitations].flat()) noteElicitation(params, caller);
    },
  };
};
