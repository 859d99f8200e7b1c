import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import type { BrowserContext } from "playwright-core";
import type { Refusal } from "../Origins.ts";
import type { ContextProvider, Proxy } from "./ContextProvider.ts";
import type { BrowserUnavailable } from "./Executable.ts";
import { type Filter, holdFilter } from "./Filter.ts";

/** One view's allowed and blocked origins. */
export interface Rules {
  /** Equal for equal lists. */
  readonly key: string;
  readonly restricts: boolean;
  readonly refusal: Refusal;
}

/** One session's state with a browser. */
export interface BrowserSession {
  readonly lease: (rules: Rules) => Effect.Effect<BrowserContext, BrowserUnavailable, Scope.Scope>;
  /** Rechecks the rules. If no open view has the session's any more, all views' rules apply until its next call. */
  readonly reconsider: (open: ReadonlyArray<Rules>) => Effect.Effect<void>;
}

export const make = Effect.fnUntraced(function* (
  makeProvider: (proxy: Proxy) => Effect.Effect<ContextProvider, BrowserUnavailable, Scope.Scope>,
): Effect.fn.Return<BrowserSession, BrowserUnavailable, Scope.Scope> {
  // Before the context, so that the filter's port is not given away while pages still use it.
  const filterScope = yield* Scope.fork(yield* Effect.scope);
  const inTurn = Semaphore.makeUnsafe(1).withPermits(1);
  let obeyed: ReadonlyArray<Rules> = [];
  let filter: Filter | undefined;
  const refusal: Refusal = (url) => obeyed.map((rules) => rules.refusal(url)).find(Boolean);
  const provider = yield* makeProvider(Effect.sync(() => filter?.address));

  const obey = Effect.fnUntraced(
    function* (all: ReadonlyArray<Rules>) {
      obeyed = all;
      filter?.review();
      if (filter !== undefined || !all.some(({ restricts }) => restricts)) return;
      filter = yield* Scope.provide(holdFilter(refusal), filterScope).pipe(
        Effect.tapError(() => provider.vacate),
      );
      // A context's proxy cannot be changed, so one that was made without has to go.
      yield* provider.vacate;
    },
    Effect.uninterruptible,
    inTurn,
  );

  return {
    lease: (rules) => Effect.andThen(obey([rules]), provider.lease),
    reconsider: (open) =>
      Effect.suspend(() =>
        obeyed.every(({ key }) => open.some((rules) => rules.key === key))
          ? Effect.void
          : Effect.ignore(obey(open)),
      ),
  };
});
