import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { Processes } from "../../../../native/process/Processes.ts";
import type { Point } from "../../../../protocol/Elements.ts";
import { Output } from "../../code/Output.ts";
import type { ToolContext, ToolDefinition } from "../../code/Tool.ts";
import { isModifier, parseChord } from "../../steps/Chord.ts";
import { quote } from "../../steps/Quoting.ts";
import {
  type Line,
  type StepEnded,
  toVerdict,
  unlessStopped,
  type Verdict,
} from "../../steps/Report.ts";
import { Consent, MAX_STEPS } from "../../steps/Step.ts";
import { ACTS, guardFor, report, verifiedTool } from "../../steps/Tooling.ts";
import {
  checkAction,
  COMPUTER_FACTS,
  ComputerAction,
  type ComputerFacts,
} from "../ComputerAction.ts";
import type { ExecutorCommand } from "../DesktopOptions.ts";
import { type DesktopContext, desktopSession } from "../DesktopSession.ts";
import { executorEnding, executorOptions, runComputerUse, underRules } from "../Executors.ts";
import { asEnding, asRefusal } from "../Failures.ts";
import { groupWhileHeld, inputsOf, intentOf, onlyReads } from "../RawInput.ts";
import type { WorkerError } from "../Worker.ts";

type Actions = ReadonlyArray<ComputerAction>;

const checkKeys = ({ key, modifierKeys }: ComputerAction): string | undefined => {
  const chord = parseChord(key ?? modifierKeys ?? "shift");
  if (Result.isFailure(chord)) return `its keys ${chord.failure}`;
  return key !== undefined || chord.success.every(isModifier)
    ? undefined
    : '"modifierKeys" must be like "ctrl+shift"';
};

const Input = Schema.Struct({
  actions: Schema.Array(
    ComputerAction.check(Schema.makeFilter((action) => checkAction(action) ?? checkKeys(action))),
  ).check(Schema.isMinLength(1), Schema.isMaxLength(MAX_STEPS)),
  ...Consent,
});

const scaled = (action: ComputerAction, scale: number): ComputerAction => {
  const onScreen = ({ x, y }: Point): Point => ({
    x: Math.floor(x * scale),
    y: Math.floor(y * scale),
  });
  const { coordinate, path } = action;
  return {
    ...action,
    ...(coordinate && { coordinate: onScreen(coordinate) }),
    ...(path && { path: path.map(onScreen) }),
  };
};

/** Adds the report as structured fields, for a caller that cannot use prose. */
const withFacts = (facts: ComputerFacts): Output =>
  Output.result({ content: [], _meta: { [COMPUTER_FACTS]: facts } });

const runInProcess = Effect.fnUntraced(function* (
  desktop: DesktopContext,
  { actions, ...consent }: typeof Input.Type,
  context: ToolContext,
) {
  const { ask, stopFile } = desktop;
  const own = yield* context.use(desktopSession);
  const guard = guardFor(desktop.patterns, own.confirmations, context);
  const lines: Array<Line> = [];
  let picture: Output | undefined;
  let cursorPosition: Point | undefined;

  const send = Effect.fnUntraced(function* (group: Actions): Effect.fn.Return<Verdict, StepEnded> {
    const inputs = group.flatMap(inputsOf);
    const isInert = group.every(({ type }) => type === "mouseMove");
    do yield* unlessStopped(stopFile);
    while ((yield* guard.check({ ...(yield* intentOf(ask, group)), ...consent })) === "asked");
    own.discard();
    const sending = Effect.mapError(ask("input", { inputs }), (error) => asEnding(error, inputs));
    yield* isInert ? sending : guard.spending(sending);
    return { status: "observed", technique: "real input" };
  });

  const read = Effect.fnUntraced(function* ({
    type,
  }: ComputerAction): Effect.fn.Return<Verdict, WorkerError> {
    if (type === "cursorPosition") {
      const { x, y } = yield* ask("pointer", {});
      cursorPosition = { x: Math.floor(x / own.screenScale), y: Math.floor(y / own.screenScale) };
      return { status: "completed", note: `x ${cursorPosition.x}, y ${cursorPosition.y}` };
    }
    const { png, width, height, scale } = yield* ask("capture", {});
    own.screenScale = scale;
    picture = Output.file(png, "image/png");
    return { status: "completed", note: `${width} by ${height}` };
  }, Effect.mapError(asRefusal));

  const run = (group: Actions): Effect.Effect<Verdict, StepEnded> => {
    const [only] = group.length === 1 ? group : [];
    if (only?.type === "wait")
      return Effect.as(Effect.sleep(only.durationMs ?? 0), { status: "completed" });
    return only !== undefined && onlyReads(only) ? read(only) : send(group);
  };

  const groups = groupWhileHeld(actions.map((action) => scaled(action, own.screenScale)));
  for (const group of groups) {
    const ended = yield* Effect.result(run(group));
    lines.push({
      kind: group.map(({ type }) => type).join(", "),
      ...toVerdict(Result.merge(ended)),
    });
    if (Result.isFailure(ended))
      return report(
        lines,
        group === groups.at(-1) ? undefined : "The actions after it were not run.",
        picture,
      );
  }
  return report(lines, picture, cursorPosition && withFacts({ cursorPosition }));
});

const mediaTypeOf = (base64: string): string =>
  base64.startsWith("UklGR")
    ? "image/webp"
    : base64.startsWith("/9j/")
      ? "image/jpeg"
      : "image/png";

const runExternally = Effect.fnUntraced(function* (
  desktop: DesktopContext,
  executor: ExecutorCommand,
  { actions, ...consent }: typeof Input.Type,
  context: ToolContext,
) {
  const own = yield* context.use(desktopSession);
  const options = executorOptions(desktop, executor, context.cwd);
  const run = Effect.suspend(() => {
    own.discard();
    return runComputerUse(options, { toolCallId: context.callId, actions });
  }).pipe(Effect.provideService(Processes, desktop.processes), Effect.mapError(executorEnding));
  const guard = guardFor(desktop.patterns, own.confirmations, context);
  const { screenshot, screenshotPath, durationMs, log } = yield* actions.every(onlyReads)
    ? run
    : underRules(run, { desktop, guard, actions, consent, env: options.env });
  return report(
    [
      {
        kind: "computer",
        status: "observed",
        technique: "external",
        note: durationMs === undefined ? undefined : `It took ${durationMs} ms`,
      },
    ],
    log && `Its log: ${quote(log, 4000)}`,
    screenshotPath && `Its screenshot: ${quote(screenshotPath, 1000)}`,
    screenshot && Output.file(screenshot, mediaTypeOf(screenshot)),
    withFacts({ screenshotPath, durationMs }),
  );
});

export const computerTool = (desktop: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "computer",
    displayName: "Use the mouse and keyboard",
    description:
      "Raw input, at points of the last screenshot of the whole screen. Nothing is verified, so prefer act. A button is released when the call ends.",
    annotations: ACTS,
    input: Input,
    handler: (input, context) => {
      const { computerUseCommand } = desktop.options;
      return computerUseCommand === undefined
        ? runInProcess(desktop, input, context)
        : runExternally(desktop, computerUseCommand, input, context);
    },
  });
