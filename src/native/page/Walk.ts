import {
  ONLY_BY_CSS,
  type PackedElement,
  type PackedTree,
  type Wanted,
} from "../../protocol/Page.ts";
import { boundsOf, reachOf } from "./Boxes.ts";
import { holdsPassword, restOf } from "./Describe.ts";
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
import { fieldOfEditor, OVERLAYS } from "./Editors.ts";
import { inDrawnOrder } from "./Grids.ts";
import type { Identities } from "./Identities.ts";
import {
  editorAt,
  type Found,
  impliedRole,
  optionsOf,
  ownTextOf,
  type Told,
  withState,
} from "./Listing.ts";
import { findModal } from "./Modals.ts";
import { drawnName, givenName, lastResortName, pressedBy } from "./Names.ts";
import { describeShape, hintAt, isClickable } from "./Pointing.ts";
import { isControlRole, isEditingHost, isNamedByContent, roleOf } from "./Roles.ts";

/** Why one of these selectors cannot be used, if one cannot. */
const faultInCss = (selectors: ReadonlyArray<string>): string | undefined => {
  for (const css of selectors) {
    try {
      document.documentElement.matches(css);
    } catch {
      return "A selector is not valid CSS";
    }
    // Some frameworks copy what is typed into the attribute, where it could be guessed letter by letter.
    if (/\[[^\]]*(value|\\)/i.test(css) && holdsPassword())
      return "CSS may not test a value while the page holds a password";
  }
  return undefined;
};

const MAX_ELEMENTS = 50_000;
const MAX_DEPTH = 400;
const LONGEST_NAME = 2000;
/** A box that takes clicks and has more text than this is no button. */
const LONGEST_CAPTION = 200;
/** Elements whose children are not rendered. */
const OPAQUE = /^(img|iframe|canvas|video|progressbar)$/;

/** Roles that may or may not take clicks. Cells are left out, being too many to check. */
const MAY_BE_PRESSED = /^(|img|listitem|heading|columnheader)$/;
const CELL = /^((grid)?cell|(column|row)header)$/;
/** Stands before each cell's text until its row is named. */
const CELL_MARK = "\u0001";
const LOADING = /^(loading|please wait|chargement|starting|initiali[sz]ing)\b.{0,30}$/i;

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

/** Describes a table row. An empty cell between others keeps its position. */
const asRow = (text: string): string => {
  const cells = text.split(CELL_MARK).map(tidy);
  return cells.slice(cells.findIndex(Boolean), cells.findLastIndex(Boolean) + 1).join(" | ");
};

const unreadiness = (found: ReadonlyArray<Found>): PackedTree["unready"] => {
  if (document.scripts.length === 0 || found.length > 40) return undefined;
  const isWaiting = ({ role, name, rest }: Found): boolean =>
    LOADING.test(name) || (role === "progressbar" && rest?.value === undefined);
  if (found.some(isWaiting) || document.querySelector("[aria-busy=true]")) return "loading";
  return found.slice(1).some(({ role, name }) => isControlRole(role) || name.length > 40) ||
    found.length > 3
    ? undefined
    : "blank";
};

