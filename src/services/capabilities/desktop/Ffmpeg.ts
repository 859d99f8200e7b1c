import { join } from "node:path";
import { createInterface } from "node:readline";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { asSentence } from "../../../internal/Format.ts";
import { describeFileError, readBytes } from "../../../native/files/Files.ts";
import { isWayland } from "../../../native/Platform.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { lastWords } from "./Failures.ts";

/** The arguments with which ffmpeg reads the whole screen, or why it cannot. Run on X11 only. */
export const screenInput = (
  env: Readonly<Record<string, string>>,
  platform: NodeJS.Platform = process.platform,
): Result.Result<ReadonlyArray<string>, string> => {
  if (platform === "win32") return Result.succeed(["-f", "gdigrab", "-i", "desktop"]);
  if (platform === "darwin") {
    const screen = ["-capture_cursor", "1", "-i", "Capture screen 0:none"];
    return Result.succeed(["-f", "avfoundation", ...screen]);
  }
  // Xwayland's root window is black.
  if (isWayland(env)) {
    return Result.fail(
      "this is a Wayland session, whose screen ffmpeg cannot read. Log in with X11, or set desktop.recordScreenCommand to a recorder for Wayland",
    );
  }
  return env.DISPLAY
    ? Result.succeed(["-f", "x11grab", "-i", env.DISPLAY])
    : Result.fail("DISPLAY is not set. Set it to the X display to record, such as :0");
};

export class RecordingFailed extends Schema.TaggedError<RecordingFailed>()("RecordingFailed", {
  operation: Schema.Literals(["start", "save"]),
  reason: Schema.String,
}) {
  override get message(): string {
    const outcome = this.operation === "start" ? "started" : "saved";
    return asSentence(`The recording could not be ${outcome}: ${this.reason}`);
  }
}

type Operation = RecordingFailed["operation"];

const FRAMES_PER_SECOND = "15";
const LARGEST_BYTES = 2 * 1024 ** 3;
const FIRST_FRAME_SECONDS = 15;
const FINISH_SECONDS = 5;
const REPACK_SECONDS = 60;
const CAPTURED = "captured.mp4";
const REPACKED = "repacked.mp4";

/** Encoders, best first. Some distributions build ffmpeg without x264; every build has the last. */
const ENCODERS = [
  ["libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-crf", "23"],
  ["libopenh264", "-b:v", "4M"],
  ["mpeg4", "-q:v", "4"],
] as const;

/** ffmpeg runs inside `draft`, so that it never takes part of a path for a protocol or a pattern. */
export interface Place {
  readonly draft: string;
  readonly env: Readonly<Record<string, string>>;
}

const spawn = Effect.fnUntraced(function* (
  operation: Operation,
  { draft, env }: Place,
  args: ReadonlyArray<string>,
) {
  const processes = yield* Processes;
  const quiet = ["-hide_banner", "-nostats", "-loglevel", "error"];
  return yield* Effect.mapError(
    processes.spawn({
      command: "ffmpeg",
      args: [...quiet, ...args],
      env,
      cwd: draft,
      umask: "077",
    }),
    (error) => {
      // There is no setting for ffmpeg's path, which the general advice is to give.
      const isMissing = error._tag === "LaunchFailed" && error.advice !== undefined;
      const why = isMissing ? `${error.problem}. Install it` : error.message;
      return new RecordingFailed({ operation, reason: `it needs ffmpeg, and ${why}` });
    },
  );
});

const chooseEncoder = Effect.fnUntraced(function* (place: Place) {
  const ffmpeg = yield* spawn("start", place, ["-encoders"]);
  const names = new Set<string | undefined>();
  createInterface(ffmpeg.stdout).on("line", (line) => names.add(line.trim().split(" ")[1]));
  yield* ffmpeg.silent;
  return ENCODERS.find(([name]) => names.has(name)) ?? ENCODERS[2];
}, Effect.scoped);

export interface Capture {
  /** Asks ffmpeg to write out what it holds, and waits a bounded time for that. */
  readonly finish: Effect.Effect<void>;
}

