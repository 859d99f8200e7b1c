import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import type { BrowserContext, Cookie } from "playwright-core";
import { Timing } from "../../../../actor/Timing.ts";
import { orNothing } from "../../../../internal/OrNothing.ts";
import { replaceFile } from "../../../../native/files/AtomicFile.ts";
import { jsonOrNothing } from "../../../../protocol/json/JsonText.ts";
import { isObject } from "../../../../protocol/Json.ts";
import { askBrowser } from "./ContextProvider.ts";

// Chromium writes cookies only every 30 s, and at its next start drops those with no expiry.

const FORMAT_VERSION = 1;

export interface CookieJar {
  readonly save: (context: BrowserContext) => Effect.Effect<void>;
  /** Without a sound file, the browser keeps the cookies that it wrote itself. */
  readonly restore: (context: BrowserContext) => Effect.Effect<void>;
}

/** Fails with the reason if saving would overwrite a later belay's file. */
export const openCookieJar = Effect.fnUntraced(function* (
  folder: string,
): Effect.fn.Return<CookieJar, string> {
  const timing = yield* Timing;
  const path = join(folder, "cookies.json");
  const read = (): { readonly version?: unknown; readonly cookies?: unknown } => {
    const file = jsonOrNothing(orNothing(() => readFileSync(path)) ?? "");
    return isObject(file) ? file : {};
  };
  const { version } = read();
  if (typeof version === "number" && version > FORMAT_VERSION)
    return yield* Effect.fail(
      "was saved by a later belay. Upgrade, or set another browser.profile",
    );

  const inTurn = Semaphore.makeUnsafe(1).withPermits(1);
  let saved: string | undefined;
  return {
    save: (context) =>
      Effect.tryPromise(async () => {
        const text = JSON.stringify({ version: FORMAT_VERSION, cookies: await context.cookies() });
        if (text === saved) return;
        replaceFile(path, text);
        saved = text;
      }).pipe(inTurn, Effect.timeout(timing.probe), Effect.ignore),
    restore: (context) =>
      askBrowser(async () => {
        const { cookies } = read();
        if (!Array.isArray(cookies)) return;
        await context.clearCookies();
        // One by one, so that one which is refused costs no other.
        await Promise.allSettled(cookies.map((cookie: Cookie) => context.addCookies([cookie])));
      }).pipe(Effect.ignore),
  };
});
