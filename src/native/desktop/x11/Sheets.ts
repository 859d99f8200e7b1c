import type { Bounds, Element, State } from "../../../protocol/Elements.ts";
import type { Application } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import { type Ask, untilAllAnswered } from "./Bus.ts";
import type { Call, Target } from "./DbusCodec.ts";
import * as Nodes from "./Nodes.ts";

// A spreadsheet has billions of cells, each made when it is asked for. Those in view are found by their places.

/** The probing step, smaller than any row's height and any column's width. */
const STEP = { down: 8, across: 16 };
const MOST_CELLS = 4000;

/** A row or a column, and where it begins and how far it reaches. */
interface Line {
  readonly index: number;
  readonly label: string;
  readonly start: number;
  readonly size: number;
}

interface Cell {
  readonly row: Line;
  readonly column: Line;
  readonly target: Target;
  text?: string | undefined;
  states?: Atspi.StateBits | undefined;
}

export type Cells = Array<Cell | undefined>;

/** The formula bar is at most this many elements after the name box. */
const BAR_WITHIN = 40;

export const isSheet = ({ role, childCount }: Nodes.Node): boolean =>
  role === "table" && childCount >= 2 ** 24;

const columnIndex = (letters: string): number =>
  Array.from(letters).reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) - 1;

const readCell = (ask: Ask, cell: Cell): void => {
  ask(cell.target, Atspi.states, (states) => (cell.states = states));
  // Its number is 0 for any text.
  ask(cell.target, Atspi.text(-1), (text) => (cell.text = text));
};

/** Fills `cells`, row by row. */
export const readSheet = (
  ask: Ask,
  { target }: Nodes.Node,
  extents: Call<Atspi.Extents>,
  cells: Cells,
): void => {
  const [rows, columns] = [new Map<string, Line>(), new Map<string, Line>()];
  const need = untilAllAnswered(ask, () => readCells());
  const probe = (x: number, y: number): void =>
    need(target, Atspi.childAtPoint(x, y), (found) => {
      if (!found || Atspi.isNull(found)) return;
      need(Atspi.targetOf(found), Atspi.name, (name = "") => {
        const [, letters, digits] = /\b([A-Z]{1,3})(\d+)\b/.exec(name) ?? [];
        if (!letters || !digits || (rows.has(digits) && columns.has(letters))) return;
        need(Atspi.targetOf(found), extents, (box) => {
          const [left, top, width, height] = box ?? [0, 0, 0, 0];
          rows.set(digits, { index: Number(digits) - 1, label: digits, start: top, size: height });
          const index = columnIndex(letters);
          columns.set(letters, { index, label: letters, start: left, size: width });
        });
      });
    });
  const inOrder = (lines: Map<string, Line>): Array<Line> =>
    [...lines.values()].toSorted((one, other) => one.index - other.index);
  const readCells = (): void =>
    inOrder(rows)
      .flatMap((row) => inOrder(columns).map((column) => ({ row, column })))
      .slice(0, MOST_CELLS)
      .forEach(({ row, column }, at) =>
        ask(target, Atspi.cellAt(row.index, column.index), (found) => {
          if (found && !Atspi.isNull(found))
            readCell(ask, (cells[at] = { row, column, target: Atspi.targetOf(found) }));
        }),
      );
  need(target, Atspi.extents("window"), (area) => {
    const [x, y, width, height] = area ?? [0, 0, 0, 0];
    // Along the far edges too, since a title may be merged across the near ones.
    for (let down = 2; down < height; down += STEP.down) probe(x + 2, y + down);
    for (let across = 2; across < width; across += STEP.across)
      for (const down of [2, height - 3]) probe(x + across, y + down);
  });
};

const nameOf = ({ row, column }: Cell): string => column.label + row.label;

export const describeView = (cells: Cells): string => {
  const [first, last] = [cells.find(Boolean), cells.findLast(Boolean)];
  return first && last
    ? `${nameOf(first)}:${nameOf(last)} is in view, and its empty cells are left out`
    : "";
};

export const describeCells = (
  application: Application,
  sheet: Pick<Element, "handle" | "depth">,
  cells: Cells,
  place: ((extents: Atspi.Extents) => Bounds) | undefined,
): Array<Element> =>
  cells.flatMap((cell) => {
    if (cell?.states === undefined) return [];
    const { row, column, target, text, states } = cell;
    return {
      handle: Nodes.lastingHandle(application, sheet.handle, nameOf(cell), target),
      depth: sheet.depth + 1,
      role: "cell",
      name: nameOf(cell),
      ...(text !== undefined && { value: text }),
      states: (["focused", "selected", "editable"] as const).filter((state) =>
        Atspi.has(states, state),
      ) satisfies Array<State>,
      actions: [],
      ...(place && { bounds: place([column.start, row.start, column.size, row.size]) }),
    };
  });

/**
 * Marks the current cell. In an unfocused window only the name box says which it is. An emptied cell keeps
 * its old text, so its value is taken from the formula bar.
 */
export const withCurrentCell = (elements: Array<Element>): Array<Element> => {
  const boxAt = elements.findIndex(
    ({ role, value }) => role === "textbox" && /^[A-Z]{1,3}\d+$/.test(value ?? ""),
  );
  const bar = elements
    .slice(boxAt + 1, boxAt + BAR_WITHIN)
    .find(({ role, states }) => role === "paragraph" && states.includes("editable"));
  return elements.map((element) => {
    const { role, name, states } = element;
    if (role !== "cell" || name !== elements[boxAt]?.value) return element;
    // The bar is also empty for a protected cell that hides its formula.
    const isEmptied = bar?.value === "" && states.includes("editable");
    return {
      ...element,
      ...(isEmptied && { value: "" }),
      states: [...new Set([...states, "selected" as const])],
    };
  });
};