/** Returns once the first frame is taken. Closing the scope ends ffmpeg. */
export const capture = Effect.fnUntraced(
  function* (
    place: Place,
    input: ReadonlyArray<string>,
    longestMs: number,
  ): Effect.fn.Return<Capture, RecordingFailed, Processes | Scope.Scope> {
    const encoder = yield* chooseEncoder(place);
    const args = [
      ["-progress", "pipe:1", "-probesize", "32", "-framerate", FRAMES_PER_SECOND, ...input],
      // Players want 4:2:0, which has no odd sizes.
      ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p"],
      ["-r", FRAMES_PER_SECOND, "-c:v", ...encoder],
      ["-t", String(longestMs / 1000), "-fs", String(LARGEST_BYTES)],
      // In fragments, the file can be read up to wherever ffmpeg dies.
      ["-movflags", "+empty_moov+frag_every_frame", "-flush_packets", "1", CAPTURED],
    ];
    const ffmpeg = yield* spawn("start", place, args.flat());
    const quit = Effect.sync(() => ffmpeg.stdin.writable && ffmpeg.stdin.write("q"));
    yield* Effect.addFinalizer(() => quit);

    const firstFrame = Deferred.makeUnsafe<void>();
    createInterface(ffmpeg.stdout).on("line", (line) => {
      if (/^frame=\s*[1-9]/.test(line)) Deferred.doneUnsafe(firstFrame, Effect.void);
    });
    yield* Effect.raceFirst(Deferred.await(firstFrame), ffmpeg.silent);
    if (!(yield* Deferred.isDone(firstFrame))) {
      const reason = `ffmpeg ${yield* ffmpeg.exited}${lastWords(ffmpeg, place.env)}. Check that the display is running and that belay may read it`;
      return yield* new RecordingFailed({ operation: "start", reason });
    }
    const ended = Effect.timeoutOption(ffmpeg.exited, FINISH_SECONDS * 1000);
    return { finish: Effect.asVoid(Effect.andThen(quit, ended)) };
  },
  Effect.timeoutOrElse({
    duration: FIRST_FRAME_SECONDS * 1000,
    orElse: () => {
      const reason = `ffmpeg took no frame in ${FIRST_FRAME_SECONDS} s. Check that the display answers and that belay is allowed to record the screen`;
      return new RecordingFailed({ operation: "start", reason });
    },
  }),
);

/** From the movie header, which `+faststart` puts at the front. */
const durationMsOf = (path: string): number => {
  const head = readBytes(path, 0, 256);
  const at = head.indexOf("mvhd");
  if (at < 0) return 0;
  const isWide = head[at + 4] === 1;
  const ticksPerSecond = head.readUInt32BE(at + (isWide ? 24 : 16));
  const ticks = isWide ? Number(head.readBigUInt64BE(at + 28)) : head.readUInt32BE(at + 20);
  return Math.round((ticks * 1000) / ticksPerSecond);
};

/** Makes a plain MP4 of what was captured: not every player can seek in fragments. */
export const repack = Effect.fnUntraced(function* (place: Place, untilMs?: number) {
  const failed = (reason: string): RecordingFailed =>
    new RecordingFailed({ operation: "save", reason });
  const cut = untilMs === undefined ? [] : ["-t", (untilMs / 1000).toFixed(3)];
  const output = ["-c", "copy", "-movflags", "+faststart", REPACKED];
  const args = ["-nostdin", "-y", "-i", CAPTURED, ...cut, ...output];
  const ffmpeg = yield* spawn("save", place, args);
  ffmpeg.stdout.resume();
  const ending = yield* ffmpeg.silent.pipe(
    Effect.andThen(ffmpeg.exited),
    Effect.timeoutOption(REPACK_SECONDS * 1000),
    Effect.map(Option.getOrElse(() => `did not finish in ${REPACK_SECONDS} s`)),
  );
  if (ending !== "exited with code 0") {
    return yield* failed(
      `ffmpeg ${ending}${lastWords(ffmpeg, place.env)}. If the disk is full, make room and save again; otherwise start a new recording`,
    );
  }
  const path = join(place.draft, REPACKED);
  const durationMs = yield* Effect.try({
    try: () => durationMsOf(path),
    catch: (error) => failed(`${path} cannot be read: ${describeFileError(error)}. Save again`),
  });
  if (durationMs > 0) return { path, durationMs };
  return yield* failed("ffmpeg ended before it had written a frame. Start a new recording");
}, Effect.scoped);
