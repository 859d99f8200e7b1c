import * as Effect from "effect/Effect";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { tryTokenOf } from "../../../native/desktop/Token.ts";
import type { Processes } from "../../../native/process/Processes.ts";
import { redact } from "../../../native/process/Tail.ts";
import { isObject } from "../../../protocol/Json.ts";
import { WORKER_MS } from "../../../protocol/Worker.ts";
import { secretsAmong } from "../../config/Credentials.ts";
import type { Guard, Intent } from "../steps/Guard.ts";
import { poll } from "../steps/Poll.ts";
import { StepEnded, unlessStopped } from "../steps/Report.ts";
import { type ComputerAction, DEFAULT_SCROLL_CLICKS } from "./ComputerAction.ts";
import type { ExecutorCommand } from "./DesktopOptions.ts";
import type { DesktopContext } from "./DesktopSession.ts";
import { exchange, ExecutorFailed, type ExecutorOptions } from "./ExecutorProcess.ts";
import { intentOf, NOWHERE } from "./RawInput.ts";

const STOP_CHECK_MS = 50;

/** Runs an external executor's input under the guard, the stop and the foreground token. */
export const underRules = Effect.fnUntraced(function* <A>(
  run: Effect.Effect<A, StepEnded>,
  rules: {
    readonly desktop: DesktopContext;
    readonly guard: Guard;
    readonly actions: ReadonlyArray<ComputerAction>;
    readonly consent: Pick<Intent, "confirm" | "accord">;
    readonly env: Readonly<Record<string, string>>;
  },
) {
  const { desktop, guard, actions, consent, env } = rules;
  const goesOn = unlessStopped(desktop.stopFile);
  // Where belay can see no desktop, the executor has one of its own, whose labels are not known.
  const intent = Effect.flatMap(Effect.isSuccess(desktop.ask("windows", {})), (isInSight) =>
    isInSight
      ? intentOf(desktop.ask, actions)
      : Effect.succeed({ gesture: actions, labels: [], reading: NOWHERE }),
  );
  do yield* goesOn;
  while ((yield* guard.check({ ...(yield* intent), ...consent })) === "asked");

  const tryToken = Effect.orElseSucceed(tryTokenOf(env), () => false);
  if (!(yield* poll(tryToken, Boolean, WORKER_MS.token)))
    return yield* new StepEnded({
      status: "deferred",
      note: "Another belay process is using the mouse and keyboard. Try again later",
    });
  yield* goesOn;
  const stopped = Effect.mapError(
    Effect.forever(Effect.delay(goesOn, STOP_CHECK_MS)),
    ({ note }) => new StepEnded({ status: "unknown", note: `The executor was ended. ${note}` }),
  );
  return yield* guard.spending(Effect.raceFirst(run, stopped));
}, Effect.scoped);

type Setting = ExecutorFailed["setting"];

const DEFAULT_TIMEOUT_MS = 30_000;
const LONGEST_ERROR = 1500;

const BUTTONS = { left: 1, right: 2, middle: 3, back: 4, forward: 5 };
const DIRECTIONS = { up: 1, down: 2, left: 3, right: 4 };
const MODES = { start: 1, save: 2, discard: 3 };

// On the wire a missing number is 0, which would mean no button, no click or no scrolling.
const DEFAULTS: Partial<Record<ComputerAction["type"], object>> = {
  click: { button: BUTTONS.left, count: 1 },
  mouseDown: { button: BUTTONS.left },
  mouseUp: { button: BUTTONS.left },
  drag: { button: BUTTONS.left },
  scroll: { amount: DEFAULT_SCROLL_CLICKS },
};

const toWire = ({ type, button, direction, ...rest }: ComputerAction): unknown => ({
  action: {
    case: type,
    value: {
      ...DEFAULTS[type],
      ...rest,
      ...(button && { button: BUTTONS[button] }),
      ...(direction && { direction: DIRECTIONS[direction] }),
    },
  },
});

const Millis = Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0));
const Flag = Schema.Boolean.pipe(Schema.withDecodingDefaultKey(Effect.succeed(false)));

const ComputerReply = Schema.Struct({
  screenshot: Schema.optionalKey(Schema.String),
  screenshotPath: Schema.optionalKey(Schema.String),
  durationMs: Schema.optionalKey(Millis),
  log: Schema.optionalKey(Schema.String),
  error: Schema.optionalKey(Schema.String),
});
export type ComputerUseReply = Omit<typeof ComputerReply.Type, "error">;

