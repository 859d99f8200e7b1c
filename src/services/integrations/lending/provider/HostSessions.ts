import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Lifecycle } from "../../../runtime/Runtime.ts";

// Short, since people read these ids in tables and approvals.
const newSpace = (): string => randomBytes(6).toString("hex");

/** A host's sessions as sessions of this runtime. */
export class HostSessions {
  readonly #runtime: Pick<Lifecycle, "releaseSession">;
  readonly #begun = new Set<string>();
  // Nobody can guess it, so no id of the host's choosing names a local session or another host's.
  #space = newSpace();
  #hostEpoch: string | undefined;

  constructor(runtime: Pick<Lifecycle, "releaseSession">) {
    this.#runtime = runtime;
  }

  get localIds(): ReadonlyArray<string> {
    return [...this.#begun];
  }

  localId(hostSessionId: string): string {
    return `lent:${this.#space}:${hostSessionId}`;
  }

  begin(localId: string): void {
    this.#begun.add(localId);
  }

  release(localId: string): Effect.Effect<void> {
    return Effect.suspend(() =>
      this.#begun.delete(localId) ? this.#runtime.releaseSession(localId) : Effect.void,
    ).pipe(
      Effect.catch(({ message }) => Effect.logWarning(message)),
      Effect.uninterruptible,
    );
  }

  readonly releaseAll: Effect.Effect<void> = Effect.suspend(() => {
    this.#space = newSpace();
    return Effect.forEach([...this.#begun], (localId) => this.release(localId), {
      concurrency: "unbounded",
      discard: true,
    });
  });

  /** Notes the host's epoch. A restarted host has forgotten its sessions, and may reuse their ids. */
  meet(hostEpoch: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      const isSame = this.#hostEpoch === hostEpoch;
      this.#hostEpoch = hostEpoch;
      return isSame ? Effect.void : this.releaseAll;
    });
  }
}
