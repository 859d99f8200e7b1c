import type { FieldKind, Obstacle } from "../../protocol/Page.ts";
import { isEditable } from "./Describe.ts";
import { focusedElement } from "./Dom.ts";
import { fieldOfEditor, isCaretPlaced, sendClipboard } from "./Editors.ts";

const TAKES_NO_KEYS = /^(date|time|datetime-local|month|week|range|color)$/;

/** Whether a field accepts a value unchanged. It is tried on a clone, since a field may empty or round it. */
const canHold = (field: HTMLInputElement, value: string): boolean => {
  const copy = field.cloneNode() as HTMLInputElement;
  copy.value = value;
  return copy.value === value;
};

const UNFOCUSED: Obstacle = { obstacle: "It does not take the focus. A dialog may be open" };

/** Whether a field can be focused. One that is inert or behind a modal dialog cannot be edited by a person either. */
const takesFocus = (element: Element): boolean => {
  if (element === document.body) window.focus();
  (element as HTMLElement).focus();
  return focusedElement() === element;
};

export const focus = (
  element: Element,
  replacement: string | undefined,
): { readonly kind: FieldKind; readonly hadFocus: boolean } | Obstacle => {
  const ofEditor = fieldOfEditor(element);
  const hadFocus = focusedElement() === (ofEditor ?? element);
  if (ofEditor !== undefined)
    return takesFocus(ofEditor)
      ? { kind: "code", hadFocus: hadFocus && isCaretPlaced(element) }
      : UNFOCUSED;
  if (element instanceof HTMLSelectElement)
    return { obstacle: 'It is a list: use a "select" step' };
  if (!isEditable(element)) return { obstacle: "It takes no text" };
  if (element instanceof HTMLInputElement && replacement !== undefined) {
    const isAssigned = TAKES_NO_KEYS.test(element.type);
    if ((isAssigned || element.type === "number") && !canHold(element, replacement))
      return { obstacle: `A field of the type ${element.type} cannot hold that value` };
    if (isAssigned) return { kind: "assign", hadFocus };
  }
  if (!takesFocus(element)) return UNFOCUSED;
  const kind =
    element instanceof HTMLInputElement
      ? "line"
      : element instanceof HTMLTextAreaElement
        ? "area"
        : "rich";
  if (hadFocus && replacement === undefined) return { kind, hadFocus };
  if (kind === "rich") getSelection()?.selectAllChildren(element);
  else (element as HTMLInputElement).select();
  if (replacement === undefined) getSelection()?.modify("move", "forward", "documentboundary");
  // An editor would otherwise learn of the new selection only after the text has come.
  if (kind === "rich") document.dispatchEvent(new Event("selectionchange"));
  return { kind, hadFocus };
};

/** Whether the text has been taken. Otherwise it is still to be inserted. */
export const paste = (element: Element, text: string): boolean => {
  const data = new DataTransfer();
  data.setData("text/plain", text);
  const before = getSelection()?.anchorNode;
  if (sendClipboard(fieldOfEditor(element) ?? element, "paste", data)) return true;
  // Some editors move the caret to a hidden field to catch a paste, and come back with the text at once.
  // Inserted any later than the browser would, it would be there twice.
  return getSelection()?.anchorNode !== before && document.execCommand("insertText", false, text);
};

let strays = 0;

// Outside a field, a letter may be a shortcut.
const swallowStray = (event: Event): void => {
  if (focusedElement()?.matches(":read-write") === true) return;
  if (event.type === "keydown") strays++;
  event.preventDefault();
  event.stopImmediatePropagation();
};

export const fence = (isUp: boolean): number => {
  for (const type of ["keydown", "keyup"])
    (isUp ? addEventListener : removeEventListener)(type, swallowStray, true);
  return isUp ? (strays = 0) : strays;
};

export const assign = (element: Element, value = ""): true | Obstacle => {
  const field = element instanceof HTMLOptionElement ? element.closest("select") : element;
  if (field === null || field.matches(":disabled")) return { obstacle: "It is disabled" };
  if (!takesFocus(field)) return UNFOCUSED;
  if (element instanceof HTMLOptionElement) element.selected = true;
  // React watches an element's own setter, and would take the event below for a repeat.
  else Reflect.set(HTMLInputElement.prototype, "value", value, element);
  for (const type of ["input", "change"])
    field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  return true;
};
