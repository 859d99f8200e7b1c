import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Browser, BrowserContext } from "playwright-core";
import type * as Supervisor from "../../../../actor/Supervisor.ts";
import { Timing } from "../../../../actor/Timing.ts";
import { describeCause, formatMillis } from "../../../../internal/Format.ts";
import type { Chromium } from "./Chromium.ts";
import { BrowserUnavailable } from "./Executable.ts";
import { NO_BYPASS, VIEWPORT } from "./Switches.ts";

export type Instance = Supervisor.Supervisor<Chromium, BrowserUnavailable>;

/** Where a session's context comes from. */
export interface ContextProvider {
  readonly lease: Effect.Effect<BrowserContext, BrowserUnavailable, Scope.Scope>;
  /** Closes the context, if there is one. The next lease makes another. */
  readonly vacate: Effect.Effect<void>;
}

/** The address of the session's filter, if it needs one. It is asked for each new context. */
export type Proxy = Effect.Effect<string | undefined, BrowserUnavailable>;

/** Asks the browser itself for something. If it stays silent, `onSilence` is run. */
export const askBrowser = <A>(
  request: () => Promise<A>,
  onSilence: Effect.Effect<void> = Effect.void,
): Effect.Effect<A, BrowserUnavailable> =>
  Effect.flatMap(Timing, ({ connect }) => {
    const reason = `The browser did not answer within ${formatMillis(Duration.toMillis(connect))}`;
    return Effect.timeoutOrElse(
      Effect.tryPromise({
        try: request,
        catch: (error) =>
          new BrowserUnavailable({ reason: `The browser failed: ${describeCause(error)}` }),
      }),
      {
        duration: connect,
        orElse: () => Effect.andThen(onSilence, new BrowserUnavailable({ reason })),
      },
    );
  });

/** Leases a connected browser. The supervisor may not know yet that the last one has gone. */
export const leaseConnected = (instance: Instance): Instance["lease"] =>
  Effect.filterOrElse(
    instance.lease,
    ({ browser }) => browser.isConnected(),
    () => Effect.andThen(instance.reset, instance.lease),
  );

/** A context in the common browser, which keeps nothing on disk. */
export const privateContexts = Effect.fnUntraced(function* (
  common: Instance,
  proxy: Proxy,
): Effect.fn.Return<ContextProvider, never, Scope.Scope> {
  const timing = yield* Timing;
  // A promise, so that a context which arrives after its call was cancelled is still the session's.
  let held: { readonly browser: Browser; readonly context: Promise<BrowserContext> } | undefined;

  const contextIn = (browser: Browser, server: string | undefined): Promise<BrowserContext> => {
    if (held?.browser === browser) return held.context;
    const context = browser.newContext({
      viewport: VIEWPORT,
      acceptDownloads: true,
      ...(server === undefined ? {} : { proxy: { server, bypass: NO_BYPASS } }),
    });
    const forget = (): void => {
      if (held?.context === context) held = undefined;
    };
    context.then((made) => made.once("close", forget), forget);
    held = { browser, context };
    return context;
  };

  const vacate = Effect.suspend(() => {
    const context = held?.context;
    held = undefined;
    return Effect.tryPromise(async () => (await context)?.close()).pipe(
      Effect.timeout(timing.probe),
      Effect.ignore,
    );
  });
  yield* Effect.addFinalizer(() => vacate);

  const lease = Effect.gen(function* () {
    const { browser } = yield* leaseConnected(common);
    const server = yield* proxy;
    return yield* askBrowser(() => contextIn(browser, server), common.reset);
  });
  return { lease, vacate };
});
