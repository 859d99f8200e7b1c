import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Channel, Conversation } from "./Conversation.ts";
import type { Endpoint, EndpointError } from "./Endpoint.ts";
import { type Bookmark, EventStream } from "./EventStream.ts";
import { readBody, readWhole, Unreachable } from "./Http.ts";

/** The transport of revision 2024-11-05: one stream carries every answer, and is the session. */
export const open = Effect.fnUntraced(function* (
  url: URL,
  endpoint: Endpoint,
  conversation: Conversation,
  maxBytes: number,
): Effect.fn.Return<Channel, EndpointError, Scope.Scope> {
  const stream = yield* endpoint.openStream();
  const named = Deferred.makeUnsafe<string, Unreachable>();
  const bookmark: Bookmark = {};
  const events = new EventStream(
    maxBytes,
    {
      onFrame: (frame) => conversation.hear(frame),
      onEndpoint: (location) => Deferred.doneUnsafe(named, Effect.succeed(location)),
    },
    bookmark,
  );
  const reading = readBody(stream, (chunk) => {
    events.push(chunk);
    return "more";
  });
  yield* Effect.forkScoped(
    Effect.map(Effect.ignore(reading), () => {
      const reason = `it ended its event stream${endpoint.quoting(bookmark.lastWords ?? "")}`;
      if (!Deferred.doneUnsafe(named, new Unreachable({ reason }))) conversation.close(reason);
    }),
  );

  const target = URL.parse(yield* Deferred.await(named), url.href);
  if (target?.origin !== url.origin) {
    return yield* new Unreachable({
      reason: `it asks for messages at another origin, ${target?.origin}, where belay sends nothing`,
    });
  }
  return (message) =>
    endpoint.post(message, { url: target }).pipe(
      // The answer comes on the stream, whatever becomes of this reply.
      Effect.flatMap((reply) => Effect.ignore(readWhole(reply, maxBytes))),
      Effect.scoped,
    );
});
