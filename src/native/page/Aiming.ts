import type { Obstacle, Spot } from "../../protocol/Page.ts";
import { boxesOf, boxesOfText, interiorOf } from "./Boxes.ts";
import { isElement, parentOf, tidy } from "./Dom.ts";
import { fieldOfEditor } from "./Editors.ts";
import { isControlRole, roleOf } from "./Roles.ts";

/** The points to try, as fractions of an element's width and height: the middle first, then toward the edges. */
const SHARES = [0.5, 0.1, 0.9, 0.3, 0.7, 0.02, 0.98];

const elementAt = (x: number, y: number): Element | undefined => {
  let hit = document.elementFromPoint(x, y);
  for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
  // For bare text in a slot the browser names the host, though a click goes through the slot.
  const isHit = (node: Node): node is Text =>
    !isElement(node) &&
    boxesOfText(node).some(
      (box) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom,
    );
  const text = hit?.shadowRoot ? [...(hit.childNodes as Iterable<Node>)].find(isHit) : undefined;
  return text?.assignedSlot ?? hit ?? undefined;
};

const coveredBy = (hit: Element | undefined): Obstacle => ({
  obstacle:
    hit === undefined
      ? "It is outside the page"
      : `A click would land on <${hit.localName}> ${JSON.stringify(tidy((hit as HTMLElement).innerText).slice(0, 60))}`,
  isStale: true,
});

/** Whether a click reaches the element itself, and not a nested control that the guard has not checked. */
const reaches = (hit: Element | undefined, element: Element): boolean => {
  for (let at = hit; at !== undefined; at = parentOf(at)) {
    if (at === element || (at instanceof HTMLLabelElement && at.control === element)) return true;
    const isOther = isControlRole(roleOf(at)) && at !== fieldOfEditor(element);
    if (isOther || at.matches("iframe, frame")) return false;
  }
  return false;
};

const isWithin = (hit: Element | undefined, element: Element): boolean =>
  hit !== undefined && (hit === element || isWithin(parentOf(hit), element));

/** Finds a point to click. A point covered only by the element's own controls is still good for scrolling. */
const search = (element: Element, parts: ReadonlyArray<Element>): Spot | Obstacle => {
  let first: Element | undefined;
  let over: Spot | undefined;
  for (const box of parts.flatMap((each) => boxesOf(each).slice(0, 4))) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [width, height] = [
      Math.min(box.right, innerWidth) - left,
      Math.min(box.bottom, innerHeight) - top,
    ];
    for (const down of width > 0 && height > 0 ? SHARES.slice(0, 3) : []) {
      for (const across of SHARES) {
        const spot = { x: left + width * across, y: top + height * down };
        const hit = elementAt(spot.x, spot.y);
        if (reaches(hit, element)) return spot;
        first ??= hit;
        if (isWithin(hit, element)) over ??= spot;
      }
    }
  }
  return { ...coveredBy(first), ...over };
};

export const aim = (element: Element): Spot | Obstacle => {
  if (element instanceof HTMLOptionElement && boxesOf(element).length === 0)
    return { obstacle: 'It is in a closed list: use a "select" step' };
  if (element.closest("[inert]") && !element.closest(":modal"))
    return { obstacle: "It is inert. A dialog may be open", isStale: true };
  const parts = [element, ...((element instanceof HTMLInputElement && element.labels) || [])];
  let found = search(element, parts);
  // A field may be parked out of sight, away from its label. A bar may cover the middle of the view.
  for (const block of ["center", "end", "start"] as const) {
    for (const part of parts) {
      if (!("obstacle" in found) || ("x" in found && block !== "center")) return found;
      const boxed = part.getClientRects().length > 0 ? part : parentOf(part);
      boxed?.scrollIntoView({ block, inline: "center", behavior: "instant" });
      found = search(element, parts);
    }
  }
  return found;
};

/** Whether the element or an ancestor is rotated, skewed or mirrored. */
const isTurned = (element: Element | undefined): boolean => {
  if (element === undefined) return false;
  const { transform, rotate } = getComputedStyle(element);
  const { a, b, c, d } = new DOMMatrix(transform);
  const isUpright = a > 0 && d > 0 && Math.hypot(b, c) < 0.001 && !parseFloat(rotate);
  return !isUpright || isTurned(parentOf(element));
};

export const lift = (frame: Element, inner: Spot): Spot | Obstacle => {
  if (isTurned(frame)) return { obstacle: "Its frame is rotated", isStale: true };
  const outer = (): Spot => {
    const { x, y, across, down } = interiorOf(frame);
    return { x: x + inner.x * across, y: y + inner.y * down };
  };
  const hit = (): Element | undefined => elementAt(outer().x, outer().y);
  if (hit() !== frame)
    frame.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  if (hit() === undefined)
    scrollBy({
      left: outer().x - innerWidth / 2,
      top: outer().y - innerHeight / 2,
      behavior: "instant",
    });
  return hit() === frame ? outer() : coveredBy(hit());
};
