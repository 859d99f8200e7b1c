import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { Timing } from "../../actor/Timing.ts";
import {
  type FreeFailure,
  type LimitExceeded,
  limitPassed,
  RuntimeClosed,
} from "../../protocol/Errors.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import { Call } from "./Call.ts";
import type { Events } from "./Events.ts";
import * as Session from "./Session.ts";
import type { SessionScope } from "./SessionScope.ts";
import type { StopReason } from "./SessionState.ts";

export interface Sessions {
  /** Admits a call. Run it uninterruptibly, and leave the slot whatever happens. */
  readonly admit: (
    id: string,
    call: Call,
    limits: LimitValues,
  ) => Effect.Effect<Session.CallSlot, RuntimeClosed | LimitExceeded>;
  /** The session's current scope, for work other than calls. The session then lasts until it is released. */
  readonly occupy: (
    id: string,
    limits: LimitValues,
  ) => Effect.Effect<SessionScope, RuntimeClosed | LimitExceeded>;
  readonly stop: (id: string, by: StopReason) => Effect.Effect<ReadonlyArray<FreeFailure>>;
  readonly ids: () => ReadonlyArray<string>;
  readonly callCount: (id: string) => number;
  /** From now on no call is admitted, and no admitted call is dispatched. */
  readonly stopAdmitting: () => void;
  readonly releaseAll: Effect.Effect<ReadonlyArray<FreeFailure>>;
}

export const make = Effect.fnUntraced(function* (events: Events): Effect.fn.Return<Sessions> {
  const timing = yield* Timing;
  const context = yield* Effect.context<never>();
  const sessions = new Map<string, Session.Session>();
  const closing = Latch.makeUnsafe(false);
  const noCalls = Latch.makeUnsafe(true);
  let callsInFlight = 0;

  // Closing also shortens the wait of a release that began before it.
  const patience = closing.await.pipe(
    Effect.andThen(Effect.sleep(timing.finalize)),
    Effect.timeoutOption(timing.release),
    Effect.asVoid,
  );

  const open = (id: string): Effect.Effect<Session.Session> => {
    const onBlank = (): void => {
      sessions.get(id)?.retire();
      sessions.delete(id);
    };
    // It outlives the call that opens it, so it must not keep that caller's context.
    return Effect.setContext(Session.make({ id, events, patience, onBlank }), context);
  };

  const refusal = (
    session: Session.Session | undefined,
    limits: LimitValues,
  ): RuntimeClosed | LimitExceeded | undefined => {
    if (closing.isOpen()) return new RuntimeClosed();
    if (callsInFlight >= limits.callsInFlight) return limitPassed("callsInFlight", limits);
    if (session === undefined)
      return sessions.size >= limits.sessions ? limitPassed("sessions", limits) : undefined;
    return session.callCount() >= limits.callsPerSession
      ? limitPassed("callsPerSession", limits)
      : undefined;
  };

  const countOut = Effect.sync(() => {
    if (--callsInFlight === 0) noCalls.openUnsafe();
  });

  const admit = Effect.fnUntraced(function* (id: string, call: Call, limits: LimitValues) {
    const session = sessions.get(id) ?? (yield* open(id));
    // Another call may have opened it meanwhile. From here to the slot, nothing yields.
    const known = sessions.get(id);
    const refused = refusal(known, limits);
    if (known !== session && (known !== undefined || refused !== undefined)) session.retire();
    if (refused !== undefined) return yield* refused;
    if (known === undefined) sessions.set(id, session);
    callsInFlight++;
    noCalls.closeUnsafe();
    const { ready, leave } = yield* (known ?? session).slot(call);
    return { ready, leave: Effect.andThen(leave, countOut) };
  });

  const stop: Sessions["stop"] = (id, by) =>
    Effect.uninterruptible(Effect.suspend(() => sessions.get(id)?.stop(by) ?? Effect.succeed([])));

  return {
    admit,
    occupy: (id, limits) =>
      Effect.acquireUseRelease(
        admit(id, new Call(), { ...limits, callsPerSession: Infinity, callsInFlight: Infinity }),
        ({ ready }) =>
          Effect.tap(ready, (sessionScope) => Effect.sync(() => (sessionScope.isOccupied = true))),
        ({ leave }) => leave,
      ),
    stop,
    ids: () => [...sessions.keys()],
    callCount: (id) => sessions.get(id)?.callCount() ?? 0,
    stopAdmitting: () => {
      closing.openUnsafe();
      for (const session of sessions.values()) session.interruptCalls("close");
    },
    releaseAll: Effect.gen(function* () {
      const ids = [...sessions.keys()];
      const failures = yield* Effect.forEach(ids, (id) => stop(id, "close"), {
        concurrency: "unbounded",
      });
      yield* noCalls.await;
      return failures.flat();
    }),
  };
});
