import * as Effect from "effect/Effect";
import type { Identity, Tree, Window } from "../../../protocol/Worker.ts";
import { type Reading, toNodes } from "../steps/Node.ts";
import { Unreadable } from "../steps/Surface.ts";
import { describeError } from "./Failures.ts";
import { familyOf, identityOf, lineageOf, nameWindow } from "./Windows.ts";
import type { Ask, WorkerError } from "./Worker.ts";

const NO_TREE: Tree = { elements: [], isComplete: false };

const unreadable = (error: WorkerError): Unreadable =>
  new Unreadable({ reason: describeError(error), isGone: false });

/** Reads a window's tree. A window with no accessibility is still usable by its picture, but a hung one is not. */
export const readTree = (
  ask: Ask,
  window: Window,
  withBounds: boolean,
): Effect.Effect<Tree, WorkerError> =>
  Effect.catchIf(
    ask("tree", { window: identityOf(window), withBounds }),
    (error) => error._tag === "WorkerFailure" && error.failure === "not-applicable",
    () => Effect.succeed(NO_TREE),
  );

export const toReading = (front: Window, tree: Tree, behind: ReadonlyArray<Tree> = []): Reading => {
  // Keys need something to be aimed at.
  const root = {
    handle: String(front.id),
    depth: 0,
    role: "window",
    name: front.title,
    states: [],
    actions: [],
  };
  const nodes = toNodes(tree.elements.length > 0 ? tree.elements : [root]);
  return {
    front: nodes,
    all: [...nodes, ...behind.flatMap(({ elements }) => toNodes(elements))],
    isComplete: [tree, ...behind].every(
      ({ isComplete, elements }) => isComplete && elements.length > 1,
    ),
    place: `${front.id} ${front.pid}`,
    heading: nameWindow(front),
  };
};

/** The window that a session acts on. It follows the dialogs that the window opens, and back. */
export class Binding {
  /** The frontmost of the window and its dialogs, when last located. */
  front: Window;
  readonly #root: Identity;
  #known: ReadonlySet<number>;

  constructor(windows: ReadonlyArray<Window>, named: Window) {
    this.front = named;
    this.#root = identityOf(lineageOf(windows, named).at(-1) ?? named);
    this.#known = new Set(windows.map(({ id }) => id));
  }

  /** Brings `front` up to date, and gives the window with all of its dialogs. */
  locate(ask: Ask): Effect.Effect<ReadonlyArray<Window>, Unreadable> {
    return Effect.flatMap(Effect.mapError(ask("windows", {}), unreadable), ({ windows }) => {
      const { id, app, pid } = this.#root;
      const root = windows.find(
        (window) => window.id === id && window.app === app && window.pid === pid,
      );
      if (root === undefined)
        return new Unreadable({
          reason: `Window ${id} has closed. List the windows to go on`,
          isGone: true,
        });
      const family = familyOf(windows, id);
      const isBlocked = (window: Window): boolean =>
        family.some(
          (other) => other.isModal && other !== window && lineageOf(family, other).includes(window),
        );
      const open = family.filter((window) => !isBlocked(window));
      this.front =
        open.find((window) => window.isModal) ??
        open.find((window) => !this.#known.has(window.id)) ??
        open.find((window) => window.id === this.front.id) ??
        root;
      this.#known = new Set(family.map((window) => window.id));
      return Effect.succeed(family);
    });
  }

  read(ask: Ask, withBounds: boolean): Effect.Effect<Reading, Unreadable> {
    return Effect.flatMap(this.locate(ask), (family) => {
      const { front } = this;
      const behind = family.filter((window) => window !== front);
      return Effect.zipWith(
        Effect.mapError(readTree(ask, front, withBounds), unreadable),
        Effect.forEach(behind, (window) =>
          Effect.orElseSucceed(readTree(ask, window, false), () => NO_TREE),
        ),
        (tree, others) => toReading(front, tree, others),
      );
    });
  }
}
