// What a person can tell may be clicked, though it has no role that says so.
import { parentOf, tidy } from "./Dom.ts";

const SHAPE = /^(rect|circle|ellipse|polygon|polyline|path|line|image)$/;
/** An SVG smaller than this is an icon. One with more shapes than the limit is a picture. */
const SMALLEST_DRAWING = 48;
const MOST_SHAPES = 200;

const pointsAt = (element: Element | undefined): boolean =>
  element !== undefined && /^(pointer|grab|move)$/.test(getComputedStyle(element).cursor);

/** Whether it has a pointer cursor of its own. The cursor is inherited, so only the outermost element counts. */
export const isClickable = (element: Element): boolean =>
  element !== document.body &&
  (((element as HTMLElement).onclick !== null && !element.querySelector("a, button, input")) ||
    (pointsAt(element) && !pointsAt(parentOf(element))) ||
    (element.hasAttributes() &&
      element.matches("[draggable=true], [tabindex]:not([tabindex^='-'])")));

export const isDrawing = (element: Element): boolean => {
  if (element.localName !== "svg") return false;
  const { width, height } = element.getBoundingClientRect();
  return Math.min(width, height) >= SMALLEST_DRAWING;
};

const isSimple = new WeakMap<Element, boolean>();

export const isShape = (element: Element): boolean => {
  const drawing = SHAPE.test(element.localName) && (element as SVGElement).ownerSVGElement;
  if (!drawing || element.closest("defs, clipPath, mask, marker, pattern, symbol")) return false;
  if (!isSimple.has(drawing))
    isSimple.set(
      drawing,
      drawing.querySelectorAll("*").length <= MOST_SHAPES && isDrawing(drawing),
    );
  return isSimple.get(drawing) === true;
};

export const describeShape = (shape: Element): string => {
  const { width, height } = shape.getBoundingClientRect();
  const fill = shape.getAttribute("fill") ?? getComputedStyle(shape).fill;
  return `${shape.localName} ${Math.round(width)} by ${Math.round(height)}, ${fill}`;
};

/** For an icon with no name: what its classes or its file call it. */
export const hintAt = (element: Element): string =>
  tidy(
    [element, ...element.querySelectorAll("svg, use, i, img")]
      .slice(0, 3)
      .map(
        (part) =>
          /[^/#]*$/.exec(
            (part.getAttribute("src") ?? part.getAttribute("href") ?? "").replace(
              /^data:.*|\?.*/s,
              "",
            ),
          )?.[0] || part.getAttribute("class"),
      )
      .join(" "),
  ).slice(0, 60);

/** Whether a link only navigates, with no sign of a script. */
export const isPlainLink = (element: Element): boolean =>
  element instanceof HTMLAnchorElement &&
  /^https?:/.test(element.href) &&
  !/^(#[^/!]*|)$/.test(element.getAttribute("href") ?? "") &&
  !element.matches(
    "[role], [onclick], [data-method], [data-turbo-method], [data-url], [data-confirm], [hx-post], [hx-delete], [class*=btn], [class*=button]",
  );
