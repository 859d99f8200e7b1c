import { randomBytes } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Result from "effect/Result";
import type { Deadlines } from "../../actor/Deadlines.ts";
import { Timing } from "../../actor/Timing.ts";
import { describeCause } from "../../internal/Format.ts";
import {
  type CallError,
  DeadlineExceeded,
  InvalidArguments,
  limitPassed,
  NotAccepted,
} from "../../protocol/Errors.ts";
import { jsonBytes, type JsonObject, nestsDeeperThan } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import type { Progress } from "../../protocol/Mcp.ts";
import { CANCEL_TASK, GET_TASK } from "../../protocol/Tasks.ts";
import { Call, type Outcome } from "./Call.ts";
import {
  afterHooks,
  type CallHooks,
  type CallObserver,
  guessLabel,
  stamp,
} from "./CallObserver.ts";
import type { Prepared, Request, SessionContext } from "./Capability.ts";
import { type ClientHandle, nameOf } from "./ClientHandle.ts";
import type { Continuity } from "./Continuity.ts";
import { EmergencyStop } from "./EmergencyStop.ts";
import type { Events } from "./Events.ts";
import type { Policy } from "./Policy.ts";
import type { Route } from "./Router.ts";
import type { CallSlot } from "./Session.ts";
import type { Sessions } from "./Sessions.ts";
import type { Turn } from "./SessionScope.ts";

export interface CallOptions<R = never> {
  readonly sessionId: string;
  /** Look in this capability alone, by the name or URI that it uses itself. */
  readonly capability?: string | undefined;
  readonly turnId?: string | undefined;
  /** A label for events and handlers. One is made up if there is none. */
  readonly callId?: string | undefined;
  /** The working folder that a handler is told of. By default this process's. */
  readonly cwd?: string | undefined;
  /** Sent as the request's `_meta`. */
  readonly meta?: JsonObject | undefined;
  /** A deadline for the whole call, beside the capability's own. */
  readonly timeout?: Duration.Input | undefined;
  /** When this ends, the call fails with `Interrupted`, which unlike an interruption says how far it got. */
  readonly cancel?: Effect.Effect<unknown> | undefined;
  /** Runs after lookup, validation and policy, and before any effect. If it fails, nothing is sent. */
  readonly accept?: ((call: ResolvedCall) => Effect.Effect<unknown, unknown, R>) | undefined;
  /** Never called after the call has ended. It must not block. */
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** For belay alone; it may change in any release. */
  readonly caller?: ClientHandle | undefined;
  /** For belay alone; it may change in any release. A model has made the call, and not a page. */
  readonly isFromModel?: boolean | undefined;
}

export interface ResolvedCall {
  readonly callId: string;
  readonly capability: string;
  /** The tool's or prompt's own name, or the resource's URI. */
  readonly name: string;
}

/** What was asked for, and how to find it. */
export interface Target {
  readonly method: Request["method"];
  readonly name: string;
  /** `onDelay` is told of each capability that has to be asked first. */
  readonly resolve: (
    session: SessionContext,
    onDelay: (capability: string) => void,
  ) => Effect.Effect<Route, CallError>;
  readonly onResult?: ((route: Route, result: JsonObject) => void) | undefined;
}

/** Runs one call. A server whose client outlasts a session's release passes its own `continuity`. */
export type CallPipeline = <R>(
  target: Target,
  options: CallOptions<R>,
  continuity: Continuity | undefined,
) => Effect.Effect<JsonObject, CallError, R>;

interface CallState<R> {
  readonly call: Call;
  readonly slot: CallSlot;
  readonly callId: string;
  readonly startedAtMs: number;
  readonly target: Target;
  readonly options: CallOptions<R>;
  readonly continuity: Continuity | undefined;
  readonly hooks: ReadonlyArray<CallHooks>;
  route: Route | undefined;
}

interface Rules {
  readonly policy: Policy;
  readonly observers: ReadonlyArray<CallObserver>;
  /** Whether the emergency stop is on. */
  readonly isStopped: (() => boolean) | undefined;
}

