import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import type { LimitExceeded } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { ListKind } from "../../../protocol/Mcp.ts";
import { LIST_ROOTS } from "../../../protocol/ServerRequests.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import { askCaller } from "./Forwarding.ts";
import type { Instance } from "./Instance.ts";
import type { RootsAnswer } from "./Roots.ts";
import { StatusBroadcaster } from "./StatusBroadcaster.ts";

export const NO_ROOTS: JsonObject = { roots: [] };

/** Finds or makes the instance for a session. It starts no process. */
export type Placement = (
  state: ServerSession,
) => Effect.Effect<Instance, LimitExceeded, Scope.Scope>;

/** One session's state with one server. */
export class ServerSession {
  /** The lists that this session sees. */
  readonly broadcaster = new StatusBroadcaster();
  /** The session's latest client. */
  client: ClientHandle | undefined;
  /** What its client last gave. A modern client can be asked only during some requests. */
  roots = NO_ROOTS;
  instance: Instance | undefined;
  /** Whether the session has called the server, or caused it to start. */
  hasUsed = false;
  /** Whether the client has failed to answer `roots/list`. */
  isMute = false;
  readonly #place: Placement;
  #unfollow = (): void => {};

  constructor(place: Placement) {
    this.#place = place;
  }

  get hasRoots(): boolean {
    return Array.isArray(this.roots.roots) && this.roots.roots.length > 0;
  }

  /** Publishes these lists as empty until the server gives them, so that nobody waits for them. */
  assumeEmpty(kinds: ReadonlyArray<ListKind>): void {
    const unknown = kinds.filter((kind) => this.broadcaster.lists[kind] === undefined);
    this.broadcaster.publish(Object.fromEntries(unknown.map((kind) => [kind, []])));
  }

  /** Finds the instance that serves this session now, and shows the session that instance's lists. */
  readonly place: ReturnType<Placement> = Effect.suspend(() =>
    Effect.map(this.#place(this), (instance) => {
      if (instance === this.instance) return instance;
      this.#unfollow();
      this.#unfollow = instance.broadcaster.add(this.broadcaster);
      return (this.instance = instance);
    }),
  );

  askRoots(caller = this.client): RootsAnswer {
    const asked = askCaller(caller, { method: LIST_ROOTS, params: {} });
    return Effect.map(asked, (answer) => ((this.isMute = false), (this.roots = answer)));
  }

  /** Asks the client for its roots before a call. A client that does not answer is not waited for again. */
  currentRoots(caller = this.client): RootsAnswer {
    if (this.isMute) return Effect.succeed(this.roots);
    return Effect.flatMap(Timing, ({ probe }) =>
      Effect.timeoutOrElse(this.askRoots(caller), {
        duration: probe,
        orElse: () => Effect.sync(() => ((this.isMute = true), this.roots)),
      }),
    );
  }

  end(): void {
    this.#unfollow();
  }
}
