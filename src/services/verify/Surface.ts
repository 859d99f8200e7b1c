import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Foreground } from "../../protocol/Worker.ts";
import type { Gesture, Means } from "./Gesture.ts";
import type { Reading } from "./Node.ts";
import type { Setting } from "./Plan.ts";
import type { StepEnded } from "./Report.ts";
import type { Step } from "./Step.ts";

export class Unreadable extends Data.TaggedError("Unreadable")<{
  readonly reason: string;
  /** It has closed, so waiting is no use. */
  readonly isGone: boolean;
}> {}

/** What the step engine acts on: a window with its dialogs, or a page. */
export interface Surface {
  readonly read: (withBounds: boolean) => Effect.Effect<Reading, Unreadable>;
  readonly locate: Setting["locate"];
  readonly hasBackground: (step: Step) => boolean;
  /** Acts once, on what was last read. */
  readonly send: (
    gesture: Gesture,
    means: Means,
    reading: Reading,
  ) => Effect.Effect<void, StepEnded>;
  /** To be run when a step that sent something is over. Gives what became of the user's focus. */
  readonly settle: Effect.Effect<Foreground | undefined>;
}
