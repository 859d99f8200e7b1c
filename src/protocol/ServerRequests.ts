import { type CallError, InputFailed } from "./Errors.ts";
import { isObject, type JsonObject } from "./Json.ts";

/** What a server asks of a client: as a request of its own, or within an `input_required` result. */
export interface ServerRequest {
  readonly method: string;
  readonly params: JsonObject;
}

/** The questions of an `input_required` result or task, by their keys. */
export const questionsIn = ({
  inputRequests,
}: JsonObject): ReadonlyArray<readonly [string, ServerRequest]> =>
  Object.entries(isObject(inputRequests) ? inputRequests : {}).map(([key, request]) => {
    const { method, params } = isObject(request) ? request : ({} as JsonObject);
    return [key, { method: String(method), params: isObject(params) ? params : {} }];
  });

export const ELICIT = "elicitation/create";
export const LIST_ROOTS = "roots/list";
export const ROOTS_CHANGED = "notifications/roots/list_changed";

/** Begins the key of a question that belay asks while it holds a call open. */
export const HELD_KEY = "input-";

/** Begins the `requestState` of such a call, which is no server's. */
export const HELD_STATE = "belay-";

/** Begins the key of a page that a legacy server's error wants visited before the call comes again. */
export const PAGE_KEY = "page-";

export const CLIENT_FEATURES = ["elicitation", "sampling", "roots"] as const;

export type ClientFeature = (typeof CLIENT_FEATURES)[number];

const FEATURES = new Map<unknown, ClientFeature>([
  [ELICIT, "elicitation"],
  ["sampling/createMessage", "sampling"],
  [LIST_ROOTS, "roots"],
]);

export const featureOf = (method: unknown): ClientFeature | undefined => FEATURES.get(method);

/** The capability that this request needs and the client has not declared, if any. */
export const lacking = (
  capabilities: JsonObject,
  { method, params }: ServerRequest,
): string | undefined => {
  const feature = featureOf(method);
  const declared = feature && capabilities[feature];
  if (!isObject(declared)) return feature ?? method.slice(0, 200);
  if (feature === "sampling")
    return params.tools !== undefined && !declared.tools ? "sampling with tools" : undefined;
  if (feature !== "elicitation") return undefined;
  if (params.mode === "url") return declared.url ? undefined : "elicitation by URL";
  // A client that names no mode has forms.
  return declared.url && !declared.form ? "elicitation by form" : undefined;
};

/** The server has seen the first round, so no later failure may say that nothing was sent. */
export const inLaterRound = (error: CallError): CallError =>
  error.delivery === "not-sent"
    ? new InputFailed({
        reason: `The input could not be passed on: ${"reason" in error ? error.reason : error._tag}`,
      })
    : error;
