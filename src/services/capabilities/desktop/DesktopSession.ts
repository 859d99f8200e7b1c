import * as Effect from "effect/Effect";
import type * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { Processes } from "../../../native/process/Processes.ts";
import { sessionResource } from "../../runtime/SessionResources.ts";
import type { ConfirmationTokens } from "../steps/Guard.ts";
import type { GuardPatterns } from "../steps/GuardPatterns.ts";
import { ObservationState } from "../steps/ObservationState.ts";
import { orRefuse, refuse, type StepEnded } from "../steps/Report.ts";
import { Binding } from "./Binding.ts";
import type { DesktopOptions } from "./DesktopOptions.ts";
import { asRefusal } from "./Failures.ts";
import { findWindow } from "./Windows.ts";
import type { Ask } from "./Worker.ts";

/** What the desktop's tools work with. */
export interface DesktopContext {
  readonly ask: Ask;
  /** Starts a worker that no other request holds up. */
  readonly ownWorker: Effect.Effect<Ask, never, Scope.Scope>;
  readonly options: DesktopOptions;
  readonly stateFolder: string;
  readonly stopFile: string;
  readonly patterns: Result.Result<GuardPatterns, string>;
  /** The client's whole environment, for what it launches. */
  readonly env: Readonly<Record<string, string>>;
  readonly processes: Processes["Service"];
}

export const WindowName = Schema.optionalKey(
  Schema.Union([Schema.Int, Schema.NonEmptyString]).annotate({
    description: "An id, or part of a title or app",
  }),
);

export interface Bound {
  readonly binding: Binding;
  readonly observations: ObservationState;
}

/** One session's state on the desktop. */
class DesktopSession {
  readonly confirmations: ConfirmationTokens = new Map();
  /** Screen pixels per pixel of the last screenshot. */
  screenScale = 1;
  #binding: Binding | undefined;
  #observations = new ObservationState();

  // A call that is still at work keeps its own observation state, and so cannot leave its observation to another window.
  bindTo(binding: Binding | undefined): void {
    this.#binding = binding;
    this.#observations = new ObservationState(this.#observations.refs);
  }

  discard(): void {
    this.#observations.discard();
  }

  readonly bound: Effect.Effect<Bound, StepEnded> = Effect.suspend(() =>
    this.#binding === undefined
      ? refuse('No window is bound. Look first, and name a "window"')
      : Effect.succeed({ binding: this.#binding, observations: this.#observations }),
  );

  /** Binds the named window. With no name, it returns the window that is already bound. */
  bind(ask: Ask, name: string | number | undefined): Effect.Effect<Bound, StepEnded> {
    if (name === undefined) return this.bound;
    // Or a failed look would leave the next act to the window before.
    this.bindTo(undefined);
    return Effect.flatMap(Effect.mapError(ask("windows", {}), asRefusal), ({ windows }) =>
      Effect.map(orRefuse(findWindow(windows, name)), (window) => {
        const binding = new Binding(windows, window);
        this.bindTo(binding);
        return { binding, observations: this.#observations };
      }),
    );
  }
}

// One for every configuration, so that what a session has seen lasts from one command to the next.
export const desktopSession = sessionResource("desktop", () =>
  Effect.sync(() => new DesktopSession()),
);
