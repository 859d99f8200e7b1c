import { is, isShown, type Node, type Reading } from "./Node.ts";
import { judgeField } from "./Postconditions.ts";
import type { Postcondition } from "./Step.ts";
import { type Gesture, targetOf } from "./Surface.ts";

// A step that has succeeded claims that a value is so. The page or a later step may make that untrue.

interface Claim {
  readonly index: number;
  readonly expect: Postcondition;
  readonly node: Node;
}

/** Whether a gesture submits. That may empty a form or change its field, without undoing the step. */
const submits = (gesture: Gesture): boolean =>
  gesture._tag === "Key"
    ? /^(Return|KP_Enter)$/.test(gesture.chord.at(-1) ?? "")
    : gesture._tag === "Type"
      ? gesture.text.endsWith("\n") && !(gesture.node && is(gesture.node, "multiline"))
      : gesture._tag === "Click" && gesture.node !== undefined && is(gesture.node, "default");

/** Whether typed text has turned into something else, such as a chat message or a tag. */
const hasMovedOn = (
  { node: { handle, value } }: Claim,
  before: Reading,
  after: Reading,
): boolean => {
  const words = value?.trim().replace(/\s+/g, " ").slice(0, 100);
  const count = ({ all }: Reading): number =>
    all.filter(
      (node) =>
        node.handle !== handle &&
        (node.name.includes(words ?? "") || node.value?.includes(words ?? "")),
    ).length;
  return Boolean(words) && count(after) > count(before);
};

/** Whether two values differ only in outer whitespace, which editors add and fields drop. */
const isOnlyTrimmed = (before: Node, now: Node | undefined): boolean =>
  before.value !== now?.value && before.value?.trim() === now?.value?.trim();

/** What a call's earlier steps have verified, so that a later step that undoes it is noticed. */
export class Claims {
  #open: ReadonlyArray<Claim> = [];

  /** `node` is the one whose field the step's postcondition has read. */
  add(index: number, expect: Postcondition | undefined, node: Node | undefined): void {
    this.withdraw(node);
    if (node !== undefined && (expect?.field === "value" || expect?.field === "checked"))
      this.#open = [...this.#open, { index, expect, node }];
  }

  withdraw(node: Node | undefined): void {
    this.#open = this.#open.filter((claim) => claim.node.handle !== node?.handle);
  }

  /** By step index: what is now found in place of each verified state that was undone. */
  review(
    sent: { readonly gesture: Gesture; readonly before: Reading },
    after: Reading,
    hasSucceeded: boolean,
  ): ReadonlyMap<number, string> {
    const { gesture, before } = sent;
    if (gesture._tag !== "Click" || hasSucceeded) this.withdraw(targetOf(gesture));
    if (hasSucceeded && gesture._tag === "Key" && submits(gesture))
      for (const node of before.front) if (is(node, "focused")) this.withdraw(node);
    const broken = this.#open.flatMap((claim) => {
      const node = after.all.find(({ handle }) => handle === claim.node.handle);
      const now = node !== undefined && isShown(node) ? judgeField(claim.expect, node) : undefined;
      return now?.holds === false && !isOnlyTrimmed(claim.node, node)
        ? [{ claim, found: now.found }]
        : [];
    });
    const isSpent =
      hasSucceeded &&
      (submits(gesture) || broken.some(({ claim }) => hasMovedOn(claim, before, after)));
    if (!isSpent) return new Map(broken.map(({ claim, found }) => [claim.index, found]));
    this.#open = this.#open.filter((claim) => !broken.some((each) => each.claim === claim));
    return new Map();
  }
}
