import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import type { StreamLink } from "../../native/StreamLink.ts";
import { type Hello, WARNING } from "../../protocol/Daemon.ts";
import { LimitExceeded } from "../../protocol/Errors.ts";
import { DEFAULT_LIMITS, Limits } from "../../protocol/Limits.ts";
import { loadConfig } from "../config/Config.ts";
import { openConfigured } from "../configured/ConfiguredView.ts";
import { openLive } from "../configured/LiveView.ts";
import * as Gateway from "../gateway/Gateway.ts";
import { Runtime } from "../runtime/Runtime.ts";
import type { Leases } from "./Leases.ts";
import { serveCommand } from "./RemoteView.ts";

/** Serves a client that has come to use tools, with its own configuration, folder and environment. */
export const serveVisitor = Effect.fnUntraced(function* (
  link: StreamLink,
  hello: Extract<Hello, { readonly session: string }>,
  leases: Leases,
) {
  const runtime = yield* Runtime;
  const timing = yield* Timing;
  const { session: sessionId } = hello;
  const sources = { named: undefined, ...hello.sources };
  const { cwd } = sources;
  const loaded = loadConfig(sources);
  if (Result.isFailure(loaded)) return link.write({ refusal: loaded.failure.message });
  const config = loaded.success;
  const limits = { ...DEFAULT_LIMITS, ...config.limits };
  if (!leases.has(sessionId) && leases.count() >= limits.sessions) {
    const full = new LimitExceeded({
      limit: "sessions",
      maximum: limits.sessions,
      delivery: "not-sent",
    });
    return link.write({ refusal: full.message });
  }

  const lease =
    hello.intent === "command" ? timing.commandLease : hello.isNamed ? timing.lease : Duration.zero;
  const kept = yield* leases.attach({
    session: sessionId,
    cwd,
    lease,
    place: JSON.stringify([hello.intent, config.path, cwd]),
  });
  link.write({});
  if (hello.intent === "command") {
    const view = yield* Scope.provide(openConfigured(config, sources), kept);
    return yield* serveCommand(link, view, { sessionId, cwd });
  }

  const warn = (message: string): void => {
    if (!link.isCongested()) link.write({ jsonrpc: "2.0", method: WARNING, params: { message } });
  };
  const view = yield* Scope.provide(openLive(config, sources, warn), kept);
  // A named session may have other connections, whose calls are none of this one's business.
  const abort = hello.isNamed ? Effect.void : runtime.abortSession(sessionId);
  yield* Gateway.serve(link, { view, sessionId, cwd, abort, isResumed: hello.isResumed }).pipe(
    Effect.provideService(Limits, limits),
  );
}, Effect.scoped);
