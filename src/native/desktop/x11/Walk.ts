import * as Effect from "effect/Effect";
import type { Application } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import type { Ask } from "./Bus.ts";
import type { Target } from "./DbusCodec.ts";
import { extentsCall } from "./Frames.ts";
import * as Nodes from "./Nodes.ts";
import * as Roles from "./Roles.ts";
import { type Cells, isSheet, readSheet } from "./Sheets.ts";

/** The walk is breadth first, so what passes this limit is deep inside something large. */
const MAX_NODES = 5000;
const MAX_DEPTH = 100;
/** The most children read of one element. Asking a huge table for all its cells would hang the application. */
const MAX_CHILDREN = 1200;
/** What is read of a larger element: the first children (a table's headers), and those around the view. */
const SAMPLE = { first: 20, inView: 300 };
const MAX_VALUE_CHARACTERS = 20_000;
/** The total length of one tree's values, so that it fits a reply. */
const MAX_TOTAL_CHARACTERS = 500_000;

export interface Branch {
  readonly node: Nodes.Node;
  readonly children: Array<Branch | undefined>;
  value?: string;
  label?: string;
  /** Whether this is the page of a tab that is not selected. */
  isBehind?: boolean;
  /** Whether only some of its children were read. */
  isPartial?: boolean;
  cells?: Cells;
  extents?: Atspi.Extents | undefined;
}

interface Place {
  readonly depth: number;
  readonly parent: Nodes.Node | undefined;
  readonly isScrolled: boolean;
}

/** An element's name. GTK 4 gives unnamed ones their class name, which is dropped. */
export const nameOf = ({ toolkit }: Application, { name, role }: Nodes.Node): string =>
  toolkit === "gtk4" && role !== "text" && /^(Gtk|Adw)[A-Z]\w+$/.test(name) ? "" : name.trim();

/** Whether extents are needed to tell if the element is in view. */
const needsExtents = (
  { toolkit }: Application,
  { role, childCount }: Nodes.Node,
  place: Place,
): boolean => {
  // A view that tells nothing of its content is known by its size.
  if (childCount === 0 && Roles.mayBeView(role)) return true;
  if (toolkit === "gtk4") return place.isScrolled || Roles.scrolls(role) || role === "generic";
  if (toolkit === "qt") return place.parent?.role === "combobox";
  return role === "cell";
};

