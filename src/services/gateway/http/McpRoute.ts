import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { sha256 } from "../../../internal/Digest.ts";
import { limitPassed } from "../../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { asLegacyRevision, MODERN_REVISION } from "../../../protocol/Mcp.ts";
import {
  findMismatch,
  PRINTED_SESSION,
  REVISION_HEADER,
  SESSION_HEADER,
} from "../../../protocol/McpHeaders.ts";
import {
  isModernRequest,
  META,
  metaOf,
  readDeclaration,
  unsupportedRevision,
} from "../../../protocol/Modern.ts";
import { ErrorCode, RpcError } from "../../../protocol/Transport.ts";
import type { Token } from "../../access/Tokens.ts";
import type { ServedView } from "../../runtime/View.ts";
import { reject, Rejection } from "./Authentication.ts";
import type { HttpSessions } from "./HttpSessions.ts";
import type { StreamSupport } from "./HttpTransport.ts";
import { type RawRequest, readMessage } from "./RequestBody.ts";
import type { RawResponse } from "./SseWriter.ts";

export type TokenHolder = Pick<Token, "name" | "sha256"> & {
  readonly profile?: string | undefined;
};

/** What a request's headers say of its session. */
interface Owner {
  readonly token: Pick<Token, "sha256">;
  /** The `Mcp-Session-Id` header, which takes precedence. */
  readonly id: unknown;
  /** The `Belay-Session` header. */
  readonly name: unknown;
}

// With the token in the key, one token's sessions do not exist for another.
const stemOf = ({ token, id, name }: Owner): string =>
  JSON.stringify([token.sha256, id === undefined ? name : null, id]);

/** Tells which session a request belongs to. */
export class SessionKeys {
  readonly #sessions: HttpSessions;
  readonly #begun = new Set<string>();

  constructor(sessions: HttpSessions) {
    this.#sessions = sessions;
  }

  /** A request's session key. In revision 2026-07-28, clients of different names get different sessions. */
  of(owner: Owner, client: string | undefined): string {
    return stemOf(owner) + (client === undefined ? "" : sha256(client));
  }

