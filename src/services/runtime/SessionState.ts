import * as Schema from "effect/Schema";
import type { Step } from "../../actor/Actor.ts";
import { FreeFailure } from "../../protocol/Errors.ts";

/** Plain data, with numbers for calls and askers, so that a session can one day live elsewhere. */
export const Message = Schema.TaggedUnion({
  Arrived: { call: Schema.Int },
  Left: { call: Schema.Int },
  Stop: { ticket: Schema.Int, by: Schema.Literals(["abort", "release", "close"]) },
  Freed: { failures: Schema.Array(FreeFailure) },
});

export type Message = typeof Message.Type;

export type StopReason = Extract<Message, { _tag: "Stop" }>["by"];

export type Command =
  | { readonly _tag: "Begin"; readonly call: number }
  | { readonly _tag: "Interrupt"; readonly call: number; readonly by: StopReason }
  | { readonly _tag: "Free" }
  | ({ readonly _tag: "Answer" } & Pick<Stopper, "ticket" | "failures">);

/** An abort or a release that has not returned yet. */
interface Stopper {
  readonly ticket: number;
  readonly calls: ReadonlyArray<number>;
  readonly awaitsFreeing: boolean;
  readonly failures: ReadonlyArray<FreeFailure>;
}

export interface State {
  /** A release first drains the running calls, then frees the resources. */
  readonly phase: "open" | "draining" | "freeing";
  readonly running: ReadonlyArray<number>;
  /** The calls that arrived during a release. */
  readonly held: ReadonlyArray<number>;
  readonly stoppers: ReadonlyArray<Stopper>;
}

export const initial: State = { phase: "open", running: [], held: [], stoppers: [] };

export const step = (state: State, message: Message): Step<State, Command> => {
  switch (message._tag) {
    case "Arrived": {
      const { call } = message;
      const { phase, running, held, stoppers } = state;
      return state.phase === "open"
        ? [{ phase, running: running.concat(call), held, stoppers }, [{ _tag: "Begin", call }]]
        : [{ ...state, held: [...state.held, call] }, []];
    }
    case "Left": {
      const without = (calls: ReadonlyArray<number>): ReadonlyArray<number> =>
        calls.filter((call) => call !== message.call);
      const stoppers = state.stoppers.map((stopper) => ({
        ...stopper,
        calls: without(stopper.calls),
      }));
      const { phase, running, held } = state;
      return advance({ phase, running: without(running), held: without(held), stoppers }, []);
    }
    case "Stop": {
      const { ticket, by } = message;
      const calls = [...state.running, ...state.held];
      const awaitsFreeing = by !== "abort";
      const phase = awaitsFreeing && state.phase === "open" ? "draining" : state.phase;
      const stoppers = [...state.stoppers, { ticket, calls, awaitsFreeing, failures: [] }];
      return advance(
        { ...state, phase, stoppers },
        calls.map((call) => ({ _tag: "Interrupt", call, by })),
      );
    }
    case "Freed": {
      const stoppers = state.stoppers.map((stopper) =>
        stopper.awaitsFreeing
          ? { ...stopper, awaitsFreeing: false, failures: message.failures }
          : stopper,
      );
      return advance(
        { phase: "open", running: state.held, held: [], stoppers },
        state.held.map((call) => ({ _tag: "Begin", call })),
      );
    }
  }
};

/** Does whatever the last message has made possible. */
const advance = (state: State, commands: ReadonlyArray<Command>): Step<State, Command> => {
  if (state.stoppers.length === 0) return [state, commands];
  const isDrained = state.phase === "draining" && state.running.length === 0;
  const done = state.stoppers.filter(
    ({ calls, awaitsFreeing }) => calls.length === 0 && !awaitsFreeing,
  );
  return [
    {
      ...state,
      phase: isDrained ? "freeing" : state.phase,
      stoppers: state.stoppers.filter((stopper) => !done.includes(stopper)),
    },
    [
      ...commands,
      ...(isDrained ? [{ _tag: "Free" } as const] : []),
      ...done.map(({ ticket, failures }) => ({ _tag: "Answer", ticket, failures }) as const),
    ],
  ];
};
