import type * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type { SessionReport } from "../../protocol/Reports.ts";
import type { Sessions } from "./Sessions.ts";

/** Keeps a session alive while it has a connection, and for a while after the last. */
export class Lease {
  cwd: string;
  /** How long the session outlives its last connection. */
  duration: Duration.Duration;
  clientName: () => string | undefined = () => undefined;
  connections = 0;
  /** Undefined while there is a connection. */
  expiresAtMs: number | undefined;
  readonly #clock: Clock.Clock;
  readonly #isUnused = Latch.makeUnsafe(true);

  constructor(clock: Clock.Clock, cwd: string, duration: Duration.Duration) {
    [this.#clock, this.cwd, this.duration] = [clock, cwd, duration];
    this.#disconnected();
  }

  /** Counts a connection, and returns the function to call when it closes. It costs no timer. */
  connect(): () => void {
    this.connections++;
    this.expiresAtMs = undefined;
    this.#isUnused.closeUnsafe();
    return () => {
      if (--this.connections === 0) this.#disconnected();
    };
  }

  get leftMs(): number | null {
    const { expiresAtMs } = this;
    return expiresAtMs === undefined
      ? null
      : Math.max(0, expiresAtMs - this.#clock.currentTimeMillisUnsafe());
  }

  /** Completes when the session has had no connection for the whole duration. */
  readonly expired: Effect.Effect<void> = Effect.gen({ self: this }, function* () {
    for (let ms = this.leftMs; ms !== 0; ms = this.leftMs)
      yield* ms === null ? this.#isUnused.await : this.#clock.sleep(Duration.millis(ms));
  });

  #disconnected(): void {
    this.expiresAtMs = this.#clock.currentTimeMillisUnsafe() + Duration.toMillis(this.duration);
    this.#isUnused.openUnsafe();
  }
}

/** The lifetimes of a runtime's sessions, whether their clients come by stdio, HTTP or the daemon's socket. */
export class SessionLeases {
  /** Open while there is no lease. */
  readonly isEmpty = Latch.makeUnsafe(true);
  readonly #leases = new Map<string, Lease>();
  readonly #clock: Clock.Clock;
  readonly #sessions: Sessions;
  #lastNumber = 0;

  constructor(clock: Clock.Clock, sessions: Sessions) {
    [this.#clock, this.#sessions] = [clock, sessions];
  }

  get all(): ReadonlyMap<string, Lease> {
    return this.#leases;
  }

  /** A name that no other gateway of this runtime has made. */
  newId(prefix: string): string {
    return `${prefix}${++this.#lastNumber}`;
  }

  begin(sessionId: string, cwd: string, duration = Duration.infinity): Lease {
    const lease = new Lease(this.#clock, cwd, duration);
    this.#leases.set(sessionId, lease);
    this.isEmpty.closeUnsafe();
    return lease;
  }

  end(sessionId: string): void {
    if (this.#leases.delete(sessionId) && this.#leases.size === 0) this.isEmpty.openUnsafe();
  }

  /** With `ownCwd` it also has the sessions with no lease, which last until an app or a lending host releases them. */
  report(ownCwd?: string): ReadonlyArray<SessionReport> {
    const names = new Set([
      ...this.#leases.keys(),
      ...(ownCwd === undefined ? [] : this.#sessions.ids()),
    ]);
    return Array.from(names, (name) => {
      const lease = this.#leases.get(name);
      const { cwd = ownCwd ?? "", connections = 1, leftMs: releasedInMs = null } = lease ?? {};
      const calls = this.#sessions.callCount(name);
      return { name, client: lease?.clientName(), cwd, connections, calls, releasedInMs };
    });
  }
}
