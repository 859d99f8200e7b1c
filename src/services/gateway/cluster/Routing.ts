import type { IncomingHttpHeaders } from "node:http";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { InFlight } from "../../../internal/Collections.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { limitPassed } from "../../../protocol/Errors.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { MODERN_REVISION } from "../../../protocol/Mcp.ts";
import { REVISION_HEADER, SESSION_HEADER } from "../../../protocol/McpHeaders.ts";
import { reject, type Rejection } from "../http/Authentication.ts";
import type { HttpServer } from "../http/HttpServer.ts";
import { closing, goesById, noSuchSession, type TokenHolder } from "../http/McpRoute.ts";
import { type RawRequest, readChunks, requestOf } from "../http/RequestBody.ts";
import type { Directory } from "./Directory.ts";
import type { Answer } from "./Exchanges.ts";
import { type Forwarding, requestIn } from "./Forwarding.ts";
import type { Leases } from "./Leases.ts";
import { MISDIRECTED } from "./Messages.ts";
import { rateLimit } from "./RateLimit.ts";

/** How many nodes may hand one request back. */
const MOST_TRIES = 4;

interface Options {
  readonly self: string;
  readonly server: HttpServer;
  readonly leases: Leases;
  readonly directory: Directory;
  readonly forwarding: Forwarding;
  readonly hasRoom: () => boolean;
}

/** How a request names its session: by an id, which begins with its node's, or by a name. With neither it begins one. */
const sessionOf = (
  headers: IncomingHttpHeaders,
  token: TokenHolder,
): { readonly id?: string; readonly name?: string } => {
  const [id, name, isModern] = [
    headers[SESSION_HEADER],
    headers["belay-session"],
    headers[REVISION_HEADER] === MODERN_REVISION,
  ];
  if (id !== undefined && goesById(headers, isModern)) return { id: String(id) };
  return name === undefined && !isModern
    ? {}
    : { name: sha256(JSON.stringify([token.sha256, name])) };
};

const misdirected = (): Rejection => reject(MISDIRECTED, "Another node has this session.");

const cutOff = (which: string): Rejection =>
  reject(503, `The node that ${which} is cut off from its cluster. Nothing was sent.`);

/** Takes each request to its session's node, and each new session to a node that has room. */
export const make = Effect.fnUntraced(function* ({
  self,
  server,
  leases,
  directory,
  forwarding,
  hasRoom,
}: Options) {
  const limits = yield* Limits;
  const clock = yield* Clock.Clock;
  const allows = rateLimit(limits.tokenRequestsPerSecond, () => clock.currentTimeMillisUnsafe());
  /** The names of the requests that are being read, each of which may begin its session. */
  const arriving = new InFlight<object, string>();

  const answerHere: Answer = Effect.fnUntraced(function* (request, response, token) {
    const { id, name } = sessionOf(request.headers, token);
    // Its successor may have only just joined.
    if (server.isDraining() && leases.hasDatabase()) yield* Effect.ignore(leases.relist);
    if (name !== undefined) directory.doubt(name);
    const home = name === undefined || leases.hasLeft() ? undefined : yield* directory.homeOf(name);
    if (leases.hasLeft()) return yield* id === undefined ? misdirected() : noSuchSession();
    if (!leases.isServing()) return yield* cutOff("holds this session");
    if (home !== undefined && (home.node !== self || directory.isRenounced(home)))
      return yield* misdirected();
    if (id === undefined && !hasRoom() && directory.hasRoomElsewhere()) {
      if (name === undefined || home === undefined) return yield* misdirected();
      const state = server.stateOf(token, request.headers["belay-session"]);
      if (state !== "live" && ![...arriving].some(([, other]) => other === name)) {
        directory.renounce(name, home, state === "expired");
        leases.noteFull(self);
        yield* directory.homeOf(name);
        return yield* misdirected();
      }
    }
    if (name !== undefined) arriving.set(request, name);
    yield* Effect.ensuring(
      server.answerHere(request, response, token, {
        idPrefix: `${self}.`,
        move: home?.hasMoved === true ? home.claim : undefined,
      }),
      Effect.sync(() => arriving.take(request)),
    );
  });

  const readBody = (request: RawRequest): Effect.Effect<Buffer, Rejection> => {
    const chunks: Array<Buffer> = [];
    return Effect.map(
      readChunks(request, limits, (chunk) => chunks.push(chunk)),
      () => Buffer.concat(chunks),
    );
  };

  const route: Answer = Effect.fnUntraced(function* (request, response, token) {
    if (!allows(token.sha256))
      return yield* reject(429, limitPassed("tokenRequestsPerSecond", limits).message, {
        "retry-after": "1",
      });
    const { method } = request;
    let { headers } = request;
    let body: Buffer | undefined;
    // A handshake with the name that belay printed begins a session of its own, which may be anywhere.
    if (
      headers[SESSION_HEADER] === undefined &&
      "belay-session" in headers &&
      goesById(headers, headers[REVISION_HEADER] === MODERN_REVISION)
    ) {
      body = yield* readBody(request);
      const { "belay-session": _name, ...unnamed } = headers;
      if (requestIn(body)?.method === "initialize") headers = unnamed;
    }
    const { id, name } = sessionOf(headers, token);

    const answerAt = Effect.fnUntraced(function* (node: string) {
      // A handshake may bear the id of a session that is gone.
      if (node === self || (id !== undefined && !(yield* directory.isMember(node))))
        return yield* answerHere(
          body ? requestOf({ method, headers }, [body]) : request,
          response,
          token,
        );
      // It would not have heard of a token's revocation.
      if (!leases.isServing() && !leases.hasLeft()) return yield* cutOff("took this request");
      if (leases.isUnreachable(node))
        return yield* reject(
          503,
          "The node that holds this session does not answer. Nothing was sent.",
        );
      body ??= yield* readBody(request);
      // The calls in flight may still need their clients' answers and cancellations.
      if (server.isDraining() && (method !== "POST" || requestIn(body) !== undefined))
        return yield* closing();
      yield* forwarding.forward(node, name ?? id ?? "", { token, method, headers, body }, response);
    });

    for (let tries = 0; tries < MOST_TRIES && !leases.hasLeft(); tries++) {
      const node =
        name === undefined
          ? (id?.split(".")[0] ?? directory.roomiest())
          : (yield* directory.homeOf(name)).node;
      const isTaken = yield* Effect.catchIf(
        Effect.as(answerAt(node), true),
        ({ status }: Rejection) => status === MISDIRECTED,
        () => Effect.succeed(false),
      );
      if (isTaken) return;
      leases.noteFull(node);
      if (name !== undefined) directory.doubt(name);
    }
    return yield* leases.hasLeft()
      ? closing()
      : reject(503, "No node takes this session now. Nothing was sent.");
  });

  return { answerHere, route };
});
