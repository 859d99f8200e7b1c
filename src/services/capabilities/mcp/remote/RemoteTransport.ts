import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as FiberSet from "effect/FiberSet";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../../actor/Timing.ts";
import type { Launch } from "../../../../native/process/Launch.ts";
import { Processes } from "../../../../native/process/Processes.ts";
import type { Secrets } from "../../../../native/process/Tail.ts";
import { isObject, jsonBytes, type JsonObject } from "../../../../protocol/Json.ts";
import { asDouble } from "../../../../protocol/JsonNumber.ts";
import { CANCELLED } from "../../../../protocol/Mcp.ts";
import { DISCOVER, isModernRequest } from "../../../../protocol/Modern.ts";
import type { RemoteAddress } from "../../../../protocol/RemoteAddress.ts";
import { LinkClosed, type Routing, type Transport } from "../../../../protocol/Transport.ts";
import { ClientEnvironment } from "../../../config/ClientEnvironment.ts";
import * as Credentials from "../oauth/Credentials.ts";
import { parseAddress } from "./Address.ts";
import { Conversation, endsSession } from "./Conversation.ts";
import * as Endpoint from "./Endpoint.ts";
import { runHelper } from "./HeadersHelper.ts";
import * as Negotiation from "./Negotiation.ts";

/** Time for a reply to end after its answer, so that its socket can be reused. */
const LINGER = "1 second";
/** While closing: time for the last cancellations, and again for ending the session. */
const FAREWELL = "400 millis";
/** While closing: time for a token refresh to be saved. */
const LAST_REFRESH = "800 millis";
const MAX_NOTICES = 64;

/** Whether an HTTP error carries the server's own JSON-RPC error for this request. */
const isOwnError = (
  { status, body }: Endpoint.Refused,
  { id, method, params }: JsonObject,
): boolean =>
  method !== "initialize" &&
  // A modern server has no session to lose, and answers a method that it lacks with 404.
  (status !== 404 || isModernRequest(method, params)) &&
  status !== 503 &&
  isObject(body) &&
  body.jsonrpc === "2.0" &&
  asDouble(body.id) === id &&
  isObject(body.error);

/**
 * One session with a remote server. The SDK's transports do not serve here: they cannot say which
 * request a broken stream belonged to, nor whether it had gone out.
 */
export const make = Effect.fnUntraced(function* (
  name: string,
  remote: RemoteAddress,
  secrets: Secrets,
  helper?: Launch,
): Effect.fn.Return<
  Transport & { hasSession: () => boolean; isRetired: () => boolean },
  LinkClosed,
  Scope.Scope | Processes
> {
  const timing = yield* Timing;
  const readdress =
    helper &&
    runHelper(helper, secrets).pipe(
      Effect.flatMap((made) =>
        parseAddress({ ...remote, headers: { ...remote.headers, ...made } }, secrets),
      ),
      Effect.provideService(Processes, yield* Processes),
    );
  const orClosed = Effect.mapError(({ reason }: { reason: string }) => new LinkClosed({ reason }));
  const address = yield* orClosed(readdress ?? parseAddress(remote, secrets));
  const credentials = Credentials.make(address, yield* ClientEnvironment);
  const endpoint = yield* orClosed(Endpoint.make(name, address, credentials, readdress));
  const conversation = new Conversation(endpoint);
  const transport = yield* Negotiation.make(
    { url: address.url, type: remote.type },
    endpoint,
    conversation,
  );

  // Notifications, and answers to the server's requests.
  const notices = yield* FiberSet.make<void, never>();
  const startNotice = yield* FiberSet.runtime(notices)();
  let noticeCount = 0;
  const briefly = Effect.timeoutOption(FAREWELL);
  const farewell = Effect.andThen(
    briefly(FiberSet.awaitEmpty(notices)),
    briefly(transport.endSession),
  );
  yield* Effect.addFinalizer(() =>
    Effect.all([farewell, Effect.timeoutOption(credentials.settled, LAST_REFRESH)], {
      concurrency: 2,
    }),
  );

  const requests = yield* FiberMap.make<unknown, void, never>();
  const startRequest = yield* FiberMap.runtime(requests)();
  // Each POST travels alone, so a request could overtake the end of the handshake.
  const initialized = Latch.makeUnsafe(true);
  const room = Latch.makeUnsafe(true);
  let isLegacy = false;

  const retireAfter = (error: Endpoint.EndpointError): void => {
    if (endsSession(error) && transport.hasSession()) conversation.retire(error.reason);
  };

  const ask = (message: JsonObject, routing: Routing | undefined): Effect.Effect<void> => {
    const ended = conversation.expect(message);
    const sent = Effect.andThen(
      initialized.await,
      Effect.suspend(() => transport.send(message, routing)),
    ).pipe(
      Effect.catch((error) =>
        Effect.sync(() => {
          if (error._tag === "Refused" && isOwnError(error, message))
            return conversation.hear({
              _tag: "Message",
              value: error.body,
              bytes: jsonBytes(error.body),
            });
          if (message.method !== DISCOVER) retireAfter(error);
          conversation.fail(message.id, error);
        }),
      ),
    );
    return Effect.raceFirst(sent, Effect.andThen(ended, Effect.sleep(LINGER)));
  };

  const tell = (message: JsonObject): Effect.Effect<void> => {
    if (++noticeCount >= MAX_NOTICES) room.closeUnsafe();
    return transport.send(message).pipe(
      // Whatever is wrong, the next request will meet it too, and has somebody to tell.
      Effect.timeout(timing.probe),
      Effect.ignore,
      Effect.map(() => {
        if (--noticeCount < MAX_NOTICES) room.openUnsafe();
      }),
    );
  };

  const write = (message: JsonObject, routing: Routing | undefined): void => {
    const { id, method, params } = message;
    if (id !== undefined && method !== undefined)
      return void startRequest(id, ask(message, routing));
    if (method === "notifications/initialized") {
      isLegacy = true;
      initialized.closeUnsafe();
      startNotice(Effect.andThen(tell(message), Effect.asVoid(initialized.open)));
      return void startRequest("listen", Effect.andThen(initialized.await, transport.listen));
    }
    // To a modern server, dropping a request is what cancels it.
    if (isLegacy || method === undefined) startNotice(tell(message));
    if (method === CANCELLED && isObject(params)) {
      // Takes the request's place, so that one that has not gone out never will.
      startRequest(params.requestId, Effect.void);
      conversation.forget(params.requestId);
    }
  };

  return {
    read: conversation.read,
    hasSession: transport.hasSession,
    isRetired: () => conversation.isRetired,
    write: (message, routing) => write(message as JsonObject, routing),
    isCongested: () => {
      // A call asks this before it is sent, and so can still be given a new session.
      if (transport.hasSession() && conversation.isIdle && endpoint.isSignedInAnew())
        conversation.retire(Endpoint.SIGNED_IN_ANEW);
      return conversation.isRetired || !room.isOpen();
    },
    drained: Effect.suspend(() => (conversation.isRetired ? Effect.never : room.await)),
  };
});
