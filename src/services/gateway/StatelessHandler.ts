import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { changeFilter, LIST_KINDS, LOG_MESSAGE, REVISIONS } from "../../protocol/Mcp.ts";
import {
  ACKNOWLEDGED,
  type Declaration,
  DISCOVER,
  dressResult,
  LISTEN,
  META,
  metaOf,
  needsInput,
  readDeclaration,
  withMeta,
} from "../../protocol/Modern.ts";
import { CLIENT_FEATURES, ELICIT, lacking, PAGE_KEY } from "../../protocol/ServerRequests.ts";
import {
  ErrorCode,
  internalError,
  invalidParams,
  type RequestId,
  RpcError,
} from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import { type Answer, type ClientConnection, progressOf } from "./ClientConnection.ts";
import { answerCommon, FEATURES, gatherInstructions, LISTED_BY } from "./Methods.ts";
import { calledThrough } from "./SearchMode.ts";
import { makeAnnouncer, type Subscribe } from "./Subscriptions.ts";
import * as SuspendedCalls from "./SuspendedCalls.ts";

const SUBSCRIBING_AT_ONCE = 16;

/** Serves `subscriptions/listen`, until the client cancels it or the conversation ends. */
const listen = Effect.fnUntraced(function* (
  connection: ClientConnection,
  subscribe: Subscribe,
  { notifications: wanted }: JsonObject,
  id: RequestId,
) {
  const uris = isObject(wanted) && (wanted.resourceSubscriptions ?? []);
  if (!isObject(wanted) || !Array.isArray(uris) || uris.some((uri) => typeof uri !== "string"))
    return yield* invalidParams(
      '"notifications" must be an object, and its "resourceSubscriptions" a list of URIs.',
    );
  const tagged = (params: object = {}): JsonObject => withMeta(params, { [META.subscription]: id });
  const announcer = makeAnnouncer(connection.drained, (method, params) =>
    connection.notify(method, tagged(params), id),
  );

  const kinds = LIST_KINDS.filter((kind) => wanted[changeFilter(kind)] === true);
  yield* connection.view.watchLists((kind) => kinds.includes(kind) && announcer.listChanged(kind));

  const serve = Effect.gen(function* () {
    const held = yield* Effect.filter(
      new Set<string>(uris),
      (uri) => Effect.isSuccess(subscribe(uri, announcer.resourceUpdated)),
      { concurrency: SUBSCRIBING_AT_ONCE },
    );
    const notifications = {
      ...Object.fromEntries(kinds.map((kind) => [changeFilter(kind), true])),
      ...(held.length > 0 && { resourceSubscriptions: held }),
    };
    connection.notify(ACKNOWLEDGED, tagged({ notifications }), id);
    return yield* announcer.run;
  });
  yield* Effect.raceFirst(serve, connection.ending);
  return tagged();
}, Effect.scoped);

const MAY_NEED_INPUT = new Set(["tools/call", "prompts/get", "resources/read"]);

/** What belay serves differs by user, and changes with any edit. */
const NOT_TO_BE_CACHED = { ttlMs: 0, cacheScope: "private" };

const isCacheable = (method: string): boolean =>
  method === DISCOVER || method === "resources/read" || LISTED_BY.has(method);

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

/** Serves revision 2026-07-28, in which each request stands alone. */
export const make = Effect.fnUntraced(function* (
  connection: ClientConnection,
  subscribe: Subscribe,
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
    if (method === LISTEN) return listen(connection, subscribe, params, id);
    if (method === DISCOVER) {
      return Effect.map(gatherInstructions(connection), (instructions) => ({
        supportedVersions: REVISIONS,
        capabilities: FEATURES,
        ...instructions,
      }));
    }
    const reach = { caller, onProgress: progressOf(connection, params, id) };
    const mayBeAsked =
      requestState !== undefined || CLIENT_FEATURES.some((feature) => capabilities[feature]);
    const answered =
      MAY_NEED_INPUT.has(method) && mayBeAsked
        ? hold(
            { ...reach, subject: JSON.stringify([method, name ?? uri, calledThrough(params)]) },
            (held) =>
              Effect.catch(answerCommon(connection, method, params, held), (error) =>
                askForVisits(error, params, capabilities),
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
            isCacheable(method) && !needsInput(result as JsonObject)
              ? { ...NOT_TO_BE_CACHED, ...result }
              : result,
          ),
        ),
      ),
    );
});
