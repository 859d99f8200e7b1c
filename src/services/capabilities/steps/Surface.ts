import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type { Point } from "../../../protocol/Elements.ts";
import type { Button, Capture, Foreground } from "../../../protocol/Worker.ts";
import type { Chord } from "./Chord.ts";
import type { Node, Reading } from "./Node.ts";
import type { StepEnded } from "./Report.ts";
import type { Step } from "./Step.ts";

/** Where a gesture goes. In the background that is an element, and with the real mouse a point. */
export interface Aim {
  readonly node?: Node | undefined;
  readonly point?: Point | undefined;
}

/** A step with its selectors and points resolved. */
export type Gesture = Data.TaggedEnum<{
  Click: Aim & { readonly button: Button; readonly count: number };
  SetValue: { readonly node: Node; readonly value: string };
  Type: { readonly node: Node | undefined; readonly text: string };
  Key: { readonly chord: Chord };
  Select: { readonly node: Node; readonly option: Node };
  Secondary: { readonly node: Node; readonly action: string };
  Scroll: Aim & { readonly x: number; readonly y: number };
  Hover: Aim;
  Upload: { readonly node: Node; readonly files: ReadonlyArray<string> };
  /** Answers the dialog of a page. */
  Answer: { readonly accepts: boolean; readonly text: string | undefined };
  Back: object;
  Drag: { readonly from: Aim; readonly to: Aim };
}>;

export const Gesture = Data.taggedEnum<Gesture>();

/** In the background, or with the real mouse and keyboard. */
export type InputMethod = "background" | "real input";

export const targetOf = (gesture: Gesture): Node | undefined =>
  "node" in gesture ? gesture.node : undefined;

export class Unreadable extends Data.TaggedError("Unreadable")<{
  readonly reason: string;
  /** Whether it has closed, so that waiting is no use. */
  readonly isGone: boolean;
  /** Whether it has crashed or hung, so that an input's effect is unknown. */
  readonly isLost?: boolean;
}> {}

/** What the step engine acts on: a window with its dialogs, or a page. */
export interface Surface {
  readonly read: (withBounds: boolean) => Effect.Effect<Reading, Unreadable>;
  readonly capture: Effect.Effect<Capture, { readonly reason: string }>;
  /** Changes when the points of a picture no longer hold, as far as the last reading tells. */
  readonly geometry: () => string;
  readonly hasBackground: (step: Step) => boolean;
  /** Acts once, on what was last read. */
  readonly send: (
    gesture: Gesture,
    method: InputMethod,
    reading: Reading,
  ) => Effect.Effect<void, StepEnded>;
  /** Whether it is a web page, whose menus may open on hover and whose lists may be searched. */
  readonly isPage?: boolean;
  /** Waits a while for what the last input has set off, and says whether there was any. */
  readonly awaitWork?: Effect.Effect<boolean>;
  /** To be run when a step that sent something is over. Gives what became of the user's focus. */
  readonly settle: Effect.Effect<Foreground | undefined>;
}
