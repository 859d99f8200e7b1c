import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { type ClientContext, COMMAND_SESSION } from "../../../protocol/Daemon.ts";
import type { ReleaseFailed } from "../../../protocol/Errors.ts";
import { Continuity } from "../../runtime/Continuity.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import type { Lease } from "../../runtime/SessionLeases.ts";
import type { SessionNotes } from "./SessionNotes.ts";

const KEPT_VIEWS = 16;

export interface LeaseHolder extends Pick<ClientContext, "cwd" | "place" | "edition" | "variant"> {
  readonly session: string;
  /** How long the session outlives its last connection. */
  readonly lease: Duration.Duration;
  /** Whether the client's last daemon has ended. The client then reports the lost state itself. */
  readonly isRejoining?: boolean;
  /** Opens its configuration anew if that has been edited, as its next connection would. */
  readonly renew?: Effect.Effect<void>;
}

export interface Attached<A> {
  readonly view: A;
  readonly continuity: Continuity;
  /** Ends when the session is next released. */
  readonly released: Effect.Effect<void>;
}

export interface KeptSessions {
  /**
   * Counts a connection until the scope closes. What `open` opens stays open for the session's next
   * connection, so that servers run on from one command to the next.
   */
  readonly attach: <A, R>(
    holder: LeaseHolder,
    open: Effect.Effect<A, never, Scope.Scope | R>,
  ) => Effect.Effect<Attached<A>, never, Scope.Scope | R>;
  /** Closes what earlier connections left open for a place whose files have been edited. */
  readonly noteEdit: (holder: LeaseHolder) => Effect.Effect<void>;
  /** Brings what commands have left open up to date with their files. */
  readonly renew: Effect.Effect<void>;
  readonly release: (session: string) => Effect.Effect<void, ReleaseFailed>;
}

interface Held {
  readonly continuity: Continuity;
  readonly isReleased: Latch.Latch;
  readonly lease: Lease;
  expiry?: Fiber.Fiber<unknown> | undefined;
  /** Left open by connections that have ended, oldest first. */
  readonly kept: Map<Scope.Closeable, LeaseHolder>;
}

/** What the daemon keeps for each session from one connection to the next: its views, and its record of state. */
export const make = Effect.fnUntraced(function* (
  notes?: SessionNotes,
): Effect.fn.Return<KeptSessions, never, Runtime | Scope.Scope> {
  const runtime = yield* Runtime;
  const clock = yield* Clock.Clock;
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  const sessions = new Map<string, Held>();
  notes?.sweep(clock.currentTimeMillisUnsafe());

  const takeNote = (session: string): void => {
    const held = sessions.get(session);
    if (held !== undefined && !Duration.isZero(held.lease.duration))
      notes?.write(session, held.continuity.sources, held.lease.expiresAtMs ?? null);
  };

  const begin = ({ session, cwd, lease, isRejoining }: LeaseHolder): Held => ({
    continuity: new Continuity({
      lost: isRejoining === true ? [] : notes?.read(session, clock.currentTimeMillisUnsafe()),
      onNewSource: () => takeNote(session),
      mayMove: session === COMMAND_SESSION,
    }),
    isReleased: Latch.makeUnsafe(false),
    lease: runtime.leases.begin(session, cwd, lease),
    kept: new Map(),
  });

  const closeAll = (scopes: ReadonlyArray<Scope.Closeable>): Effect.Effect<void> =>
    Effect.forEach(scopes, (each) => Scope.close(each, Exit.void), {
      concurrency: "unbounded",
      discard: true,
    });

  const release: KeptSessions["release"] = (session) =>
    Effect.suspend(() => {
      const held = sessions.get(session);
      const kept = [...(held?.kept.keys() ?? [])];
      held?.kept.clear();
      held?.isReleased.openUnsafe();
      if (held?.lease.connections === 0) {
        runtime.leases.end(session);
        held.expiry?.interruptUnsafe();
        sessions.delete(session);
        notes?.remove(session);
      }
      return Effect.ensuring(runtime.releaseSession(session), closeAll(kept));
    }).pipe(Effect.uninterruptible);

  const drop = (
    held: Held,
    isOutdated: (kept: LeaseHolder, index: number) => boolean,
  ): Effect.Effect<void> =>
    Effect.suspend(() => {
      const outdated = [...held.kept]
        .filter(([, holder], index) => isOutdated(holder, index))
        .map(([view]) => view);
      for (const view of outdated) held.kept.delete(view);
      return Effect.uninterruptible(closeAll(outdated));
    });

  const expire = Effect.fnUntraced(function* (session: string, held: Held) {
    while (held.lease.leftMs !== 0) yield* held.lease.expired;
    held.expiry = undefined;
    yield* Effect.catch(release(session), ({ message }) => Effect.logWarning(message));
  });

  const detach = Effect.fnUntraced(function* (
    holder: LeaseHolder,
    held: Held,
    opened: Scope.Closeable,
    disconnect: () => void,
  ) {
    const { session, place, variant } = holder;
    held.kept.set(opened, holder);
    disconnect();
    takeNote(session);
    held.expiry ??= yield* Effect.forkIn(expire(session, held), scope);
    yield* drop(
      held,
      (kept) =>
        kept !== holder &&
        kept.place === place &&
        kept.variant === variant &&
        held.kept.has(opened),
    );
    yield* drop(held, (_kept, index) => index < held.kept.size - KEPT_VIEWS);
  });

  const attach: KeptSessions["attach"] = (holder, open) =>
    Effect.flatMap(
      Effect.acquireRelease(
        Effect.sync(() => {
          const { session, cwd, lease } = holder;
          const held = sessions.get(session) ?? begin(holder);
          held.isReleased.closeUnsafe();
          Object.assign(held.lease, { cwd, duration: Duration.max(held.lease.duration, lease) });
          const disconnect = held.lease.connect();
          sessions.set(session, held);
          takeNote(session);
          return { held, disconnect, opened: Scope.forkUnsafe(scope) };
        }),
        ({ held, opened, disconnect }) => detach(holder, held, opened, disconnect),
      ),
      // What an edit has changed is stopped before its successor can be started.
      ({ held, opened }) =>
        Effect.flatMap(Scope.provide(open, opened), (view) =>
          Effect.as(
            drop(
              held,
              ({ place, edition }) => place === holder.place && edition !== holder.edition,
            ),
            { view, continuity: held.continuity, released: held.isReleased.await },
          ),
        ),
    );

  return {
    attach,
    noteEdit: ({ session, place }) =>
      Effect.suspend(() => {
        const held = sessions.get(session);
        return held ? drop(held, (kept) => kept.place === place) : Effect.void;
      }),
    renew: Effect.suspend(() =>
      Effect.forEach(
        [...sessions.values()].flatMap(({ kept }) => [...kept.values()]),
        ({ renew = Effect.void }) => renew,
        { discard: true },
      ),
    ).pipe(Semaphore.makeUnsafe(1).withPermits(1)),
    release,
  };
});
