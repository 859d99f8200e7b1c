import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { JsonReader } from "../../../../protocol/json/JsonReader.ts";
import type { JsonObject } from "../../../../protocol/Json.ts";
import { MODERN_REVISION } from "../../../../protocol/Mcp.ts";
import { mirrorHeaders, REVISION_HEADER, SESSION_HEADER } from "../../../../protocol/McpHeaders.ts";
import { isModernRequest } from "../../../../protocol/Modern.ts";
import { type Frame, RequestFailed, type Routing } from "../../../../protocol/Transport.ts";
import { type Channel, type Conversation, endsSession } from "./Conversation.ts";
import { type Endpoint, type EndpointError, ERROR_BODY_BYTES } from "./Endpoint.ts";
import { type Bookmark, EVENT_STREAM, EventStream } from "./EventStream.ts";
import { mediaTypeOf, readBody, readWhole, type Reply, Unreachable } from "./Http.ts";

const SHORTEST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 30_000;

export interface StreamableHttp {
  readonly send: Channel;
  /** Keeps the stream open on which the server speaks unasked, if it has one. */
  readonly listen: Effect.Effect<void>;
}

const unanswered = (reason: string): RequestFailed =>
  new RequestFailed({ delivery: "unknown", reason });

/** The transport of revision 2025-03-26 and later: each request has a reply of its own. */
export const make = (
  endpoint: Endpoint,
  conversation: Conversation,
  maxBytes: number,
): StreamableHttp => {
  /** Reads a stream of events, and stops at a message that is too large. */
  const readEvents = (
    reply: Reply,
    bookmark: Bookmark,
    onOverflow: () => void,
    about?: number,
  ): Effect.Effect<void, RequestFailed> => {
    let hasOverflowed = false;
    const onFrame = (frame: Frame): void => {
      if (frame._tag === "Message") conversation.hear({ ...frame, about });
      hasOverflowed ||= frame._tag === "Overflowing";
    };
    const events = new EventStream(maxBytes, { onFrame }, bookmark);
    return readBody(reply, (chunk) => {
      events.push(chunk);
      if (hasOverflowed) onOverflow();
      return hasOverflowed ? "enough" : "more";
    });
  };

  const dropAnswer = (id: unknown): void =>
    conversation.hear({ _tag: "Dropped", kind: "response", id: Number(id) });

  const readJsonAnswer = Effect.fnUntraced(function* (id: unknown, reply: Reply) {
    const body = new JsonReader();
    const start: Array<Buffer> = [];
    yield* readBody(reply, (chunk) => {
      if (body.bytes < ERROR_BODY_BYTES) start.push(chunk);
      body.push(chunk);
      return body.bytes > maxBytes ? "enough" : "more";
    });
    if (body.bytes > maxBytes) return dropAnswer(id);
    const value = body.end();
    if (value !== undefined) conversation.hear({ _tag: "Message", value, bytes: body.bytes });
    if (!conversation.isWaiting(id)) return;
    const type = mediaTypeOf(reply) || "no content type";
    const said = endpoint.quoting(Buffer.concat(start).toString());
    return yield* unanswered(
      `its reply (HTTP ${reply.statusCode}, ${type}) holds no MCP answer${said}`,
    );
  });

  // A server that numbers its events may end the stream early. Taking it up sends no call again.
  const readStreamedAnswer = Effect.fnUntraced(function* (id: unknown, reply: Reply) {
    const bookmark: Bookmark = {};
    const read = (stream: Reply): Effect.Effect<void> =>
      Effect.ignore(readEvents(stream, bookmark, () => dropAnswer(id), Number(id)));
    let resumedAt: string | undefined;
    yield* read(reply);
    while (conversation.isWaiting(id)) {
      const { lastEventId, retryMs, lastWords = "" } = bookmark;
      const ended = `its reply ended without an answer${endpoint.quoting(lastWords)}`;
      if (lastEventId === undefined || (lastEventId === resumedAt && retryMs === undefined))
        return yield* unanswered(ended);
      resumedAt = lastEventId;
      yield* Effect.sleep(Math.max(retryMs ?? 0, SHORTEST_PAUSE_MS));
      yield* Effect.scoped(Effect.flatMap(endpoint.openStream(lastEventId), read)).pipe(
        Effect.mapError((error) => {
          if (endsSession(error)) conversation.retire(error.reason);
          // The call has gone out, whatever became of this request.
          return unanswered(`${ended}, and could not be taken up: ${error.reason}`);
        }),
      );
    }
  });

  let hasBeenAway = false;
  const noteOutage = (error: EndpointError): void => {
    hasBeenAway ||= error._tag === "Unreachable" && error.isOutage === true;
  };

  // A session may outlast an outage. A call must not be what finds out, as its outcome would be unknown.
  const checkSession = endpoint
    .post({ jsonrpc: "2.0", id: "belay-session-check", method: "ping" })
    .pipe(
      Effect.flatMap((reply) => readWhole(reply, 0)),
      Effect.scoped,
      Effect.catchIf(
        (error) => error._tag !== "Unreachable",
        (error) => (endsSession(error) ? new Unreachable({ reason: error.reason }) : Effect.void),
      ),
      Effect.map(() => (hasBeenAway = false)),
    );

  const send = Effect.fnUntraced(
    function* (message: JsonObject, routing?: Routing) {
      const { id, method, params } = message;
      if (hasBeenAway && SESSION_HEADER in endpoint.sessionHeaders) yield* checkSession;
      const headers = isModernRequest(method, params)
        ? { [REVISION_HEADER]: MODERN_REVISION, ...mirrorHeaders(message, routing?.inputSchema) }
        : {};
      const reply = yield* endpoint.post(message, { headers });
      const sessionId = reply.headers[SESSION_HEADER];
      if (method === "initialize" && typeof sessionId === "string")
        endpoint.sessionHeaders[SESSION_HEADER] = sessionId;
      if (id === undefined || method === undefined)
        return yield* Effect.asVoid(readWhole(reply, 0));
      yield* mediaTypeOf(reply) === EVENT_STREAM
        ? readStreamedAnswer(id, reply)
        : readJsonAnswer(id, reply);
    },
    Effect.scoped,
    Effect.tapError((error) => Effect.sync(() => noteOutage(error))),
  );

  const listen = Effect.gen(function* () {
    const bookmark: Bookmark = {};
    // Or the message that is too large would come again.
    const skipAhead = (): void => void (bookmark.lastEventId = undefined);
    let hasOpened = false;
    let pauseMs = SHORTEST_PAUSE_MS;
    while (true) {
      const startedMs = yield* Clock.currentTimeMillis;
      const outcome = yield* endpoint.openStream(bookmark.lastEventId).pipe(
        Effect.flatMap((reply) => {
          hasOpened = true;
          return readEvents(reply, bookmark, skipAhead);
        }),
        Effect.scoped,
        Effect.result,
      );
      if (Result.isFailure(outcome)) {
        // Servers that have no such stream say so in every way.
        if (!hasOpened) return;
        noteOutage(outcome.failure);
        if (endsSession(outcome.failure)) return conversation.retire(outcome.failure.reason);
      }
      const hasLasted = (yield* Clock.currentTimeMillis) - startedMs > LONGEST_PAUSE_MS;
      pauseMs = hasLasted ? SHORTEST_PAUSE_MS : Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
      yield* Effect.sleep(Math.max(bookmark.retryMs ?? 0, pauseMs));
    }
  });

  return { send, listen };
};
