import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import * as Deadlines from "../../actor/Deadlines.ts";
import { Timing } from "../../actor/Timing.ts";

import { Processes } from "../../native/process/Processes.ts";
import { type FreeFailure, InvalidDefinition, ReleaseFailed } from "../../protocol/Errors.ts";
import * as Approvals from "./Approvals.ts";
import type { ObservedView, ObserverSource } from "./CallObserver.ts";
import * as CallPipeline from "./CallPipeline.ts";
import type { Capability, Status } from "./Capability.ts";
import * as Catalog from "./Catalog.ts";
import type { CapabilityInfo } from "./CatalogEntry.ts";
import { type BelayEvent, Events } from "./Events.ts";
import { type ManagedProcess, ProcessPool } from "./ManagedProcess.ts";
import { compilePolicy, faultOfRule, type Policies } from "./Policy.ts";
import { SessionLeases } from "./SessionLeases.ts";
import * as Sessions from "./Sessions.ts";
import type { Presentation } from "./ToolMode.ts";
import * as View from "./View.ts";

export interface ViewOptions<R> {
  readonly capabilities: ReadonlyArray<Capability<R>>;
  readonly policies?: Policies | undefined;
  readonly presentation?: Presentation | undefined;
  /** Its calls are observed only if this is given. */
  readonly observed?: ObservedView;
  /** Whether the emergency stop is on. */
  readonly isStopped?: (() => boolean) | undefined;
  /** Its calls come from another belay, which reports them. */
  readonly isRelayed?: boolean | undefined;
  /** Ends when the view will get no new calls, though it stays open for those that it has. */
  readonly superseded?: Effect.Effect<void>;
  readonly onStatus?: (capability: string, status: Status) => void;
}

export interface Lifecycle {
  /** Subscribes: the stream has the events from now until the runtime or the scope closes. */
  readonly events: Effect.Effect<Stream.Stream<BelayEvent>, never, Scope.Scope>;
  /** Interrupts the session's calls, and returns when they have settled. Its resources stay. */
  readonly abortSession: (sessionId: string) => Effect.Effect<void>;
  /** Aborts, then frees the session's resources. A later call starts the session afresh. */
  readonly releaseSession: (sessionId: string) => Effect.Effect<void, ReleaseFailed>;
  /** Releases every session, then every capability. The layer's scope does this too. */
  readonly close: Effect.Effect<void, ReleaseFailed>;
}

interface Service extends Lifecycle {
  /** Opens capabilities until the scope or the runtime closes, under the `Limits` of the caller. */
  readonly open: <R>(
    options: ViewOptions<R>,
  ) => Effect.Effect<View.ServedView, InvalidDefinition, Scope.Scope | R>;
  readonly leases: SessionLeases;
  readonly callCount: (sessionId: string) => number;
  /** The capabilities of every open view. One that views share is listed more than once. */
  readonly capabilities: () => ReadonlyArray<CapabilityInfo>;
  readonly observe: Events["observe"];
  /** Closes, and only warns of what cannot be freed, unless an earlier close has reported it. */
  readonly closeQuietly: Effect.Effect<void>;
  readonly processes: () => ReadonlyArray<ManagedProcess>;
}

const UNREPORTED = { emit: (): void => {} };

const logFailures = (error: ReleaseFailed): Effect.Effect<void> => Effect.logWarning(error.message);

const failIfAny = (failures: ReadonlyArray<FreeFailure>): Effect.Effect<void, ReleaseFailed> =>
  failures.length === 0 ? Effect.void : new ReleaseFailed({ failures });

