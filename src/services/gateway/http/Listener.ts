import { createServer, IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { untilListening } from "../../../native/socket/LocalSocket.ts";
import { reachableHost } from "../../../native/socket/WebAddress.ts";
import { HOST_PATH } from "../../integrations/lending/wire/Dialect.ts";
import { checkSender, type Rejection, sendFailure } from "./Authentication.ts";

// Longer than clients keep an idle connection, so that none is closed under a request.
const KEEP_ALIVE_MS = 75_000;

/** Where the nodes of a cluster connect to each other. */
export const NODE_PATH = "/cluster";

export class ListenFailed extends Data.TaggedError("ListenFailed")<{ readonly reason: string }> {}

export interface Place {
  readonly host: string;
  readonly port: number;
  /** Names, besides localhost, by which clients may ask for it. */
  readonly allowedHosts: ReadonlyArray<string>;
}

/** `path` has no query and no last slash, so the root's is empty. */
export type Route = (
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
) => Effect.Effect<void, Rejection>;

const askedToUpgrade = new WeakSet<object>();

/**
 * Once a server listens for upgrades, Node hands it every request that offers one. Some clients
 * offer h2c with each POST, and those have to stay ordinary requests.
 */
class Request extends IncomingMessage {
  get upgrade(): boolean {
    return askedToUpgrade.has(this) && [HOST_PATH, NODE_PATH].includes(pathOf(this));
  }

  set upgrade(isAsked: boolean | null) {
    if (isAsked) askedToUpgrade.add(this);
    else askedToUpgrade.delete(this);
  }
}

export const pathOf = ({ url = "" }: IncomingMessage): string => url.replace(/\/?(\?.*)?$/s, "");

export const senderFault = (request: IncomingMessage, place: Place): Rejection | undefined =>
  checkSender(
    request.headers,
    [place.host, ...place.allowedHosts].map((name) => name.toLowerCase()),
  );

/** The address at which this machine reaches a server. */
export const originOf = (address: AddressInfo): string => {
  const host = reachableHost(address);
  return `http://${host.includes(":") ? `[${host}]` : host}:${address.port}`;
};

/** Answers requests until the scope closes, but none from other sites' pages. */
export const listenAt = Effect.fnUntraced(function* (
  place: Place,
  route: Route,
): Effect.fn.Return<Server, ListenFailed, Scope.Scope> {
  const run = yield* FiberSet.makeRuntime();

  const answer = (request: IncomingMessage, response: ServerResponse): void => {
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    const answered = Effect.suspend(
      () => senderFault(request, place) ?? route(request, response, pathOf(request)),
    );
    run(Effect.catchCause(answered, (cause) => Effect.sync(() => sendFailure(response, cause))));
  };

  const server = createServer(
    { keepAlive: true, keepAliveTimeout: KEEP_ALIVE_MS, IncomingMessage: Request },
    answer,
  );
  yield* Effect.acquireRelease(
    Effect.mapError(
      untilListening(server, () => server.listen(place.port, place.host)),
      ({ message }) => new ListenFailed({ reason: message }),
    ),
    () => Effect.sync(() => server.close().closeAllConnections()),
  );
  return server;
});
