import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { redact, type Secrets } from "../../native/Tail.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import { LinkClosed } from "../../protocol/Link.ts";
import { asLegacyRevision, IMPLEMENTATION, LEGACY_REVISIONS } from "../../protocol/Mcp.ts";
import { formatMillis } from "../../protocol/Wording.ts";
import type { RequestError } from "../rpc/Outgoing.ts";
import type { Peer } from "../rpc/Peer.ts";

const LONGEST_QUOTE = 500;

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
      return `it answered ${method} with error ${error.code} (${redact(error.message, secrets).slice(0, LONGEST_QUOTE)})`;
    case "AnswerMalformed":
      return `its answer to ${method} is malformed`;
    case "AnswerTooLarge":
      return `its answer to ${method} passes the limit "${error.limit}" (${limits[error.limit]})`;
  }
};

export const describeSilence = (method: string, waited: Duration.Duration): string =>
  `it did not answer ${method} within ${formatMillis(Duration.toMillis(waited))} (connectTimeoutMs)`;

/** Agrees on a revision, and gives the features that the server announced. */
export const shakeHands = Effect.fnUntraced(function* (
  peer: Peer,
  limits: LimitValues,
  secrets: Secrets,
): Effect.fn.Return<JsonObject, LinkClosed> {
  const params = {
    protocolVersion: LEGACY_REVISIONS[0],
    capabilities: {},
    clientInfo: IMPLEMENTATION,
  };
  const { protocolVersion, capabilities } = yield* peer.outgoing
    .request("initialize", params, { sizeLimit: "catalogBytes" })
    .pipe(
      Effect.mapError(
        (error) =>
          new LinkClosed({ reason: describeFailure("initialize", error, limits, secrets) }),
      ),
    );
  if (asLegacyRevision(protocolVersion) === undefined) {
    const spoken = JSON.stringify(protocolVersion ?? null).slice(0, LONGEST_QUOTE);
    return yield* new LinkClosed({
      reason: `it speaks MCP revision ${spoken}, and belay speaks ${LEGACY_REVISIONS.join(", ")}`,
    });
  }
  peer.notify("notifications/initialized");
  return isObject(capabilities) ? capabilities : {};
});