/** The one path of every call, whatever its origin and its capability. */
export const make = Effect.fnUntraced(function* (
  sessions: Sessions,
  events: Pick<Events, "emit">,
  deadlines: Deadlines,
  { policy, observers, isStopped }: Rules,
): Effect.fn.Return<CallPipeline> {
  const timing = yield* Timing;
  const limits = yield* Limits;
  const clock = yield* Clock.Clock;
  const callIdPrefix = randomBytes(4).toString("hex");
  const emergencyStop =
    isStopped && new EmergencyStop(isStopped, deadlines, Duration.toMillis(timing.emergencyStop));
  let callCount = 0;

  // It cuts the call from outside, so it holds even when the work cannot be interrupted.
  const startDeadline = (
    call: Call,
    duration: Duration.Duration,
    setting: string,
    isSilence?: boolean,
  ): { readonly withdraw: () => void; readonly renew: () => void } => {
    const afterMs = Duration.toMillis(duration);
    const miss = (): unknown =>
      call.cut((delivery) => new DeadlineExceeded({ delivery, afterMs, setting, isSilence }));
    let withdrawLatest = deadlines.set(afterMs, miss);
    const withdraw = (): void => withdrawLatest();
    call.onEnd(withdraw);
    return { withdraw, renew: () => (withdraw(), (withdrawLatest = deadlines.set(afterMs, miss))) };
  };

  /** Starts the deadline for the answer. Returns the function that renews it on progress, if it can be renewed. */
  const limitAnswer = (call: Call, prepared: Prepared): (() => void) | undefined => {
    const { timeout = timing.call, timeoutSetting } = prepared;
    if (!Duration.isFinite(timeout))
      return startDeadline(call, timing.silence, timeoutSetting ?? "timeout", true).renew;
    const setting = prepared.timeout ? (timeoutSetting ?? "timeout") : "Timing.call";
    startDeadline(call, timeout, setting);
    return undefined;
  };

  const checkSize = ({ label, request: { params } }: Route): CallError | undefined => {
    if (nestsDeeperThan(params, limits.jsonDepth + 1)) return limitPassed("jsonDepth", limits);
    try {
      const bytes =
        jsonBytes(params.arguments ?? {}) +
        (params._meta === undefined ? 0 : jsonBytes(params._meta));
      return bytes > limits.argumentBytes ? limitPassed("argumentBytes", limits) : undefined;
    } catch (error) {
      const problem = `must be JSON (${describeCause(error)})`;
      return new InvalidArguments({ tool: label, faults: [{ path: "", problem }] });
    }
  };

  const execute = Effect.fnUntraced(function* <R>(callState: CallState<R>) {
    const { call, callId, options } = callState;
    const { sessionId, turnId, accept } = options;
    if (options.timeout !== undefined)
      startDeadline(call, Duration.fromInputUnsafe(options.timeout), "timeout");
    if (options.cancel !== undefined) {
      yield* Effect.forkChild(
        Effect.map(options.cancel, () => call.interrupt("cancel")),
        { startImmediately: true },
      );
    }
    const sessionScope = yield* callState.slot.ready;
    const state = (callState.continuity ?? sessionScope.continuity).begin();
    const number = sessionScope.sendOrder.nextNumber();
    const { use, released } = sessionScope.resources;
    const session = { sessionId, caller: options.caller, use, released };

    const takeTurn = (capability: string): Turn => {
      const turn = sessionScope.sendOrder.join(capability, number);
      call.onEnd(turn.leave);
      return turn;
    };
    const whileResolving: Array<Turn> = [];
    const found = yield* callState.target.resolve(session, (capability) =>
      whileResolving.push(takeTurn(capability)),
    );
    for (const { leave } of whileResolving) leave();
    const route = (callState.route = stamp(found, callState.hooks));
    const { capability, name } = route;
    const acts = route.request.method === "tools/call" || route.request.method === GET_TASK;
    const stop = acts && !route.heedsStop ? emergencyStop : undefined;
    stop?.watch(call);
    const oversized = checkSize(route);
    if (oversized !== undefined) return yield* oversized;
    const { request, verdict } = policy(route, { sessionId, callId, caller: options.caller });
    const prepared = yield* call.unlessEnded(() => route.provider.prepare(request, session));
    if (verdict !== undefined) yield* verdict;

    if (accept !== undefined) {
      const { withdraw } = startDeadline(call, timing.accept, "Timing.accept");
      yield* call
        .unlessEnded(() => accept({ callId, capability, name }))
        .pipe(
          Effect.catchDefect(Effect.fail),
          Effect.mapError((cause) => new NotAccepted({ cause })),
        );
      withdraw();
    }

    const turn = prepared.isOrdered ? takeTurn(capability) : undefined;
    let renewDeadline: (() => void) | undefined;
    const { onProgress } = options;
    const channel = yield* call.unlessEnded(() => {
      sessionScope.noteUse(capability, turnId);
      return prepared.acquire({
        sessionId,
        turnId,
        callId,
        cwd: options.cwd ?? process.cwd(),
        caller: options.caller,
        onProgress:
          onProgress && whileRunning(call, (progress) => (renewDeadline?.(), onProgress(progress))),
        onAlive: () => call.outcome === undefined && renewDeadline?.(),
        use,
        released,
        state,
        stoppedBy: () => (call.outcome?._tag === "Failure" ? call.outcome.failure : undefined),
      });
    });
    if (turn !== undefined) yield* turn.await;
    renewDeadline = limitAnswer(call, prepared);
    stop?.check(call);
    const send = Effect.suspend(() => {
      const { method } = request;
      const { startedAtMs } = callState;
      events.emit({
        _tag: "CallDispatched",
        sessionId,
        turnId,
        callId,
        method,
        capability,
        name,
        startedAtMs,
      });
      return channel.send;
    });
    // Observers let calls go on in the order in which they were told of them.
    return yield* call.unlessEnded(() => {
      const observed = afterHooks(
        callState.hooks,
        (hook) => hook.dispatching?.(route),
        call.dispatch(send),
      );
      turn?.leave();
      return observed;
    });
  }, Effect.scoped);

  /** Tells of the outcome, and gives the Effect that leaves the session. */
  const announce = <R>(callState: CallState<R>, outcome: Outcome): Effect.Effect<void> => {
    const { callId, target, options, route, startedAtMs } = callState;
    const error = Result.isFailure(outcome) ? outcome.failure : undefined;
    const leave = afterHooks(
      callState.hooks,
      (hook) => hook.settled(route, outcome),
      callState.slot.leave,
    );
    events.emit({
      _tag: "CallSettled",
      sessionId: options.sessionId,
      turnId: options.turnId,
      callId,
      method: target.method,
      capability: route?.capability,
      name: route?.name ?? target.name,
      guessedLabel: route ? undefined : guessLabel(options.capability, target.name, error),
      delivery: error?.delivery ?? "completed",
      reason: error?._tag,
      isError: Result.isFailure(outcome) || outcome.success.isError === true,
      startedAtMs,
      durationMs: clock.currentTimeMillisUnsafe() - startedAtMs,
    });
    return leave;
  };

  const settle = <R>(
    callState: CallState<R>,
    work: Fiber.Fiber<unknown, unknown>,
  ): Effect.Effect<void> => {
    const outcome = callState.call.interrupt("cancel");
    const leave = (): Effect.Effect<void> => announce(callState, outcome);
    if (work.pollUnsafe() !== undefined) return leave();
    work.interruptUnsafe();
    return Effect.flatMap(
      Effect.raceFirst(Fiber.await(work), clock.sleep(timing.interrupt)),
      leave,
    );
  };

  // The caller's fiber only supervises. The work has a fiber of its own, which can be left behind.
  const supervise = Effect.fnUntraced(function* <R>(
    target: Target,
    options: CallOptions<R>,
    continuity: Continuity | undefined,
    restore: <A>(wait: Effect.Effect<A>) => Effect.Effect<A>,
  ) {
    const call = new Call();
    const { sessionId, capability, meta } = options;
    const { method, name } = target;
    const startedAtMs = clock.currentTimeMillisUnsafe();
    const context = yield* Effect.context<never>();
    const client = nameOf(options.caller);
    const info = { sessionId, client, method, capability, name, meta, startedAtMs, context };
    const hooks = observers.map((observer) => observer(info));
    // A session that is full of tasks has to be able to cancel one.
    const room =
      method === CANCEL_TASK
        ? {
            ...limits,
            callsPerSession: 2 * limits.callsPerSession,
            callsInFlight: 2 * limits.callsInFlight,
          }
        : limits;
    const slot = yield* Effect.catch(sessions.admit(sessionId, call, room), (refusal) =>
      afterHooks(
        hooks,
        (hook) => hook.settled(undefined, Result.fail(refusal)),
        Effect.fail(refusal),
      ),
    );
    const callState: CallState<R> = {
      call,
      target,
      options,
      continuity,
      slot,
      hooks,
      callId: options.callId ?? `${callIdPrefix}-${++callCount}`,
      startedAtMs,
      route: undefined,
    };
    const work = yield* Effect.forkDetach(execute(callState), { startImmediately: true });
    work.addObserver((exit) => call.finish(exit));
    const outcome = yield* Effect.onExit(restore(call.ended), () => settle(callState, work));
    if (Result.isFailure(outcome)) return yield* outcome.failure;
    if (callState.route !== undefined) target.onResult?.(callState.route, outcome.success);
    return outcome.success;
  });

  return (target, options, continuity) =>
    Effect.uninterruptibleMask((restore) => supervise(target, options, continuity, restore));
});

const whileRunning =
  (call: Call, listener: (progress: Progress) => void) =>
  (progress: Progress): void => {
    try {
      if (call.outcome === undefined) listener(progress);
    } catch {
      // It runs in the reader that all of a server's callers share, which must go on.
    }
  };
