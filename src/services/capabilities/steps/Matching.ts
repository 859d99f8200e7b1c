import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import { distance } from "fastest-levenshtein";
import { ONLY_BY_CSS } from "../../../protocol/Page.ts";
import { ancestorsOf, is, isMenuItem, isShown, modalIn, type Node, type Refs } from "./Node.ts";
import { nameNode, quote } from "./Quoting.ts";
import { type Selector, within } from "./Step.ts";

const CANDIDATES = 5;
const COMPARED_LENGTH = 80;

const fits = (node: Node, selector: Selector, refs: Refs): boolean => {
  const { ref, automationId, role, name, css, ancestor } = selector;
  return (
    (ref === undefined || refs.node(ref)?.handle === node.handle) &&
    (automationId === undefined || automationId === node.automationId) &&
    (role === undefined || role === node.role) &&
    (name === undefined || name.trim() === node.name) &&
    (css === undefined ? node.role !== ONLY_BY_CSS : node.css?.includes(css) === true) &&
    (ancestor?.css === undefined || node.css?.includes(within(ancestor.css)) === true) &&
    (ancestor === undefined ||
      ancestorsOf(node).some((above) => fits(above, Struct.omit(ancestor, ["css"]), refs)))
  );
};

/** Some toolkits list a button's caption as an element of its own. */
const isCaption = (node: Node, matches: ReadonlySet<Node>): boolean =>
  (node.role === "text" || node.role === "generic") &&
  ancestorsOf(node).some((above) => matches.has(above) && above.name === node.name && above.parent);

export const matchShown = (
  nodes: ReadonlyArray<Node>,
  selector: Selector,
  refs: Refs,
): ReadonlyArray<Node> => {
  const matches = new Set(nodes.filter((node) => isShown(node) && fits(node, selector, refs)));
  const found = [...matches].filter((node) => !isCaption(node, matches));
  // Of several, those behind a modal dialog are not meant.
  const modal = found.length > 1 ? modalIn(nodes) : undefined;
  return found.some((node) => modal?.has(node)) ? found.filter((node) => modal?.has(node)) : found;
};

/** Matches visible elements, or if there are none, the items of closed menus and lists. */
export const match = (
  nodes: ReadonlyArray<Node>,
  selector: Selector,
  refs: Refs,
): ReadonlyArray<Node> => {
  const shown = matchShown(nodes, selector, refs);
  return shown.length > 0
    ? shown
    : nodes.filter(
        (node) => (isMenuItem(node) || node.role === "option") && fits(node, selector, refs),
      );
};

export const listNodes = (nodes: ReadonlyArray<Node>, refs: Refs, most = CANDIDATES): string => {
  const listed = nodes
    .slice(0, most)
    .map((node) => [refs.of(node), nameNode(node)].filter(Boolean).join(" "));
  return listed.join(", ") + (nodes.length > most ? ` and ${nodes.length - most} more` : "");
};

const nearestTo = (
  nodes: ReadonlyArray<Node>,
  { name, automationId, role }: Selector | Node,
): ReadonlyArray<Node> => {
  const apart = (wanted: string | undefined, actual = ""): number => {
    if (wanted === undefined) return 0;
    const [one = "", other = ""] = [wanted, actual].map((text) =>
      text.slice(0, COMPARED_LENGTH).toLowerCase(),
    );
    return (
      (distance(one, other) / Math.max(one.length, other.length, 1)) *
      (other.includes(one) ? 0.3 : 1)
    );
  };
  return nodes
    .filter((node) => node.role === role || node.name !== "" || node.automationId !== undefined)
    .map((node) => ({
      node,
      score:
        apart(name, node.name) +
        apart(automationId, node.automationId) +
        apart(role, node.role) / 3 +
        (isShown(node) ? 0 : 0.2),
    }))
    .toSorted((one, other) => one.score - other.score)
    .slice(0, CANDIDATES)
    .map(({ node }) => node);
};

/** Why a selector cannot be used at all. */
export const unknownRef = ({ ref, ancestor }: Selector, refs: Refs): string | undefined => {
  const unknown = [ref, ancestor?.ref].find(
    (each) => each !== undefined && refs.node(each) === undefined,
  );
  return unknown === undefined ? undefined : `The latest observation has no ref ${quote(unknown)}`;
};

export const enabled = (node: Node): Result.Result<Node, string> =>
  is(node, "disabled") ? Result.fail(`The ${nameNode(node)} is disabled`) : Result.succeed(node);

/** The one enabled element that a step is for. */
export const findTarget = (
  nodes: ReadonlyArray<Node>,
  selector: Selector,
  refs: Refs,
): Result.Result<Node, string> => {
  const unknown = unknownRef(selector, refs);
  if (unknown !== undefined) return Result.fail(unknown);
  const matches = match(nodes, selector, refs);
  const [target] = matches;
  const seen = selector.ref === undefined ? undefined : refs.node(selector.ref);
  if (matches.length > 1)
    return Result.fail(
      `${matches.length} elements match: ${listNodes(matches, refs)}. Give a ref or an ancestor`,
    );
  if (target === undefined) {
    const near = listNodes(nearestTo(nodes, seen ?? selector), refs);
    return Result.fail(`Nothing on display matches${near && `. The nearest are ${near}`}`);
  }
  // Lists reuse their rows, so the same element may by now stand for something else.
  if (seen !== undefined && (seen.role !== target.role || seen.name !== target.name))
    return Result.fail(
      `${selector.ref} was the ${nameNode(seen)}, and is now the ${nameNode(target)}`,
    );
  return enabled(target);
};
