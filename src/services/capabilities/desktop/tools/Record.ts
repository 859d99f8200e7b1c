import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Scope from "effect/Scope";
import { Processes } from "../../../../native/process/Processes.ts";
import { sessionResource } from "../../../runtime/SessionResources.ts";
import { Output } from "../../code/Output.ts";
import type { ToolContext, ToolDefinition } from "../../code/Tool.ts";
import { quote } from "../../steps/Quoting.ts";
import { refuse, type StepEnded } from "../../steps/Report.ts";
import { ACTS, report, verifiedTool } from "../../steps/Tooling.ts";
import type { DesktopContext } from "../DesktopSession.ts";
import { executorEnding, executorOptions, runRecordScreen } from "../Executors.ts";
import { describeError } from "../Failures.ts";
import { makeRecorder, type Recorder } from "../Recording.ts";
import type { Ask } from "../Worker.ts";

const Input = Schema.Struct({
  mode: Schema.Literals(["start", "save", "discard"]),
  saveAsFilename: Schema.optionalKey(
    Schema.String.annotate({ description: "A name, with no path" }),
  ),
});

interface Done {
  readonly wasPriorRecordingCancelled?: boolean;
  readonly wasSaveAsFilenameIgnored?: boolean;
  readonly wasRecording?: boolean;
  readonly endedBecause?: string;
  readonly path?: string;
  readonly recordingDurationMs?: number;
}

/** A session's recording outlasts the configuration that began it, and ends with the session. */
interface RecordingSession {
  readonly scope: Scope.Scope;
  recorder?: Effect.Effect<Recorder>;
  /** Tells an external executor to discard what it is recording. */
  abandon?: Effect.Effect<unknown> | undefined;
}

const recordingSession = sessionResource("screen recording", () =>
  Effect.acquireRelease(
    Effect.map(Effect.scope, (scope): RecordingSession => ({ scope })),
    (own) => own.abandon ?? Effect.void,
  ),
);

const HIDDEN_APP = "a hidden application, such as a password manager, is on the screen";

const isClear = (ask: Ask): Effect.Effect<void, string> =>
  ask("windows", {}).pipe(
    Effect.mapError((error) => `it cannot be told whether ${HIDDEN_APP}: ${describeError(error)}`),
    Effect.flatMap(({ showsExcluded }) =>
      showsExcluded === false
        ? Effect.void
        : Effect.fail(showsExcluded ? HIDDEN_APP : `the worker does not say whether ${HIDDEN_APP}`),
    ),
  );

const record = Effect.fnUntraced(function* (
  desktop: DesktopContext,
  { mode, saveAsFilename }: typeof Input.Type,
  { use, callId: toolCallId, cwd }: ToolContext,
): Effect.fn.Return<Done, StepEnded> {
  const own = yield* use(recordingSession);
  const withProcesses = Effect.provideService(Processes, desktop.processes);
  const { recordScreenCommand } = desktop.options;
  if (recordScreenCommand !== undefined) {
    const options = executorOptions(desktop, recordScreenCommand, cwd);
    const discard = Effect.ignore(
      withProcesses(runRecordScreen(options, { toolCallId, mode: "discard" })),
    );
    // It may record another screen than this one, of which nothing is known.
    if (mode === "start" && Result.merge(yield* Effect.result(isClear(desktop.ask))) === HIDDEN_APP)
      return yield* refuse(`The recording was not started: ${HIDDEN_APP}`);
    if (mode === "start") own.abandon = discard;
    const { mode: _mode, ...done } = yield* Effect.mapError(
      withProcesses(runRecordScreen(options, { toolCallId, mode, saveAsFilename })),
      executorEnding,
    );
    if (mode !== "start") own.abandon = undefined;
    return done;
  }

  const folder = join(desktop.stateFolder, "recordings");
  const made = yield* Effect.cached(
    makeRecorder({
      folder,
      env: desktop.env,
      lookout: Effect.map(desktop.ownWorker, isClear),
    }).pipe(Scope.provide(own.scope), withProcesses, Effect.uninterruptible),
  );
  const recorder = yield* (own.recorder ??= made);
  const work: Effect.Effect<Done, { readonly message: string }> =
    mode === "save" ? recorder.save(saveAsFilename) : recorder[mode];
  const done = yield* Effect.mapError(work, ({ message }) => refuse(message));
  return { wasSaveAsFilenameIgnored: saveAsFilename !== undefined, ...done };
});

export const recordTool = (desktop: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "record",
    displayName: "Record the screen",
    description:
      "Starts a recording of the whole screen, and later saves it as a video, or discards it.",
    annotations: { ...ACTS, openWorldHint: false },
    input: Input,
    handler: (input, context) =>
      Effect.map(record(desktop, input, context), (done) => {
        const { path, recordingDurationMs, wasRecording } = done;
        const notes = [
          path !== undefined && `Saved ${quote(path, 1000)}, ${recordingDurationMs} ms long.`,
          input.mode === "start" && "Recording.",
          input.mode === "discard" &&
            (wasRecording === false ? "Nothing was being recorded." : "Discarded."),
          done.endedBecause && `It ends early, where ${done.endedBecause}.`,
          done.wasPriorRecordingCancelled && "An earlier recording was cancelled.",
          done.wasSaveAsFilenameIgnored &&
            "The name was ignored: give a plain name, when you save.",
        ];
        const line = {
          kind: "record",
          status: "completed",
          note: notes.filter(Boolean).join(" "),
        } as const;
        return report(
          [line],
          Output.result({ content: [], structuredContent: { mode: input.mode, ...done } }),
        );
      }),
  });
