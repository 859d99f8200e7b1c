import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { contains, type Point } from "../../../protocol/Elements.ts";
import type { Window } from "../../../protocol/Worker.ts";
import { type Chord, parseChord } from "../steps/Chord.ts";
import type { Intent } from "../steps/Guard.ts";
import { isMenuItem, type Reading } from "../steps/Node.ts";
import type { StepEnded } from "../steps/Report.ts";
import { Gesture } from "../steps/Surface.ts";
import { type Triggers, triggersOf } from "../steps/Triggers.ts";
import { readTree, toReading } from "./Binding.ts";
import { type ComputerAction, DEFAULT_SCROLL_CLICKS } from "./ComputerAction.ts";
import { asRefusal } from "./Failures.ts";
import { clicking, dragging, holdingKeys, type Inputs, moveTo } from "./Inputs.ts";
import { refusePassword } from "./Passwords.ts";
import type { Ask } from "./Worker.ts";

const WHEEL = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] } as const;

const chordOf = (text: string | undefined): Chord =>
  text === undefined ? [] : Result.getOrElse(parseChord(text), () => []);

export const inputsOf = (action: ComputerAction): Inputs => {
  const { type, coordinate, button = "left", direction = "down" } = action;
  const { amount = DEFAULT_SCROLL_CLICKS } = action;
  const modified = (inputs: Inputs): Inputs => [
    ...moveTo(coordinate),
    ...holdingKeys(chordOf(action.modifierKeys), inputs),
  ];
  switch (type) {
    case "mouseMove":
      return moveTo(coordinate);
    case "click":
      return modified(clicking(button, action.count ?? 1));
    case "mouseDown":
    case "mouseUp":
      return [{ _tag: "Button", button, isDown: type === "mouseDown" }];
    case "drag":
      return dragging(button, action.path ?? []);
    case "scroll":
      return modified([
        { _tag: "Wheel", x: WHEEL[direction][0] * amount, y: WHEEL[direction][1] * amount },
      ]);
    case "type":
      return [{ _tag: "Text", text: action.text ?? "" }];
    case "key":
      return holdingKeys(chordOf(action.key), [{ _tag: "Wait", ms: action.holdDurationMs ?? 0 }]);
    case "wait":
      return [{ _tag: "Wait", ms: action.durationMs ?? 0 }];
    case "screenshot":
    case "cursorPosition":
      return [];
  }
};

export const onlyReads = ({ type }: ComputerAction): boolean =>
  type === "screenshot" || type === "cursorPosition";

/** Groups the actions made while a button is down, which must be sent together. Any read among them is moved after the group. */
export const groupWhileHeld = (
  actions: ReadonlyArray<ComputerAction>,
): ReadonlyArray<ReadonlyArray<ComputerAction>> => {
  const groups: Array<Array<ComputerAction>> = [];
  const held = new Set<string>();
  let holding: Array<ComputerAction> = [];
  for (const action of actions) {
    if (held.size > 0 && !onlyReads(action)) holding.push(action);
    else groups.push([action]);
    if (held.size === 0) holding = groups.at(-1) ?? [];
    if (action.type === "mouseDown") held.add(action.button ?? "left");
    if (action.type === "mouseUp") held.delete(action.button ?? "left");
  }
  return groups;
};

export const NOWHERE: Reading = {
  front: [],
  all: [],
  isComplete: false,
  place: "screen",
  heading: "the screen",
};

/** Forgets which element has the focus, since each action of a group can move it. */
const withoutFocus = (reading: Reading): Reading => ({
  ...reading,
  front: reading.front.map((node) => ({
    ...node,
    states: node.states.filter((state) => state !== "focused" && state !== "selected"),
  })),
});

/** What a group of raw actions could trigger, in whichever windows it reaches. */
export const intentOf = Effect.fnUntraced(function* (
  ask: Ask,
  group: ReadonlyArray<ComputerAction>,
): Effect.fn.Return<Intent, StepEnded> {
  const { windows } = yield* Effect.mapError(ask("windows", {}), asRefusal);
  const focused = windows.find(({ isFocused }) => isFocused);
  const readings = new Map<Window, Reading>();
  const read = Effect.fnUntraced(function* (window: Window | undefined) {
    if (window === undefined) return NOWHERE;
    const reading =
      readings.get(window) ??
      toReading(window, yield* Effect.mapError(readTree(ask, window, true), asRefusal));
    readings.set(window, reading);
    return reading;
  });
  const triggers: Array<Triggers> = [];

  const press = Effect.fnUntraced(function* ({ x, y }: Point) {
    const under = windows.find(({ bounds, isAway }) => !isAway && contains(bounds, { x, y }));
    // An open menu of the focused window lies above every window.
    for (const window of new Set([under, focused])) {
      if (window === undefined) continue;
      const { front } = yield* read(window);
      const point = { x: x - window.bounds.x, y: y - window.bounds.y };
      const nodes =
        window === under
          ? front
          : front.filter((node) => isMenuItem(node) || node.role === "option");
      triggers.push(
        triggersOf(Gesture.Click({ point, button: "left", count: 1 }), "real input", nodes),
      );
    }
  });
  const type = Effect.fnUntraced(function* (gesture: Gesture) {
    const seen = yield* read(focused);
    const reading = group.length > 1 ? withoutFocus(seen) : seen;
    yield* refusePassword(gesture, "real input", reading);
    triggers.push(triggersOf(gesture, "real input", reading.front));
  });

  let at: Point | undefined;
  const pressed: Array<Point> = [];
  for (const action of group) {
    at = action.coordinate ?? action.path?.at(-1) ?? at;
    if (action.type === "key") yield* type(Gesture.Key({ chord: chordOf(action.key) }));
    else if (action.type === "type")
      yield* type(Gesture.Type({ node: undefined, text: action.text ?? "" }));
    else if (/^(click|drag|mouseDown|mouseUp)$/.test(action.type))
      pressed.push(
        ...(action.path?.slice(0, 1) ?? []),
        (at ??= yield* Effect.mapError(ask("pointer", {}), asRefusal)),
      );
  }
  // A button that is still down is released where the pointer ends up.
  if (at !== undefined && group.some((action) => action.type === "mouseDown")) pressed.push(at);
  for (const point of pressed) yield* press(point);
  return {
    gesture: [group, pressed],
    labels: triggers.flatMap(({ labels }) => labels),
    questions: triggers.flatMap(({ questions }) => questions),
    reading: readings.values().next().value ?? NOWHERE,
  };
});
