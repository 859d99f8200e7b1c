import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Pull from "effect/Pull";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { formatMillis } from "../../../internal/Format.ts";
import type { Execs } from "./Execs.ts";
import { CursorTiming } from "./Timing.ts";
import type { TurnStream } from "./TurnStream.ts";
import { FrameReader } from "./wire/Framing.ts";
import { decode, readEnd, type ServerMessage } from "./wire/Messages.ts";
import { TurnFailed } from "./wire/Turn.ts";

export interface Listener {
  readonly hear: (message: ServerMessage, bytes: number) => Effect.Effect<void, TurnFailed>;
  /** Once nothing more is needed of the server: how long to stay for further requests. */
  readonly grace: () => Duration.Duration | undefined;
}

/** By an end-of-stream frame, by the end of the bytes, or with the stream still open. */
export type Ending = "frame" | "bytes" | "grace";

const isRequest = ({ case: kind }: ServerMessage): boolean =>
  kind === "execServerMessage" || kind === "kvServerMessage" || kind === "interactionQuery";

/** Hands the server's messages to the listener, in order, until there are no more. */
export const readAll = Effect.fnUntraced(function* (
  stream: TurnStream,
  execs: Execs,
  listener: Listener,
): Effect.fn.Return<Ending, TurnFailed, Scope.Scope> {
  const { cursorSilence, drain } = yield* CursorTiming;
  const pull = yield* Stream.toPull(stream.input);
  const next = Pull.catchDone(pull, () => Effect.succeed("bytes" as const));
  const frames = new FrameReader();
  // Updates do not renew a grace, or a server's heartbeats could hold an ended turn open.
  let graceFromMs: number | undefined;

  const quiet = Effect.gen(function* () {
    // A server that waits for an answer is not silent.
    if (execs.isBusy()) {
      yield* execs.answered;
      graceFromMs = undefined;
    }
    const grace = frames.isWithinFrame ? undefined : listener.grace();
    if (grace === undefined) {
      yield* Effect.sleep(cursorSilence);
      const message = `The server sent nothing for ${formatMillis(Duration.toMillis(cursorSilence))}.`;
      return yield* new TurnFailed({ reason: "silent", message });
    }
    const nowMs = yield* Clock.currentTimeMillis;
    const leftMs = (graceFromMs ??= nowMs) + Duration.toMillis(grace) - nowMs;
    if (leftMs > 0) yield* Effect.sleep(leftMs);
    return "grace" as const;
  });

  // They follow the last frame, and can still fail the turn.
  const awaitTrailers = Effect.repeat(next, { until: (chunks) => chunks === "bytes" }).pipe(
    Effect.catch((failure) => (failure.reason === "server" ? failure : Effect.void)),
    Effect.timeoutOption(drain),
  );

  while (true) {
    const chunks = yield* Effect.raceFirst(quiet, next);
    if (chunks === "grace") return chunks;
    if (chunks === "bytes") {
      const cut = frames.end();
      return cut === undefined ? chunks : yield* cut;
    }
    for (const chunk of chunks) {
      for (const frame of frames.push(chunk)) {
        if (frame._tag === "TurnFailed") return yield* frame;
        if (frame._tag === "End") {
          const failure = readEnd(frame.payload, stream.quote);
          if (failure !== undefined) return yield* failure;
          if (!stream.isHalfOpen) yield* awaitTrailers;
          return "frame";
        }
        const message = yield* Effect.fromResult(decode(frame.payload));
        const graceBefore = listener.grace();
        yield* listener.hear(message, frame.payload.length);
        if (isRequest(message) || listener.grace() !== graceBefore) graceFromMs = undefined;
      }
    }
  }
});
