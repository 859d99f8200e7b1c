import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { Output } from "../../code/Output.ts";
import type { ToolContext, ToolDefinition } from "../../code/Tool.ts";
import { quote } from "../../steps/Quoting.ts";
import { refuse, type StepEnded, unlessStopped } from "../../steps/Report.ts";
import { Consent, DesktopStep, faultIn, Postcondition, Selector } from "../../steps/Step.ts";
import { ACTS, report, verifiedTool } from "../../steps/Tooling.ts";
import { type DesktopContext, desktopSession } from "../DesktopSession.ts";
import { asRefusal } from "../Failures.ts";
import {
  type Recipe,
  type RecipeFailed,
  RecipeName,
  recipeStore,
  structureHash,
} from "../RecipeStore.ts";
import { identityOf } from "../Windows.ts";
import { actOnWindow } from "./Acting.ts";

const hasRef = ({ ref, ancestor }: Selector): boolean => (ref ?? ancestor?.ref) !== undefined;

const RecipeStep = Schema.Struct({
  kind: Schema.Literals(["click", "secondary"]),
  selector: Selector,
  action: DesktopStep.fields.action,
  expect: Postcondition,
  timeoutMs: DesktopStep.fields.timeoutMs,
}).check(
  Schema.makeFilter((step) =>
    hasRef(step.selector) || hasRef(step.expect.selector)
      ? "a recipe cannot use a ref, which does not last"
      : faultIn(step),
  ),
);

const Input = Schema.Struct({
  action: Schema.Literals(["learn", "inspect", "run", "list", "forget"]),
  name: Schema.optionalKey(RecipeName),
  step: Schema.optionalKey(RecipeStep),
  ...Consent,
}).check(
  Schema.makeFilter(({ action, name, step }) => {
    if ((action === "list") !== (name === undefined)) return 'all but "list" need a "name"';
    return (action === "learn") === (step !== undefined)
      ? undefined
      : '"learn" needs a "step", and the others take none';
  }),
);

const stored = Effect.mapError(({ message }: RecipeFailed) => refuse(message));

const summarise = ({ kind, selector, verifiedCount }: Recipe): string =>
  `${kind} ${quote(selector.name ?? selector.automationId ?? selector.role ?? "")}, verified ${verifiedCount === 1 ? "once" : `${verifiedCount} times`}`;

const whyUnusable = (kind: RecipeFailed["kind"]): string =>
  kind === "later-schema"
    ? "written by a later belay"
    : kind === "damaged"
      ? kind
      : "cannot be read";

const handle = Effect.fnUntraced(function* (
  desktop: DesktopContext,
  { action, name = "", step, ...consent }: typeof Input.Type,
  context: ToolContext,
): Effect.fn.Return<Output, StepEnded> {
  const { ask } = desktop;
  const store = recipeStore(desktop.stateFolder);
  if (action === "learn" || action === "run") yield* unlessStopped(desktop.stopFile);
  const own = yield* context.use(desktopSession);
  const bound = yield* own.bound;
  const { binding } = bound;
  const { app } = binding.front;
  if (action === "list") {
    const lines = (yield* stored(store.list(app))).map(
      (each) =>
        `${each.name}: ${Result.match(each.recipe, { onSuccess: summarise, onFailure: whyUnusable })}`,
    );
    return report([], lines.join("\n") || `${quote(app)} has no recipes.`);
  }
  if (action === "forget")
    return report(
      [],
      (yield* stored(store.forget(app, name))) ? `Forgot ${name}.` : `There is no recipe ${name}.`,
    );

  // A recipe names no ref and no point, so this reading serves as its observation.
  const reading = yield* Effect.mapError(binding.read(ask, false), ({ reason }) => refuse(reason));
  const seen = { reading, refs: bound.observations.refs, screenshot: undefined };
  const { revision } = yield* Effect.mapError(
    ask("revision", { window: identityOf(binding.front) }),
    asRefusal,
  );
  const found = { structureHash: structureHash(reading), revision };
  const perform = Effect.fnUntraced(function* (
    toRun: typeof RecipeStep.Type,
    keep: Effect.Effect<string, RecipeFailed>,
  ) {
    own.discard();
    const { lines, shown } = yield* actOnWindow(desktop, context, bound, seen, [
      { ...toRun, ...consent },
    ]);
    // The step has happened, so a failure to store it must not read as a failure of the step.
    const kept =
      lines[0]?.status === "verified"
        ? yield* Effect.catch(keep, ({ message }) =>
            Effect.succeed(`It was not stored. ${message}`),
          )
        : action === "learn"
          ? "Only a verified step is learned."
          : undefined;
    return report(lines, kept, ...shown);
  });
  if (step !== undefined) {
    const draft = { name, ...found, ...step };
    return yield* perform(step, Effect.as(store.learn(app, draft), `Learned ${name}.`));
  }

  const recipe = yield* stored(store.read(app, name));
  if (
    recipe === undefined ||
    recipe.structureHash !== found.structureHash ||
    recipe.revision !== revision
  ) {
    const what = recipe?.revision === revision ? "window" : "program";
    const state =
      recipe === undefined
        ? `unknown: ${quote(app)} has no recipe ${name}`
        : `changed: the ${what} is not as it was when ${name} was learned. Learn it again`;
    return action === "run" ? yield* refuse(`The recipe is ${state}`) : report([], `${state}.`);
  }
  if (action === "inspect") return report([], `ready: ${summarise(recipe)}.`);
  const { kind, selector, expect, action: secondary } = recipe;
  return yield* perform(
    { kind, selector, expect, ...(secondary !== undefined && { action: secondary }) },
    Effect.as(store.countRun(app, recipe), `Ran ${name}.`),
  );
});

export const recipeTool = (desktop: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "recipe",
    displayName: "Remember a step",
    description:
      "Keeps verified steps for the bound window's application. learn runs a step and keeps it if it is verified; inspect says unknown, changed or ready; run runs a ready one.",
    annotations: ACTS,
    input: Input,
    handler: (input, context) => handle(desktop, input, context),
  });
