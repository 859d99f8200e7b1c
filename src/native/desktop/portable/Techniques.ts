import * as Effect from "effect/Effect";
import { notApplicable, refused, Technique, type Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";
import { actionsOf, isPassword, roleOf } from "./Describe.ts";
import { type Library, type Snapshot, tell } from "./Library.ts";
import type { Trees } from "./Trees.ts";

/** An application that opens a modal dialog may not answer until that has closed. */
const ANSWER_MS = 2000;

const needsRealInput = (what: string): Attempt<never> =>
  notApplicable(`the portable backend cannot ${what} in the background`);

export const make = (library: Library, trees: Trees): Backend["perform"] => {
  const send = (call: () => Promise<void>): Attempt<void> =>
    tell(library, call).pipe(
      Effect.timeoutOrElse({ duration: ANSWER_MS, orElse: () => Effect.void }),
    );

  const press = (element: Snapshot): Attempt<void> => {
    const actions = actionsOf(element);
    if (actions.includes("press")) return send(() => element.press());
    if (actions.includes("toggle")) return send(() => element.toggle());
    if (actions.includes("select")) return send(() => element.select());
    if (actions.includes("show_menu") && roleOf(element) === "menuitem")
      return send(() => element.showMenu());
    return needsRealInput("press this element");
  };

  const setValue = (element: Snapshot, value: string): Attempt<void> => {
    if (isPassword(element)) return refused("it is a password field");
    if (element.numericValue !== null) {
      const number = value.trim() === "" ? Number.NaN : Number(value);
      if (!Number.isFinite(number)) return refused("the element takes a number");
      return send(() => element.setNumericValue(number));
    }
    if (element.editable) return send(() => element.setValue(value));
    return roleOf(element) === "textbox"
      ? refused("the field is read-only")
      : needsRealInput("set this element's value");
  };

  const select = Effect.fnUntraced(function* (window: Window, handle: string) {
    const option = yield* trees.find(window, handle);
    if (!option.enabled) return yield* refused("the option is disabled");
    yield* roleOf(option) === "menuitem" ? press(option) : send(() => option.select());
  });

  return Effect.fnUntraced(function* (window: Window, handle: string, technique: Technique) {
    const element = yield* trees.find(window, handle);
    if (!element.enabled) return yield* refused("the element is disabled");
    yield* Technique.match(technique, {
      Press: () => press(element),
      Action: ({ action }) =>
        actionsOf(element).includes(action)
          ? send(() => element.performAction(action))
          : refused(`the element has no action ${JSON.stringify(action)}`),
      SetValue: ({ value }) => setValue(element, value),
      // xa11y tells neither the caret nor the selection, which only an empty field can do without.
      InsertText: ({ text }) =>
        isPassword(element) || (roleOf(element) === "textbox" && !element.value)
          ? setValue(element, text)
          : needsRealInput("insert into a field that has text"),
      Select: ({ option }) => select(window, option),
      Scroll: () => needsRealInput("scroll"),
    });
  });
};
