import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import { LimitExceeded } from "../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { ENVELOPE_BYTES, type LimitName, Limits, type LimitValues } from "../../protocol/Limits.ts";
import { ErrorCode, isRequestId } from "../../protocol/Link.ts";
import { asLegacyRevision, LEGACY_REVISIONS } from "../../protocol/Mcp.ts";
import { reject, Rejection } from "./Guard.ts";
import type { HttpSessions } from "./HttpSessions.ts";
import type { Token } from "./Tokens.ts";

const SESSION_HEADER = "mcp-session-id";

const overLimit = (status: number, limit: LimitName, limits: LimitValues): Rejection =>
  reject(
    status,
    new LimitExceeded({ limit, maximum: limits[limit], delivery: "not-sent" }).message,
  );

const readBody = (
  request: IncomingMessage,
  limits: LimitValues,
): Effect.Effect<Buffer, Rejection> =>
  Effect.callback((resume) => {
    let chunks: Array<Buffer> = [];
    let bytes = 0;
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= limits.argumentBytes + ENVELOPE_BYTES) return void chunks.push(chunk);
      // The rest is read and dropped, or the client would see a reset in place of the answer.
      chunks = [];
      resume(Effect.fail(overLimit(413, "argumentBytes", limits)));
    });
    request.on("end", () => resume(Effect.succeed(Buffer.concat(chunks))));
    request.on("error", () => resume(Effect.fail(reject(400, "The request broke off."))));
  });

const readMessage = Effect.fnUntraced(function* (
  request: IncomingMessage,
  limits: LimitValues,
): Effect.fn.Return<JsonObject, Rejection> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers["content-type"] ?? "")) {
    return yield* reject(415, 'Send the header "Content-Type: application/json".');
  }
  const body = yield* readBody(request, limits);
  const message = yield* Effect.try({
    try: (): unknown => JSON.parse(new TextDecoder().decode(body)),
    catch: () =>
      new Rejection({
        status: 400,
        code: ErrorCode.parse,
        message: "The body is not valid JSON.",
        headers: {},
      }),
  });
  const isWellFormed =
    isObject(message) &&
    message.jsonrpc === "2.0" &&
    (typeof message.method === "string"
      ? message.id === undefined || isRequestId(message.id)
      : message.method === undefined && ("result" in message || "error" in message));
  return isWellFormed
    ? message
    : yield* reject(400, "The body must be one JSON-RPC 2.0 message. Batches are not supported.");
});

/** MCP's streamable HTTP transport, for a request whose token has been checked. */
export const answerMcp = Effect.fnUntraced(function* (
  request: IncomingMessage,
  response: ServerResponse,
  token: Token,
  sessions: HttpSessions,
) {
  const limits = yield* Limits;
  const { method = "", headers } = request;
  if (!["POST", "GET", "DELETE"].includes(method))
    return yield* reject(405, "Use POST, GET or DELETE.", { allow: "POST, GET, DELETE" });
  const message = method === "POST" ? yield* readMessage(request, limits) : undefined;
  const isHandshake = message?.method === "initialize";
  const revision = headers["mcp-protocol-version"];
  if (!isHandshake && revision !== undefined && asLegacyRevision(revision) === undefined) {
    return yield* reject(400, `belay speaks the MCP revisions ${LEGACY_REVISIONS.join(", ")}.`);
  }

  const name = headers["belay-session"];
  const id = isHandshake && name === undefined ? randomUUID() : headers[SESSION_HEADER];
  if (id === undefined && name === undefined) {
    return yield* reject(
      400,
      'Begin with "initialize", and then send its Mcp-Session-Id. Or name a session in a Belay-Session header.',
    );
  }
  // With the token in the key, one token's sessions do not exist for another.
  const key = JSON.stringify([token.sha256, name ?? null, name === undefined ? id : null]);
  if (sessions.get(key) === undefined) {
    const mayBegin = method !== "DELETE" && (isHandshake || name !== undefined);
    if (!mayBegin)
      return yield* reject(
        404,
        'There is no such session, so nothing was sent. Begin a new one with "initialize".',
      );
    if (sessions.count() >= limits.sessions) return yield* overLimit(503, "sessions", limits);
  }
  const { link, end } = yield* sessions.open(key);

  if (method === "DELETE") {
    yield* end;
    return void response.writeHead(204).end();
  }
  // Nothing would tell the link that this one had closed.
  if (response.destroyed) return;
  if (message === undefined) return link.listen(response);
  // Twice the limit, so that it is the runtime that names it to a client that reads its answers.
  const isFull = link.openResponses > 2 * limits.callsPerSession;
  if (isFull && message.id !== undefined) return yield* overLimit(429, "callsPerSession", limits);
  if (isHandshake && name === undefined) response.setHeader(SESSION_HEADER, String(id));
  link.post(message, response, headers.accept?.includes("text/event-stream") === true);
});
