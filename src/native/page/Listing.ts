// Which elements are listed though they have no role, and as what.
import type { PackedElement } from "../../protocol/Page.ts";
import { LONGEST_VALUE, restOf } from "./Describe.ts";
import { childrenOf, isInline, tidy } from "./Dom.ts";
import { linesInView, textOfEditor, watchCaret } from "./Editors.ts";
import { givenName } from "./Names.ts";
import { isDrawing, isShape } from "./Pointing.ts";

export interface Found {
  readonly element: Element;
  /** Distinguishes several entries for the same element. */
  readonly key?: Node;
  readonly depth: number;
  readonly role: string;
  name: string;
  rest?: PackedElement[4];
}

/** Which descendants' text is already part of an ancestor's name: the inline ones, or all. */
export type Told = "none" | "inline" | "all";

export const ownTextOf = (element: Element): Node | undefined => {
  for (const node of childrenOf(element))
    if (node.nodeType === Node.TEXT_NODE && /\S/.test(node.nodeValue ?? "")) return node;
  return undefined;
};

const scrolls = (element: Element): boolean =>
  element.scrollHeight > element.clientHeight + 1 &&
  element !== document.body &&
  /auto|scroll/.test(getComputedStyle(element).overflowY);

/** Empty for an element that is not worth listing. */
export const impliedRole = (
  element: Element,
  told: Told,
  { isTold, isCaption, isPressed }: Record<"isTold" | "isCaption" | "isPressed", boolean>,
): string => {
  if (told !== "all" && !isInline(element) && scrolls(element)) return "region";
  if (told !== "all" && element instanceof SVGElement) {
    if (isDrawing(element)) return "drawing";
    if (isShape(element)) return "shape";
  }
  const standsAlone = !isTold || isPressed || (element.hasAttribute("id") && !isCaption);
  if (standsAlone && ownTextOf(element)) return "text";
  const isMarked =
    element.hasAttributes() &&
    element.matches("[onclick], [draggable=true], [tabindex]:not([tabindex^='-']), [aria-label]");
  return isPressed || isMarked ? "generic" : "";
};

export const withState = (rest: Found["rest"], state: string): NonNullable<Found["rest"]> => ({
  ...rest,
  states: [...(rest?.states ?? []), state],
});

/** A select's options, marked hidden while it is closed. */
export const optionsOf = (
  select: HTMLSelectElement,
  depth: number,
  focused: Element | undefined,
): Array<Found> =>
  Array.from(select.options, (element) => {
    const states = restOf(element, "option", true, focused)?.states ?? [];
    const rest = { states: select.multiple || select.size > 1 ? states : [...states, "hidden"] };
    return { element, depth, role: "option", name: tidy(element.label), rest };
  });

/** A code editor is one field. If it keeps its text to itself, the lines in view follow it. */
export const editorAt = (
  element: Element,
  field: Element,
  depth: number,
  focused: Element | undefined,
): Array<Found> => {
  watchCaret(element);
  const text = textOfEditor(element);
  const value = text !== undefined && text.length <= LONGEST_VALUE ? text : undefined;
  const isReadOnly = field.matches("[contenteditable=false], [aria-readonly=true], [readonly]");
  const states = [
    "multiline",
    ...(isReadOnly ? [] : ["editable"]),
    ...(field === focused ? ["focused"] : []),
  ];
  const rest =
    value === undefined ? { description: 'code editor: "read" gives its whole text' } : { value };
  const own = {
    element,
    depth,
    role: "textbox",
    name: givenName(field),
    rest: { ...rest, states },
  };
  if (value !== undefined) return [own];
  const name = linesInView(element).join("\n").slice(0, 2000);
  return [own, { element, key: field, depth: depth + 1, role: "text", name }];
};
