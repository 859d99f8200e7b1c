// The tree as it is drawn: through open shadow roots and their slots.

const NOT_CONTENT = new Set(["script", "style", "template", "noscript", "head", "datalist"]);

const INLINE = new Set(
  "a abbr b bdi bdo br cite code data del dfn em font i img ins kbd label mark q s samp slot small span strong sub sup svg time u var wbr".split(
    " ",
  ),
);

export const isElement = (node: Node): node is Element => node.nodeType === Node.ELEMENT_NODE;

export const isInline = ({ localName }: Element): boolean => INLINE.has(localName);

export const childrenOf = (element: Element): Iterable<Node> => {
  const { localName } = element;
  if (localName === "slot" && (element as HTMLSlotElement).assignedNodes().length > 0)
    return (element as HTMLSlotElement).assignedNodes();
  // A closed one draws its summary alone, and its bare text has no element to say so.
  if (localName === "details" && !element.hasAttribute("open"))
    return element.querySelectorAll(":scope > summary");
  // Several times faster than iterating over `childNodes`.
  const children: Array<Node> = [];
  for (
    let node: Node | null = (element.shadowRoot ?? element).firstChild;
    node !== null;
    node = node.nextSibling
  )
    children.push(node);
  return children;
};

export const parentOf = (element: Element): Element | undefined =>
  element.assignedSlot ?? element.parentElement ?? (element.parentNode as ShadowRoot | null)?.host;

/** Whether it takes up room, even if `visibility` hides it. A child can then still be visible. */
export const isLaidOut = (element: Element): boolean =>
  !NOT_CONTENT.has(element.localName) &&
  (element.checkVisibility() || getComputedStyle(element).display === "contents");

export const isVisible = (element: Element): boolean => {
  if (NOT_CONTENT.has(element.localName)) return false;
  if (element.checkVisibility({ visibilityProperty: true })) return true;
  const { display, visibility } = getComputedStyle(element);
  return display === "contents" && visibility === "visible";
};

/** Whether its text is separate from its neighbours'. An animated word may have a box for each letter. */
export const standsApart = (element: Element): boolean =>
  element.matches("img, svg") ||
  (!/^\p{L}$/u.test(element.textContent ?? "") &&
    !/^(inline|contents)$/.test(getComputedStyle(element).display));

export const tidy = (text: string | null | undefined): string => {
  if (!text) return "";
  // Most texts are tidy already, and finding that out is several times quicker.
  return (/[^ -~]| {2}/.test(text) ? text.replace(/[\s\p{Cc}]+/gu, " ") : text).trim();
};

export const focusedElement = (): Element | undefined => {
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
  // The body is the active element when nothing has the focus, but it may also be an editor.
  const isNone =
    focused === document.body && !(document.body?.isContentEditable && document.hasFocus());
  return focused === null || isNone ? undefined : focused;
};

/** A label stands for a control that its page has hidden in order to draw its own. */
export const controlBehind = (element: Element): Element => {
  const control = element instanceof HTMLLabelElement && element.control;
  return control && !isVisible(control) ? control : element;
};
