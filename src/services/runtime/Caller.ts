import * as Effect from "effect/Effect";
import { InputFailed } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { RpcError } from "../../protocol/Link.ts";
import type { LogLevel } from "../../protocol/Logging.ts";
import type { Question } from "../../protocol/Questions.ts";

/** The MCP client behind a call, as far as a capability can reach it. */
export interface Caller {
  /** As the client declared them. It is asked nothing that it has not declared. */
  readonly capabilities: JsonObject;
  readonly ask: (question: Question) => Effect.Effect<JsonObject, RpcError>;
  /** The least level that it has asked for logs of. */
  readonly logLevel: () => LogLevel | undefined;
  /** What it gets if it has not asked. */
  readonly defaultLogLevel: LogLevel | undefined;
  /** It may be dropped. */
  readonly notify: (method: string, params: JsonObject) => void;
  /** Only for a client that takes `input_required` results: what it has sent back, if anything. */
  readonly continuation:
    | { readonly inputResponses?: unknown; readonly requestState?: unknown }
    | undefined;
}

export const logThreshold = (caller: Caller | undefined): LogLevel | undefined =>
  caller?.logLevel() ?? caller?.defaultLogLevel;

/** For a source that gives out no `requestState`, and so would take a late round for a new call. */
export const refuseContinuation = (caller: Caller | undefined): Effect.Effect<void, InputFailed> =>
  caller?.continuation?.requestState === undefined
    ? Effect.void
    : Effect.fail(
        new InputFailed({
          reason: 'belay has no call waiting for this "requestState", and did not begin another',
        }),
      );
