import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import * as Deadlines from "../../../actor/Deadlines.ts";
import { keepNewest } from "../../../internal/Collections.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { DEFAULT_NAME } from "../../access/Tokens.ts";
import { Continuity, EVERYTHING } from "../../runtime/Continuity.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import type { ServedView } from "../../runtime/View.ts";
import * as RevisionRouter from "../RevisionRouter.ts";
import { TaskRecords } from "../TaskRecords.ts";
import { GatewayTiming } from "../Timing.ts";
import { HttpTransport } from "./HttpTransport.ts";

interface HttpSession {
  readonly transport: HttpTransport;
  /** Returns when the session has been released. */
  readonly end: Effect.Effect<void>;
}

export interface HttpSessions {
  readonly get: (key: string) => HttpSession | undefined;
  /** The session with this key, begun if there is none. After each `move` it is told once that its state is gone. */
  readonly open: (
    key: string,
    tokenName: string,
    view: ServedView,
    move?: string,
  ) => Effect.Effect<HttpSession>;
  readonly count: () => number;
  /** The keys of those that have lost state by expiring, and have not come back. */
  readonly expired: () => Iterable<string>;
  readonly hasCalls: () => boolean;
  readonly endAll: Effect.Effect<void>;
}

/** Sessions that have no connection of their own, and so end when they are told to or left idle. */
export const make = Effect.fnUntraced(function* (
  cwd: string,
  stateFolder?: string,
): Effect.fn.Return<HttpSessions, never, Runtime | Scope.Scope> {
  const runtime = yield* Runtime;
  const timing = yield* GatewayTiming;
  const deadlines = yield* Deadlines.scoped;
  const resumption = {
    deadlines,
    primingMs: Duration.toMillis(timing.priming),
    resumptionMs: Duration.toMillis(timing.resumption),
  };
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  const sessions = new Map<string, HttpSession & { readonly sessionId: string }>();
  const limits = yield* Limits;
  /** The state records of expired sessions. A client that only names its session cannot tell that it has ended. */
  const expired = new Map<string, Continuity>();

  /** The keys of sessions, each with a move that it has been told of. */
  const moved = new Set<string>();

  const keepAlive = Effect.sync(() => sessions.forEach(({ transport }) => transport.keepAlive()));
  yield* Effect.forkScoped(Effect.forever(Effect.delay(keepAlive, timing.keepAlive)));

  const open: HttpSessions["open"] = (key, tokenName, view, move) =>
    Effect.suspend(() => {
      const known = sessions.get(key);
      if (known !== undefined) return Effect.succeed(known);
      // Handlers and events get this name. The key is a secret, as it lets its holder into the session.
      const sessionId = runtime.leases.newId(
        tokenName === DEFAULT_NAME ? "http-" : `http-${tokenName}-`,
      );
      const lease = runtime.leases.begin(sessionId, cwd, timing.lease);
      const transport = new HttpTransport(lease, resumption);
      const ending = Latch.makeUnsafe(false);
      const released = Latch.makeUnsafe(false);
      const session = { transport, sessionId, end: Effect.andThen(ending.open, released.await) };
      sessions.set(key, session);

      const hasMoved = move !== undefined && !moved.has(key + move);
      const continuity = hasMoved
        ? new Continuity({ lost: [EVERYTHING] })
        : (expired.get(key) ?? new Continuity());
      if (move !== undefined) keepNewest(moved.add(key + move), limits.sessions);
      expired.delete(key);
      const expire = Effect.map(lease.expired, () => {
        if (!continuity.isEmpty) keepNewest(expired.set(key, continuity), limits.sessions);
      });
      const until = Effect.map(Effect.raceFirst(ending.await, expire), () => {
        sessions.delete(key);
        runtime.leases.end(sessionId);
      });
      const life = RevisionRouter.serve(transport, {
        view,
        sessionId,
        cwd,
        until,
        continuity,
        keepAlive: () => lease.connect(),
        taskRecords: stateFolder === undefined ? undefined : new TaskRecords(stateFolder, key),
        onOpen: (clientName) => (lease.clientName = clientName),
        abort: runtime.abortSession(sessionId),
      }).pipe(
        Effect.ensuring(Effect.sync(() => transport.close())),
        Effect.andThen(
          Effect.catch(runtime.releaseSession(sessionId), ({ message }) =>
            Effect.logWarning(message),
          ),
        ),
        Effect.ensuring(released.open),
      );
      return Effect.as(Effect.forkIn(life, scope, { startImmediately: true }), session);
    });

  return {
    open,
    get: (key) => sessions.get(key),
    count: () => sessions.size,
    expired: () => expired.keys(),
    hasCalls: () =>
      [...sessions.values()].some(({ sessionId }) => runtime.callCount(sessionId) > 0),
    endAll: Effect.suspend(() =>
      Effect.forEach([...sessions.values()], ({ end }) => end, {
        concurrency: "unbounded",
        discard: true,
      }),
    ),
  };
});
