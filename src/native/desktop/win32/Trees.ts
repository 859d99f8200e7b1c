import * as Effect from "effect/Effect";
import { groupBy } from "../../../internal/Collections.ts";
import type { Element, State } from "../../../protocol/Elements.ts";
import { notApplicable, refused, Technique, type Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";
import { eventually } from "../Job.ts";
import { anyControl, standardControl } from "./Controls.ts";
import { menusOf } from "./Menus.ts";
import { Msaa } from "./Msaa.ts";
import type { Part } from "./Part.ts";
import { ask, attempt, classOf, isEnabled, isVisible, parentOf, windowsIn, WM } from "./User32.ts";

const LIMITS = { elements: 5000, depth: 100, readingMs: 6000 };
const FOCUS_MS = 1000;
/** Chromium's own window has the page already. */
const REPEATS_ITS_PARENT = "Chrome_RenderWidgetHostHWND";

const rootPart = (window: Window, msaa: Msaa): Part => {
  const byParent = groupBy(
    windowsIn(window.id).filter((each) => isVisible(each)),
    parentOf,
  );

  function* controlsIn(parent: number, inherited: string): Iterable<Part> {
    let label = inherited;
    for (const control of byParent.get(parent) ?? []) {
      const standard = standardControl(control, label);
      const details = standard ?? msaa.clientOf(control);
      const common = anyControl(control);
      const own = classOf(control) === REPEATS_ITS_PARENT ? undefined : details?.children;
      // A label names the control after it, and what that is made of.
      const role = details?.role ?? "generic";
      const name = role === "generic" ? label : details?.name || label;
      label = standard?.role === "text" ? name : "";
      yield {
        ...details,
        ...common,
        role,
        name: role === "generic" || role === "text" ? (details?.name ?? "") : name,
        states: { ...details?.states, ...common.states },
        *children() {
          yield* own?.() ?? [];
          yield* controlsIn(control, name);
        },
      };
    }
  }

  return {
    handle: String(window.id),
    role: window.ownerId === undefined ? "window" : "dialog",
    name: window.title,
    states: { modal: window.isModal },
    bounds: window.bounds,
    *children() {
      yield* menusOf(window.id);
      yield* msaa.clientOf(window.id)?.children() ?? [];
      yield* controlsIn(window.id, "");
    },
  };
};

interface Visited {
  readonly part: Part;
  readonly above: ReadonlyArray<Part>;
}

function* descend(part: Part, above: ReadonlyArray<Part> = []): Iterable<Visited> {
  yield { part, above };
  const lineage = [...above, part];
  if (lineage.length <= LIMITS.depth)
    for (const child of part.children()) yield* descend(child, lineage);
}

const isIn = ({ part, above }: Visited, state: State): boolean =>
  [part, ...above].some(({ states }) => states[state] === true);

/** Reads a window as it is now, up to the limits. Its parts can be used until `use` returns. */
const reading = <A>(
  window: Window,
  use: (parts: Iterable<Visited>, isCut: () => boolean) => A,
): Attempt<A> =>
  attempt(() => {
    // A call to a hung application's accessible object would never return.
    ask(window.id, WM.null);
    const msaa = new Msaa();
    const endMs = performance.now() + LIMITS.readingMs;
    let isCut = false;
    function* limited(): Iterable<Visited> {
      let count = 0;
      for (const visited of descend(rootPart(window, msaa))) {
        isCut ||= visited.above.length >= LIMITS.depth;
        if (++count > LIMITS.elements || performance.now() > endMs) return void (isCut = true);
        yield visited;
      }
    }
    try {
      return use(limited(), () => isCut);
    } finally {
      msaa.release();
    }
  });

const tree: Backend["tree"] = (window, withBounds) =>
  reading(window, (parts, isCut) => {
    const elements = Array.from(parts, (visited): Element => {
      const { handle, role, name, value, description, automationId, bounds, states } = visited.part;
      const all = {
        ...states,
        hidden: isIn(visited, "hidden"),
        disabled: isIn(visited, "disabled"),
      };
      const { x, y } = window.bounds;
      return {
        handle,
        role,
        name,
        value,
        description,
        automationId,
        depth: visited.above.length,
        states: Object.entries(all).flatMap(([state, isOn]) => (isOn ? (state as State) : [])),
        actions: visited.part.press ? ["press"] : [],
        bounds: withBounds && bounds ? { ...bounds, x: bounds.x - x, y: bounds.y - y } : undefined,
      };
    });
    return { elements, isComplete: !isCut() };
  });

/** Only what is in the window now is found, so a handle never leads into another. */
const withPart = <A>(window: Window, handle: string, use: (visited: Visited) => A): Attempt<A> =>
  reading(window, (parts) => {
    if (!isEnabled(window.id)) throw refused("a dialog of the window is open. Answer that first");
    for (const visited of parts) {
      if (visited.part.handle !== handle) continue;
      if (visited.part.states.password) throw refused("it is a password field: ask the user");
      if (isIn(visited, "disabled")) throw refused("the element is disabled");
      return use(visited);
    }
    throw refused("the element has gone: look again");
  });

const possible = <A>(action: A | undefined, what: string): A => {
  if (action === undefined) throw notApplicable(`messages cannot ${what}`);
  return action;
};

const perform: Backend["perform"] = (window, handle, technique) =>
  withPart(window, handle, ({ part, above }) =>
    Technique.match(technique, {
      Press: () => possible(part.press, "press this element")(),
      Action: ({ action }) => {
        if (action !== "press" || part.press === undefined)
          throw refused(`the element has no action ${JSON.stringify(action)}`);
        part.press();
      },
      SetValue: ({ value }) => possible(part.setValue, "set this element's value")(value),
      InsertText: ({ text }) => possible(part.insertText, "type into this element")(text),
      Select: ({ option }) => {
        const found = Array.from(descend(part)).find((each) => each.part.handle === option)?.part;
        if (found === undefined) throw refused("the option has gone: look again");
        possible(found.select ?? found.press, "choose this option")();
      },
      Scroll: (by) =>
        possible(
          [...above, part].findLast(({ scroll }) => scroll)?.scroll,
          "scroll this element",
        )(by),
    }),
  );

const focus: Backend["focus"] = Effect.fnUntraced(function* (window, handle) {
  const isFocused = withPart(window, handle, ({ part }) => part.states.focused === true);
  if (yield* isFocused) return;
  yield* withPart(window, handle, ({ part }) => part.focus?.());
  if (!(yield* eventually(isFocused, FOCUS_MS)))
    return yield* refused("the element did not take the focus: click it first");
});

export type Contents = Pick<Backend, "tree" | "perform" | "focus">;

export const byMessages: Contents = { tree, perform, focus };
