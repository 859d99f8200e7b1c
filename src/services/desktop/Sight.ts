import { randomBytes } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { Timing } from "../../actor/Timing.ts";
import type { Capture, Window } from "../../protocol/Worker.ts";
import { asSentence } from "../../protocol/Wording.ts";
import { Output } from "../code/Output.ts";
import { sessionResource } from "../runtime/SessionResources.ts";
import type { Accords } from "../verify/Guard.ts";
import type { Reading } from "../verify/Node.ts";
import { observe, observeChanges } from "../verify/Observation.ts";
import { oneLine } from "../verify/Quoting.ts";
import { Refs } from "../verify/Refs.ts";
import { refuse, type StepEnded } from "../verify/Report.ts";
import type { Refresh } from "../verify/Step.ts";
import { Binding } from "./Binding.ts";
import { asRefusal, describeError } from "./Failures.ts";
import { findWindow, identityOf } from "./Windows.ts";
import type { Ask } from "./Worker.ts";

export interface Screenshot extends Omit<Capture, "png"> {
  readonly id: string;
  readonly window: Window;
}

export interface Observation {
  readonly binding: Binding;
  readonly reading: Reading;
  readonly refs: Refs;
  readonly screenshot: Screenshot | undefined;
  readonly takenAtMs: number;
}

export interface Showing {
  readonly mode: Refresh;
  readonly query?: string | undefined;
  readonly start?: number;
  /** What the caller has seen already, so that only the changes are shown. */
  readonly since?: Reading | undefined;
}

/** What one session is bound to, and what it last saw. Each observation serves one `act`. */
export class Sight {
  readonly accords: Accords = new Map();
  /** The screen's pixels for each of the last picture of it. */
  screenScale = 1;
  /** Numbered through the session, so that a ref from one window fits nothing in the next. */
  refs = new Refs([]);
  #binding: Binding | undefined;
  #latest: Observation | undefined;

  bindTo(binding: Binding | undefined): void {
    this.#binding = binding;
    this.discard();
  }

  discard(): void {
    this.#latest = undefined;
  }

  /** Naming a window binds afresh. With no name it is the one that is bound. */
  bind(ask: Ask, name: string | number | undefined): Effect.Effect<Binding, StepEnded> {
    if (name === undefined)
      return Effect.mapError(Effect.fromNullishOr(this.#binding), () =>
        refuse('No window is bound. Look at one, by its "window"'),
      );
    // Or a failed look would leave the next act to the window before.
    this.bindTo(undefined);
    return Effect.flatMap(Effect.mapError(ask("windows", {}), asRefusal), ({ windows }) =>
      Effect.mapBoth(Effect.fromResult(findWindow(windows, name)), {
        onFailure: refuse,
        onSuccess: (window) => (this.#binding = new Binding(windows, window)),
      }),
    );
  }

  // Taken before it is judged, so that two racing calls cannot share one observation.
  readonly spend: Effect.Effect<Observation, StepEnded> = Effect.gen({ self: this }, function* () {
    const latest = this.#latest;
    this.discard();
    if (latest === undefined) return yield* refuse("There is no observation to act on. Look first");
    const ageMs = (yield* Clock.currentTimeMillis) - latest.takenAtMs;
    if (ageMs < Duration.toMillis((yield* Timing).observation)) return latest;
    return yield* refuse(`The observation is ${Math.floor(ageMs / 1000)} s old. Look again`);
  });

  /** Makes a reading the latest observation, and gives it as content. */
  show(ask: Ask, binding: Binding, reading: Reading, showing: Showing): Effect.Effect<Output> {
    return Effect.gen({ self: this }, function* () {
      const { mode, since } = showing;
      const refs = (this.refs = new Refs(reading.all, this.refs));
      const parts: Array<Output | string> = [];
      if (mode !== "image")
        parts.push(
          since?.place === reading.place
            ? observeChanges(since, reading, refs)
            : observe(reading, refs, showing),
        );

      let screenshot: Screenshot | undefined;
      if (mode !== "text") {
        const window = binding.front;
        const captured = yield* Effect.result(ask("capture", { window: identityOf(window) }));
        if (Result.isFailure(captured)) {
          const note = `There is no picture. ${asSentence(oneLine(describeError(captured.failure)))}`;
          parts.push(mode === "image" && since === undefined ? Output.error(note) : note);
        } else {
          const { png, width, height, scale } = captured.success;
          screenshot = { id: `s${randomBytes(3).toString("hex")}`, window, width, height, scale };
          parts.push(
            `screenshotId ${screenshot.id}: ${width} by ${height}, of ${reading.heading}`,
            Output.file(png, "image/png"),
          );
        }
      }
      const takenAtMs = yield* Clock.currentTimeMillis;
      if (this.#binding === binding)
        this.#latest = { binding, reading, refs, screenshot, takenAtMs };
      return Output.all(...parts);
    });
  }
}

// One for every configuration, so that what a session has seen lasts from one command to the next.
export const sight = sessionResource("desktop", () => Effect.sync(() => new Sight()));
