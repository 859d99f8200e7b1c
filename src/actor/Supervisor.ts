import * as Cause from "effect/Cause";
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import * as Scope from "effect/Scope";
import * as Actor from "./Actor.ts";
import { type Command, initial, type Message, type State, step } from "./SupervisorState.ts";
import { Timing } from "./Timing.ts";

const MAILBOX_CAPACITY = 1024;

export interface Child<E> {
  /** Ends, with the reason, when the child has died. */
  readonly died: Effect.Effect<E>;
  /** Whether it did useful work. If so, its death starts the restart schedule afresh. */
  readonly hasWorked: () => boolean;
}

export type Change<A, E> =
  | { readonly _tag: "Starting" }
  | { readonly _tag: "Running"; readonly child: A }
  | { readonly _tag: "Failed"; readonly error: E }
  | { readonly _tag: "Stopped" };

export interface Options<A, E> {
  /** Once its scope has closed, the child must be dead. */
  readonly start: Effect.Effect<A, E, Scope.Scope>;
  readonly fromDefect: (defect: unknown) => E;
  /** The idle timeout. It is read each time, because the child's holders come and go. */
  readonly idle: () => Duration.Duration;
  readonly onChange: (change: Change<A, E>) => void;
}

export interface Supervisor<A, E> {
  /** The running child, started if need be, and kept from idling until the scope closes. */
  readonly lease: Effect.Effect<A, E, Scope.Scope>;
  /** Stops the child, or its start, or the pause after it. The next lease gets a new one. */
  readonly reset: Effect.Effect<void>;
  /** Rechecks the idle timeout. Run it when `idle` may have become shorter. */
  readonly reconsider: Effect.Effect<void>;
}

/** Runs one child at most, on demand: never before the last is dead and its pause is over. */
export const make = Effect.fnUntraced(function* <A extends Child<E>, E>(
  options: Options<A, E>,
): Effect.fn.Return<Supervisor<A, E>, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const timing = yield* Timing;
  const clock = yield* Clock.Clock;
  const nowMs = (): number => Number(clock.monotonicTimeNanosUnsafe() / 1_000_000n);
  let pauses = yield* stepThrough(timing.restart);
  const forgetFailures = Effect.map(stepThrough(timing.restart), (fresh) => (pauses = fresh));
  let current: Generation;
  let idleTimer: Fiber.Fiber<void> | undefined;

  const live = Effect.fnUntraced(function* (generation: Generation) {
    options.onChange({ _tag: "Starting" });
    const started = yield* Effect.exit(options.start);
    if (Exit.isFailure(started)) {
      const error = Option.getOrElse(Cause.findErrorOption(started.cause), () =>
        options.fromDefect(Cause.squash(started.cause)),
      );
      const pause = yield* pauses.next;
      options.onChange({ _tag: "Failed", error });
      const isPauseLong = Duration.isGreaterThan(pause, timing.restartWait);
      yield* report(generation, { _tag: "StartFailed", error, isPauseLong });
      return pause;
    }

    const child = started.value;
    options.onChange({ _tag: "Running", child });
    yield* report(generation, { _tag: "Started", child, nowMs: nowMs() });
    const error = yield* child.died;
    yield* report(generation, { _tag: "Died" });
    if (child.hasWorked()) yield* forgetFailures;
    options.onChange({ _tag: "Failed", error });
    return yield* pauses.next;
  });

  const run = (generation: Generation): Effect.Effect<void> => {
    const told = Deferred.await(generation.stop);
    const stopped = Effect.map(Effect.andThen(told, forgetFailures), () => {
      options.onChange({ _tag: "Stopped" });
      return Duration.zero;
    });
    return Scope.use(Effect.raceFirst(live(generation), stopped), generation.scope).pipe(
      // A finalizer that fails must not keep the next generation from starting.
      Effect.catchDefect(() => pauses.next),
      Effect.flatMap((pause) =>
        Duration.isZero(pause) ? Effect.void : Effect.timeoutOption(stopped, pause),
      ),
      Effect.andThen(report(generation, { _tag: "Ended" })),
    );
  };

  const perform = (command: Command<A, E>): Effect.Effect<void> => {
    switch (command._tag) {
      case "Start":
        current = {
          id: command.generation,
          scope: Scope.makeUnsafe(),
          stop: Deferred.makeUnsafe(),
        };
        return Effect.asVoid(Effect.forkIn(run(current), scope));
      case "Answer":
        return Effect.asVoid(Deferred.done(command.lease, command.exit));
      case "CheckIdle": {
        const generation = current;
        const check = Effect.suspend(() =>
          report(generation, { _tag: "IdleCheck", nowMs: nowMs() }),
        );
        idleTimer?.interruptUnsafe();
        const timer = Effect.forkIn(Effect.delay(check, command.afterMs), generation.scope);
        return Effect.map(timer, (fiber) => void (idleTimer = fiber));
      }
      case "Stop":
        return Effect.asVoid(Deferred.succeed(current.stop, undefined));
    }
  };

  const actor: Actor.Actor<Message<A, E>> = yield* Effect.acquireRelease(
    Actor.start<State<A, E>, Message<A, E>, Command<A, E>>({
      capacity: MAILBOX_CAPACITY,
      initial: initial(),
      step: (state, message) => step(state, message, Duration.toMillis(options.idle())),
      perform,
    }),
    (started) => Effect.sync(started.stop),
  );

  const report = (
    { id }: Generation,
    news: Extract<Message<A, E>, { _tag: "Report" }>["report"],
  ): Effect.Effect<void> => actor.tell({ _tag: "Report", generation: id, report: news });

  // Not `acquireRelease`, whose finalizer copies the fiber's whole context, for every call.
  const lease = Effect.flatMap(Effect.scope, (holder) => {
    const wanted = Deferred.makeUnsafe<A, E>();
    const giveBack = (): Effect.Effect<void> =>
      actor.tell({ _tag: "Return", lease: wanted, nowMs: nowMs() });
    const take = Effect.andThen(
      actor.tell({ _tag: "Acquire", lease: wanted }),
      Scope.addFinalizerExit(holder, giveBack),
    );
    return Effect.andThen(Effect.uninterruptible(take), Deferred.await(wanted));
  });

  return {
    lease,
    reconsider: Effect.suspend(() => actor.tell({ _tag: "Reconsider", nowMs: nowMs() })),
    reset: actor.tell({ _tag: "Reset" }),
  };
});

interface Generation {
  readonly id: number;
  readonly scope: Scope.Closeable;
  readonly stop: Deferred.Deferred<void>;
}

/** Steps through a schedule's delays. A child is never given up on, so the last one repeats. */
const stepThrough = Effect.fnUntraced(function* (schedule: Schedule.Schedule<unknown>) {
  const advance = yield* Schedule.toStep(schedule);
  let last = Duration.zero;
  const next = Clock.currentTimeMillis.pipe(
    Effect.flatMap((now) => advance(now, undefined)),
    Effect.match({ onSuccess: ([, pause]) => (last = pause), onFailure: () => last }),
  );
  return { next };
});
