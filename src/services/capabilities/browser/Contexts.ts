import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { BrowserContext } from "playwright-core";
import { userFolders } from "../../../native/files/UserFolders.ts";
import { ClientEnvironment } from "../../config/ClientEnvironment.ts";
import type { CapabilityServices } from "../../runtime/Capability.ts";
import { ProcessPool } from "../../runtime/ManagedProcess.ts";
import type { ToolContext } from "../code/Tool.ts";
import { ambientEnvironment, environmentKey, serverEnvironment } from "../mcp/Environment.ts";
import { type BrowserOptions, PROFILE_NAME } from "./BrowserOptions.ts";
import { BrowserUnavailable } from "./chromium/Executable.ts";
import * as SharedBrowser from "./chromium/SharedBrowser.ts";
import { refusalBy, restricts } from "./Origins.ts";

const OF_THE_SYSTEM = /^(CHROME_DEVEL_SANDBOX|PROGRAMFILES\(X86\))$/i;
const OF_THE_DISPLAY = /^(DISPLAY|XAUTHORITY|WAYLAND_DISPLAY|XDG_SESSION_TYPE)$/;

export interface Contexts {
  /**
   * The session's context, with the browser started if need be and kept from idling until the scope
   * closes. It is the same object until the session is released or the browser has stopped.
   */
  readonly lease: (
    call: Pick<ToolContext, "use">,
  ) => Effect.Effect<BrowserContext, BrowserUnavailable, Scope.Scope>;
  /** Why pages may not reach this address, if they may not. */
  readonly refusal: (url: URL) => string | undefined;
}

const faultIn = (options: BrowserOptions): string | undefined => {
  const { connect, profile } = options;
  if (profile !== undefined && !PROFILE_NAME.test(profile))
    return "browser.profile must be 1 to 64 of a-z, 0-9, _ and -";
  return connect !== undefined && (profile !== undefined || restricts(options))
    ? "With browser.connect the browser is your own, and belay can give it neither a profile nor rules for origins. Take out one or the other"
    : undefined;
};

/** Holds the sessions' browser contexts. The browser starts, and Playwright loads, at the first lease. */
export const holdContexts = Effect.fnUntraced(function* (
  options: BrowserOptions,
): Effect.fn.Return<Contexts, never, CapabilityServices> {
  const { connect, executablePath, headless = true, profile, idleTimeoutMs } = options;
  const { stateFolder = userFolders().state } = options;
  const refusal = refusalBy(options);
  const reason = faultIn(options);
  if (reason !== undefined) return { refusal, lease: () => new BrowserUnavailable({ reason }) };

  const client = yield* ClientEnvironment;
  const more = Object.entries(serverEnvironment(client, {}, true)).filter(
    ([name]) => OF_THE_SYSTEM.test(name) || (!headless && OF_THE_DISPLAY.test(name)),
  );
  const settings: SharedBrowser.Settings = {
    connect,
    executablePath,
    headless,
    idleTimeoutMs,
    profileFolder: profile === undefined ? undefined : join(stateFolder, "profiles", profile),
    env: Object.fromEntries(environmentKey(ambientEnvironment(client, Object.fromEntries(more)))),
  };
  const pool = yield* ProcessPool;
  const shared = yield* pool.hold(
    `browser ${JSON.stringify(settings)}`,
    SharedBrowser.make(settings),
  );

  const key = JSON.stringify([options.allowedOrigins, options.blockedOrigins]);
  const rules = { key, refusal, restricts: restricts(options) };
  yield* shared.join(rules);
  return {
    refusal,
    lease: (call) => Effect.flatMap(call.use(shared.state), (state) => state.lease(rules)),
  };
});
