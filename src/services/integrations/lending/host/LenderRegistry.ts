import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { keepNewest } from "../../../../internal/Collections.ts";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import type { Incarnation } from "../../../runtime/Continuity.ts";
import { sessionResource } from "../../../runtime/SessionResources.ts";
import type { Offer } from "../wire/Manifest.ts";
import type { Lender } from "./Lender.ts";

const REMEMBERED_TURNS = 1024;

export interface Candidate {
  readonly lender: { readonly identity: string };
  readonly offer: Pick<Offer, "affinity">;
}

export interface Choice<C extends Candidate> {
  readonly capability: string;
  readonly turnId: string;
  /** The lenders that offer the tool now. */
  readonly candidates: ReadonlyArray<C>;
  /** Whether this lender is there and has given the capability up, which unlike a loss ends a binding. */
  readonly hasWithdrawn: (identity: string) => boolean;
}

export const LENDER_GONE = "its lender is not connected. Start `belay lend` again";

/** Which lender one session's calls go to. */
class Bindings {
  readonly #ofSession = new Map<string, string>();
  readonly #ofTurns = new Map<string, string>();

  /** Fails with why there is no lender for this call. */
  choose<C extends Candidate>(choice: Choice<C>): Result.Result<C, string> {
    const { capability, candidates } = choice;
    // Lenders that disagree get the strictest that any of them asks for.
    const affinity = (["session", "turn"] as const).find((wanted) =>
      candidates.some(({ offer }) => offer.affinity === wanted),
    );
    const [bindings, key] =
      affinity === "turn"
        ? [this.#ofTurns, `${capability} ${choice.turnId}`]
        : [affinity && this.#ofSession, capability];
    const bound = bindings?.get(key);
    if (bound !== undefined && !choice.hasWithdrawn(bound))
      return Result.fromNullishOr(
        candidates.find(({ lender }) => lender.identity === bound),
        () =>
          `the lender that this ${affinity} has been using does not offer this now, and no other has its state. Reconnect that lender, or begin a new ${affinity}`,
      );
    const [sole] = candidates;
    if (sole === undefined) return Result.fail(LENDER_GONE);
    if (candidates.length > 1)
      return Result.fail(
        `${candidates.length} lenders offer it, and belay cannot tell which is meant. Stop all but one, or give each a token of its own`,
      );
    bindings?.set(key, sole.lender.identity);
    keepNewest(this.#ofTurns, REMEMBERED_TURNS);
    return Result.succeed(sole);
  }
}

const MOST_OWED_RELEASES = 4096;

const SUPERSEDED = "another lender of the same identity has taken its place";

/** The lenders that are connected, and what each session has to do with them. */
export class LenderRegistry {
  readonly #lenders = new Map<string, Lender>();
  readonly #incarnations = new WeakMap<Lender, Map<string, Incarnation>>();
  /** Session releases that a disconnected lender missed, oldest first. */
  #owed: Array<{ readonly identity: string; readonly sessionId: string }> = [];

  /** A session's resource. Freeing it releases the session on every lender that it has used. */
  readonly visit = sessionResource("the lenders' sessions", () =>
    Effect.acquireRelease(
      Effect.sync(() => ({
        id: randomBytes(8).toString("hex"),
        bindings: new Bindings(),
        /** Lenders, by identity. */
        used: new Set<string>(),
      })),
      ({ id, used }) => Effect.sync(() => used.forEach((identity) => this.#release(identity, id))),
    ),
  );

  get all(): ReadonlyArray<Lender> {
    return [...this.#lenders.values()];
  }

  /** What holds the sessions' state: one capability of a lender, for as long as its link offers it. */
  incarnationOf(lender: Lender, serverId: string): Incarnation {
    const { identity, linkId } = lender;
    const isGone = (): boolean => {
      const now = this.#lenders.get(identity);
      return now?.linkId !== linkId || !now.offered.has(serverId);
    };
    const own = this.#incarnations.get(lender) ?? new Map<string, Incarnation>();
    this.#incarnations.set(lender, own.set(serverId, own.get(serverId) ?? { isGone }));
    return own.get(serverId) as Incarnation;
  }

  /** A lender's new link supersedes its old one, which may be dead without anyone knowing yet. */
  join(lender: Lender): void {
    const { identity } = lender;
    const old = this.#lenders.get(identity);
    this.#lenders.set(identity, lender);
    old?.tell({ kind: "goodbye", message: SUPERSEDED, isFinal: true });
    old?.lose(SUPERSEDED);
    old?.link.end(new LinkClosed({ reason: SUPERSEDED }));
    const owed = this.#owed;
    this.#owed = [];
    for (const each of owed) this.#release(each.identity, each.sessionId);
  }

  leave(lender: Lender): void {
    if (this.#lenders.get(lender.identity) === lender) this.#lenders.delete(lender.identity);
  }

  #release(identity: string, sessionId: string): void {
    const lender = this.#lenders.get(identity);
    if (lender !== undefined) lender.tell({ kind: "session_release", sessionId });
    else if (this.#owed.push({ identity, sessionId }) > MOST_OWED_RELEASES) this.#owed.shift();
  }
}
