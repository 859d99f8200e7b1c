import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Queue from "effect/Queue";
import * as Stream from "effect/Stream";
import { Timing } from "../../../actor/Timing.ts";
import { keepNewest } from "../../../internal/Collections.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { Belay } from "../../runtime/Belay.ts";
import { BlobStore } from "./BlobStore.ts";
import type { Tools, TurnOptions } from "./Options.ts";
import { Reporter } from "./Reporter.ts";
import { CursorTiming } from "./Timing.ts";
import { runTurn, type Shared } from "./Turn.ts";
import type { CursorEvent, TurnFailed } from "./wire/Turn.ts";

const WAITING_EVENTS = 4;
const REMEMBERED_CONVERSATIONS = 1024;

interface Service {
  /** Runs a turn each time it is run. It does not fail: its last event is `done` or `error`. */
  readonly turn: (options: TurnOptions) => Stream.Stream<CursorEvent>;
}

export const warnOfLate = ({ message }: TurnFailed): Effect.Effect<void> =>
  Effect.logWarning(`After the turn had ended: ${message}`);

/** `onLate` hears of a failure that comes after `done`, which no event can tell of. */
export const make = Effect.fnUntraced(function* (
  tools: Tools,
  onLate: typeof warnOfLate = warnOfLate,
): Effect.fn.Return<Service> {
  const timing = yield* CursorTiming;
  const limits = yield* Limits;
  const clock = yield* Clock.Clock;
  /** The size of each conversation's context, least recently used first. */
  const contexts = new Map<string, number>();
  const shared: Shared = {
    tools,
    blobs: new BlobStore(
      () => clock.currentTimeMillisUnsafe(),
      Duration.toMillis(timing.cursorBlob),
    ),
    contextOf: (conversationId) => contexts.get(sha256(conversationId)),
    noteContext: (conversationId, tokens) => {
      if (tokens === 0) return;
      const key = sha256(conversationId);
      contexts.delete(key);
      contexts.set(key, tokens);
      keepNewest(contexts, REMEMBERED_CONVERSATIONS);
    },
  };

  return {
    turn: (options) =>
      Stream.callback<CursorEvent>(
        (queue) => {
          const reporter = new Reporter((event) => Queue.offer(queue, event));
          return runTurn(shared, options, reporter).pipe(
            Effect.scoped,
            Effect.catch((failure) =>
              reporter.hasEnded ? onLate(failure) : reporter.fail(failure),
            ),
            Effect.provideService(Timing, timing),
            Effect.provideService(Limits, limits),
            Queue.into(queue),
          );
        },
        { bufferSize: WAITING_EVENTS },
      ),
  };
});

/** Answers Cursor's agent stream with belay's tools. Its turns share one blob store. */
export class Cursor extends Context.Service<Cursor, Service>()("belay/Cursor") {
  static readonly layer: Layer.Layer<Cursor, never, Belay> = Layer.effect(
    this,
    Belay.use((belay) => make(belay.internals.view)),
  );
}
