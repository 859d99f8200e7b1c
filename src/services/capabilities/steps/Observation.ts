import { ONLY_BY_CSS } from "../../../protocol/Page.ts";
import {
  ancestorsOf,
  is,
  isControl,
  isShown,
  modalIn,
  type Node,
  type Reading,
  type Refs,
} from "./Node.ts";
import { NAME_LENGTH, nameNode, quote, word } from "./Quoting.ts";

/** The indexes of a longest run of these numbers that rises. */
const longestRise = (numbers: ReadonlyArray<number>): ReadonlySet<number> => {
  const ends: Array<number> = [];
  const previous = numbers.map((number, index) => {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((numbers[ends[middle] ?? 0] ?? 0) < number) low = middle + 1;
      else high = middle;
    }
    ends[low] = index;
    return ends[low - 1];
  });
  const rise = new Set<number>();
  for (let at = ends.at(-1); at !== undefined; at = previous[at]) rise.add(at);
  return rise;
};

/** The fewest elements whose moves explain a new order. What they hold has moved with them, and is left out. */
const movedIn = (before: ReadonlyArray<Node>, after: ReadonlyArray<Node>): ReadonlySet<Node> => {
  const moved = new Set<Node>();
  const isInPlace = (node: Node, index: number): boolean =>
    node.handle === before[index]?.handle && node.depth === before[index].depth;
  if (after.every(isInPlace)) return moved;
  const places = new Map(before.map(({ handle }, index) => [handle, index]));
  const holds = new Set(after.map(({ handle }) => handle));
  const holderOf = (node: Node | undefined, among: { has: (handle: string) => boolean }) =>
    node && ancestorsOf(node).find(({ handle }) => among.has(handle))?.handle;
  for (const { children } of after) {
    const stayed = children.filter((node) => {
      const was = before[places.get(node.handle) ?? -1];
      if (was === undefined) return false;
      // A box that has come or gone around it is no move.
      const isSame =
        was.parent?.handle === node.parent?.handle ||
        holderOf(was, holds) === holderOf(node, places);
      if (!isSame) moved.add(node);
      return isSame;
    });
    if (stayed.length < 2) continue;
    const rise = longestRise(stayed.map(({ handle }) => places.get(handle) ?? 0));
    for (const [index, node] of stayed.entries()) if (!rise.has(index)) moved.add(node);
  }
  return moved;
};

const MAX_OBSERVATION_BYTES = 16 * 1024;

/** The room kept for the heading and for the notes on what was left out. */
const FRAME_BYTES = 3 * 1024;
/** The longest value shown, in characters, each of which may take six bytes. */
const VALUE_LENGTH = { listed: 500, found: 1600 };
const DEEPEST_INDENT = 12;
const LISTED_ACTIONS = 8;
/** The default actions, which are not listed because `click` implies them. */
const PLAIN_ACTION = /^(click|press|activate|toggle|setfocus|focus)$/i;

const UNSAID = new Set(["editable", "multiline", "navigates"]);

const actionsOf = ({ actions }: Node): ReadonlyArray<string> =>
  actions.every((action) => PLAIN_ACTION.test(action)) ? [] : actions.slice(0, LISTED_ACTIONS);

const describe = (node: Node, valueLength: number): string => {
  const { automationId, description, value, name } = node;
  const states = node.states.filter((state) => !UNSAID.has(state));
  const actions = actionsOf(node);
  return [
    nameNode(node),
    automationId && `id=${quote(automationId, 80)}`,
    value !== undefined &&
      value !== name &&
      !is(node, "password") &&
      `value=${quote(value, valueLength)}`,
    description && description !== name && `description=${quote(description, 100)}`,
    states.length > 0 && `[${states.join(" ")}]`,
    node.role === "textbox" && !is(node, "editable") && "[readonly]",
    actions.length > 0 && `actions=${actions.map(word).join(",")}`,
  ]
    .filter(Boolean)
    .join(" ");
};

/** Whether a node only repeats its parent's text, as a caption or a cell may. */
const isRepeat = (node: Node): boolean => {
  const { role, name, parent, value, automationId } = node;
  if (!/^(text|cell|gridcell|columnheader|rowheader)$/.test(role) || value || automationId)
    return false;
  // Its row does not say how it is sorted, or that it has the focus.
  if (role !== "text" && (node.description || is(node, "focused") || is(node, "clickable")))
    return false;
  if (is(node, "clickable") && name !== parent?.name) return false;
  for (let above = parent; above?.parent !== undefined; above = above.parent) {
    const isWhole = /^(row|listitem)$/.test(above.role) && above.name.length <= NAME_LENGTH;
    if (above.name === name || (isWhole && above.name.includes(name))) return true;
  }
  return false;
};

/** Whether a node is worth a line. Layout containers are not. */
const saysSomething = (node: Node): boolean => {
  const { role, name, value, automationId } = node;
  const isBlank =
    name === "" && !value && !automationId && !is(node, "clickable") && !is(node, "partial");
  // Most of a sheet is empty.
  if (role === "cell" && value === "" && !is(node, "focused")) return false;
  return (
    !(isBlank && /^(text|cell|generic|group|separator|scrollbar|img|image|none)$/.test(role)) &&
    !isRepeat(node)
  );
};

const isListed = (node: Node): boolean =>
  isShown(node) && node.role !== ONLY_BY_CSS && saysSomething(node);

