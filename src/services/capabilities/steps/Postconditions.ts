import * as Effect from "effect/Effect";
import type { State } from "../../../protocol/Elements.ts";
import { listNodes, match, matchShown, unknownRef } from "./Matching.ts";
import { ancestorsOf, is, isShown, type Node, type Reading, type Refs } from "./Node.ts";
import { isSame } from "./Observation.ts";
import { nameNode, quote } from "./Quoting.ts";
import { refuse, StepEnded } from "./Report.ts";
import type { Postcondition, Selector, Step } from "./Step.ts";
import { type Gesture, targetOf } from "./Surface.ts";

export interface Judgement {
  /** Undefined where the reading proves nothing either way. */
  readonly holds: boolean | undefined;
  /** What was found, as a clause. */
  readonly found: string;
  /** The one element whose field was read. */
  readonly node?: Node;
  /** Whether nothing matched in an incomplete reading. */
  readonly isUnseen?: boolean;
}

const readField = (
  node: Node,
  field: NonNullable<Postcondition["field"]>,
): string | boolean | undefined => {
  if (field === "name") return node.name;
  if (field === "description") return node.description ?? "";
  if (field === "value") return is(node, "password") ? undefined : node.value;
  return is(node, field satisfies State);
};

/** Whether a lost ref may stand for a row that the toolkit has recreated. */
const isRemade = ({ ref, ancestor }: Selector, { all }: Reading, refs: Refs): boolean =>
  [ref, ancestor?.ref].some((each) => {
    const seen = each === undefined ? undefined : refs.node(each);
    if (seen === undefined) return false;
    const alike = all.filter(
      (node) => isShown(node) && node.role === seen.role && node.name === seen.name,
    );
    return (
      !alike.some(({ handle }) => handle === seen.handle) &&
      alike.some((node) => refs.of(node) === undefined)
    );
  });

/** Reads the field that a postcondition names, on this element. */
export const judgeField = (
  { field = "name", equals, includes }: Postcondition,
  node: Node,
): Judgement => {
  const actual = readField(node, field);
  if (actual === undefined)
    return {
      node,
      holds: undefined,
      found: `the ${nameNode(node)} has no ${field} that can be read`,
    };
  const shown = typeof actual === "string" ? quote(actual) : String(actual);
  return {
    node,
    holds: includes === undefined ? actual === equals : String(actual).includes(includes),
    found: `the ${field} of the ${nameNode(node)} is ${shown}`,
  };
};

const ITEM = /^((grid)?cell|row|(list|tree)item|option|text|img|(column|row)header)$/;
const CELL_NAME = /^[A-Z]{1,3}\d+$/;

/** Whether what a selector means could be among the items that a long list or table does not show. */
const mayHide = (holder: Node, { ref, role, name }: Selector, refs: Refs): boolean => {
  const seen = ref === undefined ? undefined : refs.node(ref);
  if (seen !== undefined) return ancestorsOf(seen).some(({ handle }) => handle === holder.handle);
  const isSheet = CELL_NAME.test(holder.children[0]?.name ?? "") && holder.role === "table";
  return ITEM.test(role ?? "cell") && (!isSheet || CELL_NAME.test(name ?? "A1"));
};

const absence = (
  holds: boolean,
  selector: Selector,
  { isComplete, front, all }: Reading,
  refs: Refs,
): Judgement => {
  const partial = all.find(
    (node) => is(node, "partial") && isShown(node) && mayHide(node, selector, refs),
  );
  // A window with nothing in it is how many applications look when they cannot be read.
  if (isComplete && front.length > 1 && partial === undefined)
    return { holds, found: "nothing matches its selector" };
  const what = partial === undefined ? "window" : nameNode(partial);
  return { holds: undefined, found: `the ${what} could not be read whole`, isUnseen: true };
};

const judgeOrder = (node: Node, before: Selector, reading: Reading, refs: Refs): Judgement => {
  const matches = matchShown(reading.all, before, refs);
  const [other] = matches;
  if (other === undefined) return absence(false, before, reading, refs);
  if (matches.length > 1)
    return { holds: undefined, found: `its "before" matches ${listNodes(matches, refs)}` };
  const holds = reading.all.indexOf(node) < reading.all.indexOf(other);
  const found = `the ${nameNode(node)} is ${holds ? "" : "not "}before the ${nameNode(other)}`;
  return { holds, found };
};

