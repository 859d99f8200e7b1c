import { contains, type Point } from "../../../protocol/Elements.ts";
import type { Chord } from "./Chord.ts";
import { wordsOf } from "./GuardPatterns.ts";
import {
  ancestorsOf,
  descendantsOf,
  is,
  isControl,
  isDialog,
  isMenuItem,
  isShown,
  type Node,
} from "./Node.ts";
import { type Aim, Gesture, type InputMethod } from "./Surface.ts";

/** Outside a dialog, a question stands this many elements before its button at most. */
const NEAR = 8;

/** Answers that lose nothing. "Close without saving" and "Don't save" are not among them. */
const DECLINES =
  /^((no|non|cancel|annuler|abbrechen|keep|garder|conserver)\b.*|close|fermer|dismiss|(go )?back|retour|help|aide|not now|later|never mind|(save|enregistrer)( (as|all|changes|sous|tout))?)$/;
const DESTROYS =
  /\b(delete|remove|destroy|discard|purge|drop|confirm|yes|supprimer|confirmer|oui)\b/;

const labelOf = (node: Node): string =>
  wordsOf(
    node.name ||
      descendantsOf(node)
        .map(({ name }) => name)
        .join(" ") ||
      (node.description ?? ""),
  ).join(" ");

const isAnswer = (node: Node): boolean =>
  /^(button|link|generic)$/.test(node.role) || is(node, "clickable");

const textsOf = (nodes: ReadonlyArray<Node>): ReadonlyArray<string> =>
  nodes
    .filter((node) => isShown(node) && !is(node, "editable") && node.role !== "button")
    .flatMap(({ name, value, description }) => [name, value ?? "", description ?? ""])
    .filter(Boolean);

/** The texts that pressing these elements would answer with yes. */
const questionsBefore = (
  pressed: ReadonlyArray<Node>,
  nodes: ReadonlyArray<Node>,
): ReadonlyArray<string> => {
  const asking = new Set<Node>();
  const dialogs = new Set<Node>();
  for (const node of pressed.filter(isAnswer)) {
    const label = labelOf(node);
    if (DECLINES.test(label)) continue;
    const dialog = ancestorsOf(node).find(isDialog);
    if (dialog !== undefined) dialogs.add(dialog);
    else if (DESTROYS.test(label)) {
      const at = nodes.indexOf(node);
      for (const near of nodes.slice(Math.max(1, at - NEAR), at)) asking.add(near);
    }
  }
  return textsOf([
    ...asking,
    ...[...dialogs].flatMap((dialog) => [dialog, ...descendantsOf(dialog)]),
  ]);
};

// Which labels a gesture could set off. Where that cannot be told, it is all that it might.

const ENTER = /^(Return|KP_Enter|ISO_Enter|Linefeed)$/;
const SPACE = /^(space|KP_Space)$/;
/** Keys that only navigate or edit, with or without a modifier. */
const HARMLESS = /^(Tab|Escape|Up|Down|Left|Right|Home|End|Prior|Next|BackSpace|.*_[LR])$/;

/** Roles that only hold a value: "Send me news" sends nothing. A switch acts at once, so it is not one. */
const FIELD = /^(textbox|checkbox|radio)$/;

/** Whether a chord has a modifier other than Shift, so that its key types nothing. */
export const isCommand = (chord: Chord): boolean =>
  chord.slice(0, -1).some((modifier) => !modifier.startsWith("Shift"));

const opensMenu = (node: Node): boolean =>
  is(node, "submenu") ||
  node.role === "menu" ||
  (isMenuItem(node) && descendantsOf(node).some(isMenuItem));

/** All the words on a control: its name, its tooltip and what is drawn on it. */
const wordsOn = (node: Node): ReadonlyArray<string> => {
  const { name, description = "" } = node;
  if (!isControl(node)) return [name || description];
  return [name, description, ...(name === "" ? descendantsOf(node).map((each) => each.name) : [])];
};

/** An element and the controls around it, which a press also reaches. */
const pressedWith = (node: Node): ReadonlyArray<Node> => {
  const isInert = node.parent === undefined || is(node, "editable") || FIELD.test(node.role);
  return [...(isInert ? [] : [node]), ...ancestorsOf(node).filter(isControl)].filter(
    (each) => !opensMenu(each),
  );
};

const isInPlainLink = (node: Node): boolean =>
  is([node, ...ancestorsOf(node)].find(isControl) ?? node, "navigates");

const isLive = (node: Node): boolean => isShown(node) && !is(node, "disabled");

const everyControl = (nodes: ReadonlyArray<Node>): ReadonlyArray<Node> =>
  nodes.filter((node) => isLive(node) && isControl(node));

const under = (nodes: ReadonlyArray<Node>, point: Point): ReadonlyArray<Node> => {
  const isHit = (node: Node): boolean =>
    isShown(node) && node.bounds !== undefined && contains(node.bounds, point);
  return nodes.filter((node) => isHit(node) && (isControl(node) || !node.children.some(isHit)));
};

/** Whether Enter and Tab stay within the element, as in a text area or a sheet. */
const isTextArea = (node: Node): boolean =>
  is(node, "editable") && (is(node, "multiline") || node.role === "cell");

/** Whether the text has a Tab or Enter, after which the rest may go to another element. */
export const mayMoveFocus = (text: string, focused: ReadonlyArray<Node>): boolean =>
  /[\t\r\n]./s.test(text) && !(focused.length > 0 && focused.every(isTextArea));

