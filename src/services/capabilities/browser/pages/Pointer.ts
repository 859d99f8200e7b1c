import * as Effect from "effect/Effect";
import type { Point } from "../../../../protocol/Elements.ts";
import { ancestorsOf, type Node } from "../../steps/Node.ts";
import { nameNode, quote } from "../../steps/Quoting.ts";
import { StepEnded } from "../../steps/Report.ts";
import type { Aim } from "../../steps/Surface.ts";
import { afterInput, asStale, input, prepare, type Sent, SETTLE_MS } from "./Driving.ts";
import type { Tab } from "./Tab.ts";

const DRAG_MOTIONS = 8;
/** Time for a drag to begin. */
const PICK_UP_MS = 60;
/** The pause while a list animates to make room, during which it misjudges the pointer. */
const AT_REST = `new Promise((resolve) => {
  const finite = document.getAnimations().filter((each) => each.effect?.getTiming().iterations < Infinity);
  Promise.allSettled([...finite.map((each) => each.finished), new Promise((done) => setTimeout(done, 200))]).then(() => resolve());
  setTimeout(resolve, 1000);
})`;

export const locate = (
  tab: Tab,
  { node, point }: Aim,
  how: "at" | "over" = "over",
): Effect.Effect<Point, StepEnded> =>
  node === undefined
    ? Effect.succeed(point ?? { x: 0, y: 0 })
    : prepare(tab, () => tab.frames.aim(node.handle, how));

// The pointer's arrival can move things, so the aim is taken again after it.
const pointAt = Effect.fnUntraced(function* (
  tab: Tab,
  target: Aim,
): Effect.fn.Return<Point, StepEnded> {
  const aim = locate(tab, target, "at");
  const { x, y } = yield* aim;
  yield* prepare(tab, () => tab.page.mouse.move(x, y));
  const again = yield* aim;
  if (Math.hypot(again.x - x, again.y - y) < 1) return { x, y };
  return yield* Effect.delay(asStale({ obstacle: "It keeps moving", isStale: true }), SETTLE_MS);
});

const essence = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** Whether a click is meant to change the field, as on a calendar or a list of suggestions. */
const mayUse = (node: Node | undefined): boolean =>
  node?.role === "button" &&
  !ancestorsOf(node).some((above) => /^(listbox|menu|grid)$/.test(above.role));

/** Clicks after typing. If the field rejects its text on losing the focus, the button is released elsewhere. */
const clickAfterTyping = Effect.fnUntraced(function* (tab: Tab, field: Node) {
  const { mouse } = tab.page;
  const textNow = (): Promise<unknown> =>
    tab.frames.about(field.handle, "textOf", (id) => id).catch(() => {});
  let change: string | undefined;
  yield* input(tab, async () => {
    const typed = await textNow();
    await mouse.down();
    const kept = typeof typed === "string" ? await textNow() : undefined;
    if (
      typeof typed === "string" &&
      typeof kept === "string" &&
      !essence(kept).includes(essence(typed))
    ) {
      change = `from ${quote(typed)} to ${quote(kept)}`;
      await mouse.move(-1, -1);
    }
    await mouse.up();
  });
  if (change !== undefined)
    return yield* new StepEnded({
      status: "interrupted",
      note: `The click was not completed, because the ${nameNode(field)} changed ${change} as it lost the focus`,
    });
});

export const click = (
  tab: Tab,
  aim: Aim,
  button: "left" | "right" | "middle" = "left",
  clickCount = 1,
): Sent =>
  Effect.flatMap(pointAt(tab, aim), ({ x, y }) => {
    const { typedInto } = tab;
    tab.typedInto = undefined;
    return typedInto !== undefined && mayUse(aim.node) && button === "left" && clickCount === 1
      ? clickAfterTyping(tab, typedInto)
      : input(tab, () => tab.page.mouse.click(x, y, { button, clickCount }));
  });

export const drag = Effect.fnUntraced(function* (tab: Tab, from: Aim, to: Aim) {
  const { mouse } = tab.page;
  // A target that cannot be reached is found out before anything is picked up.
  yield* locate(tab, to);
  const start = yield* locate(tab, from);
  yield* prepare(tab, () => mouse.move(start.x, start.y));
  const carry = Effect.gen(function* () {
    // It may have to be scrolled to, and what is dragged may come to cover it.
    const end = yield* locate(tab, to);
    const far = Math.hypot(end.x - start.x, end.y - start.y) || 1;
    const nudge = (by: number): Point => ({
      x: ((end.x - start.x) / far) * by,
      y: ((end.y - start.y) / far) * by,
    });
    const go = ({ x, y }: Point, by: Point, steps = 1): Sent =>
      input(tab, () => mouse.move(x + by.x, y + by.y, { steps }));
    yield* go(start, nudge(Math.min(6, far)));
    yield* Effect.sleep(PICK_UP_MS);
    yield* go(end, nudge(0), DRAG_MOTIONS);
    // A list takes the very middle of an item for the side that it came from.
    const past = to.node === undefined ? 0 : 2;
    const rest = Effect.ignore(tab.run(() => tab.page.evaluate(AT_REST)));
    // A page learns of an element under the pointer at one motion, and acts on it at the next.
    for (const by of [past + 1, past]) yield* Effect.andThen(rest, go(end, nudge(by)));
    yield* rest;
  });
  yield* input(tab, () => mouse.down());
  yield* carry.pipe(
    Effect.onError(() => Effect.ignore(input(tab, () => tab.page.keyboard.press("Escape")))),
    Effect.ensuring(Effect.ignore(input(tab, () => mouse.up()))),
    afterInput("It was picked up"),
  );
});