export const judge = (expect: Postcondition, reading: Reading, refs: Refs): Judgement => {
  const { selector, exists, before } = expect;
  const matches = ((exists ?? before) === undefined ? match : matchShown)(
    reading.all,
    selector,
    refs,
  );
  const [node] = matches;
  if (node === undefined)
    return exists === false && isRemade(selector, reading, refs)
      ? { holds: undefined, found: "its element was replaced by one like it. Use no ref" }
      : absence(exists === false, selector, reading, refs);
  if (exists !== undefined) return { holds: exists, found: `the ${nameNode(node)} is there` };
  if (matches.length > 1)
    return { holds: undefined, found: `its selector matches ${listNodes(matches, refs)}` };
  return before === undefined ? judgeField(expect, node) : judgeOrder(node, before, reading, refs);
};

/** Whether a postcondition that holds beforehand means that the step has nothing left to do. */
const isOwnState = (
  { field = "name", equals }: Postcondition,
  { node }: Judgement,
  target: Node | undefined,
): boolean =>
  target !== undefined &&
  node === target &&
  equals !== undefined &&
  ["value", "checked", "selected", "expanded", "focused"].includes(field);

/** Fails unless the step's postcondition is false now, and so can prove something. */
export const checkPostcondition = (
  { expect }: Step,
  gesture: Gesture,
  reading: Reading,
  refs: Refs,
): Effect.Effect<void, StepEnded> => {
  if (expect === undefined) return Effect.void;
  const unknown = unknownRef(expect.selector, refs) ?? unknownRef(expect.before ?? {}, refs);
  if (unknown !== undefined) return refuse(unknown);
  const before = judge(expect, reading, refs);
  const target = targetOf(gesture);
  // What was not in sight and then is, is news. A code editor may give its text only once it has the focus.
  const isYetToBeRead =
    (before.isUnseen === true && expect.exists !== false && reading.front.length > 1) ||
    (before.holds === undefined &&
      target !== undefined &&
      before.node === target &&
      is(target, "multiline"));
  if (before.holds === false || isYetToBeRead) return Effect.void;
  if (before.holds && isOwnState(expect, before, target))
    return new StepEnded({ status: "already-satisfied" });
  const why = before.holds ? "holds already, so it could prove nothing" : "cannot be judged";
  return refuse(`The postcondition ${why}: ${before.found}`);
};

/** A node without its transient states, since focus and scrolling change without any action. */
const withoutPassing = (node: Node): Node => ({
  ...node,
  states: node.states.filter((state) => state !== "focused" && state !== "offscreen"),
});

/** Fails unless what a step is aimed at is as it was in an observation that has grown old. */
export const checkAge = (
  step: Step,
  gesture: Gesture,
  old: { readonly reading: Reading; readonly ageMs: number },
  reading: Reading,
): Effect.Effect<void, StepEnded> => {
  const since = (what: string): Effect.Effect<never, StepEnded> =>
    refuse(`The observation is ${Math.floor(old.ageMs / 1000)} s old, and ${what}`);
  if (step.screenshotId !== undefined) return since("its picture may no longer hold");
  if (reading.place !== old.reading.place) return since("something else is in front now");
  const aimed =
    gesture._tag === "Drag" ? [gesture.from.node, gesture.to.node] : [targetOf(gesture)];
  const isAimed = aimed.every((node) => node?.parent !== undefined);
  // Keys go wherever the focus is.
  const focused = ({ front }: Reading): ReadonlyArray<Node> =>
    front.filter((node) => is(node, "focused"));
  const targets = isAimed ? aimed : focused(reading);
  const earlier = isAimed ? old.reading.front : focused(old.reading);
  const changed = targets.find((node) => {
    const was = earlier.find(({ handle }) => handle === node?.handle);
    return (
      node !== undefined &&
      (was === undefined || !isSame(withoutPassing(was), withoutPassing(node)))
    );
  });
  return changed === undefined ? Effect.void : since(`the ${nameNode(changed)} has changed since`);
};