/** Lists what the document shows, in one pass that also gathers each element's visible text. */
export const walk = (identities: Identities, { withBounds, css: asked }: Wanted): PackedTree => {
  const css = faultInCss(asked) === undefined ? asked : [];
  const modal = findModal();
  const root = document.documentElement;
  const focused = focusedElement();
  const rest = { value: location.href, ...scrolled(document.scrollingElement ?? root) };
  const found: Array<Found> = [
    { element: root, depth: 0, role: "document", name: tidy(document.title), rest },
  ];
  // A page that failed to load, or is still loading, lacks things for that reason alone.
  let isComplete = document.readyState !== "loading" && location.protocol !== "chrome-error:";

  const matching = (element: Element): Array<string> =>
    css.filter(
      (each) =>
        element.matches(each) ||
        fieldOfEditor(element)?.matches(each) ||
        controlBehind(element).matches(each),
    );

  const visit = (element: Element, depth: number, nesting: number, told: Told): string => {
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
    const field = fieldOfEditor(element);
    if (field !== undefined) {
      found.push(...editorAt(element, field, depth, focused));
      for (const overlay of element.querySelectorAll(OVERLAYS))
        visit(overlay, depth, nesting + 1, "none");
      return "";
    }
    const subject = controlBehind(element);
    const isCaption = element instanceof HTMLLabelElement && element.control !== null;
    const isTold = told === "all" || (told === "inline" && isInline(element)) || isCaption;
    const pressed = isCaption && subject === element ? pressedBy(element) : undefined;
    let role = pressed === undefined ? roleOf(subject) : "button";
    if (element === modal) role ||= "dialog";
    const isPressed =
      told !== "all" && !isCaption && MAY_BE_PRESSED.test(role) && isClickable(element);
    role ||= impliedRole(element, told, { isTold, isCaption, isPressed });
    // It has nothing below it, so that the rest of the tree is the same whatever is asked.
    const matched: Found | undefined =
      role === "" && css.some((each) => !each.endsWith(") *") && element.matches(each))
        ? { element, depth, role: ONLY_BY_CSS, name: "", rest: restOf(element, "", false, focused) }
        : undefined;
    if (matched) found.push(matched);

    const isControl = isControlRole(role);
    const own: Found | undefined =
      role === ""
        ? undefined
        : { element, depth, role, name: "", rest: restOf(subject, role, isControl, focused) };
    const index = own === undefined ? -1 : found.push(own);
    const below = own === undefined ? depth : depth + 1;
    const byContent = isNamedByContent(role);
    const isField = isControl && (element.matches("select, textarea") || isEditingHost(element));
    if (isField && element instanceof HTMLSelectElement)
      found.push(...optionsOf(element, below, focused));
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
    for (const node of isField || role === "iframe"
      ? []
      : inDrawnOrder(childrenOf(element), element)) {
      const { nodeType } = node;
      const child = nodeType === Node.ELEMENT_NODE ? (node as Element) : undefined;
      let part = nodeType === Node.TEXT_NODE ? (node.nodeValue ?? "") : "";
      const isBlock = child !== undefined && !isInline(child);
      if (child) part = visit(child, below, nesting + 1, passed);
      if (passed === "all" && part && child && standsApart(child)) part = ` ${part} `;
      if (text.length < LONGEST_NAME)
        text +=
          role === "row" && isBlock && !part.includes(CELL_MARK) && part.trim()
            ? CELL_MARK + part
            : isBlock
              ? ` ${part} `
              : part;
      if (inlineText.length < LONGEST_NAME) inlineText += isBlock ? " " : part;
    }

    if (role === "row") text = asRow(text);
    if (matched) matched.name = tidy(text).slice(0, LONGEST_NAME);
    const given = role !== "" && (subject.hasAttributes() || !byContent) ? givenName(subject) : "";
    if (own !== undefined) {
      const isWorded = byContent || (role === "generic" && tidy(text).length <= LONGEST_CAPTION);
      const content = tidy(role === "text" ? inlineText : isWorded ? text : "").slice(
        0,
        LONGEST_NAME,
      );
      // A cell or an item that is only its link would make that link's name ambiguous.
      const takesName = (inner: Found): boolean =>
        inner.name === content &&
        (!/^(text|generic)$/.test(inner.role) ||
          (!role.endsWith("header") && inner.rest?.states?.includes("clickable") === true));
      const isMere =
        !isControl && found.length > index && found.slice(index, index + 3).some(takesName);
      own.name =
        given ||
        (isMere ? "" : content) ||
        (own.rest === undefined && !isControl ? "" : lastResortName(subject));
      if (pressed && !own.name.includes(pressed)) own.name += ` | ${pressed}`;
      if (isControl && byContent) nameControl(own, given !== "");
      if (isPressed) own.rest = withState(own.rest, "clickable");
      if (element === modal && !own.rest?.states?.includes("modal"))
        own.rest = withState(own.rest, "modal");
      if (role === "shape") own.rest = { description: describeShape(element), ...own.rest };
      if (
        (isPressed || isControl) &&
        own.name === "" &&
        text.trim() === "" &&
        !("value" in (own.rest ?? {}))
      )
        own.rest = { description: hintAt(element), ...own.rest };
      if (bare) bare.name = tidy(inlineText).slice(0, LONGEST_NAME);
      if ((isHolder || role === "listbox") && (element.scrollTop || element.scrollLeft))
        own.rest = { ...own.rest, ...scrolled(element) };
    }
    if (role === "" && element.localName === "br") return " ";
    if (told === "all" && element.getAttribute("aria-hidden") === "true") return "";
    const said = (byContent || role === "img" || role === "generic" ? given : "") || text;
    return CELL.test(role) ? CELL_MARK + said : said;
  };
  // A drawing has no body.
  for (const top of document.body === null ? root.children : [document.body])
    visit(top, 1, 0, "none");

  const ids = identities.assign(found);
  const elements = found.map(
    ({ element, key, depth, role, name, rest: more }, index): PackedElement => {
      const measure = isControlRole(role) ? reachOf : boundsOf;
      const placed = withBounds ? { ...more, bounds: measure(element) } : more;
      const matches = css.length === 0 || key !== undefined ? [] : matching(element);
      const whole = matches.length === 0 ? placed : { ...placed, css: matches };
      return whole === undefined
        ? [ids[index] ?? 0, depth, role, name]
        : [ids[index] ?? 0, depth, role, name, whole];
    },
  );
  return { elements, isComplete, unready: unreadiness(found), fault: faultInCss(asked) };
};