const Started = Schema.Struct({ wasPriorRecordingCancelled: Flag, wasSaveAsFilenameIgnored: Flag });
const Saved = Schema.Struct({ path: Schema.NonEmptyString, recordingDurationMs: Millis });

const RecordReply = Schema.Struct({
  startSuccess: Schema.optionalKey(Started),
  saveSuccess: Schema.optionalKey(Saved),
  discardSuccess: Schema.optionalKey(Schema.Unknown),
  failure: Schema.optionalKey(Schema.Struct({ error: Schema.String })),
});
export type RecordScreenReply =
  | ({ readonly mode: "start" } & typeof Started.Type)
  | ({ readonly mode: "save" } & typeof Saved.Type)
  | { readonly mode: "discard" };

const malformed = (setting: Setting, expected: string): ExecutorFailed => {
  const reason = `printed JSON that is not a reply to this request. Make it print ${expected}`;
  return new ExecutorFailed({ setting, kind: "malformed", reason });
};

const reported = (setting: Setting, { env }: ExecutorOptions, error: string): ExecutorFailed => {
  const quoted = JSON.stringify(redact(error, secretsAmong(env)).slice(0, LONGEST_ERROR));
  const reason = `reported ${quoted}. Deal with that before trying again`;
  return new ExecutorFailed({ setting, kind: "reported", reason });
};

/** Drops null fields, which many languages write for "not set". */
const withoutNulls = (reply: unknown): unknown =>
  isObject(reply) ? Record.filter(reply, (value) => value !== null) : reply;

/** Each action should have passed `checkAction`. */
export const runComputerUse = Effect.fnUntraced(function* (
  options: ExecutorOptions,
  request: { readonly toolCallId: string; readonly actions: ReadonlyArray<ComputerAction> },
): Effect.fn.Return<ComputerUseReply, ExecutorFailed, Processes> {
  const setting = "computerUseCommand";
  const { toolCallId, actions } = request;
  const printed = yield* exchange(setting, options, { toolCallId, actions: actions.map(toWire) });
  const { error, ...reply } = yield* Effect.mapError(
    Schema.decodeUnknownEffect(ComputerReply)(withoutNulls(printed)),
    () => malformed(setting, "{screenshot?, screenshotPath?, durationMs?, log?} or {error}"),
  );
  if (error) return yield* reported(setting, options, error);
  return reply.log ? { ...reply, log: redact(reply.log, secretsAmong(options.env)) } : reply;
});

const EXPECTED = {
  start: "{startSuccess: {wasPriorRecordingCancelled, wasSaveAsFilenameIgnored}}",
  save: "{saveSuccess: {path, recordingDurationMs}}",
  discard: "{discardSuccess: {}}",
};

/** Runs the recording executor, and checks that its reply is for the request's mode. */
export const runRecordScreen = Effect.fnUntraced(function* (
  options: ExecutorOptions,
  request: {
    readonly toolCallId: string;
    readonly mode: RecordScreenReply["mode"];
    readonly saveAsFilename?: string | undefined;
  },
): Effect.fn.Return<RecordScreenReply, ExecutorFailed, Processes> {
  const setting = "recordScreenCommand";
  const { toolCallId, mode, saveAsFilename } = request;
  const printed = yield* exchange(setting, options, {
    mode: MODES[mode],
    toolCallId,
    saveAsFilename,
  });
  const unfit = (): ExecutorFailed => malformed(setting, `${EXPECTED[mode]} or {failure: {error}}`);
  const { startSuccess, saveSuccess, discardSuccess, failure } = yield* Effect.mapError(
    Schema.decodeUnknownEffect(RecordReply)(withoutNulls(printed)),
    unfit,
  );
  if (failure) return yield* reported(setting, options, failure.error);
  if (mode === "start" && startSuccess) return { mode, ...startSuccess };
  if (mode === "save" && saveSuccess) return { mode, ...saveSuccess };
  if (mode === "discard" && discardSuccess) return { mode };
  return yield* unfit();
});

export const executorOptions = (
  desktop: DesktopContext,
  executor: ExecutorCommand,
  cwd: string,
): ExecutorOptions => ({
  command: executor.command,
  cwd: executor.cwd ?? cwd,
  env: { ...desktop.env, ...executor.env },
  timeoutMs: executor.timeoutMs ?? DEFAULT_TIMEOUT_MS,
});

/** The ending of a failed executor. Once it has started, the outcome is unknown. */
export const executorEnding = ({ kind, message }: ExecutorFailed): StepEnded =>
  new StepEnded({
    status: kind === "not-started" ? "refused" : "unknown",
    technique: "external",
    note: message,
  });
