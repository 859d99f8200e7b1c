import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import * as Cause from "effect/Cause";
import * as Data from "effect/Data";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import { sha256 } from "../../../internal/Digest.ts";
import { describeCause } from "../../../internal/Format.ts";
import { redact } from "../../../native/KnownSecrets.ts";
import { asJson, ErrorCode, RpcError } from "../../../protocol/Transport.ts";
import type { Token, Tokens } from "../../access/Tokens.ts";
import { type RawResponse, sendJson } from "./SseWriter.ts";

/** An HTTP request that is turned away before any session sees it. */
export class Rejection extends Data.TaggedError("Rejection")<{
  readonly status: number;
  readonly error: RpcError;
  /** The request's JSON-RPC id, once it has been read. */
  readonly id?: unknown;
  readonly headers?: Readonly<Record<string, string>> | undefined;
}> {}

export const reject = (
  status: number,
  message: string,
  headers?: Rejection["headers"],
): Rejection =>
  new Rejection({
    status,
    headers,
    error: new RpcError({ code: ErrorCode.invalidRequest, message }),
  });

/** Keeps web pages out. DNS rebinding shows in `Host`, and a cross-origin request in `Origin`. An IP address cannot be rebound. */
export const checkSender = (
  { host = "", origin }: IncomingHttpHeaders,
  allowedNames: ReadonlyArray<string>,
  setting = "--allow-host",
): Rejection | undefined => {
  const name =
    /^(?:\[([0-9a-f:.]+)\]|([^:/@\s]+))(?::\d+)?$/i
      .exec(host)
      ?.slice(1)
      .find(Boolean)
      ?.toLowerCase() ?? "";
  if (isIP(name) === 0 && name !== "localhost" && !allowedNames.includes(name))
    return reject(403, `This Host is not allowed. To allow a name, pass it to ${setting}.`);
  const isOwnPage =
    origin === undefined ||
    [`http://${host}`, `https://${host}`].some((own) => own.toLowerCase() === origin.toLowerCase());
  return isOwnPage ? undefined : reject(403, "Requests from other origins are not allowed.");
};

export const bearerOf = ({ authorization = "" }: IncomingHttpHeaders): string | undefined =>
  /^Bearer +(\S+)$/i.exec(authorization)?.[1];

/** Whether the request has this bearer token. Hashes are compared, so the time taken reveals nothing. */
export const bears = (headers: IncomingHttpHeaders, secret: string): boolean =>
  sha256(bearerOf(headers) ?? "") === sha256(secret);

export const authenticate = (
  headers: IncomingHttpHeaders,
  tokens: Tokens,
  role: Token["role"],
): Result.Result<Token, Rejection> => {
  const secret = bearerOf(headers);
  const token = secret === undefined ? undefined : tokens.find(secret);
  if (token === undefined) {
    const command = role === "client" ? "show" : `create NAME --role ${role}`;
    const message = `Send the header "Authorization: Bearer TOKEN". For the token, run: belay token ${command}`;
    return Result.fail(reject(401, message, { "www-authenticate": 'Bearer realm="belay"' }));
  }
  return token.role === role
    ? Result.succeed(token)
    : Result.fail(
        reject(
          403,
          `This needs a token with the role ${role}, and yours has the role ${token.role}.`,
        ),
      );
};

export const sendFailure = (response: RawResponse, cause: Cause.Cause<Rejection>): void => {
  const rejection = Option.getOrElse(Cause.findErrorOption(cause), () =>
    reject(500, redact(describeCause(Cause.squash(cause)))),
  );
  const { status, id = null, error, headers } = rejection;
  if (response.headersSent) response.destroy();
  else sendJson(response, status, { jsonrpc: "2.0", id, error: asJson(error) }, headers);
};
