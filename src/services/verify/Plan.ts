import * as Result from "effect/Result";
import type { Point } from "../../protocol/Elements.ts";
import { parseChord } from "./Chord.ts";
import { type Aim, Gesture, type Means } from "./Gesture.ts";
import { enabled, findTarget, listNodes } from "./Matching.ts";
import {
  ancestorsOf,
  descendantsOf,
  is,
  isMenuItem,
  isShown,
  type Node,
  type Reading,
} from "./Node.ts";
import { nameNode, quote, word } from "./Quoting.ts";
import type { Refs } from "./Refs.ts";
import { menuPath, type Selector, type Step } from "./Step.ts";

const LISTED_CHOICES = 30;

export interface Plan {
  readonly gesture: Gesture;
  /** Where the gesture only opens a menu or a list: the names still to be chosen in it. */
  readonly remaining?: ReadonlyArray<string>;
}

export interface Setting {
  readonly reading: Reading;
  readonly refs: Refs;
  readonly means: Means;
  /** Where a point of a screenshot is on the surface. */
  readonly locate: (screenshotId: string, point: Point) => Result.Result<Point, string>;
}

type Planned = Result.Result<Plan, string>;

const aimAt = (node: Node, means: Means): Result.Result<Aim, string> => {
  if (means === "background") return Result.succeed({ node });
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

const press = (node: Node, means: Means, remaining: ReadonlyArray<string>): Planned =>
  Result.map(
    Result.flatMap(enabled(node), () => aimAt(node, means)),
    (aim) => ({
      gesture: Gesture.Click({ ...aim, button: "left", count: 1 }),
      remaining,
    }),
  );

/** Nobody should have to know whether a menu says "Save As…" or "Save As...". */
export const withoutEllipsis = (name: string): string => name.replace(/(?<!\s)\s*(…|\.\.\.)$/, "");

const isChoice = (node: Node): boolean =>
  node.name !== "" &&
  (isMenuItem(node) || /^(option|listitem|treeitem|tab|radio|cell|gridcell|row)$/.test(node.role));

/** Those with no other choice between them and `holder`. */
const choicesIn = (holder: Node): ReadonlyArray<Node> =>
  descendantsOf(holder).filter(
    (node) =>
      isChoice(node) &&
      ancestorsOf(node).find((above) => above === holder || isChoice(above)) === holder,
  );

const choose = (
  choices: ReadonlyArray<Node>,
  name: string,
  refs: Refs,
): Result.Result<Node, string> => {
  const exact = choices.filter((node) => node.name === name);
  const [found, other] =
    exact.length > 0
      ? exact
      : choices.filter((node) => withoutEllipsis(node.name) === withoutEllipsis(name));
  if (found !== undefined && other === undefined) return enabled(found);
  const listed = listNodes(choices, refs, LISTED_CHOICES) || "nothing";
  return Result.fail(
    `${quote(name)} is ${found ? "there twice" : "not there"}. The choice is of ${listed}`,
  );
};

/** Goes down a path as far as the tree has it. Some toolkits make a menu's items only once it is open. */
const descend = (
  choices: ReadonlyArray<Node>,
  [name = "", ...rest]: ReadonlyArray<string>,
  setting: Setting,
): Planned =>
  Result.flatMap(choose(choices, name, setting.refs), (node) => {
    const inner = rest.length === 0 ? [] : choicesIn(node);
    const canGoOn = inner.length > 0 && (setting.means === "background" || inner.some(isShown));
    return canGoOn ? descend(inner, rest, setting) : press(node, setting.means, rest);
  });

const planMenu = (path: ReadonlyArray<string>, setting: Setting): Planned => {
  const { front } = setting.reading;
  const tops = front.filter(
    (node) => isChoice(node) && isMenuItem(node) && !ancestorsOf(node).some(isChoice),
  );
  // With no menu bar, a menu hangs on a button.
  const buttons = front.filter(
    (node) => node.role === "button" && node.name === path[0] && path.length > 1,
  );
  const named = tops.filter(
    (node) => withoutEllipsis(node.name) === withoutEllipsis(path[0] ?? ""),
  );
  const shown = tops.filter(isShown);
  const choices = [named.filter(isShown), named, buttons.filter(isShown), shown].find(
    ({ length }) => length > 0,
  );
  return descend(choices ?? [], path, setting);
};

/** The next gesture, once a menu or a list has been opened. `before` is the reading from before that. */
export const planRest = (
  remaining: ReadonlyArray<string>,
  before: Reading,
  setting: Setting,
): Planned => {
  const wasShown = new Set(before.all.filter(isShown).map(({ handle }) => handle));
  const appeared = setting.reading.front.filter(
    (node) => isShown(node) && !wasShown.has(node.handle),
  );
  const choices = appeared.filter(isChoice);
  return descend(
    choices.length > 0 ? choices : appeared.filter(({ name }) => name !== ""),
    remaining,
    setting,
  );
};

const planSelect = (node: Node, name: string, setting: Setting): Planned => {
  const options = descendantsOf(node).filter(isChoice);
  if (options.length === 0) return press(node, setting.means, [name]);
  return Result.flatMap(choose(options, name, setting.refs), (option) => {
    if (setting.means === "background")
      return Result.succeed({ gesture: Gesture.Select({ node, option }) });
    return isShown(option) ? press(option, setting.means, []) : press(node, setting.means, [name]);
  });
};

/** Resolves a step, whose fields have been checked against its kind, on a fresh reading. */
export const plan = (step: Step, setting: Setting): Planned =>
  Result.gen(function* () {
    const target = (selector: Selector = {}): Result.Result<Node, string> =>
      findTarget(setting.reading.front, selector, setting.refs);
    const locate = (point: Point = { x: 0, y: 0 }): Result.Result<Point, string> =>
      setting.locate(step.screenshotId ?? "", point);
    const aim = (): Result.Result<Aim, string> =>
      step.point === undefined
        ? Result.flatMap(target(step.selector), (node) => aimAt(node, setting.means))
        : Result.map(locate(step.point), (point) => ({ point }));

    switch (step.kind) {
      case "click":
        return {
          gesture: Gesture.Click({
            ...(yield* aim()),
            button: step.button ?? "left",
            count: step.count ?? 1,
          }),
        };
      case "setValue":
        return {
          gesture: Gesture.SetValue({
            node: yield* target(step.selector),
            value: step.value ?? "",
          }),
        };
      case "typeText":
        return {
          gesture: Gesture.Type({ node: yield* target(step.focus), text: step.text ?? "" }),
        };
      case "key":
        return { gesture: Gesture.Key({ chord: yield* parseChord(step.key ?? "") }) };
      case "select":
        return yield* planSelect(yield* target(step.selector), step.option ?? "", setting);
      case "menu":
        return yield* planMenu(menuPath(step.path ?? ""), setting);
      case "scroll":
        return {
          gesture: Gesture.Scroll({
            ...(yield* aim()),
            x: step.scrollX ?? 0,
            y: step.scrollY ?? 0,
          }),
        };
      case "hover":
        return { gesture: Gesture.Hover(yield* aim()) };
      case "upload":
        return {
          gesture: Gesture.Upload({ node: yield* target(step.selector), files: step.files ?? [] }),
        };
      case "dialog":
        return { gesture: Gesture.Answer({ accepts: step.accept === true, text: step.text }) };
      case "back":
        return { gesture: Gesture.Back() };
      case "wait":
        return yield* Result.fail("A wait has no gesture");
      case "drag":
        return {
          gesture: Gesture.Drag({ from: yield* locate(step.from), to: yield* locate(step.to) }),
        };
      case "secondary": {
        const [node, action] = [yield* target(step.selector), step.action ?? ""];
        if (node.actions.includes(action)) return { gesture: Gesture.Secondary({ node, action }) };
        const listed = node.actions.map(word).join(", ") || "none";
        return yield* Result.fail(
          `The ${nameNode(node)} has no action ${quote(action)}. It has ${listed}`,
        );
      }
    }
  });
