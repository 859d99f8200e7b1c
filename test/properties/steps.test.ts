import { Arbitrary, Clock, Effect } from "effect";
import { expect, test } from "vitest";
import { runSteps } from "../../src/services/capabilities/steps/Engine.ts";
import { Refs } from "../../src/services/capabilities/steps/Node.ts";
import { formatLine, StepEnded } from "../../src/services/capabilities/steps/Report.ts";
import { Unreadable } from "../../src/services/capabilities/steps/Surface.ts";
import { guardWith, inTestTime, readingOf } from "../support/FakeSurface.ts";
import { forAll, pick } from "../support/Property.ts";

const ANSWERS = ["sent", "sent", "not applicable", "refused", "lands, then fails", "fails"];

/** How an application takes one step. */
const habit = Arbitrary.all({
  background: pick(...ANSWERS),
  "real input": pick(...ANSWERS),
  effectAfterMs: pick(0, 300, 5000, Infinity),
  holdsAlready: pick(false, false, false, true),
  afterwards: pick("readable", "readable", "empty", "partial", "unreadable"),
  wants: pick("appears", "goes"),
  fallback: pick(true, true, false),
});

test("11. a step's input lands once at most, and it is verified only by a change that was read", () =>
  forAll(Arbitrary.array(habit, { minLength: 1, maxLength: 4 }), async (habits) => {
    const landedAt = habits.map(() => []);
    const tried = habits.map(() => []);
    let last = 0;
    const isDone = (index, nowMs) =>
      habits[index].holdsAlready ||
      landedAt[index].some((atMs) => atMs + habits[index].effectAfterMs <= nowMs);

    const read = Effect.flatMap(Clock.currentTimeMillis, (nowMs) => {
      const state = tried[last].length > 0 ? habits[last].afterwards : "readable";
      if (state === "unreadable")
        return Effect.fail(new Unreadable({ reason: "It hangs", isGone: false }));
      if (state === "empty") return Effect.succeed(readingOf([]));
      const buttons = habits.map((_, index) => ({ name: `Do ${index}` }));
      const signs = habits.flatMap(({ wants }, index) =>
        isDone(index, nowMs) === (wants === "appears")
          ? [{ role: "text", name: `Sign ${index}` }]
          : [],
      );
      const bounds = { x: 0, y: 0, width: 9, height: 9 };
      const elements = [
        ...buttons.map((each) => ({ ...each, bounds })),
        ...(state === "partial" ? [] : signs),
      ];
      return Effect.succeed(readingOf(elements, state !== "partial"));
    });
    const send = ({ node }, means) =>
      Effect.flatMap(Clock.currentTimeMillis, (nowMs) => {
        last = Number(node.name.slice(3));
        const answer = habits[last][means];
        if (answer === "not applicable")
          return Effect.fail(new StepEnded({ status: "refused", isNotApplicable: true }));
        if (answer === "refused") return Effect.fail(new StepEnded({ status: "refused" }));
        tried[last].push(means);
        if (answer !== "fails") landedAt[last].push(nowMs);
        return answer === "sent" ? Effect.void : Effect.fail(new StepEnded({ status: "unknown" }));
      });

    const steps = habits.map(({ wants, fallback }, index) => ({
      kind: "click",
      selector: { name: `Do ${index}` },
      expect: { selector: { name: `Sign ${index}` }, exists: wants === "appears" },
      fallback,
    }));
    const surface = { read: () => read, send, settle: Effect.void, hasBackground: () => true };
    const stage = {
      surface,
      refs: new Refs([]),
      guard: guardWith(),
      stopFile: import.meta.filename + ".none",
    };
    const lines = (await inTestTime(runSteps(steps, stage))).lines.map(formatLine);

    for (const [index, each] of habits.entries()) {
      const line = lines[index] ?? "Nothing was sent.";
      expect(tried[index].length).toBeLessThanOrEqual(1);
      expect(tried[index].length === 0, line).toBe(line.endsWith("Nothing was sent."));
      const mayFallBack = each.background === "not applicable" && each.fallback;
      expect(tried[index].includes("real input") && !mayFallBack).toBe(false);
      const isProven =
        each[tried[index][0]] === "sent" &&
        each.effectAfterMs <= 2000 &&
        each.afterwards === "readable";
      expect(line.startsWith("✓"), line).toBe(isProven && !each.holdsAlready);
    }
    expect(lines.slice(0, -1).filter((line) => !line.startsWith("✓"))).toEqual([]);
  }));
