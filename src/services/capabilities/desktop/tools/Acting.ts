import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ToolContext, ToolDefinition } from "../../code/Tool.ts";
import { type Acted, actOn } from "../../steps/Engine.ts";
import type { Observation } from "../../steps/ObservationState.ts";
import { unlessStopped } from "../../steps/Report.ts";
import { batchOf, DesktopStep, type Step } from "../../steps/Step.ts";
import { ACTS, guardFor, report, verifiedTool } from "../../steps/Tooling.ts";
import { type Bound, type DesktopContext, desktopSession } from "../DesktopSession.ts";
import { windowSurface } from "../WindowSurface.ts";

export const actOnWindow = (
  { ask, stopFile, patterns }: DesktopContext,
  context: ToolContext,
  { binding, observations }: Bound,
  seen: Observation,
  steps: ReadonlyArray<Step>,
): Effect.Effect<Acted> =>
  Effect.flatMap(context.use(desktopSession), ({ confirmations }) =>
    actOn(observations, seen, steps, {
      stopFile,
      surface: windowSurface(ask, binding),
      guard: guardFor(patterns, confirmations, context),
    }),
  );

export const actTool = (desktop: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "act",
    displayName: "Act on the bound window",
    description: [
      "Runs steps on the window last looked at, in the background where it can, and says whether each worked.",
      "Fields by kind: click selector|point, button?, count?; setValue selector, value; typeText focus, text; key key (ctrl+s);",
      "select selector, option; menu path (File > Save); secondary selector, action; scroll selector|point, scrollX, scrollY (wheel clicks);",
      "drag from, to (selectors or points). Points need their screenshotId. A selector is a ref, or exact role, name and automationId.",
      "expect is what the step should make true, and is needed for each step of a batch.",
      "✓ verified; = already so; ~ may have had an effect; ✗ failed.",
    ].join(" "),
    annotations: ACTS,
    input: Schema.Struct({ steps: batchOf(DesktopStep) }),
    unlisted: ["css"],
    kind: ({ steps }) => steps[0]?.kind ?? "act",
    handler: Effect.fnUntraced(function* ({ steps }, context) {
      yield* unlessStopped(desktop.stopFile);
      const bound = yield* (yield* context.use(desktopSession)).bound;
      const { lines, shown } = yield* actOnWindow(
        desktop,
        context,
        bound,
        yield* bound.observations.spend,
        steps,
      );
      return report(lines, ...shown);
    }),
  });
