import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { asSentence } from "../../../protocol/Wording.ts";
import type { Output } from "../../code/Output.ts";
import type { ToolContext, ToolDefinition } from "../../code/Tool.ts";
import { unlessStopped } from "../../verify/EmergencyStop.ts";
import { runSteps } from "../../verify/Engine.ts";
import { oneLine } from "../../verify/Quoting.ts";
import type { Line } from "../../verify/Report.ts";
import { type Step, Steps } from "../../verify/Step.ts";
import { ACTS, type Desk, desktopTool, guardFor, report } from "../Desk.ts";
import { type Observation, sight } from "../Sight.ts";
import { windowSurface } from "../WindowSurface.ts";

/** Runs steps on what has been observed, and gives their lines with the next observation. */
export const actOn = Effect.fnUntraced(function* (
  desk: Desk,
  context: ToolContext,
  seen: Omit<Observation, "takenAtMs">,
  steps: ReadonlyArray<Step>,
): Effect.fn.Return<{
  readonly lines: ReadonlyArray<Line>;
  readonly shown: ReadonlyArray<Output | string>;
}> {
  const { ask, stopFile } = desk;
  const { binding, refs, screenshot } = seen;
  const own = yield* context.use(sight);
  const surface = windowSurface(ask, binding, screenshot);
  const { lines, reading: last } = yield* runSteps(steps, {
    surface,
    refs,
    stopFile,
    guard: guardFor(desk, own, context),
  });
  const skipped = steps.length - lines.length;
  const notes =
    skipped === 0
      ? []
      : [`${skipped === 1 ? "The last step was" : `The last ${skipped} steps were`} not run.`];

  // After an outcome that is unknown, the model has to look for itself.
  if (lines.at(-1)?.status === "unknown")
    return { lines, shown: [...notes, "Look again before acting."] };
  const read =
    last === undefined ? yield* Effect.result(surface.read(false)) : Result.succeed(last);
  if (Result.isFailure(read))
    return {
      lines,
      shown: [...notes, `${asSentence(oneLine(read.failure.reason))} Look again before acting.`],
    };
  const reading = read.success;
  if (reading.place !== seen.reading.place) notes.push(`Now following ${reading.heading}.`);
  const refresh = steps
    .slice(0, lines.length)
    .findLast((step) => step.refresh !== undefined)?.refresh;
  const since = refresh === undefined || refresh === "image" ? seen.reading : undefined;
  return {
    lines,
    shown: [...notes, yield* own.show(ask, binding, reading, { mode: refresh ?? "text", since })],
  };
});

export const actTool = (desk: Desk): ToolDefinition =>
  desktopTool({
    name: "act",
    displayName: "Act on the bound window",
    description: [
      "Runs steps on the window last looked at, in the background where it can, and says whether each worked.",
      "Fields by kind: click selector|point, button?, count?; setValue selector, value; typeText focus, text; key key (ctrl+s);",
      "select selector, option; menu path (File > Save); secondary selector, action; scroll selector|point, scrollX, scrollY (wheel clicks);",
      "drag from, to. Points need their screenshotId. A selector is a ref, or exact role, name and automationId.",
      "expect is what the step should make true, and is needed for each step of a batch.",
      "✓ verified; = already so; ~ may have had an effect; ✗ failed.",
    ].join(" "),
    annotations: ACTS,
    input: Schema.Struct({ steps: Steps }),
    kind: ({ steps }) => steps[0]?.kind ?? "act",
    handler: Effect.fnUntraced(function* ({ steps }, context) {
      yield* unlessStopped(desk.stopFile);
      const seen = yield* (yield* context.use(sight)).spend;
      const { lines, shown } = yield* actOn(desk, context, seen, steps);
      return report(lines, ...shown);
    }),
  });
