import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Point } from "../../protocol/Elements.ts";
import type {
  Button,
  Capture,
  Technique,
  Tree,
  Window,
  WorkerFailure,
} from "../../protocol/Worker.ts";

export type Attempt<A> = Effect.Effect<A, WorkerFailure>;

/** Between a click's presses and releases. Chromium takes two presses of one millisecond for the same one. */
export const CLICK_MS = 10;

/** The real mouse and keyboard. Each member returns once the system has taken the event. */
export interface Devices {
  /** Refuses, by name, a key or a character that it could not send. */
  readonly check: (input: {
    readonly keys: ReadonlyArray<string>;
    readonly text: string;
  }) => Attempt<void>;
  /** Refuses, by name, a button that it could not press. Left out if it has them all. */
  readonly checkButton?: (button: Button) => Attempt<void>;
  readonly key: (key: string, isDown: boolean) => Attempt<void>;
  /** One code point. A line end is Return, and a tab is Tab. */
  readonly character: (character: string) => Attempt<void>;
  /** Moves the pointer, in screen pixels. */
  readonly move: (to: Point) => Attempt<void>;
  readonly button: (button: Button, isDown: boolean) => Attempt<void>;
  /** Clicks where the pointer is, in one go, so that no delay makes two clicks of a double click. */
  readonly click: (button: Button, count: number) => Attempt<void>;
  readonly wheel: (x: number, y: number) => Attempt<void>;
  /** Releases every key and button that synthetic input left down, also that of a dead process. */
  readonly releaseAll: Attempt<void>;
}

/**
 * One platform's desktop. The worker, not the backend, enforces identities, exclusions, the stop, the
 * token and deadlines. An operation that the platform lacks is refused with its name.
 */
export interface Backend {
  /** Whether it lists only accessible windows, with no stacking order. */
  readonly isPartial?: boolean;
  /** All windows, topmost first. */
  readonly windows: Attempt<ReadonlyArray<Window>>;
  /** Fetches one window, for backends where that is quicker than the list. Refuses a closed window. */
  readonly window?: (id: number) => Attempt<Window>;
  readonly tree: (window: Window, withBounds: boolean) => Attempt<Tree>;
  /** Captures a window without raising it. The picture never shows another window. */
  readonly capture: (window: Window) => Attempt<Capture>;
  readonly captureScreen: (blackedOut: ReadonlyArray<Window>) => Attempt<Capture>;
  /** Once the application has been told, any failure is `after-input`. It does not wait for the effect. */
  readonly perform: (window: Window, handle: string, technique: Technique) => Attempt<void>;
  readonly close: (window: Window) => Attempt<void>;
  readonly focusedWindowId: Attempt<number | undefined>;
  /** Raises a window and gives it the focus. False if it did not get it. */
  readonly activate: (windowId: number) => Attempt<boolean>;
  /** Gives an element the focus within its window, which is active. Refuses if it did not get it. */
  readonly focus: (window: Window, handle: string) => Attempt<void>;
  /** Whether a click at this point of the screen would reach the window, or a menu of its application. */
  readonly isExposedAt: (window: Window, point: Point) => Attempt<boolean>;
  /** Whether one of the window's open menus is at this point of the screen. */
  readonly isInPopup?: (window: Window, point: Point) => Attempt<boolean>;
  /** True if a menu of the window has the keyboard, where that is quicker to tell than by its tree. */
  readonly isInMenu?: (window: Window) => Attempt<boolean>;
  readonly pointer: Attempt<Point>;
  /** Time since the user's last input, ignoring that of `devices`. Undefined if unknown. */
  readonly userIdleMs: Attempt<number | undefined>;
  readonly devices: Devices;
  /** Calls `listener` on Ctrl+Alt+Shift+Esc, where the system allows, until the scope closes. */
  readonly watchHotkey: (listener: () => void) => Effect.Effect<void, never, Scope.Scope>;
}
