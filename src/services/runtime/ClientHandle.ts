import * as Effect from "effect/Effect";
import { InputFailed } from "../../protocol/Errors.ts";
import { declares } from "../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import type { LogLevel } from "../../protocol/Mcp.ts";
import { HELD_KEY, PAGE_KEY, type ServerRequest } from "../../protocol/ServerRequests.ts";
import { internalError, type RpcError } from "../../protocol/Transport.ts";

/** The MCP client behind a call, as far as a capability can reach it. */
export interface ClientHandle {
  /** As the client declared them. It is asked nothing that it has not declared. */
  readonly capabilities: JsonObject;
  /** Its name and version, as it gave them. */
  readonly info: JsonObject | undefined;
  readonly ask: (question: ServerRequest) => Effect.Effect<JsonObject, RpcError>;
  /** The lowest log level that the client has asked for. */
  readonly logLevel: () => LogLevel | undefined;
  /** The level that applies if it has not asked. */
  readonly defaultLogLevel: LogLevel | undefined;
  /** Sends a notification, which may be dropped. */
  readonly notify: (method: string, params: JsonObject) => void;
  /** Only for a client that takes `input_required` results: what it has sent back, if anything. */
  readonly continuation:
    | { readonly inputResponses?: unknown; readonly requestState?: unknown }
    | undefined;
}

/** The name that a client gave itself. */
export const nameOf = (caller: ClientHandle | undefined): string | undefined =>
  typeof caller?.info?.name === "string" ? caller.info.name : undefined;

export const showsPages = (caller: ClientHandle | undefined): boolean =>
  declares(caller?.capabilities, "apps");

/** Stands in for a client while a server is listed for it. */
export const absentCaller = ({
  capabilities,
  info,
}: Partial<Pick<ClientHandle, "capabilities" | "info">>): ClientHandle => ({
  capabilities: capabilities ?? {},
  info,
  ask: () => internalError("No client is connected."),
  logLevel: () => undefined,
  defaultLogLevel: undefined,
  notify: () => {},
  continuation: undefined,
});

export const logThreshold = (caller: ClientHandle | undefined): LogLevel | undefined =>
  caller?.logLevel() ?? caller?.defaultLogLevel;

const whyNotAgain = ({ requestState, inputResponses }: ClientHandle["continuation"] = {}):
  | string
  | undefined => {
  const answers = Object.entries(isObject(inputResponses) ? inputResponses : {});
  if (requestState !== undefined || answers.some(([key]) => key.startsWith(HELD_KEY)))
    return 'belay has no call waiting for this "requestState", and did not begin another';
  const visits = answers.filter(([key]) => key.startsWith(PAGE_KEY));
  return visits.every(([, answer]) => isObject(answer) && answer.action === "accept")
    ? undefined
    : "The user did not agree to visit the server's page";
};

/**
 * Refuses a request that brings input, for a source that never asks for any and would run it as a new
 * call. The exception is a repeat after a visit to the source's pages.
 */
export const refuseContinuation = (
  caller: ClientHandle | undefined,
): Effect.Effect<void, InputFailed> => {
  const reason = whyNotAgain(caller?.continuation);
  return reason === undefined ? Effect.void : new InputFailed({ reason });
};
