import { parentOf } from "./Dom.ts";

const DIALOG = "dialog[open], [role=dialog], [role=alertdialog]";

/** The opacity of an element's background. */
const alphaOf = (element: Element): number => {
  const { backgroundColor, opacity, backdropFilter } = getComputedStyle(element);
  const alpha =
    Number(/(?:^rgba\(.*,|\/) ?([\d.]+)\)$/.exec(backgroundColor)?.[1] ?? 1) * Number(opacity);
  return backdropFilter === "none" ? alpha : 0.5;
};

/** Whether it is a translucent layer over the whole page. */
const isBackdrop = (element: Element): boolean => {
  if (!/^(fixed|absolute)$/.test(getComputedStyle(element).position)) return false;
  const { width, height } = element.getBoundingClientRect();
  const alpha = alphaOf(element);
  return width > innerWidth * 0.95 && height > innerHeight * 0.95 && alpha > 0 && alpha < 0.99;
};

/** Finds the content on top of a backdrop, which acts as a modal dialog whatever its markup. */
export const findModal = (): Element | undefined => {
  const backdrop = document.elementsFromPoint(1, innerHeight / 2).find(isBackdrop);
  if (backdrop === undefined) return undefined;
  const points = [
    [0.5, 0.5],
    [0.5, 0.3],
    [0.5, 0.15],
    [0.5, 0.08],
    [0.5, 0.85],
    [0.9, 0.5],
    [0.1, 0.5],
  ] as const;
  for (const [across, down] of points) {
    const stack = document.elementsFromPoint(innerWidth * across, innerHeight * down);
    const above = stack.slice(0, Math.max(0, stack.indexOf(backdrop)));
    const box = above.findLast(
      (element) => element.getBoundingClientRect().width < innerWidth * 0.95,
    );
    if (box === undefined) continue;
    const named = box.closest(DIALOG) ?? box.querySelector(DIALOG);
    // One that can hardly be seen may only be there to close a menu.
    if (named === null && alphaOf(backdrop) < 0.05) return undefined;
    // The rest of it may lie beside what was hit.
    return named ?? (parentOf(box) === backdrop && backdrop.children.length > 1 ? backdrop : box);
  }
  return undefined;
};