/** Reads all that is below `roots`, with every call in one pipeline. */
export const walk = Effect.fnUntraced(function* (
  application: Application,
  roots: ReadonlyArray<Target>,
  withBounds: boolean,
) {
  const { toolkit } = application;
  const extents = extentsCall(application);
  const seen = new Map<string, Branch | undefined>();
  const behind: Array<string> = [];
  const branches: Array<Branch | undefined> = [];
  const room = { nodes: MAX_NODES, characters: MAX_TOTAL_CHARACTERS };
  let isComplete = true;

  const readText = (ask: Ask, branch: Branch): void => {
    const { target } = branch.node;
    // GTK 4 gives nothing for a range that goes past the end.
    ask(target, Atspi.characterCount, (count) => {
      if (count === undefined) return;
      const length = Math.min(count, MAX_VALUE_CHARACTERS, room.characters);
      room.characters -= length;
      const rest = length < count ? "…" : "";
      if (length <= 0) return void (branch.value = rest);
      ask(target, Atspi.text(length), (text) => {
        if (text !== undefined) branch.value = text + rest;
      });
    });
  };

  const readValue = (ask: Ask, branch: Branch, { parent }: Place): void => {
    const { node } = branch;
    if (node.facts.isPassword) return;
    // A label's name is its text, unless the program has named it otherwise.
    const isCaption = node.role === "text" && parent?.name === node.name;
    if (Roles.holdsText(node.role) && Nodes.offers(node, "Text")) {
      if (!isCaption) readText(ask, branch);
    } else if (
      Nodes.offers(node, "Value") &&
      !Roles.isCaptioned(node.role) &&
      node.role !== "menu"
    ) {
      ask(node.target, Atspi.number, (number) => {
        if (number !== undefined) branch.value = String(Number(number.toPrecision(12)));
      });
    } else if (node.role === "combobox" && toolkit !== "gtk4" && Nodes.offers(node, "Selection")) {
      ask(node.target, Atspi.selectedChild, (chosen) => {
        if (!chosen || Atspi.isNull(chosen)) return;
        ask(Atspi.targetOf(chosen), Atspi.name, (name) => {
          if (name !== undefined) branch.value = name.trim();
        });
      });
    }
  };

  const readLabel = (ask: Ask, branch: Branch): void =>
    ask(branch.node.target, Atspi.relations, (relations) => {
      const label = relations?.find(([kind]) => kind === Atspi.LABELLED_BY)?.[1][0];
      if (label?.[0] !== application.root.name) return;
      ask(Atspi.targetOf(label), Atspi.name, (name) => (branch.label = name?.trim() ?? ""));
    });

  const readPage = (ask: Ask, tab: Target): void =>
    ask(tab, Atspi.relations, (relations) => {
      const page = relations?.find(([kind]) => kind === Atspi.CONTROLLER_FOR)?.[1][0];
      if (page?.[0] !== application.root.name) return;
      behind.push(page[1]);
      // GTK 4.8 has the page's content in the tree, and not the page.
      ask(Atspi.targetOf(page), Atspi.childAt(0), (content) => content && behind.push(content[1]));
    });

  const findMiddle = (ask: Ask, target: Target, then: (index: number) => void): void =>
    ask(target, Atspi.extents("window"), (area) => {
      if (!area || area[0] < 0) return then(0);
      const [x, y, width, height] = area;
      ask(target, Atspi.childAtPoint(x + (width >> 2), y + (height >> 1)), (child) => {
        if (!child || Atspi.isNull(child) || child[1] === target.path) return then(0);
        ask(Atspi.targetOf(child), Atspi.indexInParent, (index) => then(index ?? 0));
      });
    });

  const readChildren = (ask: Ask, branch: Branch, above: Place): void => {
    const { node, children } = branch;
    const { target, childCount } = node;
    const isScrolled = above.isScrolled || Roles.scrolls(node.role);
    const place = { depth: above.depth + 1, parent: node, isScrolled };
    const take = (reference: Atspi.Reference | undefined, index: number): void => {
      if (reference && Atspi.isNull(reference)) return;
      // What another process has embedded could not be acted on as this window's.
      if (reference?.[0] !== application.root.name) return void (isComplete = false);
      visit(ask, Atspi.targetOf(reference), place, (child) => (children[index] = child));
    };
    const most = above.depth < MAX_DEPTH ? Math.min(MAX_CHILDREN, room.nodes) : 0;
    if (childCount <= most) {
      room.nodes -= childCount;
      return ask(target, Atspi.children, (references) => {
        if (references) references.forEach(take);
        else isComplete = false;
      });
    }
    if (childCount > MAX_CHILDREN) branch.isPartial = true;
    else isComplete = false;
    if (isSheet(node)) return readSheet(ask, node, extents, (branch.cells = []));
    const count = Math.min(most, SAMPLE.first + SAMPLE.inView);
    room.nodes -= count;
    if (count === 0) return;
    findMiddle(ask, target, (middle) => {
      const skipped = Math.max(0, Math.min(middle - (count >> 1), childCount - count));
      for (let index = 0; index < count; index++) {
        const at = index < SAMPLE.first ? index : index + skipped;
        ask(target, Atspi.childAt(at), (reference) => take(reference, index));
      }
    });
  };

  /** Handles an element that has gone. The tree is incomplete, unless the element is defunct and still listed. */
  const noteLoss: typeof visit = (ask, target, place, keep) => {
    const { parent } = place;
    if (parent === undefined || parent.childCount > MAX_CHILDREN) return void (isComplete = false);
    ask(target, Atspi.states, (states) =>
      ask(parent.target, Atspi.children, (listed) => {
        const isDead = states !== undefined && Atspi.has(states, "defunct");
        if (!isDead || !listed?.some(([, path]) => path === target.path))
          return void (isComplete = false);
        // The text of Calc's formula bar lives on below such an element.
        ask(target, Atspi.children, (children) => {
          const heir = children?.[0];
          if (heir) visit(ask, Atspi.targetOf(heir), place, keep);
        });
      }),
    );
  };

  const visit = (ask: Ask, target: Target, place: Place, keep: (branch: Branch) => void): void => {
    if (seen.has(target.path)) return;
    seen.set(target.path, undefined);
    Nodes.read(ask, application, target, (node) => {
      if (!node) return noteLoss(ask, target, place, keep);
      const branch: Branch = { node, children: [] };
      seen.set(target.path, branch);
      // LibreOffice keeps a menu bar of its own beside GTK's, with no height.
      if (node.role === "menubar" && toolkit === "gtk3")
        return ask(target, extents, (its) => {
          if (its?.[3] === 0) return;
          keep(Object.assign(branch, { extents: its }));
          readChildren(ask, branch, place);
        });
      keep(branch);
      const isIdleTab = node.role === "tab" && !Atspi.has(node.states, "selected");
      if (isIdleTab && toolkit === "gtk4") readPage(ask, target);
      if (node.childCount > 0) readChildren(ask, branch, place);
      readValue(ask, branch, place);
      const isUnnamed = nameOf(application, node) === "" || node.role === "combobox";
      if (isUnnamed && Roles.isLabelled(node.role)) readLabel(ask, branch);
      if (withBounds || needsExtents(application, node, place))
        ask(target, extents, (its) => (branch.extents = its));
    });
  };

  // One after the other: an open menu is found both in its window and as a window of its own.
  for (const [index, root] of roots.entries()) {
    yield* application.bus.pipeline((ask) => {
      const place = { depth: 0, parent: undefined, isScrolled: false };
      visit(ask, root, place, (branch) => (branches[index] = branch));
    });
  }
  for (const page of behind.map((path) => seen.get(path))) if (page) page.isBehind = true;
  return { branches, isComplete };
});
