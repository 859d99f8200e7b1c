import type { IncomingMessage } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import type { Duplex } from "node:stream";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Tokens } from "../../access/Tokens.ts";
import type { LendingHost } from "../../integrations/lending/host/LendingHost.ts";
import { SIGN_IN_PATH } from "../../integrations/lending/HostRecord.ts";
import { HOST_PATH } from "../../integrations/lending/wire/Dialect.ts";
import type { ServedView } from "../../runtime/View.ts";
import type { ProfileViews } from "../../views/ProfileViews.ts";
import { GatewayTiming } from "../Timing.ts";
import { authenticate, reject, type Rejection } from "./Authentication.ts";
import type { HttpSessions } from "./HttpSessions.ts";
import { lenderUpgrade, SignInRoute } from "./LenderRoutes.ts";
import {
  listenAt,
  type ListenFailed,
  NODE_PATH,
  pathOf,
  type Place,
  type Route,
  senderFault,
} from "./Listener.ts";
import { answerMcp, type Placed, SessionKeys, type TokenHolder } from "./McpRoute.ts";
import type { RawRequest } from "./RequestBody.ts";
import { type RawResponse, sendJson } from "./SseWriter.ts";

export interface Options extends Place {
  readonly view: ServedView & Partial<Pick<ProfileViews, "ofProfile">>;
  readonly sessions: HttpSessions;
  readonly tokens: Tokens;
  /** Takes lenders, and lets the commands that use this state folder sign in through them. */
  readonly lending?: { readonly host: LendingHost; readonly stateFolder: string };
  /** The handler for all other paths. */
  readonly otherwise?: Route;
  /** For a node of a cluster. Undefined until it has joined. */
  readonly front?: (() => Front | undefined) | undefined;
}

/** Decides which node of a cluster answers a request. */
export interface Front {
  readonly route: (
    request: RawRequest,
    response: RawResponse,
    token: TokenHolder,
  ) => Effect.Effect<void, Rejection>;
  readonly upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) => void;
  readonly isServing: () => boolean;
  /** Whether it is passing calls on to other nodes. */
  readonly hasCalls: () => boolean;
  /** Ends when the other nodes need nothing more of this one, whose sessions have ended. */
  readonly leave: Effect.Effect<void>;
}

export interface HttpServer {
  readonly address: AddressInfo;
  /** Takes no more requests, gives the calls in flight a while, and then ends every session. */
  readonly drain: Effect.Effect<void>;
  readonly isDraining: () => boolean;
  readonly answerHere: (
    request: RawRequest,
    response: RawResponse,
    token: TokenHolder,
    placed?: Placed,
  ) => Effect.Effect<void, Rejection>;
  readonly stateOf: SessionKeys["stateOf"];
}

export const listen = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<HttpServer, ListenFailed, Scope.Scope> {
  const timing = yield* GatewayTiming;
  const { view, sessions, tokens, lending, front } = options;
  const signIn = lending && new SignInRoute(lending.host, lending.stateFolder);
  const keys = new SessionKeys(sessions);
  let isDraining = false;
  let isEnding = false;

  const answerHere: HttpServer["answerHere"] = Effect.fnUntraced(
    function* (request, response, token, placed) {
      const { profile } = token;
      const seen =
        profile === undefined ? view : yield* view.ofProfile?.(profile) ?? Effect.undefined;
      if (seen === undefined)
        return yield* reject(
          403,
          `This token has the profile "${profile}", which the configuration does not have.`,
        );
      yield* answerMcp(request, response, {
        token,
        sessions,
        keys,
        view: seen,
        placed,
        isDraining: () => isDraining,
      });
    },
  );

  const health = (): string =>
    isDraining ? "draining" : front && front()?.isServing() !== true ? "cut-off" : "ok";

  const route: Route = Effect.fnUntraced(function* (request, response, path) {
    if (path === "/health")
      return sendJson(response, health() === "ok" ? 200 : 503, { status: health() });
    if (signIn && path === SIGN_IN_PATH) return yield* signIn.answer(request, response);
    if (lending && path === HOST_PATH)
      return yield* reject(426, "Lenders connect here by WebSocket.", { upgrade: "websocket" });
    if (path !== "/mcp")
      return yield* (
        options.otherwise?.(request, response, path) ?? reject(404, "MCP is served at /mcp.")
      );
    const token = yield* Effect.fromResult(authenticate(request.headers, tokens, "client"));
    if (front === undefined) return yield* answerHere(request, response, token);
    yield* (
      front()?.route(request, response, token) ??
      reject(503, "belay is starting. Nothing was sent.")
    );
  });

  const server = yield* listenAt(options, route);
  if (lending) {
    const admitLender = lenderUpgrade(lending.host, tokens, (request) =>
      isDraining ? reject(503, "belay is closing.") : senderFault(request, options),
    );
    server.on("upgrade", (request, socket: Socket, head) => {
      if (pathOf(request) !== NODE_PATH) return admitLender(request, socket, head);
      const joined = front?.();
      if (joined === undefined) socket.destroy();
      else joined.upgrade(request, socket, head);
    });
  }
  const address = server.address() as AddressInfo;
  if (signIn) yield* signIn.publish(address);

  const drain = Effect.gen(function* () {
    isDraining = true;
    const quiet = Effect.gen(function* () {
      while (sessions.hasCalls() || front?.()?.hasCalls()) yield* Effect.sleep(timing.exitGrace);
    });
    yield* Effect.timeoutOption(quiet, timing.httpDrain);
    isEnding = true;
    yield* sessions.endAll;
    yield* front?.()?.leave ?? Effect.void;
    // Closing waits for the last answers to be read.
    yield* Effect.timeoutOption(
      Effect.callback<void>((resume) => void server.close(() => resume(Effect.void))),
      timing.exitGrace,
    );
  });

  return {
    address,
    drain,
    answerHere,
    // A session that has just been ended must not pass for one that had nothing to lose.
    stateOf: (token, name) => (isEnding ? "live" : keys.stateOf(token, name)),
    isDraining: () => isDraining,
  };
});
