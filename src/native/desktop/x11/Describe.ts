import { sha256 } from "../../../internal/Digest.ts";
import type { Bounds, Element, State } from "../../../protocol/Elements.ts";
import type { Application } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import { inPopover, type Placer } from "./Frames.ts";
import * as Nodes from "./Nodes.ts";
import * as Roles from "./Roles.ts";
import { describeCells, describeView, withCurrentCell } from "./Sheets.ts";
import { type Branch, nameOf } from "./Walk.ts";

// From what each toolkit reports to elements that mean the same everywhere.

const MAX_NAME_CHARACTERS = 1000;
/** GTK 3 reports undrawn elements at the smallest integer. Coordinates below this count as such. */
const NOWHERE = -1_000_000;
/** The share of the window above which an empty element is taken for a view with hidden content. */
const VIEW_SHARE = 0.2;
const UNTOLD = "It is empty, or its content is not accessible. If a picture shows any, go by that";
const AS_THEY_ARE = ["focused", "selected", "expanded", "default"] as const;

type Visibility = "shown" | "offscreen" | "hidden";

/** What an element takes from its ancestors. */
interface Setting {
  readonly depth: number;
  readonly parent: Nodes.Node | undefined;
  readonly visibility: Visibility;
  readonly isDisabled: boolean;
  readonly isScrolled: boolean;
  /** The nearest scrolling ancestor's extents, if they were read. */
  readonly view: Atspi.Extents | undefined;
  readonly isInCombobox: boolean;
  /** The name of the control that the element is drawn on. */
  readonly caption: string | undefined;
  readonly place: Placer | undefined;
}

const cut = (text: string): string =>
  text.length > MAX_NAME_CHARACTERS ? `${text.slice(0, MAX_NAME_CHARACTERS)}…` : text;

const overlaps = ([x, y, width, height]: Atspi.Extents, view: Atspi.Extents): boolean =>
  x <= view[0] + view[2] && y <= view[1] + view[3] && x + width >= view[0] && y + height >= view[1];

const visibilityOf = (
  { toolkit }: Application,
  { node, extents, isBehind }: Branch,
  { parent, visibility, isScrolled, view }: Setting,
): Visibility => {
  if (visibility === "hidden") return "hidden";
  const { states } = node;
  // GTK 4 need not say that anything is showing. What it has never shown has no size.
  if (toolkit === "gtk4") {
    const isSizeless = Roles.isInert(node.role) && extents?.[2] === 0 && extents[3] === 0;
    if (isBehind || isSizeless || !Atspi.has(states, "visible")) return "hidden";
    return extents && view && !overlaps(extents, view) ? "offscreen" : visibility;
  }
  // The closed list of a Qt combo box and the cells of a GTK 3 table always say that they are showing.
  if (toolkit === "qt" && parent?.role === "combobox" && extents?.[2] === 0) return "hidden";
  if (node.role === "cell" && extents && extents[0] <= NOWHERE) return "offscreen";
  if (Atspi.has(states, "showing")) return visibility;
  if (!isScrolled || node.role === "scrollbar" || parent?.role === "menu") return "hidden";
  if (parent?.role === "tab" && !Atspi.has(parent.states, "selected")) return "hidden";
  // Rows that are out of view are not even visible.
  const isRow = Roles.isItem(node.role) && node.role !== "tab";
  return isRow || Atspi.has(states, "visible") ? "offscreen" : "hidden";
};

const roleOf = ({ role, states }: Nodes.Node, { isInCombobox, parent }: Setting): string => {
  if (isInCombobox && (role === "menu" || role === "list")) return "listbox";
  if (isInCombobox && (role === "menuitem" || Roles.isItem(role))) return "option";
  if (role === "listitem" && parent?.role === "listbox") return "option";
  if (role === "dialog") return "generic";
  const isCheckable = Atspi.has(states, "checkable") || Atspi.has(states, "checked");
  return role === "menuitem" && isCheckable ? "menuitemcheckbox" : role;
};

/** What a combo box shows, in its entry or on its button. */
const shownIn = ({ node, value, children }: Branch): string | undefined => {
  if (node.role === "textbox") return value;
  if (node.role === "text") return node.name.trim();
  if (node.role === "menu" || Roles.scrolls(node.role)) return undefined;
  return children.map((child) => child && shownIn(child)).find((text) => text !== undefined);
};

/** The first words on a control that has no name of its own. */
const captionOf = ({ children }: Branch): string => {
  for (const child of children) {
    if (!child || (child.node.role !== "text" && !Roles.isInert(child.node.role))) continue;
    const caption = child.node.role === "text" ? child.node.name.trim() : captionOf(child);
    if (caption) return caption;
  }
  return "";
};

const bestName = (application: Application, branch: Branch): string => {
  const own = nameOf(application, branch.node);
  const caption = Roles.isCaptioned(branch.node.role) ? captionOf(branch) : "";
  // GTK 4 calls each tab of a notebook "Tab". With a mnemonic, it leaves the mark in or says it twice.
  const isPoor = ["", "Tab", caption, `${caption} ${caption}`].includes(own.replaceAll("_", ""));
  return isPoor ? caption || own : own;
};

const valueOf = ({ toolkit }: Application, branch: Branch): string | undefined => {
  const { node, value } = branch;
  if (node.role === "text") return value?.trim() === node.name.trim() ? undefined : value;
  if (node.role !== "combobox") return value;
  // Qt names a combo box after its selection.
  return shownIn(branch) ?? value ?? (toolkit === "qt" ? node.name : undefined);
};

