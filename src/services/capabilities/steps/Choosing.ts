import * as Result from "effect/Result";
import type { Point } from "../../../protocol/Elements.ts";
import { enabled, listNodes } from "./Matching.ts";
import {
  ancestorsOf,
  descendantsOf,
  is,
  isMenuItem,
  isShown,
  type Node,
  type Reading,
  type Refs,
} from "./Node.ts";
import { nameNode, quote } from "./Quoting.ts";
import { type Aim, Gesture, type InputMethod } from "./Surface.ts";

export interface Plan {
  readonly gesture: Gesture;
  /** Where the gesture only opens a menu or a list: the names still to be chosen in it. */
  readonly remaining?: ReadonlyArray<string>;
}

export interface Setting {
  readonly reading: Reading;
  readonly refs: Refs;
  readonly method: InputMethod;
  /** Where a point of a screenshot is on the surface. */
  readonly locate: (screenshotId: string, point: Point) => Result.Result<Point, string>;
}

export type Planned = Result.Result<Plan, string>;

export const aimAt = (node: Node, method: InputMethod): Result.Result<Aim, string> => {
  if (method === "background") return Result.succeed({ node });
  const { bounds } = node;
  if (!bounds?.width || !bounds.height || !isShown(node) || is(node, "offscreen"))
    return Result.fail(
      `The ${nameNode(node)} needs the real mouse, and is not in view. Scroll to it or open it first`,
    );
  const point = {
    x: Math.floor(bounds.x + bounds.width / 2),
    y: Math.floor(bounds.y + bounds.height / 2),
  };
  return Result.succeed({ node, point });
};

const press = (node: Node, method: InputMethod, remaining: ReadonlyArray<string>): Planned =>
  Result.map(
    Result.flatMap(enabled(node), () => aimAt(node, method)),
    (aim) => ({
      gesture: Gesture.Click({ ...aim, button: "left", count: 1 }),
      remaining,
    }),
  );

// Finding an item by its name, in menus and in lists.

const LISTED_CHOICES = 30;

/** Drops a trailing ellipsis, so that "Save As" matches "Save As…" and "Save As...". */
export const withoutEllipsis = (name: string): string => name.replace(/(?<!\s)\s*(…|\.\.\.)$/, "");

const isChoice = (node: Node): boolean =>
  node.name !== "" &&
  (isMenuItem(node) || /^(option|listitem|treeitem|tab|radio|cell|gridcell|row)$/.test(node.role));

/** The choices directly below `holder`, with no other choice between. */
const choicesIn = (holder: Node): ReadonlyArray<Node> =>
  descendantsOf(holder).filter(
    (node) =>
      isChoice(node) &&
      ancestorsOf(node).find((above) => above === holder || isChoice(above)) === holder,
  );

/** The choices that fit a name best. With `isLoose`, a part of their name will do, in any case. */
const named = (
  choices: ReadonlyArray<Node>,
  name: string,
  isLoose = false,
): ReadonlyArray<Node> => {
  const lower = name.toLowerCase();
  const tests = [
    (own: string) => own === name,
    (own: string) => withoutEllipsis(own) === withoutEllipsis(name),
    (own: string) => isLoose && own.toLowerCase() === lower,
    (own: string) => isLoose && lower !== "" && own.toLowerCase().includes(lower),
  ];
  const fitting = tests.map((test) => choices.filter((node) => test(node.name)));
  const best = new Set(fitting.find(({ length }) => length > 0));
  // An item and its caption are one choice.
  return [...best].filter((node) => !ancestorsOf(node).some((above) => best.has(above)));
};

const choose = (
  choices: ReadonlyArray<Node>,
  name: string,
  refs: Refs,
  isLoose = false,
): Result.Result<Node, string> => {
  const fitting = named(choices, name, isLoose);
  const [found, other] = fitting;
  if (found !== undefined && other === undefined) return Result.succeed(found);
  const listed = listNodes(found ? fitting : choices, refs, LISTED_CHOICES) || "nothing";
  return Result.fail(
    `${quote(name)} ${found ? "fits several" : "is not there"}. The choice is of ${listed}`,
  );
};

