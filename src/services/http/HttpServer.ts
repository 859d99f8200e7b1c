import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as Cause from "effect/Cause";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { HOST_PATH } from "../../protocol/lending/Dialect.ts";
import { asJson } from "../../protocol/Link.ts";
import { describeCause } from "../../protocol/Wording.ts";
import type { Host } from "../lend/host/Host.ts";
import { SIGN_IN_PATH } from "../lend/HostRecord.ts";
import type { Runtime } from "../runtime/Runtime.ts";
import type { ServedView } from "../runtime/View.ts";
import { authenticate, checkSender, reject } from "./Guard.ts";
import * as HttpSessions from "./HttpSessions.ts";
import { lenderDoor, pathOf, Request } from "./LenderDoor.ts";
import { answerMcp } from "./McpRoute.ts";
import { sendJson } from "./Outlet.ts";
import { SignInRoute } from "./SignInRoute.ts";
import type { Tokens } from "./Tokens.ts";

// Longer than clients keep an idle connection, so that none is closed under a request.
const KEEP_ALIVE_MS = 75_000;

export class ListenFailed extends Data.TaggedError("ListenFailed")<{ readonly reason: string }> {}

export interface Options {
  readonly view: ServedView;
  readonly cwd: string;
  readonly host: string;
  readonly port: number;
  /** Names, besides localhost, by which clients may ask for it. */
  readonly allowedHosts: ReadonlyArray<string>;
  readonly tokens: Tokens;
  /** Takes lenders, and lets the commands that use this state folder sign in through them. */
  readonly lending?: { readonly host: Host; readonly stateFolder: string };
}

export interface HttpServer {
  readonly address: AddressInfo;
  /** Takes no more requests, gives the calls in flight a while, and then ends every session. */
  readonly drain: Effect.Effect<void>;
}

export const listen = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<HttpServer, ListenFailed, Runtime | Scope.Scope> {
  const timing = yield* Timing;
  const sessions = yield* HttpSessions.make(options.view, options.cwd);
  const run = yield* FiberSet.makeRuntime();
  const allowedHosts = [options.host, ...options.allowedHosts].map((name) => name.toLowerCase());
  const { lending } = options;
  const signIn = lending && new SignInRoute(lending.host, lending.stateFolder);
  let isDraining = false;

  const route = Effect.fnUntraced(function* (request: IncomingMessage, response: ServerResponse) {
    const stranger = checkSender(request.headers, allowedHosts);
    if (stranger !== undefined) return yield* stranger;
    const path = pathOf(request);
    if (path === "/health")
      return sendJson(response, isDraining ? 503 : 200, { status: isDraining ? "draining" : "ok" });
    if (signIn && path === SIGN_IN_PATH) return yield* signIn.answer(request, response);
    if (lending && path === HOST_PATH)
      return yield* reject(426, "Lenders connect here by WebSocket.", { upgrade: "websocket" });
    if (path !== "/mcp") return yield* reject(404, "MCP is served at /mcp.");
    const token = yield* Effect.fromResult(authenticate(request.headers, options.tokens, "client"));
    yield* answerMcp(request, response, {
      token,
      sessions,
      view: options.view,
      isDraining: () => isDraining,
    });
  });

  const answer = (request: IncomingMessage, response: ServerResponse): void => {
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    const answered = Effect.catchCause(route(request, response), (cause) =>
      Effect.sync(() => {
        const {
          status,
          id = null,
          error,
          headers,
        } = Option.getOrElse(Cause.findErrorOption(cause), () =>
          reject(500, describeCause(Cause.squash(cause))),
        );
        if (response.headersSent) response.destroy();
        else sendJson(response, status, { jsonrpc: "2.0", id, error: asJson(error) }, headers);
      }),
    );
    run(answered);
  };

  const admitLender =
    lending &&
    lenderDoor(lending.host, options.tokens, ({ headers }) =>
      isDraining ? reject(503, "belay is closing.") : checkSender(headers, allowedHosts),
    );

  const server = yield* Effect.acquireRelease(
    Effect.callback<Server, ListenFailed>((resume) => {
      const created = createServer(
        { keepAlive: true, keepAliveTimeout: KEEP_ALIVE_MS, IncomingMessage: Request },
        answer,
      );
      if (admitLender) created.on("upgrade", admitLender);
      created.on("error", (error) =>
        resume(Effect.fail(new ListenFailed({ reason: error.message }))),
      );
      created.listen(options.port, options.host, () => resume(Effect.succeed(created)));
    }),
    (created) => Effect.sync(() => created.close().closeAllConnections()),
  );

  const address = server.address() as AddressInfo;
  if (signIn) yield* signIn.publish(address);

  const drain = Effect.gen(function* () {
    isDraining = true;
    const quiet = Effect.gen(function* () {
      while (sessions.hasCalls()) yield* Effect.sleep(timing.exitGrace);
    });
    yield* Effect.timeoutOption(quiet, timing.httpDrain);
    yield* sessions.endAll;
    // Closing waits for the last answers to be read.
    yield* Effect.timeoutOption(
      Effect.callback<void>((resume) => void server.close(() => resume(Effect.void))),
      timing.exitGrace,
    );
  });

  return { address, drain };
});
