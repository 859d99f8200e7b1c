import * as Schema from "effect/Schema";
import type { GuardSetting } from "../steps/GuardPatterns.ts";

/** A profile's name is a folder's name, so it must be safe on systems that ignore case. */
export const PROFILE_NAME = /^[a-z0-9_-]{1,64}$/;

const Side = Schema.Int.check(Schema.isBetween({ minimum: 100, maximum: 8000 }));

export const Viewport = Schema.Struct({ width: Side, height: Side });

export interface BrowserOptions {
  /** The DevTools address of a running Chrome, or `"auto"`. belay then starts no browser. */
  readonly connect?: string | undefined;
  /** Adds the tool `evaluate`. */
  readonly allowScripts?: boolean | undefined;
  /** The size of each new page. By default 1280 by 800. */
  readonly viewport?: typeof Viewport.Type | undefined;
  /** For all of a session's downloads together. By default 4 GiB. */
  readonly maxDownloadBytes?: number | undefined;
  /** By default a Chromium, Chrome or Edge that is found on the machine. */
  readonly executablePath?: string | undefined;
  /** By default true. */
  readonly headless?: boolean | undefined;
  /** Keeps logins under this name. One session at a time has it. */
  readonly profile?: string | undefined;
  /** If given, pages reach only these. */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined;
  readonly blockedOrigins?: ReadonlyArray<string> | undefined;
  /** Each list replaces the default one. A string is the reason why the setting is unreadable, and blocks all actions. */
  readonly guard?: GuardSetting | undefined;
  /** The browser is stopped when unused for this long. */
  readonly idleTimeoutMs?: number | undefined;
  /** A page that answers nothing for this long counts as hung, and is closed. */
  readonly hangTimeoutMs?: number | undefined;
  /** For the stop, profiles and downloads. By default the user's. */
  readonly stateFolder?: string | undefined;
}
