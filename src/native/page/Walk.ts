import type { PackedElement, PackedTree } from "../../protocol/Page.ts";
import { boundsOf, reachOf } from "./Boxes.ts";
import { restOf } from "./Describe.ts";
import {
  childrenOf,
  controlBehind,
  focusedElement,
  isElement,
  isInline,
  isLaidOut,
  isVisible,
  standsApart,
  tidy,
} from "./Dom.ts";
import type { Identities } from "./Identities.ts";
import { drawnName, givenName, lastResortName, pressedBy } from "./Names.ts";
import { isControlRole, isEditingHost, isNamedByContent, roleOf } from "./Roles.ts";

const MAX_ELEMENTS = 50_000;
const MAX_DEPTH = 400;
const LONGEST_NAME = 2000;
/** A box that takes clicks and has more text than this is no button. */
const LONGEST_CAPTION = 200;
/** What these hold is not drawn. */
const OPAQUE = /^(img|iframe|canvas|video|progressbar)$/;

interface Found {
  readonly element: Element;
  readonly key?: Node;
  readonly depth: number;
  readonly role: string;
  name: string;
  rest?: PackedElement[4];
}

const ownTextOf = (element: Element): Node | undefined => {
  for (const node of childrenOf(element))
    if (node.nodeType === Node.TEXT_NODE && /\S/.test(node.nodeValue ?? "")) return node;
  return undefined;
};

const scrolls = (element: Element): boolean =>
  element.scrollHeight > element.clientHeight + 1 &&
  element !== document.body &&
  /auto|scroll/.test(getComputedStyle(element).overflowY);

const scrolled = ({ scrollLeft, scrollTop }: Element): { description?: string } =>
  scrollLeft || scrollTop
    ? { description: `scrolled to ${Math.round(scrollLeft)}, ${Math.round(scrollTop)}` }
    : {};

/** A control that shows other words than its name is described by them. */
const nameControl = (own: Found, isGiven: boolean): void => {
  if (own.name !== "" && !isGiven) return;
  const drawn = drawnName(own.element).slice(0, LONGEST_NAME);
  if (own.name === "") own.name = drawn;
  else if (!own.name.toLowerCase().includes(drawn.toLowerCase()))
    own.rest = { description: drawn, ...own.rest };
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
    const isShown = isVisible(element);
    if (!isShown && !isLaidOut(element)) return "";
    if (found.length >= MAX_ELEMENTS || nesting > MAX_DEPTH) {
      isComplete = false;
      return "";
    }
    if (!isShown)
      return Array.from(childrenOf(element), (node) =>
        isElement(node) ? visit(node, depth, nesting + 1, told) : "",
      ).join("");
    const subject = controlBehind(element);
    const inline = isInline(element);
    const isCaption = element instanceof HTMLLabelElement && element.control !== null;
    const isTold = told === "all" || (told === "inline" && inline) || isCaption;
    const pressed = isCaption && subject === element ? pressedBy(element) : undefined;
    let role = pressed === undefined ? roleOf(subject) : "button";
    if (role === "" && !inline && told !== "all" && scrolls(element)) role = "region";
    if (
      role === "" &&
      (!isTold || (element.hasAttribute("id") && !isCaption)) &&
      ownTextOf(element)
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
    // Text that lies directly in a dialog, a form or a region has no element of its own.
    const isHolder =
      own && !(isControl || byContent || isTold || role === "text" || OPAQUE.test(role));
    const key = isHolder ? ownTextOf(element) : undefined;
    const bare: Found | undefined = key && { element, key, depth: below, role: "text", name: "" };
    if (bare) found.push(bare);

    let text = "";
    let inlineText = "";
    const passed =
      isControl && byContent
        ? "all"
        : told === "all"
          ? told
          : byContent || role === "text" || isTold || bare
            ? "inline"
            : "none";
    for (const node of isField || role === "iframe" ? [] : childrenOf(element)) {
      let part = node.nodeType === Node.TEXT_NODE ? (node.nodeValue ?? "") : "";
      const isBlock = isElement(node) && !isInline(node);
      if (isElement(node)) part = visit(node, below, nesting + 1, passed);
      if (passed === "all" && part && isElement(node) && standsApart(node)) part = ` ${part} `;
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
      const isWorded = byContent || (role === "generic" && tidy(text).length <= LONGEST_CAPTION);
      const content = tidy(role === "text" ? inlineText : isWorded ? text : "").slice(
        0,
        LONGEST_NAME,
      );
      // A cell or an item that is only its link would make that link's name ambiguous.
      const isMere =
        !isControl &&
        found.length > index &&
        found
          .slice(index, index + 3)
          .some((inner) => inner.name === content && (role !== "generic" || inner.role !== "text"));
      own.name =
        given ||
        (isMere ? "" : content) ||
        (own.rest === undefined && !isControl ? "" : lastResortName(subject));
      if (pressed && !own.name.includes(pressed)) own.name += ` | ${pressed}`;
      if (isControl && byContent) nameControl(own, given !== "");
      if (bare) bare.name = tidy(inlineText).slice(0, LONGEST_NAME);
      if ((isHolder || role === "listbox") && (element.scrollTop || element.scrollLeft))
        own.rest = { ...own.rest, ...scrolled(element) };
    }
    if (element.localName === "br") return " ";
    return element.getAttribute("aria-hidden") === "true" && told === "all"
      ? ""
      : (byContent || role === "img" || role === "generic" ? given : "") || text;
  };
  // A drawing has no body.
  for (const top of document.body === null ? root.children : [document.body])
    visit(top, 1, 0, "none");

  const ids = identities.assign(found);
  const elements = found.map(({ element, depth, role, name, rest: more }, index): PackedElement => {
    const measure = isControlRole(role) ? reachOf : boundsOf;
    const whole = withBounds ? { ...more, bounds: measure(element) } : more;
    return whole === undefined
      ? [ids[index] ?? 0, depth, role, name]
      : [ids[index] ?? 0, depth, role, name, whole];
  });
  return { elements, isComplete };
};
