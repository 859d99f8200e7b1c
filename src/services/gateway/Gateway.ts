import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { Timing } from "../../actor/Timing.ts";
import type { Link } from "../../protocol/Link.ts";
import { changeNotification, LIST_KINDS, type ListKind } from "../../protocol/Mcp.ts";
import * as Peer from "../rpc/Peer.ts";
import type { View } from "../runtime/View.ts";
import { answerRequests } from "./Methods.ts";

export interface Options {
  readonly view: View;
  readonly sessionId: string;
  /** Run at the end, so that calls still in flight are answered with how far they got. */
  readonly abort: Effect.Effect<void>;
  /** The client was being served by a daemon that has died, so its lists may be out of date. */
  readonly isResumed?: boolean;
  readonly cwd: string;
  /** Ends the conversation from belay's side. Calls that have settled by then are still answered. */
  readonly until?: Effect.Effect<unknown>;
}

/** Serves one MCP client as one session, until its link closes. The caller releases the session. */
export const serve = Effect.fnUntraced(function* (link: Link, options: Options) {
  const { view } = options;
  const timing = yield* Timing;
  const held = new Set<ListKind>(options.isResumed === true ? LIST_KINDS : []);
  const changes = new Set(Array.from(held, changeNotification));
  const hasChanges = Latch.makeUnsafe(changes.size > 0);

  const peer: Peer.Peer = yield* Peer.make(link, {
    facing: "client",
    onRequest: answerRequests(view, {
      ...options,
      // Progress is advice. A client that is behind in reading is better off without it.
      sendProgress: (params) => link.isCongested() || peer.notify("notifications/progress", params),
      onListed: (kind) => held.add(kind),
    }),
  });

  yield* view.watchLists((kind) => {
    if (!held.has(kind)) return;
    changes.add(changeNotification(kind));
    hasChanges.openUnsafe();
  });
  const announceChanges = Effect.gen(function* () {
    yield* hasChanges.await;
    yield* link.drained;
    hasChanges.closeUnsafe();
    for (const method of changes) peer.notify(method);
    changes.clear();
  });
  yield* Effect.forkScoped(Effect.forever(announceChanges));

  // `printf ... | belay serve` closes its end before it has the answers.
  const hungUp = Effect.andThen(
    peer.closed,
    Effect.timeoutOption(peer.incoming.answered, timing.drain),
  );
  yield* Effect.raceFirst(hungUp, options.until ?? Effect.never);
  yield* options.abort;
  yield* Effect.timeoutOption(peer.incoming.answered, timing.exitGrace);
}, Effect.scoped);
