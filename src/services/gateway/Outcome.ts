import * as Effect from "effect/Effect";
import { type CallError, OUTCOME } from "../../protocol/Errors.ts";
import { isObject } from "../../protocol/Json.ts";
import type { CallToolResult } from "../../protocol/Mcp.ts";
import { inLaterRound } from "../../protocol/ServerRequests.ts";
import { ErrorCode, RpcError } from "../../protocol/Transport.ts";

const outcomeOf = ({ delivery, _tag: reason }: CallError): Record<string, unknown> => ({
  [OUTCOME]: { delivery, reason },
});

/** Adjusts an error for a request that continues a call, which its server may already have begun. */
export const forRound = (params: unknown, error: CallError): CallError =>
  isObject(params) &&
  (params.requestState ?? params.inputResponses) !== undefined &&
  error._tag !== "NotFound"
    ? inLaterRound(error)
    : error;

/** A failure of belay's own as a result, so that the model reads what to do next. */
export const toErrorResult = (error: CallError): CallToolResult => ({
  content: [{ type: "text", text: error.message }],
  isError: true,
  _meta: outcomeOf(error),
});

export const toRpcError = (error: CallError): RpcError => {
  const { message } = error;
  if (error._tag === "ServerError") {
    const { code, data, original } = error as Pick<RpcError, "code" | "data" | "original">;
    return new RpcError({ code, message, data, original });
  }
  const notFoundCode =
    error._tag === "NotFound" &&
    (error.kind === "resource" ? ErrorCode.resourceNotFound : ErrorCode.invalidParams);
  return new RpcError({
    code: notFoundCode || ErrorCode.internal,
    message,
    data: outcomeOf(error),
  });
};

export const answerFailedCall = (error: CallError): Effect.Effect<CallToolResult, RpcError> =>
  error._tag === "ServerError" || error._tag === "NotFound"
    ? Effect.fail(toRpcError(error))
    : Effect.succeed(toErrorResult(error));
