import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { refused, type Window } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import type { Frame } from "../portable/Frames.ts";
import { abandon, load, read, tell } from "../portable/Library.ts";
import * as Techniques from "../portable/Techniques.ts";
import * as Trees from "../portable/Trees.ts";
import type { Contents } from "./Trees.ts";
import { classOf, pidOf, rectangleOf, windowsIn } from "./User32.ts";

// XAML and WPF have no controls that take messages, and give their contents to UI Automation. Other
// toolkits are read by MSAA, which says what is a password field. xa11y does not pass that on.

const OF_XAML = /^(ApplicationFrameWindow|HwndWrapper\[|WinUIDesktop|(Windows|Microsoft)\.UI\.)/;

const needsAutomation = ({ id }: Window): boolean =>
  [id, ...windowsIn(id)].some((part) => OF_XAML.test(classOf(part)));

const PREFIX = "uia ";

/** Adds UI Automation to `others`, for the windows that need it, where xa11y loads. */
export const withAutomation = Effect.fnUntraced(function* (
  others: Contents,
  find: (id: number) => Attempt<Window>,
): Effect.fn.Return<Contents, never, Scope.Scope> {
  yield* Effect.addFinalizer(() => abandon);
  const open = yield* Effect.cached(
    Effect.map(load, (library) => {
      const frameOf = Effect.fnUntraced(function* (id: number) {
        const window = yield* find(id);
        const roots = yield* read(async () =>
          (await library.App.byPid(pidOf(id), { timeout: 0 })).windows(),
        );
        const { x, y } = rectangleOf(id);
        const titled = roots.filter(({ name }) => (name ?? "") === window.title);
        const [root, other] =
          titled.length > 1
            ? titled.filter(({ bounds }) => bounds?.x === x && bounds.y === y)
            : titled;
        if (root === undefined || other !== undefined)
          return yield* refused("UI Automation does not tell this window from its like");
        return { window, root, popups: [] } satisfies Frame;
      });
      const trees = Trees.make({ find: frameOf });
      return { library, trees, perform: Techniques.make(library, trees) };
    }),
  );
  const own = (handle: string): string => handle.slice(PREFIX.length);

  return {
    tree: (window, withBounds) =>
      needsAutomation(window)
        ? Effect.flatMap(open, ({ trees }) => trees.tree(window, withBounds)).pipe(
            Effect.map((tree) => ({
              ...tree,
              elements: tree.elements.map((element) => ({
                ...element,
                handle: PREFIX + element.handle,
              })),
            })),
            // What messages show is then not all that there is.
            Effect.catch(() =>
              Effect.map(others.tree(window, withBounds), (tree) => ({
                ...tree,
                isComplete: false,
              })),
            ),
          )
        : others.tree(window, withBounds),
    perform: (window, handle, technique) =>
      handle.startsWith(PREFIX)
        ? Effect.flatMap(open, ({ perform }) =>
            perform(
              window,
              own(handle),
              technique._tag === "Select"
                ? { ...technique, option: own(technique.option) }
                : technique,
            ),
          )
        : others.perform(window, handle, technique),
    focus: (window, handle) =>
      handle.startsWith(PREFIX)
        ? Effect.flatMap(open, ({ library, trees }) =>
            Effect.flatMap(trees.find(window, own(handle)), (element) =>
              Effect.mapError(
                tell(library, () => element.focus()),
                () => refused("the element did not take the focus: click it first"),
              ),
            ),
          )
        : others.focus(window, handle),
  };
});
