import type { Readable, Writable } from "node:stream";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Queue from "effect/Queue";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Scope from "effect/Scope";
import { describeCause } from "../../internal/Format.ts";
import type { Frame } from "../../protocol/Transport.ts";
import {
  MAX_REPLY_BYTES,
  MAX_REQUEST_BYTES,
  refused,
  RequestHead,
  type WorkerFailure,
} from "../../protocol/Worker.ts";
import { setStopped } from "../files/StopFile.ts";
import { Framer } from "../framing/Framer.ts";
import { isLinux, isWayland, isWindows } from "../Platform.ts";
import type { Backend } from "./Backend.ts";
import type { Memory } from "./Job.ts";
import { decode, prepare } from "./Operations.ts";

export type OpenBackend = Effect.Effect<Backend, WorkerFailure, Scope.Scope>;

const MODULES = new Map<string, () => Promise<{ readonly make: OpenBackend }>>([
  ["x11", () => import("./x11/X11Backend.ts")],
  ["win32", () => import("./win32/Win32Backend.ts")],
  ["portable", () => import("./portable/PortableBackend.ts")],
]);

const usualBackend = (): string => {
  if (isWindows) return "win32";
  return isLinux && !isWayland() ? "x11" : "portable";
};

export const openBackend = (name: string = usualBackend()): OpenBackend => {
  const load = MODULES.get(name);
  if (load === undefined)
    return refused(`there is no backend "${name}": use x11, win32 or portable`);
  return Effect.tryPromise({
    try: load,
    catch: (cause) => refused(`the ${name} backend could not be loaded: ${describeCause(cause)}`),
  }).pipe(Effect.flatMap(({ make }) => make));
};

const START_MS = 8000;
const MAX_WAITING = 64;

const decodeId = Schema.decodeUnknownOption(Schema.Struct({ requestId: Schema.Int }));

const idOf = (frame: Frame): number | null =>
  frame._tag === "Message"
    ? (Option.getOrUndefined(decodeId(frame.value))?.requestId ?? null)
    : null;

const failed = ({ failure, reason, charactersSent, foreground }: WorkerFailure): object => ({
  ok: false,
  failure,
  reason: reason.slice(0, 2000),
  charactersSent,
  foreground,
});

const lineOf = (requestId: number | null, result: object): string => {
  const line = `${JSON.stringify({ requestId, result })}\n`;
  if (Buffer.byteLength(line) <= MAX_REPLY_BYTES) return line;
  // Only an operation that reads has so much to say.
  return lineOf(requestId, failed(refused(`the answer is larger than ${MAX_REPLY_BYTES} bytes`)));
};

/** Answers each line of `input` with one on `output`, until it is interrupted. */
export const serve = Effect.fnUntraced(function* (
  open: OpenBackend,
  input: Readable,
  output: Writable,
) {
  const scope = yield* Effect.scope;
  const memory: Memory = {};
  let backend: Backend | undefined;
  let stopFile: string | undefined;

  const onHotkey = (): void => {
    if (stopFile !== undefined && Result.isFailure(setStopped(stopFile, true)))
      memory.isStopped = true;
  };

  // Tried again by each request, since the user may have mended the cause.
  const start = Effect.gen(function* () {
    const own = yield* Scope.fork(scope);
    return yield* open.pipe(
      Effect.tap((opened) => opened.watchHotkey(onHotkey)),
      Scope.provide(own),
      Effect.timeoutOrElse({
        duration: START_MS,
        orElse: () => refused(`the desktop could not be reached within ${START_MS / 1000} s`),
      }),
      Effect.onError(() => Scope.close(own, Exit.void)),
    );
  });

  const answer = Effect.fnUntraced(
    function* (frame: Frame) {
      if (frame._tag === "NotJson") return yield* refused("the request is not JSON");
      if (frame._tag !== "Message")
        return yield* refused(`the request is larger than ${MAX_REQUEST_BYTES} bytes`);
      const head = yield* decode(RequestHead, frame.value);
      const run = yield* prepare(head.operation, frame.value);
      stopFile = head.stopFile;
      const beganMs = performance.now();
      backend ??= yield* start;
      const startUpMs = performance.now() - beganMs;
      return { ok: true, ...(yield* run({ ...head, backend, memory, startUpMs, maySend: false })) };
    },
    Effect.catchDefect((defect) => refused(`the worker failed: ${describeCause(defect)}`)),
    Effect.catch((failure) => Effect.succeed(failed(failure))),
  );

  const waiting = yield* Queue.dropping<Frame>(MAX_WAITING);
  const framer = new Framer({ maxBytes: MAX_REQUEST_BYTES }, (frame) => {
    // A line that is too long is answered once, at its end.
    if (frame._tag === "Overflowing" || frame._tag === "Dropped") return;
    if (!Queue.offerUnsafe(waiting, frame))
      output.write(lineOf(idOf(frame), failed(refused("too many requests are waiting"))));
  });
  input.on("data", (chunk: Buffer) => framer.push(chunk));

  for (;;) {
    const frame = yield* Queue.take(waiting);
    output.write(lineOf(idOf(frame), yield* answer(frame)));
  }
});
