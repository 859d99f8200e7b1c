import type { PackedElement } from "../../protocol/Page.ts";
import { childrenOf, isElement, isVisible, parentOf, tidy } from "./Dom.ts";
import { captionOf, givenName, referredTo } from "./Names.ts";
import { isPlainLink } from "./Pointing.ts";
import { isEditingHost } from "./Roles.ts";

export const LONGEST_VALUE = 100_000;
const NOT_TYPED = /^(button|submit|reset|image|file|checkbox|radio)$/;

const BLOCKS = "p, div, h1, h2, h3, h4, h5, h6, ul, ol, pre, blockquote";

type Rest = NonNullable<PackedElement[4]>;

/** Fields that have been password fields. A "show password" button turns one into a plain field. */
const secrets = new WeakSet<Element>();
const passwords: Array<WeakRef<Element>> = [];

const isSecret = (element: Element): boolean => {
  if (!(element instanceof HTMLInputElement) || NOT_TYPED.test(element.type)) return false;
  if (secrets.has(element)) return true;
  if (
    element.type === "password" ||
    // Pages also write "new-password" on other fields, to keep them from being filled in.
    element.autocomplete.includes("current-password") ||
    /disc|circle|square/.test(getComputedStyle(element).getPropertyValue("-webkit-text-security"))
  ) {
    secrets.add(element);
    passwords.push(new WeakRef(element));
  }
  return secrets.has(element);
};

export const holdsPassword = (): boolean =>
  passwords.some((field) => field.deref()?.getAttribute("value"));

/** A list that can be searched shows its choice beside its field, which stays empty. */
const choiceBeside = (field: HTMLInputElement): string => {
  const labels = [...(field.labels ?? [])].map((label) => tidy(label.textContent));
  const { height } = field.getBoundingClientRect();
  const textsIn = (element: Element): Array<string> =>
    [...childrenOf(element)].flatMap((node) => {
      if (!isElement(node)) return node.nodeType === Node.TEXT_NODE ? tidy(node.nodeValue) : [];
      const isOther = node.matches(
        "label, button, select, [role=listbox], [role=menu], [role=option], [aria-live], [class*=placeholder]",
      );
      return isOther || !isVisible(node) ? [] : textsIn(node);
    });
  for (let box = parentOf(field), level = 0; box && level < 3; box = parentOf(box), level++) {
    const isOwn =
      box.getBoundingClientRect().height < 4 * Math.max(height, 16) &&
      box.querySelectorAll("input:not([type=hidden])").length === 1;
    if (!isOwn || box.matches("label, form, body")) break;
    const texts = textsIn(box).filter(
      (text) => /[\p{L}\p{N}]/u.test(text) && !labels.includes(text) && text !== givenName(field),
    );
    if (texts.length > 0) return texts.join(", ");
  }
  return "";
};

/** An editor's text, one line per paragraph. `innerText` would put empty lines between them. */
const linesOf = (editor: HTMLElement): string => {
  const parts = [...childrenOf(editor)].filter((node) => isElement(node) || tidy(node.nodeValue));
  const isByLine = parts.every((node) => isElement(node) && node.matches(BLOCKS));
  return (
    (isByLine ? (parts as Array<HTMLElement>) : [editor])
      .map(({ innerText }) => innerText.replace(/\n$/, ""))
      .join("\n")
      // A browser turns some of the spaces that are typed into these.
      .replaceAll("\u00a0", " ")
  );
};

export const valueOf = (element: Element, role: string): string | undefined => {
  if (element instanceof HTMLInputElement) {
    if (element.type === "file")
      return Array.from(element.files ?? [], ({ name }) => name).join(", ");
    if (NOT_TYPED.test(element.type) || isSecret(element)) return undefined;
    return element.value || (role === "combobox" ? choiceBeside(element) : "");
  }
  if (element instanceof HTMLSelectElement)
    return Array.from(element.selectedOptions, ({ label }) => tidy(label)).join(", ");
  if (element instanceof HTMLTextAreaElement || (role === "progressbar" && "value" in element))
    return String(element.value);
  if (isEditingHost(element)) return linesOf(element);
  const shown = element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
  return shown ?? (role === "combobox" ? tidy(captionOf(element)) : undefined);
};

export const isEditable = (element: Element): boolean =>
  element instanceof HTMLInputElement
    ? !NOT_TYPED.test(element.type) && !element.readOnly
    : element instanceof HTMLTextAreaElement
      ? !element.readOnly
      : isEditingHost(element);

const statesOf = (element: Element, focused: Element | undefined): Array<string> => {
  const hasAria = element.getAttributeNames().some((name) => name.startsWith("aria-"));
  const aria = (name: string): boolean =>
    hasAria && element.getAttribute(`aria-${name}`) === "true";
  const { checked, selected, form } = element as HTMLInputElement & HTMLOptionElement;
  const opened = element.localName === "summary" ? element.parentElement : undefined;
  const states: Record<string, unknown> = {
    disabled: element.matches(":disabled") || aria("disabled"),
    // The keys go to an element within a frame, not to the frame.
    focused: element === focused && !element.matches("iframe, frame"),
    checked: checked === true || aria("checked") || aria("pressed"),
    selected: selected === true || aria("selected"),
    expanded: aria("expanded") || opened?.hasAttribute("open"),
    editable: isEditable(element),
    multiline: element instanceof HTMLTextAreaElement || isEditingHost(element),
    password: isSecret(element),
    modal: aria("modal") || (element instanceof HTMLDialogElement && element.matches(":modal")),
    submenu:
      hasAria && element.matches("[role=menuitem]:is([aria-haspopup=true], [aria-haspopup=menu])"),
    navigates: isPlainLink(element),
    // Enter submits only the form that has the focus.
    default:
      form &&
      form === (focused as HTMLInputElement | undefined)?.form &&
      element.matches(":is(button, [type=submit], [type=image]):default"),
  };
  return Object.keys(states).filter((state) => states[state]);
};

const descriptionOf = (element: Element): string => {
  // So that filling one in can be verified.
  if (isSecret(element)) return (element as HTMLInputElement).value === "" ? "empty" : "filled";
  const isInvalid = element instanceof HTMLInputElement && element.matches(":user-invalid");
  const order = element.getAttribute("aria-sort") ?? "none";
  return (
    (isInvalid && element.validationMessage) ||
    (order !== "none" && `sorted ${order}`) ||
    referredTo(element, "aria-describedby") ||
    tidy(element.getAttribute("title"))
  );
};

/** An element's remaining fields. Undefined if there are none, as for most table cells. */
export const restOf = (
  element: Element,
  role: string,
  isControl: boolean,
  focused: Element | undefined,
): Rest | undefined => {
  if (!isControl && !element.hasAttributes()) return undefined;
  const automationId = element.getAttribute("data-testid") ?? element.getAttribute("id");
  const description = descriptionOf(element);
  const value = valueOf(element, role)?.slice(0, LONGEST_VALUE);
  const states = statesOf(element, focused);
  if (!automationId && !description && value === undefined && states.length === 0) return undefined;
  return {
    ...(automationId && { automationId }),
    ...(description && { description }),
    ...(value !== undefined && { value }),
    states,
  };
};
