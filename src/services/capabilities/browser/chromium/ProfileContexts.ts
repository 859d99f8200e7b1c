import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import type { BrowserContext, Cookie } from "playwright-core";
import { Timing } from "../../../../actor/Timing.ts";
import { describeCause } from "../../../../internal/Format.ts";
import { orNothing } from "../../../../internal/OrNothing.ts";
import { replaceFile } from "../../../../native/files/AtomicFile.ts";
import { removeFile } from "../../../../native/files/Files.ts";
import { holdLock } from "../../../../native/files/TicketLock.ts";
import { seal, Sealed, unseal } from "../../../../native/keychain/Sealing.ts";
import type { Processes } from "../../../../native/process/Processes.ts";
import { jsonOrNothing } from "../../../../protocol/json/JsonText.ts";
import { isObject } from "../../../../protocol/Json.ts";
import * as Chromium from "./Chromium.ts";
import {
  askBrowser,
  type ContextProvider,
  type Instance,
  leaseConnected,
  type Proxy,
} from "./ContextProvider.ts";
import { BrowserUnavailable } from "./Executable.ts";
import { VIEWPORT } from "./Switches.ts";

// Chromium writes cookies only every 30 s, and at its next start drops those with no expiry.

/** 2 is sealed, where there is a keychain. */
const NEWEST_VERSION = 2;

export interface CookieJar {
  readonly isSealed: () => boolean;
  readonly save: (context: BrowserContext) => Effect.Effect<void>;
  /** Restores saved cookies. If the file is missing or damaged, the browser keeps its own. */
  readonly restore: (context: BrowserContext) => Effect.Effect<void>;
}

/** Opens a profile's cookie file. Fails if saving would overwrite what cannot be read now. */
const openCookieJar = Effect.fnUntraced(function* (
  folder: string,
): Effect.fn.Return<CookieJar, string> {
  const timing = yield* Timing;
  const path = join(folder, "cookies.json");
  const stateFolder = dirname(dirname(folder));
  const read = Effect.gen(function* () {
    const file = jsonOrNothing(orNothing(() => readFileSync(path)) ?? "");
    const { version, cookies, sealed } = isObject(file) ? file : {};
    if (typeof version === "number" && version > NEWEST_VERSION)
      return yield* Effect.fail(
        "was saved by a later belay. Upgrade, or set another browser.profile",
      );
    return Schema.is(Sealed)(sealed)
      ? jsonOrNothing(yield* Effect.fromResult(yield* unseal(sealed)))
      : cookies;
  });
  yield* read;

  let isSealed = false;
  const inTurn = Semaphore.makeUnsafe(1).withPermits(1);
  let saved: string | undefined;
  return {
    isSealed: () => isSealed,
    save: (context) =>
      Effect.gen(function* () {
        const cookies = yield* Effect.timeout(
          Effect.tryPromise(() => context.cookies()),
          timing.probe,
        );
        const text = JSON.stringify(cookies);
        if (text === saved) return;
        const sealed = yield* seal(stateFolder, text);
        yield* Effect.try(() =>
          replaceFile(
            path,
            JSON.stringify(sealed ? { version: 2, sealed } : { version: 1, cookies }),
          ),
        );
        [saved, isSealed] = [text, sealed !== undefined];
      }).pipe(inTurn, Effect.ignore),
    restore: (context) =>
      Effect.flatMap(read, (cookies) =>
        askBrowser(async () => {
          if (!Array.isArray(cookies)) return;
          await context.clearCookies();
          // One by one, so that one which is refused costs no other.
          await Promise.allSettled(cookies.map((cookie: Cookie) => context.addCookies([cookie])));
        }),
      ).pipe(Effect.ignore),
  };
});

const OWN_COOKIES = ["Cookies", "Cookies-journal", "Network/Cookies", "Network/Cookies-journal"];

/** How long to wait for a profile's owner, which may be closing. */
const OWNER_WAIT = "1500 millis";

export type Supervise = (
  start: Effect.Effect<Chromium.Chromium, BrowserUnavailable, Scope.Scope | Processes>,
) => Effect.Effect<Instance, never, Scope.Scope>;

const refuse = (folder: string, why: string): Effect.Effect<never, BrowserUnavailable> =>
  new BrowserUnavailable({ reason: `The profile "${basename(folder)}" ${why}` });

const own = (folder: string): Effect.Effect<void, BrowserUnavailable, Scope.Scope> =>
  holdLock(join(folder, "owner")).pipe(
    Effect.catch(({ cause }) => refuse(folder, `cannot be opened: ${describeCause(cause)}`)),
    Effect.timeoutOrElse({
      duration: OWNER_WAIT,
      orElse: () =>
        refuse(
          folder,
          "is in use by another session. End or release that session (see: belay sessions), or set another browser.profile",
        ),
    }),
  );

const contextOf = ({ browser }: Chromium.Chromium): BrowserContext =>
  browser.contexts()[0] as BrowserContext;

/** A browser of the session's own, on a folder that lasts. The session owns it until the scope closes. */
export const profileContexts = Effect.fnUntraced(function* (
  folder: string,
  settings: Chromium.LaunchSettings,
  supervise: Supervise,
  proxy: Proxy,
): Effect.fn.Return<ContextProvider, BrowserUnavailable, Scope.Scope> {
  const timing = yield* Timing;
  yield* own(folder);
  const jar = yield* Effect.catch(openCookieJar(folder), (why) => refuse(folder, why));

  const instance = yield* supervise(
    Effect.gen(function* () {
      const dataFolder = join(folder, "data");
      // The browser's own copy is not protected, and is replaced from the jar at each start.
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          for (const name of jar.isSealed() ? OWN_COOKIES : [])
            removeFile(join(dataFolder, "Default", name));
        }),
      );
      const chromium = yield* Chromium.start(settings, { dataFolder, proxy: yield* proxy });
      const context = contextOf(chromium);
      context.on("page", (page) => void page.setViewportSize(VIEWPORT).catch(() => {}));
      yield* jar.restore(context);
      // It is given time to write the rest of what it keeps.
      const quit = Effect.tryPromise(async () =>
        (await chromium.browser.newBrowserCDPSession()).send("Browser.close"),
      ).pipe(Effect.ignore, Effect.andThen(chromium.exited), Effect.timeoutOption(timing.finalize));
      yield* Effect.addFinalizer(() => Effect.andThen(jar.save(context), quit));
      return chromium;
    }),
  );

  return {
    vacate: instance.reset,
    lease: Effect.tap(Effect.map(leaseConnected(instance), contextOf), (context) =>
      Effect.addFinalizer(() => jar.save(context)),
    ),
  };
});