/** As many lines as fit, and at least one. */
const fitting = (count: number, lineAt: (index: number) => string): ReadonlyArray<string> => {
  const lines: Array<string> = [];
  for (let bytes = FRAME_BYTES; lines.length < count;) {
    const line = lineAt(lines.length);
    bytes += Buffer.byteLength(line) + 1;
    if (bytes > MAX_OBSERVATION_BYTES && lines.length > 0) break;
    lines.push(line);
  }
  return lines;
};

const gapsIn = ({ front, isComplete }: Reading): ReadonlyArray<string> => {
  if (front.length <= 1)
    return ["It shows no elements. If it is still opening, look again; otherwise go by a picture."];
  return isComplete ? [] : ["It could not be read whole."];
};

export const observe = (
  reading: Reading,
  refs: Refs,
  { query, start = 0 }: { readonly query?: string | undefined; readonly start?: number } = {},
): string => {
  const wanted = query?.toLowerCase() ?? "";
  const isFound = ({ role, name, value, description, automationId, states }: Node): boolean =>
    [role, name, description, automationId, states.includes("password") ? "" : value].some((text) =>
      text?.toLowerCase().includes(wanted),
    );
  // A row is found for what can be done in it.
  const isInFoundRow = (node: Node): boolean =>
    (isControl(node) || is(node, "editable")) &&
    ancestorsOf(node).some((above) => /^(row|listitem)$/.test(above.role) && isFound(above));
  const modal = modalIn(reading.front);
  // Pages put a dialog at their end, where a long one would hide it.
  const rank = (node: Node): number => (node.parent === undefined ? 0 : modal.has(node) ? 1 : 2);
  const front =
    modal.size === 0
      ? reading.front
      : reading.front.toSorted((one, other) => rank(one) - rank(other));
  const nodes =
    wanted === ""
      ? front.filter(isListed)
      : front.filter((node) => (isFound(node) && !isRepeat(node)) || isInFoundRow(node));
  const shown = new Set(wanted === "" ? nodes : []);
  const lines = fitting(nodes.length - start, (index) => {
    const node = nodes[start + index] as Node;
    const depth = ancestorsOf(node).filter((above) => shown.has(above)).length;
    const text = describe(node, wanted === "" ? VALUE_LENGTH.listed : VALUE_LENGTH.found);
    return `${" ".repeat(Math.min(depth, DEEPEST_INDENT))}${refs.of(node)} ${text}`;
  });

  const next = start + lines.length;
  const hidden =
    wanted === "" ? reading.front.filter((node) => !isShown(node) && node.name !== "").length : 0;
  return [
    `${reading.heading}:`,
    ...lines,
    ...(lines.length === 0 && reading.front.length > 1 ? ["Nothing matches."] : []),
    ...(next < nodes.length
      ? [`${nodes.length - next} more: go on with "cursor": "${next}", or find them with "query".`]
      : []),
    ...(hidden > 0 ? [`${hidden} more are hidden, as in closed menus: "query" finds them.`] : []),
    ...gapsIn(reading),
  ].join("\n");
};

export const isSame = (one: Node, other: Node): boolean =>
  one.name === other.name &&
  one.role === other.role &&
  one.value === other.value &&
  one.description === other.description &&
  one.states.length === other.states.length &&
  one.states.every((state) => is(other, state));

const differences = (before: Reading, after: Reading): ReadonlyArray<readonly [string, Node]> => {
  const earlier = new Map<string, Node>();
  for (const node of before.front) earlier.set(node.handle, node);
  const changes: Array<readonly [string, Node]> = [];
  const moved = movedIn(before.front, after.front);
  for (const node of after.front) {
    const was = earlier.get(node.handle);
    earlier.delete(node.handle);
    if (was !== undefined && moved.has(node) && isListed(was) && isListed(node)) {
      changes.push(["moved", node]);
      continue;
    }
    if (was !== undefined && isSame(was, node)) continue;
    const wasListed = was !== undefined && isListed(was);
    if (isListed(node)) changes.push([wasListed ? "now" : "new", node]);
    // A cell that is empty has not gone.
    else if (wasListed && node.role === "cell" && isShown(node)) {
      if (was.value !== node.value) changes.push(["now", node]);
    } else if (wasListed) changes.push(["gone", was]);
  }
  for (const node of earlier.values()) if (isListed(node)) changes.push(["gone", node]);
  return changes;
};

export const hasChanged = (before: Reading, after: Reading): boolean =>
  before.place !== after.place || differences(before, after).length > 0;

const placeOf = (node: Node, refs: Refs): string => {
  const { parent } = node;
  const siblings = parent?.children ?? [];
  const previous = siblings.slice(0, siblings.indexOf(node)).findLast(isListed);
  const beside = previous ?? parent;
  return beside
    ? `, ${previous ? "after" : "first in"} ${refs.of(beside)} ${nameNode(beside)}`
    : "";
};

/** What is different in the same front. Every other ref still holds. */
export const observeChanges = (before: Reading, after: Reading, refs: Refs): string => {
  const changes = differences(before, after);
  const lines = fitting(changes.length, (index) => {
    const [change, node] = changes[index] as (typeof changes)[number];
    return change === "gone"
      ? `gone ${nameNode(node)}`
      : `${change} ${refs.of(node)} ${describe(node, VALUE_LENGTH.listed)}${change === "moved" ? placeOf(node, refs) : ""}`;
  });
  return [
    changes.length === 0 ? `No change in ${after.heading}.` : `Changes in ${after.heading}:`,
    ...lines,
    ...(lines.length < changes.length
      ? [`${changes.length - lines.length} more: look again to see them.`]
      : []),
    ...gapsIn(after),
  ].join("\n");
};
