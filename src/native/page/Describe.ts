import type { PackedElement } from "../../protocol/Page.ts";
import { childrenOf, isElement, tidy } from "./Dom.ts";
import { isEditingHost } from "./Roles.ts";

const LONGEST_VALUE = 100_000;
const NOT_TYPED = /^(button|submit|reset|image|file|checkbox|radio)$/;

type Rest = NonNullable<PackedElement[4]>;

/** Without that of the controls in it, or of icons. */
const captionOf = (element: Element): string =>
  Array.from(childrenOf(element), (node) => {
    if (!isElement(node)) return node.nodeType === Node.TEXT_NODE ? node.nodeValue : "";
    return node.matches("select, textarea, style, script, [hidden], [aria-hidden=true]")
      ? ""
      : captionOf(node);
  }).join("");

const referredTo = (element: Element, attribute: string): string => {
  const ids = element.getAttribute(attribute)?.split(/\s+/) ?? [];
  const root = ids.length === 0 ? undefined : (element.getRootNode() as Document);
  return tidy(
    ids
      .flatMap((id) => root?.getElementById(id) ?? [])
      .map(captionOf)
      .join(" "),
  );
};

const labelOf = (element: Element): string => {
  if (element.matches("input, select, textarea")) {
    const { labels, type, value } = element as HTMLInputElement;
    const caption =
      /^(button|submit|reset)$/.test(type) && (value || (type === "submit" ? "Submit" : ""));
    return caption || tidy(Array.from(labels ?? [], captionOf).join(" "));
  }
  const legend =
    element.matches("fieldset, table") &&
    element.querySelector(":scope > legend, :scope > caption");
  return legend ? tidy(captionOf(legend)) : "";
};

/** The name that an element is given, which comes before its own text. */
export const givenName = (element: Element): string =>
  referredTo(element, "aria-labelledby") ||
  tidy(element.getAttribute("aria-label")) ||
  labelOf(element) ||
  tidy(element.getAttribute("alt"));

export const lastResortName = (element: Element): string =>
  tidy(element.getAttribute("title") ?? element.getAttribute("placeholder"));

const isSecret = (element: Element): boolean =>
  element instanceof HTMLInputElement && element.type === "password";

const valueOf = (element: Element, role: string): string | undefined => {
  if (element instanceof HTMLInputElement) {
    if (element.type === "file")
      return Array.from(element.files ?? [], ({ name }) => name).join(", ");
    return NOT_TYPED.test(element.type) || isSecret(element) ? undefined : element.value;
  }
  if (element instanceof HTMLSelectElement)
    return Array.from(element.selectedOptions, ({ label }) => tidy(label)).join(", ");
  if (element instanceof HTMLTextAreaElement || (role === "progressbar" && "value" in element))
    return String(element.value);
  if (isEditingHost(element)) return element.innerText.replace(/\n$/, "");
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
  const aria = (name: string): boolean => element.getAttribute(`aria-${name}`) === "true";
  const { checked, selected, form } = element as HTMLInputElement & HTMLOptionElement;
  const opened = element.localName === "summary" ? element.parentElement : undefined;
  return Object.entries({
    disabled: element.matches(":disabled") || aria("disabled"),
    focused: element === focused,
    checked: checked === true || aria("checked") || aria("pressed"),
    selected: selected === true || aria("selected"),
    expanded: aria("expanded") || opened?.hasAttribute("open"),
    editable: isEditable(element),
    multiline: element instanceof HTMLTextAreaElement || isEditingHost(element),
    password: isSecret(element),
    // Enter submits only the form that has the focus.
    default:
      form &&
      form === (focused as HTMLInputElement | undefined)?.form &&
      element.matches(":is(button, [type=submit], [type=image]):default"),
  }).flatMap(([state, holds]) => (holds ? state : []));
};

const descriptionOf = (element: Element): string => {
  // So that filling one in can be verified.
  if (isSecret(element)) return (element as HTMLInputElement).value === "" ? "empty" : "filled";
  const isInvalid = element instanceof HTMLInputElement && element.matches(":user-invalid");
  return (
    (isInvalid && element.validationMessage) ||
    referredTo(element, "aria-describedby") ||
    tidy(element.getAttribute("title"))
  );
};

/** Undefined where there is nothing to say, as for most cells of a table. */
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