  /** All of an owner's session keys, for a `DELETE`, which names no client. Some may have ended. */
  allOf(owner: Owner): ReadonlyArray<string> {
    const stem = stemOf(owner);
    return [...this.#begun].filter((key) => key.startsWith(stem));
  }

  /** Whether a session of this name goes on, or has expired and is still to be told so. */
  stateOf(token: TokenHolder, name: unknown): "live" | "expired" | undefined {
    const owner = { token, name, id: undefined };
    if (this.allOf(owner).some((key) => this.#sessions.get(key))) return "live";
    return [...this.#sessions.expired()].some((key) => key.startsWith(stemOf(owner)))
      ? "expired"
      : undefined;
  }

  /** Notes a session that has just begun, and now and then forgets those that have ended. */
  add(key: string): void {
    if (this.#begun.add(key).size <= 2 * this.#sessions.count()) return;
    for (const old of this.#begun) if (!this.#sessions.get(old)) this.#begun.delete(old);
  }
}

const mismatch = (header: string): RpcError =>
  new RpcError({
    code: ErrorCode.headerMismatch,
    message: `The header ${header} is missing, or does not say what the body says. Nothing was sent.`,
  });

/** What is wrong with a request of revision 2026-07-28, as far as HTTP is concerned. */
const checkModern = (
  headers: IncomingHttpHeaders,
  message: JsonObject,
  view: ServedView,
): RpcError | undefined => {
  const { method, params } = message;
  const declared = metaOf(params)[META.revision];
  if (declared !== undefined && declared !== headers[REVISION_HEADER])
    return mismatch(REVISION_HEADER);
  const declaration = readDeclaration(params);
  if (Result.isFailure(declaration)) return declaration.failure;
  const name = method === "tools/call" && isObject(params) && params.name;
  // A client that was not shown a tool cannot know which headers it wants.
  const tool =
    typeof name === "string" && view.presentation().toolMode === undefined
      ? view.advertised(name)
      : undefined;
  const header = findMismatch(headers, message, tool?.inputSchema);
  return header === undefined ? undefined : mismatch(header);
};

const clientNameOf = (params: unknown): string | undefined => {
  const client = metaOf(params)[META.client];
  return isObject(client) && typeof client.name === "string" ? client.name : undefined;
};

const streamSupportOf = (headers: IncomingHttpHeaders, isModern: boolean): StreamSupport => {
  if (headers.accept?.includes("text/event-stream") !== true) return "none";
  // Revision 2026-07-28 cancels by closing, and so does a script that sends none of MCP's headers.
  const revision = headers[REVISION_HEADER];
  if (isModern || (revision ?? headers[SESSION_HEADER]) === undefined) return "read";
  return revision === "2025-11-25" ? "prime" : "resume";
};

export const noSuchSession = (): Rejection =>
  reject(404, 'There is no such session, so nothing was sent. Begin a new one with "initialize".');

export const closing = (): Rejection =>
  reject(503, "belay is closing. Nothing was sent.", { connection: "close" });

/** Two copies of a client may have the entry that belay printed, so there a handshake tells them apart. */
export const goesById = (
  { "belay-session": name }: IncomingHttpHeaders,
  isModern: boolean,
): boolean => !isModern && (name === undefined || String(name).startsWith(PRINTED_SESSION));

/** What a cluster knows of a request that it has given to this node. */
export interface Placed {
  /** Begins a new session's id. */
  readonly idPrefix: string;
  /** If a session of this name has lost its state at another node: what tells this move from others. */
  readonly move: string | undefined;
}

interface Options {
  readonly token: TokenHolder;
  readonly sessions: HttpSessions;
  readonly keys: SessionKeys;
  readonly view: ServedView;
  readonly isDraining: () => boolean;
  readonly placed?: Placed | undefined;
}

/** MCP's streamable HTTP transport, for a request whose token has been checked. */
export const answerMcp = Effect.fnUntraced(function* (
  request: RawRequest,
  response: RawResponse,
  { token, sessions, keys, view, isDraining, placed }: Options,
) {
  const limits = yield* Limits;
  const { method = "", headers } = request;
  if (!["POST", "GET", "DELETE"].includes(method))
    return yield* reject(405, "Use POST, GET or DELETE.", { allow: "POST, GET, DELETE" });
  const body = method === "POST" ? yield* readMessage(request, limits) : undefined;
  const message = body?.message ?? {};
  const isRequest = message.method !== undefined && message.id !== undefined;
  const revision = headers[REVISION_HEADER];
  const name = headers["belay-session"];
  const isModern = revision === MODERN_REVISION || isModernRequest(message.method, message.params);
  const isHandshake = !isModern && message.method === "initialize";

  // The calls in flight may still need their clients' answers and cancellations, and have results to be fetched.
  const isFollowUp =
    body === undefined
      ? "last-event-id" in headers
      : !isRequest || String(message.method).startsWith("tasks/");
  if (isDraining() && !isFollowUp) return yield* closing();
  if (isModern && body === undefined && (method === "GET" || name === undefined))
    return yield* reject(405, `Revision ${MODERN_REVISION} has only POST.`, { allow: "POST" });
  if (isModern && body !== undefined && !isRequest) return void response.writeHead(202).end();
  const isUnknown = !isHandshake && revision !== undefined && !asLegacyRevision(revision);
  const error = isModern
    ? body && checkModern(headers, message, view)
    : isUnknown && unsupportedRevision(String(revision));
  if (error) return yield* new Rejection({ status: 400, id: isRequest ? message.id : null, error });

  const needsId = goesById(headers, isModern);
  const id = needsId
    ? isHandshake
      ? (placed?.idPrefix ?? "") + randomUUID()
      : headers[SESSION_HEADER]
    : undefined;
  if (id === undefined && name === undefined && !isModern) {
    return yield* reject(
      400,
      'Begin with "initialize", and then send its Mcp-Session-Id. Or name a session in a Belay-Session header.',
    );
  }
  const owner = { token, id, name };
  if (method === "DELETE") {
    const ending = keys.allOf(owner).flatMap((key) => sessions.get(key)?.end ?? []);
    if (ending.length === 0) return yield* noSuchSession();
    yield* Effect.all(ending, { concurrency: "unbounded", discard: true });
    return void response.writeHead(204).end();
  }
  const key = keys.of(owner, isModern ? clientNameOf(message.params) : undefined);
  const isNew = sessions.get(key) === undefined;
  if (isNew && id !== undefined && !isHandshake) return yield* noSuchSession();
  if (isNew && isDraining()) return yield* closing();
  if (isNew && sessions.count() >= limits.sessions)
    return yield* reject(503, limitPassed("sessions", limits).message);
  const { transport } = yield* sessions.open(key, token.name, view, placed?.move);
  if (isNew) keys.add(key);

  // Nothing would tell the transport that this one had closed.
  if (response.destroyed) return;
  if (body === undefined) {
    if (transport.listen(response, headers["last-event-id"])) return;
    return yield* reject(
      410,
      "That stream can no longer be resumed. Its request may have taken effect.",
    );
  }
  // Twice the limit, so that it is the runtime that names it to a client that reads its answers.
  if (isRequest && transport.openResponses > 2 * limits.callsPerSession)
    return yield* reject(429, limitPassed("callsPerSession", limits).message);
  if (isHandshake && needsId) response.setHeader(SESSION_HEADER, String(id));
  transport.post(body, response, streamSupportOf(headers, isModern));
});
