import { isElement, isVisible } from "./Dom.ts";

export const GRID = "[role=grid], [role=treegrid], [role=table]";
const CELL = "[role=gridcell], [role=cell], [role=columnheader], [role=rowheader], td, th";

const indexOf = (node: Node, name: string): number =>
  isElement(node) ? Number(node.getAttribute(name) ?? NaN) : NaN;

/** Sorts rows by their index, since a virtual grid reuses rows out of order. */
export const inDrawnOrder = (
  nodes: Iterable<Node>,
  { firstElementChild: first }: Element,
): Iterable<Node> => {
  const name =
    first?.hasAttributes() &&
    ["aria-rowindex", "aria-colindex"].findLast((each) => first.hasAttribute(each));
  if (!name) return nodes;
  const elements = [...nodes].filter(isElement);
  return elements.every((node) => indexOf(node, name) > 0)
    ? elements.toSorted((one, other) => indexOf(one, name) - indexOf(other, name))
    : nodes;
};

/** A grid's rows. With pinned columns, one row is two elements with the same index. */
export const rowsOfGrid = (grid: Element): Array<Array<Element>> => {
  const rows = new Map<number, Array<Element>>();
  for (const [at, row] of [...grid.querySelectorAll("[role=row], tr")]
    .filter(isVisible)
    .entries()) {
    const index = indexOf(row, "aria-rowindex") || at + 1;
    rows.set(index, [...(rows.get(index) ?? []), ...row.querySelectorAll(CELL)]);
  }
  const byColumn = (one: Node, other: Node): number =>
    indexOf(one, "aria-colindex") - indexOf(other, "aria-colindex") || 0;
  return [...rows]
    .toSorted(([one], [other]) => one - other)
    .map(([, cells]) => cells.toSorted(byColumn));
};
