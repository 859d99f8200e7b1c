import * as Result from "effect/Result";
import { type Chord, parseChord } from "../steps/Chord.ts";
import { type ComputerAction, DEFAULT_SCROLL_CLICKS } from "./ComputerAction.ts";
import { clicking, dragging, holdingKeys, type Inputs, moveTo } from "./Inputs.ts";

const WHEEL = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] } as const;

export const chordOf = (text: string | undefined): Chord =>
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

/**
 * Each action is judged just before it is sent, but those made while a button is down have to go
 * together. One among them that only reads comes after them.
 */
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
