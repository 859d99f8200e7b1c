import * as Record from "effect/Record";
import type { GuardSetting } from "../steps/GuardPatterns.ts";

/** A command line for the platform's shell, which stands in for a built-in tool. */
export interface ExecutorCommand {
  readonly command: string;
  readonly cwd?: string | undefined;
  readonly env?: Readonly<Record<string, string>> | undefined;
  readonly timeoutMs?: number | undefined;
}

export interface DesktopOptions {
  /** By default `x11` on Linux with X11, `win32` on Windows, and otherwise `portable`. */
  readonly backend?: "x11" | "win32" | "portable" | undefined;
  /** Offers the `computer` tool. */
  readonly rawInput?: boolean | undefined;
  /** Caseless parts of the names of applications to hide, besides the known password managers. */
  readonly excludedApps?: ReadonlyArray<string> | undefined;
  /** Each list replaces the default one. A string is the reason why the setting is unreadable, and blocks all actions. */
  readonly guard?: GuardSetting | undefined;
  /** Added to the client's variables, as for a `DISPLAY` that it does not pass on. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  readonly worker?:
    | {
        /** A worker program to run in place of belay's own. */
        readonly command?: string | undefined;
        readonly args?: ReadonlyArray<string> | undefined;
        readonly timeoutMs?: number | undefined;
        readonly idleTimeoutMs?: number | undefined;
      }
    | undefined;
  readonly computerUseCommand?: ExecutorCommand | undefined;
  readonly recordScreenCommand?: ExecutorCommand | undefined;
  /** For the stop, recipes and recordings. By default the user's. */
  readonly stateFolder?: string | undefined;
}
