import type { Obstacle, Spot } from "../../protocol/Page.ts";
import { elementAt, parentOf, tidy } from "./Dom.ts";
import { isControlRole, roleOf } from "./Roles.ts";
import { boundsOf } from "./Walk.ts";

/** Across and down an element: its middle, and then toward its edges. */
const SHARES = [0.5, 0.1, 0.9, 0.3, 0.7, 0.02, 0.98];

const coveredBy = (hit: Element | undefined): Obstacle => ({
  obstacle:
    hit === undefined
      ? "It is outside the page"
      : `A click would land on <${hit.localName}> ${JSON.stringify(tidy(hit.textContent).slice(0, 60))}`,
  isStale: true,
});

/** A press on another control within the element would be a press on that, which nobody has judged. */
const reaches = (hit: Element | undefined, element: Element): boolean => {
  for (let at = hit; at !== undefined; at = parentOf(at)) {
    if (at === element || (at instanceof HTMLLabelElement && at.control === element)) return true;
    if (isControlRole(roleOf(at)) || at.matches("iframe, frame")) return false;
  }
  return false;
};

const search = (element: Element): Spot | Obstacle => {
  let first: Element | undefined;
  const labels = element instanceof HTMLInputElement ? (element.labels ?? []) : [];
  for (const box of [element, ...labels].flatMap((each) =>
    [...each.getClientRects()].slice(0, 4),
  )) {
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
      }
    }
  }
  return coveredBy(first);
};

export const aim = (element: Element): Spot | Obstacle => {
  const found = search(element);
  if (!("obstacle" in found)) return found;
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  return search(element);
};

export const lift = (frame: Element, inner: Spot): Spot | Obstacle => {
  const outer = (): Spot => ({ x: boundsOf(frame).x + inner.x, y: boundsOf(frame).y + inner.y });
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
