// Where things are drawn, from the corner of what is in view.
import { childrenOf, isElement } from "./Dom.ts";

interface Box {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

const hasArea = ({ width, height }: Box): boolean => width > 0 && height > 0;

export const boxesOfText = (node: Node): Array<DOMRect> => {
  const range = document.createRange();
  range.selectNodeContents(node);
  return [...range.getClientRects()];
};

const boxesWithin = (element: Element): Array<DOMRect> =>
  [...childrenOf(element)].flatMap((node) => (isElement(node) ? boxesOf(node) : boxesOfText(node)));

/** An element's boxes. One with none (`display: contents`, or only floats) gets those of its content. */
export const boxesOf = (element: Element): Array<DOMRect> => {
  const own = [...element.getClientRects()].filter(hasArea);
  return own.length > 0 ? own : boxesWithin(element).filter(hasArea);
};

/** Where a frame's document is drawn: inside its border and padding, and at its scale. */
export const interiorOf = (frame: Element): Box & { across: number; down: number } => {
  const { x, y, width, height } = frame.getBoundingClientRect();
  const { offsetWidth, offsetHeight, clientLeft, clientTop, clientWidth, clientHeight } =
    frame as HTMLElement;
  const [across, down] = [width / offsetWidth || 1, height / offsetHeight || 1];
  const style = getComputedStyle(frame);
  const [left, top] = [parseFloat(style.paddingLeft), parseFloat(style.paddingTop)];
  return {
    x: x + (clientLeft + left) * across,
    y: y + (clientTop + top) * down,
    width: (clientWidth - left - parseFloat(style.paddingRight)) * across,
    height: (clientHeight - top - parseFloat(style.paddingBottom)) * down,
    across,
    down,
  };
};

/** An element's bounds. A document's are its viewport's, which give the scale of its frame. */
export const boundsOf = (element: Element): Box => {
  if (element === document.documentElement)
    return { x: 0, y: 0, width: innerWidth, height: innerHeight };
  const { x, y, width, height } = element.matches("iframe, frame")
    ? interiorOf(element)
    : element.getBoundingClientRect();
  return { x, y, width, height };
};

/** The area that a link's pseudo-element covers, as when it is stretched over a card. */
const stretchOf = (element: Element): Array<DOMRect> => {
  if (!(element instanceof HTMLElement) || getComputedStyle(element).position !== "static")
    return [];
  const isStretched = ["::before", "::after"].some((pseudo) => {
    const { content, position } = getComputedStyle(element, pseudo);
    return content !== "none" && position === "absolute";
  });
  return isStretched && element.offsetParent ? boxesOf(element.offsetParent) : [];
};

/** Covers every point at which a click may press a control, for the guard to judge a point by. */
export const reachOf = (control: Element): Box => {
  const own = control.getBoundingClientRect();
  const isInView = own.bottom > -innerHeight && own.top < 2 * innerHeight;
  const boxes = isInView ? [own, ...boxesWithin(control), ...stretchOf(control)] : [];
  return boxes.filter(hasArea).reduce<Box>(
    (whole, box) => {
      const other = hasArea(whole) ? whole : box;
      const [x, y] = [Math.min(other.x, box.x), Math.min(other.y, box.y)];
      return {
        x,
        y,
        width: Math.max(other.x + other.width, box.right) - x,
        height: Math.max(other.y + other.height, box.bottom) - y,
      };
    },
    { x: own.x, y: own.y, width: own.width, height: own.height },
  );
};
