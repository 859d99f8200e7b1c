import type { PackedElement, PackedTree } from "../../protocol/Page.ts";
import { givenName, lastResortName, restOf } from "./Describe.ts";
import {
  childrenOf,
  controlBehind,
  focusedElement,
  isElement,
  isInline,
  isVisible,
  tidy,
} from "./Dom.ts";
import type { Identities } from "./Identities.ts";
import { isControlRole, isEditingHost, isNamedByContent, roleOf } from "./Roles.ts";

const MAX_ELEMENTS = 50_000;
const MAX_DEPTH = 400;
const LONGEST_NAME = 2000;

interface Found {
  readonly element: Element;
  readonly depth: number;
  readonly role: string;
  name: string;
  rest?: PackedElement[4];
}

const hasOwnText = (element: Element): boolean => {
  for (const node of childrenOf(element))
    if (node.nodeType === Node.TEXT_NODE && /\S/.test(node.nodeValue ?? "")) return true;
  return false;
};

const scrolls = (element: Element): boolean =>
  element.scrollHeight > element.clientHeight + 1 &&
  element !== document.body &&
  /auto|scroll/.test(getComputedStyle(element).overflowY);

const scrolled = ({ scrollLeft, scrollTop }: Element): { description?: string } =>
  scrollLeft || scrollTop
    ? { description: `scrolled to ${Math.round(scrollLeft)}, ${Math.round(scrollTop)}` }
    : {};

/** A frame's own coordinates begin inside its border and padding. */
export const boundsOf = (
  element: Element,
): { x: number; y: number; width: number; height: number } => {
  const { x, y, width, height } = element.getBoundingClientRect();
  if (!element.matches("iframe, frame")) return { x, y, width, height };
  const { paddingLeft, paddingTop } = getComputedStyle(element);
  return {
    x: x + element.clientLeft + parseFloat(paddingLeft),
    y: y + element.clientTop + parseFloat(paddingTop),
    width,
    height,
  };
};

/** Lists what the document shows, in one pass that also gathers each element's visible text. */
export const walk = (identities: Identities, withBounds: boolean): PackedTree => {
  const root = document.documentElement;
  const focused = focusedElement();
  const rest = { value: location.href, ...scrolled(document.scrollingElement ?? root) };
  const found: Array<Found> = [
    { element: root, depth: 0, role: "document", name: tidy(document.title), rest },
  ];
  // A page that failed to load, or is still loading, lacks things for that reason alone.
  let isComplete = document.readyState !== "loading" && location.protocol !== "chrome-error:";

  const listOptions = (select: HTMLSelectElement, depth: number): void => {
    for (const element of select.options) {
      const states = [...(restOf(element, "option", true, focused)?.states ?? []), "hidden"];
      found.push({ element, depth, role: "option", name: tidy(element.label), rest: { states } });
    }
  };

  /** `told` says whose text is part of a name above: that of inline elements, or of all. */
  const visit = (
    element: Element,
    depth: number,
    nesting: number,
    told: "none" | "inline" | "all",
  ): string => {
    if (!isVisible(element)) return "";
    if (found.length >= MAX_ELEMENTS || nesting > MAX_DEPTH) {
      isComplete = false;
      return "";
    }
    const subject = controlBehind(element);
    const inline = isInline(element);
    const isCaption = element instanceof HTMLLabelElement && element.control !== null;
    const isTold = told === "all" || (told === "inline" && inline) || isCaption;
    let role = roleOf(subject);
    if (role === "" && !inline && told !== "all" && scrolls(element)) role = "region";
    if (
      role === "" &&
      (!isTold || (element.hasAttribute("id") && !isCaption)) &&
      hasOwnText(element)
    )
      role = "text";
    if (
      role === "" &&
      element.hasAttributes() &&
      element.matches("[onclick], [draggable=true], [tabindex]:not([tabindex^='-']), [aria-label]")
    )
      role = "generic";

    const isControl = isControlRole(role);
    const own: Found | undefined =
      role === ""
        ? undefined
        : { element, depth, role, name: "", rest: restOf(subject, role, isControl, focused) };
    const index = own === undefined ? -1 : found.push(own);
    const below = own === undefined ? depth : depth + 1;
    const byContent = isNamedByContent(role);
    const isField = isControl && (element.matches("select, textarea") || isEditingHost(element));
    if (isField && element instanceof HTMLSelectElement) listOptions(element, below);

    let text = "";
    let inlineText = "";
    const passed =
      isControl && byContent
        ? "all"
        : told === "all"
          ? told
          : byContent || role === "text" || isTold
            ? "inline"
            : "none";
    for (const node of isField || role === "iframe" ? [] : childrenOf(element)) {
      let part = node.nodeType === Node.TEXT_NODE ? (node.nodeValue ?? "") : "";
      const isBlock = isElement(node) && !isInline(node);
      if (isElement(node)) part = visit(node, below, nesting + 1, passed);
      if (text.length < LONGEST_NAME)
        text +=
          role === "row" && isBlock && part.trim() && text.trim()
            ? ` | ${part}`
            : isBlock
              ? ` ${part} `
              : part;
      if (inlineText.length < LONGEST_NAME) inlineText += isBlock ? " " : part;
    }

    const given = role !== "" && (subject.hasAttributes() || !byContent) ? givenName(subject) : "";
    if (own !== undefined) {
      const content = tidy(role === "text" ? inlineText : byContent ? text : "").slice(
        0,
        LONGEST_NAME,
      );
      // A cell or an item that is only its link would make that link's name ambiguous.
      const isMere =
        !isControl &&
        found.length > index &&
        found.slice(index, index + 3).some(({ name }) => name === content);
      own.name =
        given ||
        (isMere ? "" : content) ||
        (own.rest === undefined && !isControl ? "" : lastResortName(subject));
      if (role === "region") own.rest = { ...own.rest, ...scrolled(element) };
    }
    if (element.localName === "br") return " ";
    return element.getAttribute("aria-hidden") === "true" && told === "all"
      ? ""
      : (byContent || role === "img" || role === "generic" ? given : "") || text;
  };
  if (document.body !== null) visit(document.body, 1, 0, "none");

  const ids = identities.assign(found);
  const elements = found.map(({ element, depth, role, name, rest: more }, index): PackedElement => {
    const whole = withBounds ? { ...more, bounds: boundsOf(element) } : more;
    return whole === undefined
      ? [ids[index] ?? 0, depth, role, name]
      : [ids[index] ?? 0, depth, role, name, whole];
  });
  return { elements, isComplete };
};
