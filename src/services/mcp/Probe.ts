import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { formatMillis } from "../../protocol/Wording.ts";
import type { Peer } from "../rpc/Peer.ts";

export interface Probe {
  /** To be run when the server has missed a deadline. It does not wait for the verdict. */
  readonly suspect: Effect.Effect<void>;
}

/** Tells one slow request, which is no reason to restart, from a server that has hung. */
export const make = Effect.fnUntraced(function* (
  peer: Peer,
  onHung: (reason: string) => void,
): Effect.fn.Return<Probe, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const timing = yield* Timing;
  let isProbing = false;

  const probe = Effect.gen(function* () {
    const heard = peer.messagesHeard();
    const isStillBusy = peer.outgoing.markWaiting();
    const ping = peer.outgoing.request("ping", {}, { sizeLimit: "resultBytes" });
    yield* Effect.forkChild(Effect.ignore(ping));
    do {
      yield* Effect.sleep(timing.probe);
      if (peer.messagesHeard() > heard) return;
      // A server with one thread may be at work on an earlier call that still has time.
    } while (isStillBusy());
    const waited = formatMillis(Duration.toMillis(timing.probe));
    onHung(`it missed a deadline and then answered nothing for ${waited}, so belay stopped it`);
  }).pipe(Effect.ensuring(Effect.sync(() => (isProbing = false))));

  return {
    suspect: Effect.suspend(() => {
      if (isProbing) return Effect.void;
      isProbing = true;
      return Effect.asVoid(Effect.forkIn(probe, scope));
    }),
  };
});
