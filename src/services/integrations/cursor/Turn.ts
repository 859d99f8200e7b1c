import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import type { BlobStore } from "./BlobStore.ts";
import { CallerCalls, isCallers } from "./CallerCalls.ts";
import * as Execs from "./Execs.ts";
import { overHttp2 } from "./Http2.ts";
import { prepare } from "./Opening.ts";
import type { Tools, TurnOptions } from "./Options.ts";
import * as Outbox from "./Outbox.ts";
import { type Ending, type Listener, readAll } from "./Reading.ts";
import type { Reporter } from "./Reporter.ts";
import { CursorTiming } from "./Timing.ts";
import { overBytes } from "./TurnStream.ts";
import { Updates } from "./Updates.ts";
import type { KvServerMessage } from "./wire/generated/agent_pb.ts";
import { type ClientMessage, thrown } from "./wire/Messages.ts";
import { Budget, TurnFailed } from "./wire/Turn.ts";

/** What outlasts a turn. */
export interface Shared {
  readonly tools: Tools;
  readonly blobs: BlobStore;
  readonly contextOf: (conversationId: string) => number | undefined;
  readonly noteContext: (conversationId: string, tokens: number) => void;
}

/** How long to wait, after a call of the caller's tool, for other calls that the model made with it. */
const SIBLING_GRACE = Duration.millis(50);

const HEARTBEAT: ClientMessage = { case: "clientHeartbeat", value: {} };
const CANCEL: ClientMessage = {
  case: "conversationAction",
  value: { action: { case: "cancelAction", value: {} } },
};

type KvAnswer = Extract<ClientMessage, { case: "kvClientMessage" }>["value"];

const answerKv = (
  { id, message }: KvServerMessage,
  blobs: BlobStore,
  turn: object,
): ClientMessage => {
  const answer = (value: KvAnswer): ClientMessage => ({ case: "kvClientMessage", value });
  if (message.case === "getBlobArgs") {
    const blobData = blobs.get(message.value.blobId, turn);
    return answer({ id, message: { case: "getBlobResult", value: blobData ? { blobData } : {} } });
  }
  if (message.case !== "setBlobArgs") return answer({ id });
  const refusal = blobs.set(message.value.blobId, message.value.blobData);
  const value = refusal === undefined ? {} : { error: { message: refusal } };
  return answer({ id, message: { case: "setBlobResult", value } });
};

/** Runs one turn, up to its `done`. A failure comes only once its requests have been answered. */
export const runTurn = Effect.fnUntraced(function* (
  { tools, blobs, contextOf, noteContext }: Shared,
  options: TurnOptions,
  reporter: Reporter,
): Effect.fn.Return<void, TurnFailed, Scope.Scope> {
  const { transport, sessionId, request } = options;
  const timing = yield* CursorTiming;
  const cancelled = Effect.andThen(
    options.cancel ?? Effect.never,
    new TurnFailed({ reason: "cancelled", message: "The turn was cancelled." }),
  );

  // First, so that its output is ended even if the options are wrong.
  const connect =
    "url" in transport ? overHttp2(transport) : Effect.succeed(yield* overBytes(transport));

  const turn = {};
  yield* Effect.addFinalizer(() => Effect.sync(() => blobs.unpinAll(turn)));
  const { callerTools, frame, requestTokens } = yield* Effect.fromResult(
    prepare(options, (data) => blobs.pin(data, turn)),
  );
  const stream = yield* Effect.raceFirst(cancelled, connect);

  const budget = new Budget();
  const calls = new CallerCalls(options, budget);
  const conversationId = request?.conversationId;
  const earlierTokens = conversationId === undefined ? undefined : contextOf(conversationId);
  const updates = new Updates(calls, { earlierTokens, requestTokens });
  reporter.usage = () => updates.usage;
  const outbox = yield* Outbox.make(stream);
  const execs = yield* Execs.make({ tools, sessionId, callerTools, budget, outbox });
  let isCallersMove = false;

  const hear: Listener["hear"] = ({ case: kind, value }, bytes) => {
    switch (kind) {
      case "interactionUpdate":
        return reporter.hasEnded ? Effect.void : reporter.say(...updates.read(value));
      case "conversationCheckpointUpdate":
        updates.checkpoint(value.tokenDetails?.usedTokens ?? 0);
        if (conversationId !== undefined) noteContext(conversationId, updates.contextTokens);
        return Effect.void;
      case "kvServerMessage":
        return outbox.send(answerKv(value, blobs, turn));
      case "interactionQuery":
        return outbox.send({ case: "interactionResponse", value: { id: value.id } });
      case "execServerControlMessage":
        return Effect.sync(() => value.abort && execs.abort(value.abort.id));
      case "execServerMessage": {
        const { message } = value;
        const args = message.case === "mcpArgs" ? message.value : undefined;
        const said = args && !reporter.hasEnded ? calls.requested(value.id, args) : [];
        if (isCallers(args)) {
          if (reporter.hasEnded)
            return outbox.send(...thrown(value.id, "The turn has ended, and nothing was done."));
          isCallersMove = true;
          return reporter.say(...said);
        }
        return Effect.andThen(
          reporter.say(...said, { type: "local_side_effect" }),
          execs.serve(value, bytes),
        );
      }
      default:
        return Effect.void;
    }
  };
  const grace: Listener["grace"] = () =>
    reporter.hasEnded ? timing.drain : isCallersMove && !calls.hasOpen ? SIBLING_GRACE : undefined;

  const delivered = Effect.andThen(execs.answered, outbox.flushed);
  const giveUp = Effect.suspend(() => {
    execs.abortAll();
    return Effect.ignore(Effect.timeout(delivered, timing.drain));
  });

  const converse = Effect.gen(function* (): Effect.fn.Return<Ending, TurnFailed, Scope.Scope> {
    if (frame !== undefined) {
      yield* outbox.write(frame);
      const beat = Effect.delay(outbox.send(HEARTBEAT), timing.cursorHeartbeat);
      yield* Effect.forkChild(Effect.forever(beat));
    }
    const ending = yield* Effect.result(readAll(stream, execs, { hear, grace }));
    // The end of the input, even within a frame, takes back no request that came before it.
    if (stream.isHalfOpen && (Result.isSuccess(ending) || ending.failure.reason === "closed"))
      yield* delivered;
    return yield* Effect.fromResult(ending);
  });

  const ending = yield* Effect.raceAllFirst([cancelled, outbox.broken, converse]).pipe(
    Effect.tapError(({ reason }) =>
      reason === "cancelled" && frame !== undefined
        ? Effect.timeoutOption(outbox.send(CANCEL), timing.exitGrace)
        : Effect.void,
    ),
    Effect.result,
  );
  yield* giveUp;
  if (Result.isFailure(ending)) return yield* ending.failure;
  if (reporter.hasEnded) return;
  if (ending.success === "bytes" && request !== undefined && !isCallersMove) {
    const message = "The stream ended before the turn had.";
    return yield* new TurnFailed({ reason: "closed", message });
  }
  yield* reporter.say(updates.end());
});
