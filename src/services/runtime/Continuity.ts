import * as Effect from "effect/Effect";
import { Timing } from "../../actor/Timing.ts";
import { keepNewest } from "../../internal/Collections.ts";
import { ConnectionLost, StateLost } from "../../protocol/Errors.ts";
import type { Request } from "./Capability.ts";

const MAX_SOURCES = 1024;

/** One life of something that may hold state for a session, such as a server's process. */
export interface Incarnation {
  readonly isGone: () => boolean;
}

/** False for the requests whose outcome does not reach the agent, such as completions. */
export const reliesOnState = (method: Request["method"]): boolean =>
  method === "tools/call" || method === "resources/read" || method === "prompts/get";

/** The key of a configuration's entry, which stays the same when the entry is edited. */
export const stateSourceOf = (project: string | undefined, name: string): string =>
  JSON.stringify([project, name]);

export interface Options {
  /** What the session had used in a process that has gone. */
  readonly lost?: ReadonlyArray<string> | undefined;
  readonly onNewSource?: () => void;
  /** Whether the session may move to another process without being told of lost state. */
  readonly mayMove?: boolean;
}

/** The source that stands for all others, for a session that has lost its whole process. */
export const EVERYTHING = "everything";

const GONE: Incarnation = { isGone: () => true };

interface History {
  readonly used: Set<Incarnation>;
  /** Calls up to this number were made before the session had heard of the latest loss. */
  unawareUpTo: number;
  /** Whether only a resource read has reported the loss. The client may not have shown that to its model. */
  hasToldReader: boolean;
}

/** One call's checks against its session's `Continuity`. `source` is the same across restarts. */
export interface StateCheck {
  /** Fails if the call may rely on state that `current` does not have. */
  readonly verify: (
    source: string,
    current: Incarnation | undefined,
    call: { readonly capability: string; readonly isToolCall: boolean },
  ) => Effect.Effect<void, StateLost>;
  /** Records that the call is being sent, and may leave state behind. */
  readonly noteUse: (source: string, current: Incarnation) => void;
  /** Records that the call's error will tell the session of this loss. */
  readonly tell: (
    source: string,
    lost: Incarnation,
    error: Pick<ConnectionLost, "capability" | "reason" | "delivery">,
  ) => ConnectionLost;
}

/** Remembers which processes a session has used, so that it is told of lost state before its next call runs. */
export class Continuity {
  readonly #histories = new Map<string, History>();
  readonly #options: Options;
  #calls = 0;

  constructor(options: Options = {}) {
    this.#options = options;
    for (const source of options.lost ?? []) this.#track(source, GONE);
  }

  /** The sources in which the session holds state, or whose loss it has not been told of. */
  get sources(): ReadonlyArray<string> {
    return [...this.#histories].flatMap(([source, { used }]) => (used.size > 0 ? source : []));
  }

  get isEmpty(): boolean {
    return this.#histories.size === 0;
  }

  /** To be called as each call is admitted. */
  begin(): StateCheck {
    const number = ++this.#calls;
    return {
      verify: (source, current, call) =>
        this.#histories.has(EVERYTHING)
          ? Effect.andThen(
              this.#verify(number, EVERYTHING, undefined, { ...call, capability: "belay" }),
              () => this.#verify(number, source, current, call),
            )
          : this.#verify(number, source, current, call),
      noteUse: (source, current) => {
        const used = this.#histories.get(source)?.used;
        const isNew = !used?.size;
        if (used?.add(current) === undefined) this.#track(source, current);
        if (isNew) this.#options.onNewSource?.();
      },
      tell: (source, lost, { capability, reason, delivery }) => {
        const history = this.#histories.get(source);
        if (history?.used.delete(lost) === true) history.unawareUpTo = this.#calls;
        return new ConnectionLost({ capability, reason, delivery, isStateLost: true });
      },
    };
  }

  #track(source: string, first: Incarnation): void {
    this.#histories.set(source, { used: new Set([first]), unawareUpTo: 0, hasToldReader: false });
    keepNewest(this.#histories, MAX_SOURCES);
  }

  #verify(
    number: number,
    ...[source, current, { capability, isToolCall }]: Parameters<StateCheck["verify"]>
  ): Effect.Effect<void, StateLost> {
    const history = this.#histories.get(source);
    if (history === undefined) return Effect.void;
    if (number <= history.unawareUpTo) return new StateLost({ capability });
    if (current !== undefined && history.used.has(current)) return Effect.void;
    const lost = [...history.used].filter(({ isGone }) => isGone());
    const isElsewhere = lost.length === 0;
    const hasMoved = history.used.size > 0 && current !== undefined && !this.#options.mayMove;
    if ((isElsewhere && !hasMoved) || (history.hasToldReader && !isToolCall)) return Effect.void;
    return Effect.gen({ self: this }, function* () {
      yield* Effect.sleep((yield* Timing).batch);
      if (number > history.unawareUpTo) history.unawareUpTo = this.#calls;
      history.hasToldReader = !isToolCall;
      if (isToolCall) {
        for (const incarnation of lost) history.used.delete(incarnation);
        if (history.used.size > 0 && current !== undefined) history.used.add(current);
      }
      return yield* new StateLost({ capability, ...(isElsewhere && { isElsewhere }) });
    });
  }
}
