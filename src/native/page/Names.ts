import { childrenOf, isElement, isVisible, standsApart, tidy } from "./Dom.ts";
import { roleOf } from "./Roles.ts";

const UNSPOKEN = "select, textarea, style, script, [hidden], [aria-hidden=true]";
const UNCAPTIONED = new Map([
  ["submit", "Submit"],
  ["reset", "Reset"],
]);

/** An element's text, without that of nested controls and icons. A hidden element still has its text. */
export const captionOf = (element: Element, isShown: boolean = isVisible(element)): string =>
  Array.from(childrenOf(element), (node) => {
    if (!isElement(node)) return node.nodeType === Node.TEXT_NODE ? node.nodeValue : "";
    if (node.localName === "br") return " ";
    if (node.matches(UNSPOKEN) || (isShown && !isVisible(node))) return "";
    return standsApart(node) ? ` ${captionOf(node, isShown)} ` : captionOf(node, isShown);
  }).join("");

const captionsOf = (elements: Iterable<Element>): string =>
  tidy(Array.from(elements, (element) => captionOf(element)).join(" "));

export const referredTo = (element: Element, attribute: string): string => {
  const ids = element.getAttribute(attribute)?.split(/\s+/) ?? [];
  const root = ids.length === 0 ? undefined : (element.getRootNode() as Document);
  return captionsOf(ids.flatMap((id) => root?.getElementById(id) ?? []));
};

const labelOf = (element: Element): string => {
  // A button that plays a checkbox or a list has a label, as a field does.
  if (element.matches("input, select, textarea, button[role]:not([role=button])")) {
    const { labels, type, value } = element as HTMLInputElement;
    const isPressed = element.localName === "input" && /^(button|submit|reset|image)$/.test(type);
    const caption = isPressed && (element.getAttribute("alt") || value || UNCAPTIONED.get(type));
    return caption || captionsOf(labels ?? []);
  }
  const legend =
    element.matches("fieldset, table") &&
    element.querySelector(":scope > legend, :scope > caption");
  return legend ? captionsOf([legend]) : "";
};

/** The name that an element is given, which comes before its own text. */
export const givenName = (element: Element): string =>
  referredTo(element, "aria-labelledby") ||
  tidy(element.getAttribute("aria-label")) ||
  labelOf(element) ||
  tidy(element.getAttribute("alt"));

export const lastResortName = (element: Element): string =>
  tidy(element.getAttribute("title") ?? element.getAttribute("placeholder"));

/** The words that a person sees on a control, whatever a screen reader is told. */
export const drawnName = (control: Element): string =>
  [
    (control as HTMLElement).innerText,
    control.querySelector("svg > title")?.textContent,
    ...["::before", "::after"].map(
      (pseudo) => /^"([^"]*)"/.exec(getComputedStyle(control, pseudo).content)?.[1],
    ),
  ]
    .map(tidy)
    .find((text) => /\p{L}/u.test(text)) ?? "";

/** The name of the button that a click on this label presses. */
export const pressedBy = (element: Element): string | undefined => {
  const control = element instanceof HTMLLabelElement && element.control;
  if (!control || roleOf(control) !== "button" || control.matches("[type=file]")) return undefined;
  return givenName(control) || captionsOf([control]) || lastResortName(control);
};
