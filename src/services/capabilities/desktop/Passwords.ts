import * as Effect from "effect/Effect";
import type { Chord } from "../steps/Chord.ts";
import { is, isShown, type Node, type Reading } from "../steps/Node.ts";
import { refuse, type StepEnded } from "../steps/Report.ts";
import { type Gesture, type InputMethod, targetOf } from "../steps/Surface.ts";
import { focusedIn, isCommand, mayMoveFocus, typedInto } from "../steps/Triggers.ts";

const isPassword = (node: Node | undefined): boolean => node !== undefined && is(node, "password");

const EDITING_COMMAND = /^(v|x|BackSpace|Delete)$/;
const EDITING_KEY = /^(.|space|BackSpace|Delete|Insert)$/u;

const edits = (chord: Chord): boolean =>
  (isCommand(chord) ? EDITING_COMMAND : EDITING_KEY).test(chord.at(-1) ?? "");

/** The elements that a gesture is known to reach, and whether it may edit others. */
const reach = (
  gesture: Gesture,
  method: InputMethod,
  nodes: ReadonlyArray<Node>,
): { readonly known: ReadonlyArray<Node | undefined>; readonly mayStray: boolean } => {
  if (gesture._tag === "Key") {
    // A key may only leave a password field.
    const known = /^(Tab|Escape)$/.test(gesture.chord.at(-1) ?? "") ? [] : focusedIn(nodes);
    return { known, mayStray: known.length === 0 && edits(gesture.chord) };
  }
  if (method === "background" || (gesture._tag !== "Type" && gesture._tag !== "SetValue"))
    return { known: [targetOf(gesture)], mayStray: false };
  const known = typedInto(nodes, gesture.node);
  const text = gesture._tag === "Type" ? gesture.text : gesture.value;
  return { known, mayStray: known.length === 0 || mayMoveFocus(text, known) };
};

export const refusePassword = (
  gesture: Gesture,
  method: InputMethod,
  { front }: Reading,
): Effect.Effect<void, StepEnded> => {
  const { known, mayStray } = reach(gesture, method, front);
  if (known.some(isPassword)) return refuse("This is a password field. Ask the user to fill it in");
  return mayStray && front.some((node) => isPassword(node) && isShown(node))
    ? refuse(
        "This could reach a password field, which is for the user to fill in. Type into one named field at a time",
      )
    : Effect.void;
};