const make = Effect.fnUntraced(function* (sources: ReadonlyArray<ObserverSource>) {
  const pool = yield* ProcessPool;
  const context = yield* Effect.context<never>();
  const processes = yield* Processes;
  const finalizeMs = Duration.toMillis((yield* Timing).finalize);
  const events = new Events();
  const deadlines = yield* Deadlines.make;
  const approvals = yield* Approvals.make;
  const sessions = yield* Sessions.make(events);
  const catalogs = new Set<Catalog.Catalog>();
  const closed = Deferred.makeUnsafe<ReadonlyArray<FreeFailure>>();
  let isClosing = false;
  let spareMs = 0;

  // Ending a stubborn server takes most of one wait, so capabilities also get what sessions leave of theirs.
  const closePatience = Effect.suspend(() => Effect.sleep(finalizeMs + spareMs));

  const shutDown = Effect.gen(function* () {
    const [took, ofSessions] = yield* Effect.timed(sessions.releaseAll);
    spareMs = Math.max(0, finalizeMs - Duration.toMillis(took));
    const ofCatalogs = yield* Effect.forEach([...catalogs], (catalog) => catalog.close, {
      concurrency: "unbounded",
    });
    deadlines.stop();
    events.end();
    return [...ofSessions, ...ofCatalogs.flat()];
  }).pipe(Deferred.into(closed), Effect.setContext(context));

  // The work has its own fiber and one completion, so every closer waits and none can interrupt it.
  const close = Effect.suspend(() => {
    if (isClosing) return Effect.void;
    isClosing = true;
    events.emit({ _tag: "Closing" });
    sessions.stopAdmitting();
    return Effect.forkDetach(shutDown);
  }).pipe(
    Effect.uninterruptible,
    Effect.andThen(Deferred.await(closed)),
    Effect.flatMap(failIfAny),
  );

  const closeQuietly = Effect.suspend(() => {
    const wasReported = isClosing;
    return Effect.catch(close, (error) => (wasReported ? Effect.void : logFailures(error)));
  });
  yield* Effect.addFinalizer(() => closeQuietly);

  const open: Service["open"] = Effect.fnUntraced(function* <R>(options: ViewOptions<R>) {
    const reason = options.policies?.flat().map(faultOfRule).find(Boolean);
    if (reason !== undefined) return yield* new InvalidDefinition({ capability: "policy", reason });
    const { observed } = options;
    // Before the catalog, so that they outlast it.
    const observers = observed ? yield* Effect.forEach(sources, (source) => source(observed)) : [];
    const onStatus = (capability: string, status: Status): void => {
      events.emit({ _tag: "CapabilityChanged", capability, ...status });
      options.onStatus?.(capability, status);
    };
    const catalog = yield* Catalog.make(options.capabilities, onStatus, closePatience).pipe(
      Effect.provideService(Processes, processes),
      Effect.provideService(ProcessPool, pool),
    );
    catalogs.add(catalog);
    yield* Effect.addFinalizer(() =>
      catalog.close.pipe(
        Effect.flatMap((failures) => (isClosing ? Effect.void : failIfAny(failures))),
        Effect.catch(logFailures),
        Effect.map(() => catalogs.delete(catalog)),
      ),
    );
    if (options.superseded !== undefined) {
      const letGo = Effect.forEach(
        catalog.members,
        ({ provider }) => provider.letGo ?? Effect.void,
      );
      yield* Effect.forkScoped(Effect.andThen(options.superseded, letGo), {
        startImmediately: true,
      });
    }
    const callEvents = options.isRelayed === true ? UNREPORTED : events;
    const calls = yield* CallPipeline.make(sessions, callEvents, deadlines, {
      policy: compilePolicy(options.policies ?? [], approvals),
      observers: observers.flat(),
      isStopped: options.isStopped,
    });
    // A list that has to be asked of each server is no call, and leaves no record.
    const lists = yield* CallPipeline.make(sessions, UNREPORTED, deadlines, {
      policy: (route) => route,
      observers: [],
      isStopped: undefined,
    });
    return yield* View.make(
      catalog,
      { calls, lists },
      sessions,
      () => isClosing,
      options.presentation ?? {},
    );
  }, Effect.uninterruptible);

  return {
    open,
    observe: (listener) => events.observe(listener),
    leases: new SessionLeases(yield* Clock.Clock, sessions),
    processes: pool.held,
    callCount: sessions.callCount,
    capabilities: () =>
      [...catalogs].flatMap(({ members }) => members.map(({ entry }) => entry.info)),
    events: events.subscribe,
    abortSession: (sessionId) => Effect.asVoid(sessions.stop(sessionId, "abort")),
    releaseSession: (sessionId) => Effect.flatMap(sessions.stop(sessionId, "release"), failIfAny),
    close,
    closeQuietly,
  } satisfies Service;
});

/** Sessions, processes and events, which all views of it share. */
export class Runtime extends Context.Service<Runtime, Service>()("belay/Runtime") {
  /** The observers are its dependencies, so they outlast it and hear of the calls that closing cuts short. */
  static layerWith<R>(
    observers: ReadonlyArray<Effect.Effect<ObserverSource, never, R>>,
  ): Layer.Layer<Runtime, never, R> {
    return Layer.effect(Runtime, Effect.flatMap(Effect.all(observers), make)).pipe(
      Layer.provide([Processes.layer, ProcessPool.layer]),
      Layer.fresh,
    );
  }

  static readonly layer = this.layerWith<never>([]);
}