/** Goes down a path as far as the tree has it. Some toolkits make a menu's items only once it is open. */
const descend = (
  choices: ReadonlyArray<Node>,
  [name = "", ...rest]: ReadonlyArray<string>,
  setting: Setting,
  isLoose = false,
): Planned =>
  Result.flatMap(choose(choices, name, setting.refs, isLoose), (node) => {
    const inner = rest.length === 0 ? [] : choicesIn(node);
    const [next] = named(inner, rest[0] ?? "");
    // Some bring a menu's items and their states up to date only as it opens.
    const isKnown = next !== undefined && !is(next, "disabled") && setting.method === "background";
    return !is(node, "disabled") && (isKnown || inner.some(isShown))
      ? descend(inner, rest, setting)
      : press(node, setting.method, rest);
  });

export const planMenu = (path: ReadonlyArray<string>, setting: Setting): Planned => {
  const { front } = setting.reading;
  const [first = "", second] = path;
  const tops = front.filter(
    (node) => isChoice(node) && isMenuItem(node) && !ancestorsOf(node).some(isChoice),
  );
  // With no menu bar, a menu hangs on a button, or in a page on anything.
  const holders =
    second === undefined ? [] : front.filter((node) => isShown(node) && node.name === first);
  const innermost = (nodes: ReadonlyArray<Node>): ReadonlyArray<Node> =>
    nodes.filter((node) => !descendantsOf(node).some((inner) => nodes.includes(inner)));
  const fitting = named(tops, first);
  const choices = [
    fitting.filter(isShown),
    fitting,
    innermost(holders.filter(({ role }) => role === "button")),
    innermost(holders.filter(({ role }) => /^(link|listitem|text|generic)$/.test(role))),
    tops.filter(isShown),
  ].find(({ length }) => length > 0);
  return descend(choices ?? [], path, setting);
};

const appearedIn = (reading: Reading, before: Reading): ReadonlyArray<Node> => {
  const wasShown = new Set(before.all.filter(isShown).map(({ handle }) => handle));
  return reading.front.filter((node) => isShown(node) && !wasShown.has(node.handle));
};

/** The next gesture, once a menu or a list has been opened. `before` is the reading from before that. */
export const planRest = (
  remaining: ReadonlyArray<string>,
  before: Reading,
  setting: Setting,
  isLoose: boolean,
): Planned => {
  const appeared = appearedIn(setting.reading, before).filter(
    (node) => node.name !== "" && !is(node, "editable"),
  );
  const items = appeared.filter(isChoice);
  // A part of a name could also fit a line such as "No results for …".
  const isAmongItems =
    named(items, remaining[0] ?? "", isLoose).length > 0 ||
    named(appeared, remaining[0] ?? "").length === 0;
  return isAmongItems && items.length > 0
    ? descend(items, remaining, setting, isLoose)
    : descend(appeared, remaining, setting);
};

/** The field that narrows a list which has just been opened, if it has one. */
export const searchFieldIn = (reading: Reading, before: Reading): Node | undefined => {
  const isField = (node: Node): boolean =>
    is(node, "editable") && !is(node, "multiline") && !is(node, "password");
  return (
    reading.front.find((node) => isField(node) && is(node, "focused")) ??
    appearedIn(reading, before).find(isField)
  );
};

export const planSelect = (node: Node, name: string, setting: Setting): Planned => {
  const own = descendantsOf(node).filter(isChoice);
  // The list of one that is open may lie elsewhere, and a click would close it.
  const open = is(node, "expanded")
    ? named(
        setting.reading.front.filter((each) => each.role === "option" && isShown(each)),
        name,
      )
    : [];
  const options = own.length > 0 ? own : open;
  if (options.length === 0) return press(node, setting.method, [name]);
  const chosen = Result.flatMap(choose(options, name, setting.refs, true), enabled);
  return Result.flatMap(chosen, (option) => {
    if (setting.method === "background")
      return Result.succeed({ gesture: Gesture.Select({ node, option }) });
    return isShown(option)
      ? press(option, setting.method, [])
      : press(node, setting.method, [option.name]);
  });
};
