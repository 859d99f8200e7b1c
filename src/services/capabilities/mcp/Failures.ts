import * as Duration from "effect/Duration";
import { formatMillis } from "../../../internal/Format.ts";
import { redact, type Secrets } from "../../../native/process/Tail.ts";
import {
  type CallError,
  ConnectionLost,
  InvalidResult,
  limitPassed,
  ServerError,
  Unavailable,
} from "../../../protocol/Errors.ts";
import { wordsInJson } from "../../../protocol/ErrorWords.ts";
import { ONLY_THESE, uncarriedIn } from "../../../protocol/Extensions.ts";
import type { LimitValues } from "../../../protocol/Limits.ts";
import { ErrorCode } from "../../../protocol/Transport.ts";
import type { RequestError } from "../../rpc/OutgoingRequests.ts";

export const LONGEST_QUOTE = 500;

/** Why one of belay's own requests failed, as a clause about the server. */
export const describeFailure = (
  method: string,
  error: RequestError,
  limits: LimitValues,
  secrets: Secrets,
): string => {
  switch (error._tag) {
    case "LinkClosed":
    case "RequestFailed":
      return error.reason;
    case "RpcError":
      return `it answered ${method} with error ${error.code} (${redact(wordsInJson({ message: error.message, data: error.data }), secrets).slice(0, LONGEST_QUOTE)})`;
    case "AnswerMalformed":
      return `its answer to ${method} is malformed`;
    case "AnswerTooLarge":
      return `its answer to ${method} passes the limit "${error.limit}" (${limits[error.limit]})`;
  }
};

export const describeSilence = (method: string, waited: Duration.Duration): string =>
  `it did not answer ${method} within ${formatMillis(Duration.toMillis(waited))} (connectTimeoutMs)`;

/** Why a caller's request failed. */
export const toCallError = (
  capability: string,
  error: RequestError,
  limits: LimitValues,
): CallError => {
  switch (error._tag) {
    case "RpcError": {
      const { code, data, original } = error;
      const wanted = code === ErrorCode.missingCapability ? uncarriedIn(data) : [];
      const message =
        wanted.length === 0
          ? error.message
          : `"${capability}" needs the extension ${wanted.join(", ").slice(0, LONGEST_QUOTE)}. ${ONLY_THESE} ${error.message}`;
      return new ServerError({ code, message, data, ...(original !== undefined && { original }) });
    }
    case "LinkClosed":
      return new ConnectionLost({ capability, reason: error.reason, delivery: "unknown" });
    case "RequestFailed":
      return error.delivery === "not-sent"
        ? new Unavailable({ capability, reason: error.reason })
        : new ConnectionLost({ capability, reason: error.reason, delivery: "unknown" });
    case "AnswerTooLarge":
      return limitPassed(error.limit, limits, "unknown");
    case "AnswerMalformed":
      return new InvalidResult({
        reason: `"${capability}" answered with a line that is not valid JSON, or has neither a result nor an error`,
      });
  }
};
