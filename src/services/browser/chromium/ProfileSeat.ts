import { readFile, rename, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import type { BrowserContext, Cookie } from "playwright-core";
import { Timing } from "../../../actor/Timing.ts";
import type { Processes } from "../../../native/Processes.ts";
import { holdLock } from "../../../native/TicketLock.ts";
import { describeCause } from "../../../protocol/Wording.ts";
import * as Chromium from "./Chromium.ts";
import { askBrowser, type Instance, leaseConnected, type Proxy, type Seat } from "./Seat.ts";
import { VIEWPORT } from "./Switches.ts";
import { BrowserUnavailable } from "./Unavailable.ts";

/** Long enough for an owner that is already closing. */
const OWNER_WAIT = "1500 millis";

export type Supervise = (
  start: Effect.Effect<Chromium.Chromium, BrowserUnavailable, Scope.Scope | Processes>,
) => Effect.Effect<Instance, never, Scope.Scope>;

const own = (folder: string): Effect.Effect<void, BrowserUnavailable, Scope.Scope> => {
  const refuse = (why: string): Effect.Effect<never, BrowserUnavailable> =>
    Effect.fail(new BrowserUnavailable({ reason: `The profile "${basename(folder)}" ${why}` }));
  return holdLock(join(folder, "owner")).pipe(
    Effect.catch(({ cause }) => refuse(`cannot be opened: ${describeCause(cause)}`)),
    Effect.timeoutOrElse({
      duration: OWNER_WAIT,
      orElse: () =>
        refuse(
          "is in use by another session. End or release that session (see: belay sessions), or set another browser.profile",
        ),
    }),
  );
};

const contextOf = ({ browser }: Chromium.Chromium): BrowserContext =>
  browser.contexts()[0] as BrowserContext;

/** A browser of the session's own, on a folder that lasts. The session owns it until the scope closes. */
export const profileSeat = Effect.fnUntraced(function* (
  folder: string,
  settings: Chromium.LaunchSettings,
  supervise: Supervise,
  proxy: Proxy,
): Effect.fn.Return<Seat, BrowserUnavailable, Scope.Scope> {
  const timing = yield* Timing;
  yield* own(folder);

  // Chromium writes cookies only every 30 s, and at its next start drops those with no expiry.
  const jar = join(folder, "cookies.json");
  const inTurn = Semaphore.makeUnsafe(1).withPermits(1);
  let saved: string | undefined;
  const saveCookies = (context: BrowserContext): Effect.Effect<void> =>
    Effect.tryPromise(async () => {
      const text = JSON.stringify(await context.cookies());
      if (text === saved) return;
      await writeFile(`${jar}.new`, text, { mode: 0o600 });
      await rename(`${jar}.new`, jar);
      saved = text;
    }).pipe(inTurn, Effect.timeout(timing.probe), Effect.ignore);
  const restoreCookies = async (context: BrowserContext): Promise<void> => {
    const cookies = JSON.parse(await readFile(jar, "utf8")) as ReadonlyArray<Cookie>;
    await context.clearCookies();
    // One by one, so that one which is refused costs no other.
    await Promise.allSettled(cookies.map((cookie) => context.addCookies([cookie])));
  };

  const instance = yield* supervise(
    Effect.gen(function* () {
      const dataFolder = join(folder, "data");
      const chromium = yield* Chromium.start(settings, { dataFolder, proxy: yield* proxy });
      const context = contextOf(chromium);
      context.on("page", (page) => void page.setViewportSize(VIEWPORT).catch(() => {}));
      yield* Effect.ignore(askBrowser(() => restoreCookies(context)));
      // It is given time to write the rest of what it keeps.
      const quit = Effect.tryPromise(async () =>
        (await chromium.browser.newBrowserCDPSession()).send("Browser.close"),
      ).pipe(Effect.ignore, Effect.andThen(chromium.exited), Effect.timeoutOption(timing.finalize));
      yield* Effect.addFinalizer(() => Effect.andThen(saveCookies(context), quit));
      return chromium;
    }),
  );

  return {
    vacate: instance.reset,
    lease: Effect.tap(Effect.map(leaseConnected(instance), contextOf), (context) =>
      Effect.addFinalizer(() => saveCookies(context)),
    ),
  };
});
