import type * as Deferred from "effect/Deferred";
import * as Exit from "effect/Exit";
import type { Step } from "./Actor.ts";

export type Lease<A, E> = Deferred.Deferred<A, E>;

type Phase<A, E> =
  | { readonly _tag: "Idle" }
  | { readonly _tag: "Starting" }
  | { readonly _tag: "Running"; readonly child: A; readonly isIdleCheckDue: boolean }
  /** The child is being stopped, or the pause after it is not over. */
  | { readonly _tag: "Ending"; readonly refusal: E | undefined };

export interface State<A, E> {
  readonly phase: Phase<A, E>;
  readonly generation: number;
  /** The number of leases that were requested and not yet returned. */
  readonly leases: number;
  readonly waiting: ReadonlyArray<Lease<A, E>>;
  readonly lastUsedMs: number;
}

type Report<A, E> =
  | { readonly _tag: "Started"; readonly child: A; readonly nowMs: number }
  | { readonly _tag: "StartFailed"; readonly error: E; readonly isPauseLong: boolean }
  | { readonly _tag: "Died" }
  | { readonly _tag: "IdleCheck"; readonly nowMs: number }
  | { readonly _tag: "Ended" };

export type Message<A, E> =
  | { readonly _tag: "Acquire"; readonly lease: Lease<A, E> }
  | { readonly _tag: "Return"; readonly lease: Lease<A, E>; readonly nowMs: number }
  | { readonly _tag: "Reset" }
  | { readonly _tag: "Reconsider"; readonly nowMs: number }
  | { readonly _tag: "Report"; readonly generation: number; readonly report: Report<A, E> };

export type Command<A, E> =
  | { readonly _tag: "Start"; readonly generation: number }
  | { readonly _tag: "Answer"; readonly lease: Lease<A, E>; readonly exit: Exit.Exit<A, E> }
  | { readonly _tag: "CheckIdle"; readonly afterMs: number }
  | { readonly _tag: "Stop" };

type Next<A, E> = Step<State<A, E>, Command<A, E>>;

export const initial = <A, E>(): State<A, E> => ({
  phase: { _tag: "Idle" },
  generation: 0,
  leases: 0,
  waiting: [],
  lastUsedMs: 0,
});

export const step = <A, E>(
  state: State<A, E>,
  message: Message<A, E>,
  idleMs: number,
): Next<A, E> => {
  // These two come with every call, and a spread takes several times as long as a literal.
  const { phase, generation, leases, waiting, lastUsedMs } = state;
  switch (message._tag) {
    case "Acquire":
      return acquire({ phase, generation, leases: leases + 1, waiting, lastUsedMs }, message.lease);
    case "Return": {
      const returned = {
        phase,
        generation,
        leases: leases - 1,
        waiting: waiting.filter((lease) => lease !== message.lease),
        lastUsedMs: message.nowMs,
      };
      return watchIdleness(returned, idleMs);
    }
    case "Reconsider":
      return hear(state, { _tag: "IdleCheck", nowMs: message.nowMs }, idleMs);
    case "Reset":
      return state.phase._tag === "Idle" ? [state, []] : [ending(state), [{ _tag: "Stop" }]];
    case "Report":
      return message.generation === state.generation
        ? hear(state, message.report, idleMs)
        : [state, []];
  }
};

const acquire = <A, E>(state: State<A, E>, lease: Lease<A, E>): Next<A, E> => {
  const { phase } = state;
  if (phase._tag === "Running") return [state, answer([lease], Exit.succeed(phase.child))];
  if (phase._tag === "Ending" && phase.refusal !== undefined)
    return [state, answer<A, E>([lease], Exit.fail(phase.refusal))];
  const queued = { ...state, waiting: [...state.waiting, lease] };
  return phase._tag === "Idle" ? begin(queued) : [queued, []];
};

const hear = <A, E>(state: State<A, E>, report: Report<A, E>, idleMs: number): Next<A, E> => {
  switch (report._tag) {
    case "Started": {
      if (state.phase._tag !== "Starting") return [state, []];
      const phase = { _tag: "Running", child: report.child, isIdleCheckDue: false } as const;
      const running = { ...state, phase, waiting: [], lastUsedMs: report.nowMs };
      const [next, commands] = watchIdleness<A, E>(running, idleMs);
      return [next, [...commands, ...answer(state.waiting, Exit.succeed(report.child))]];
    }
    case "StartFailed": {
      const refusal = report.isPauseLong ? report.error : undefined;
      return [
        { ...state, phase: { _tag: "Ending", refusal }, waiting: [] },
        answer<A, E>(state.waiting, Exit.fail(report.error)),
      ];
    }
    case "Died":
      return [ending(state), []];
    case "IdleCheck": {
      if (state.phase._tag !== "Running") return [state, []];
      const leftMs = state.lastUsedMs + idleMs - report.nowMs;
      if (state.leases === 0 && leftMs <= 0) return [ending(state), [{ _tag: "Stop" }]];
      return watchIdleness({ ...state, phase: { ...state.phase, isIdleCheckDue: false } }, leftMs);
    }
    case "Ended":
      return state.waiting.length > 0 ? begin(state) : [{ ...state, phase: { _tag: "Idle" } }, []];
  }
};

const begin = <A, E>(state: State<A, E>): Next<A, E> => {
  const generation = state.generation + 1;
  return [{ ...state, generation, phase: { _tag: "Starting" } }, [{ _tag: "Start", generation }]];
};

const ending = <A, E>(state: State<A, E>): State<A, E> => ({
  ...state,
  phase: { _tag: "Ending", refusal: undefined },
});

/** Keeps one timer at most, so that a busy child does not cost a timer for each call. */
const watchIdleness = <A, E>(state: State<A, E>, afterMs: number): Next<A, E> => {
  const { phase } = state;
  if (phase._tag !== "Running" || phase.isIdleCheckDue || state.leases > 0 || afterMs === Infinity)
    return [state, []];
  return [
    { ...state, phase: { ...phase, isIdleCheckDue: true } },
    [{ _tag: "CheckIdle", afterMs }],
  ];
};

const answer = <A, E>(
  leases: ReadonlyArray<Lease<A, E>>,
  exit: Exit.Exit<A, E>,
): ReadonlyArray<Command<A, E>> => leases.map((lease) => ({ _tag: "Answer", lease, exit }));