export const focusedIn = (nodes: ReadonlyArray<Node>): ReadonlyArray<Node> => {
  const focused = nodes.filter(
    (node) =>
      isLive(node) &&
      node.parent !== undefined &&
      (is(node, "focused") || (isMenuItem(node) && is(node, "selected"))),
  );
  // A sheet and its document claim the focus along with their cell.
  const holders = new Set(focused.filter(({ role }) => role === "cell").flatMap(ancestorsOf));
  return focused.filter((node) => !holders.has(node));
};

/** What a key may trigger. A background window may not report its focused element. */
const byKey = (
  nodes: ReadonlyArray<Node>,
  chord: Chord,
  focused: ReadonlyArray<Node>,
): ReadonlyArray<Node> => {
  const key = chord.at(-1) ?? "";
  if (HARMLESS.test(key)) return [];
  if (ENTER.test(key) || (isCommand(chord) && /^[jm]$/.test(key))) {
    // A check box or a tab passes Enter on to the default button.
    const isTaken = (node: Node): boolean => /^(button|link)$/.test(node.role) || isMenuItem(node);
    if (isCommand(chord) || focused.length === 0) return everyControl(nodes);
    const defaults = nodes.filter((node) => isLive(node) && is(node, "default"));
    if (focused.every(isTextArea)) return [];
    return [
      ...focused,
      ...(defaults.length > 0 || focused.every(isTaken) ? defaults : everyControl(nodes)),
    ];
  }
  if (SPACE.test(key)) return focused.length === 0 ? everyControl(nodes) : focused;
  // A letter may be a control's mnemonic: with Alt, or by itself while a control has the focus.
  const isMnemonic =
    chord.some((each) => each.startsWith("Alt")) || (!isCommand(chord) && focused.every(isControl));
  return isMnemonic
    ? everyControl(nodes).filter(({ name }) => name.toLowerCase().includes(key.toLowerCase()))
    : [];
};

const byText = (
  nodes: ReadonlyArray<Node>,
  text: string,
  focused: ReadonlyArray<Node>,
): ReadonlyArray<Node> => {
  if (mayMoveFocus(text, focused)) return everyControl(nodes);
  const keys = new Set(text.replace(/\r\n?/g, "\n").replaceAll("\t", ""));
  return [...keys].flatMap((key) =>
    byKey(nodes, [{ "\n": "Return", " ": "space" }[key] ?? key], focused),
  );
};

/** The elements that text may reach. Text aimed at the root goes to the focused one. */
export const typedInto = (
  nodes: ReadonlyArray<Node>,
  node: Node | undefined,
): ReadonlyArray<Node> => (node?.parent === undefined ? focusedIn(nodes) : [node]);

/** What opening an element may trigger. In a dialog, opening a row acts like Enter. */
const byOpening = (
  nodes: ReadonlyArray<Node>,
  reached: ReadonlyArray<Node>,
): ReadonlyArray<Node> => {
  const isRow = ({ role }: Node): boolean =>
    /^((grid)?cell|row|(list|tree)item|option)$/.test(role);
  const rows = reached.flatMap((node) => [node, ...ancestorsOf(node)]).filter(isRow);
  return nodes[0]?.role === "dialog" && rows.length > 0 ? byKey(nodes, ["Return"], rows) : [];
};

const byAction = (nodes: ReadonlyArray<Node>, node: Node, action: string): ReadonlyArray<Node> => {
  // A field's own action is what Enter does in it, even if it is read-only.
  if (is(node, "editable") || node.role === "textbox") return byKey(nodes, ["Return"], [node]);
  if (/default/i.test(action)) return [node, ...byKey(nodes, ["Return"], [])];
  return [node, ...(/activate/i.test(action) ? byOpening(nodes, [node]) : [])];
};

export interface Triggers {
  readonly labels: ReadonlyArray<string>;
  readonly titles: ReadonlyArray<string>;
  readonly questions: ReadonlyArray<string>;
}

export const triggersOf = (
  gesture: Gesture,
  method: InputMethod,
  nodes: ReadonlyArray<Node>,
): Triggers => {
  const hitBy = ({ node, point }: Aim): ReadonlyArray<Node> => [
    ...(node ? [node] : []),
    ...(point ? under(nodes, point) : []),
  ];
  const typed = (node: Node | undefined, text: string): ReadonlyArray<Node> =>
    method === "background" ? [] : byText(nodes, text, typedInto(nodes, node));
  const reached = Gesture.$match(gesture, {
    Click: ({ count, ...aim }) => {
      const hit = hitBy(aim);
      return count > 1 ? [...hit, ...byOpening(nodes, hit)] : hit;
    },
    SetValue: ({ node, value }) => typed(node, value),
    Type: ({ node, text }) => typed(node, text),
    Key: ({ chord }) => byKey(nodes, chord, focusedIn(nodes)),
    Select: ({ option }) => [option],
    Secondary: ({ node, action }) => byAction(nodes, node, action),
    Scroll: () => [],
    Hover: () => [],
    Back: () => [],
    // A press opens the chooser of files.
    Upload: ({ node }) => [node],
    // A page's dialog has no labels but its question.
    Answer: ({ accepts }) => (accepts ? nodes.filter(({ role }) => role === "text") : []),
    Drag: ({ from, to }) => [...hitBy(from), ...hitBy(to)],
  });
  const pressed = [...new Set(reached.flatMap(pressedWith))];
  const labels = pressed.filter((node) => !isInPlainLink(node)).flatMap(wordsOn);
  return {
    labels: gesture._tag === "Secondary" ? [...labels, gesture.action] : labels,
    titles: pressed.filter(isInPlainLink).flatMap(wordsOn),
    questions: gesture._tag === "Answer" ? labels : questionsBefore(pressed, nodes),
  };
};