const statesOf = (
  { toolkit }: Application,
  node: Nodes.Node,
  parent: Nodes.Node | undefined,
  isDisabled: boolean,
  visibility: Visibility,
): Array<State> => {
  // Qt 5 says of the current tab or row that it has the focus, wherever the keys go.
  const isCurrent =
    toolkit === "qt" && Roles.isItem(node.role) && Atspi.has(node.states, "focused");
  const onlyClaimsFocus = isCurrent && !(parent && Atspi.has(parent.states, "focused"));
  const states: Array<State> = AS_THEY_ARE.filter(
    (state) => Atspi.has(node.states, state) && !(state === "focused" && onlyClaimsFocus),
  );
  if (isCurrent && node.role === "tab" && !states.includes("selected")) states.push("selected");
  if (isDisabled) states.push("disabled");
  // In Qt any button is pressed for a moment after a click.
  if (Atspi.has(node.states, "checked") || (toolkit !== "qt" && Atspi.has(node.states, "pressed")))
    states.push("checked");
  if (Nodes.isEditable(node)) states.push("editable");
  if (node.role === "textbox" && Atspi.has(node.states, "multiline")) states.push("multiline");
  if (node.facts.isPassword) states.push("password");
  if (visibility !== "shown") states.push(visibility);
  return states;
};

/** The descendants of a window, each after its parent. Without a placer they get no bounds. */
export const describe = (
  application: Application,
  branches: ReadonlyArray<Branch | undefined>,
  [, , windowWidth, windowHeight]: Atspi.Extents,
  placeInWindow: Placer | undefined,
  popups: ReadonlyArray<Bounds>,
): Array<Element> => {
  const elements: Array<Element> = [];
  let hasSheet = false;
  const namesakes = new Map<string, number>();

  // Qt makes the items of a tree anew each time that it is asked.
  const handleOf = ({ node }: Branch, { parent }: Setting): string => {
    if (application.toolkit !== "qt" || parent?.role !== "tree") return Nodes.handleOf(node.target);
    const holder = Nodes.handleOf(parent.target);
    const name = sha256(`${node.role} ${node.name}`).slice(0, 12);
    const count = (namesakes.get(holder + name) ?? 0) + 1;
    namesakes.set(holder + name, count);
    return Nodes.lastingHandle(application, holder, `${name}.${count}`, node.target);
  };

  const add = (branch: Branch | undefined, setting: Setting): void => {
    if (!branch) return;
    const { node, extents } = branch;
    const name = branch.label || bestName(application, branch);
    // A button's own label would make its name match twice.
    if (node.role === "text" && name === setting.caption) return;
    // A menu button of GTK 4's does nothing itself, and holds the button that does.
    const isWrapper =
      application.toolkit === "gtk4" &&
      node.role === "button" &&
      branch.children[0]?.node.role === "button";
    const role = isWrapper ? "generic" : roleOf(node, setting);
    const visibility = visibilityOf(application, branch, setting);
    const isDisabled = setting.isDisabled || Nodes.isDisabled(node);
    const value = valueOf(application, branch);
    const isUntold =
      node.childCount === 0 &&
      Roles.mayBeView(role) &&
      visibility === "shown" &&
      value === undefined &&
      extents !== undefined &&
      extents[2] * extents[3] > VIEW_SHARE * windowWidth * windowHeight;
    // A list that is empty may well say so. Anything else that large has something to show.
    const isPartial = branch.isPartial === true || (isUntold && /^(generic|canvas)$/.test(role));
    const description = branch.cells
      ? describeView(branch.cells)
      : isUntold
        ? UNTOLD
        : isWrapper
          ? ""
          : node.description.trim();
    const handle = handleOf(branch, setting);
    const place =
      setting.place === placeInWindow && extents
        ? inPopover(setting.place, extents, popups)
        : setting.place;
    const isPlaced = extents && visibility !== "hidden" && extents[0] > NOWHERE && extents[2] > 0;
    elements.push({
      handle,
      depth: setting.depth,
      role,
      name: isWrapper ? "" : cut(name),
      ...(node.facts.automationId && { automationId: cut(node.facts.automationId) }),
      ...(description && description !== name && { description: cut(description) }),
      ...(value !== undefined && { value }),
      states: [
        ...statesOf(application, node, setting.parent, isDisabled, visibility),
        ...(isPartial ? ["partial" as const] : []),
      ],
      actions: node.facts.isPassword ? [] : node.facts.actions.filter(Boolean),
      ...(place && isPlaced && { bounds: place(extents) }),
    });
    hasSheet ||= branch.cells !== undefined;
    if (branch.cells)
      elements.push(
        ...describeCells(application, { handle, depth: setting.depth }, branch.cells, place),
      );
    if (branch.children.length === 0) return;
    const scrolls = Roles.scrolls(node.role);
    const below: Setting = {
      depth: setting.depth + 1,
      parent: node,
      place,
      visibility,
      // The others pass it down themselves, and some leave their containers without it.
      isDisabled: isDisabled && application.toolkit === "gtk4",
      isScrolled: setting.isScrolled || scrolls,
      view: scrolls ? extents : setting.view,
      isInCombobox: setting.isInCombobox || role === "combobox",
      caption: Roles.isCaptioned(role) ? name : Roles.isInert(role) ? setting.caption : undefined,
    };
    for (const child of branch.children) add(child, below);
  };

  for (const branch of branches) {
    add(branch, {
      depth: 1,
      parent: undefined,
      place: placeInWindow,
      visibility: "shown",
      isDisabled: false,
      isScrolled: false,
      view: undefined,
      isInCombobox: false,
      caption: undefined,
    });
  }
  return hasSheet ? withCurrentCell(elements) : elements;
};
