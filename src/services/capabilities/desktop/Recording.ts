import * as fs from "node:fs";
import { join, resolve } from "node:path";
import * as DateTime from "effect/DateTime";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { orNothing } from "../../../internal/OrNothing.ts";
import {
  describeFileError,
  errorCode,
  makePrivateFolder,
  namesIn,
} from "../../../native/files/Files.ts";
import { ownedName, ownerOf } from "../../../native/process/Owner.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { type Capture, capture, RecordingFailed, repack, screenInput } from "./Ffmpeg.ts";

const DRAFT = ".draft-";
/** For a draft whose owner cannot be checked. */
const DRAFT_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000;
const LONGEST_NAME_BYTES = 200;

// What any of the systems refuses, so that a name means the same everywhere. Hidden names too.
const UNUSABLE = /[\\/:*?"<>|\p{Cc}\p{Cs}]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/iu;

/** The name without `.mp4`, or undefined if no file should be called so. */
export const usableStem = (name: string): string | undefined =>
  name === "" || UNUSABLE.test(name) || Buffer.byteLength(name) > LONGEST_NAME_BYTES
    ? undefined
    : name.replace(/\.mp4$/i, "");

/** A private folder for one recording in the making. */
const makeDraft = (folder: string): string => {
  const draft = join(folder, DRAFT + ownedName());
  makePrivateFolder(draft);
  return draft;
};

/** Removes a draft. If that fails, a later sweep does it. */
const removeDraft = (draft: string): void =>
  void Result.try(() => fs.rmSync(draft, { recursive: true, force: true, maxRetries: 3 }));

/** Removes the drafts of processes that were killed. */
export const sweepDrafts = (folder: string): void => {
  for (const name of namesIn(folder).filter((entry) => entry.startsWith(DRAFT))) {
    const draft = join(folder, name);
    const owner = ownerOf(name.slice(DRAFT.length));
    const ageMs = orNothing(() => Date.now() - fs.statSync(draft).mtimeMs) ?? 0;
    if (owner === "dead" || (owner === "unknown" && ageMs > DRAFT_LIFETIME_MS)) removeDraft(draft);
  }
};

/** Moves `file` to the first free one of `stem.mp4`, `stem-2.mp4` and so on, and gives that. */
const publish = (file: string, folder: string, stem: string): string => {
  for (let number = 1; ; number++) {
    const path = join(folder, number === 1 ? `${stem}.mp4` : `${stem}-${number}.mp4`);
    try {
      // A rename would overwrite, so the name is claimed first.
      fs.writeFileSync(path, "", { flag: "wx", mode: 0o600 });
    } catch (error) {
      if (errorCode(error) === "EEXIST") continue;
      throw error;
    }
    try {
      fs.renameSync(file, path);
      return path;
    } catch (error) {
      fs.rmSync(path, { force: true });
      throw error;
    }
  }
};

const LONGEST_MS = 30 * 60 * 1000;
/** The interval between checks of the screen, shorter than a frame. */
const LOOKOUT_MS = 50;
const FINISH_MS = 5000;
const RELEASED = "its session was released. Start a new recording";

interface Saved {
  readonly path: string;
  readonly recordingDurationMs: number;
  readonly wasSaveAsFilenameIgnored: boolean;
  /** Why the recording ended, if it did so before it was saved. */
  readonly endedBecause?: string;
}

export interface Recorder {
  readonly start: Effect.Effect<{ readonly wasPriorRecordingCancelled: boolean }, RecordingFailed>;
  /** A save that fails or is interrupted keeps what was recorded, for another try. */
  readonly save: (saveAsFilename: string | undefined) => Effect.Effect<Saved, RecordingFailed>;
  readonly discard: Effect.Effect<{ readonly wasRecording: boolean }>;
}

interface RecorderOptions {
  readonly folder: string;
  /** ffmpeg's whole environment. */
  readonly env: Readonly<Record<string, string>>;
  /** Where a recording stops by itself. By default after 30 minutes. */
  readonly longestMs?: number | undefined;
  /** Gives a check that fails, with the reason, while the screen may show what must not be recorded. */
  readonly lookout?: Effect.Effect<Effect.Effect<void, string>, never, Scope.Scope>;
}

/** A recording that is neither saved nor discarded. Its scope holds ffmpeg and the draft. */
interface Take extends Capture {
  readonly draft: string;
  readonly scope: Scope.Closeable;
  readonly check: Effect.Effect<void>;
  /** Set once a check has failed: the reason, and how much was recorded before the last good check. */
  cut?: { readonly reason: string; readonly atMs: number };
}

/** Records the whole screen, one recording at a time. Closing the scope discards a running one. */
export const makeRecorder = Effect.fnUntraced(function* (
  options: RecorderOptions,
): Effect.fn.Return<Recorder, never, Scope.Scope | Processes> {
  const { env, longestMs = LONGEST_MS } = options;
  const folder = resolve(options.folder);
  const withProcesses = Effect.provideService(Processes, yield* Processes);
  const turns = yield* Semaphore.make(1);
  let current: Take | undefined;
  let isClosed = false;

  const failed =
    (operation: "start" | "save") =>
    (reason: string): RecordingFailed =>
      new RecordingFailed({ operation, reason });
  const [notStarted, notSaved] = [failed("start"), failed("save")];
  const unwritable = (error: unknown): string =>
    `${folder} cannot be written: ${describeFileError(error)}. Make it a writable folder and try again`;

  const drop = Effect.uninterruptible(
    Effect.suspend(() => {
      const take = current;
      current = undefined;
      return take === undefined
        ? Effect.succeed(false)
        : Effect.as(Scope.close(take.scope, Exit.void), true);
    }),
  );

  // Closing interrupts the calls instead of queueing behind them, and then drops what is left.
  yield* Effect.addFinalizer(() => drop);
  const calls = yield* Scope.fork(yield* Effect.scope);
  yield* Effect.addFinalizer(() => Effect.sync(() => (isClosed = true)));

  const inTurn = <A, E>(work: Effect.Effect<A, E>, ifClosed: Effect.Effect<A, E>): typeof work =>
    Effect.suspend(() =>
      isClosed
        ? ifClosed
        : Effect.acquireUseRelease(
            Effect.forkIn(turns.withPermit(work), calls),
            Fiber.join,
            Fiber.interrupt,
          ),
    );

  const start = Effect.gen(function* () {
    const input = yield* Effect.mapError(Effect.fromResult(screenInput(env)), notStarted);
    const wasPriorRecordingCancelled = yield* drop;
    sweepDrafts(folder);
    const scope = Scope.makeUnsafe();
    yield* Effect.gen(function* () {
      const draft = yield* Effect.acquireRelease(
        Effect.try({
          try: () => makeDraft(folder),
          catch: (error) => notStarted(unwritable(error)),
        }),
        (made) => Effect.sync(() => removeDraft(made)),
      );
      const isClear = yield* options.lookout ?? Effect.succeed(Effect.void);
      const checkStart = Effect.mapError(isClear, notStarted);
      yield* checkStart;
      const running = yield* capture({ draft, env }, input, longestMs);
      // Its first frame was taken before this, so a cut by this clock is never too late.
      const beganMs = performance.now();
      yield* checkStart;
      let clearMs = 0;
      const check = Effect.suspend(() => {
        const atMs = performance.now() - beganMs;
        return Effect.matchEffect(isClear, {
          onSuccess: () => Effect.sync(() => void (clearMs = Math.max(clearMs, atMs))),
          onFailure: (reason) =>
            Effect.suspend(() => ((take.cut ??= { reason, atMs: clearMs }), running.finish)),
        });
      });
      const take: Take = (current = { ...running, draft, scope, check });
      const isOver = (): boolean =>
        take.cut !== undefined || performance.now() - beganMs > longestMs + FINISH_MS;
      yield* Effect.forkScoped(Effect.repeat(Effect.delay(check, LOOKOUT_MS), { until: isOver }));
    }).pipe(
      Scope.provide(scope),
      Effect.onError(() => Effect.andThen(drop, Scope.close(scope, Exit.void))),
    );
    return { wasPriorRecordingCancelled };
  });

  const save = Effect.fnUntraced(function* (name: string | undefined) {
    const take = current;
    if (take === undefined) return yield* notSaved("none is running. Start one first");
    yield* take.finish;
    if (take.cut === undefined) yield* take.check;
    const { cut } = take;
    const repacked = yield* repack({ draft: take.draft, env }, cut?.atMs);
    const stem = name === undefined ? undefined : usableStem(name);
    const time = DateTime.formatIso(yield* DateTime.now).replace(/:|\.\d+/g, "");
    const path = yield* Effect.try({
      try: () => publish(repacked.path, folder, stem ?? `recording-${time}`),
      catch: (error) => notSaved(unwritable(error)),
    }).pipe(Effect.tap(drop), Effect.uninterruptible);
    const wasSaveAsFilenameIgnored = name !== undefined && stem === undefined;
    return {
      path,
      recordingDurationMs: repacked.durationMs,
      wasSaveAsFilenameIgnored,
      ...(cut && { endedBecause: cut.reason }),
    };
  });

  return {
    start: inTurn(withProcesses(start), notStarted(RELEASED)),
    save: (name) => inTurn(withProcesses(save(name)), notSaved(RELEASED)),
    discard: Effect.map(inTurn(drop, Effect.succeed(false)), (wasRecording) => ({ wasRecording })),
  };
});
