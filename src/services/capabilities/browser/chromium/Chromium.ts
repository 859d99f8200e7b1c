import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Browser } from "playwright-core";
import type * as Supervisor from "../../../../actor/Supervisor.ts";
import { Timing } from "../../../../actor/Timing.ts";
import { keepNewest } from "../../../../internal/Collections.ts";
import { describeCause, formatMillis } from "../../../../internal/Format.ts";
import { holdScratchFolder } from "../../../../native/files/ScratchFolder.ts";
import { isLinux } from "../../../../native/Platform.ts";
import { withControlPipes } from "../../../../native/process/Launch.ts";
import { Processes } from "../../../../native/process/Processes.ts";
import { secretsAmong } from "../../../config/Credentials.ts";
import { BrowserUnavailable, findBrowser } from "./Executable.ts";
import { type Message, pipeTransport } from "./Pipe.ts";
import { switchesFor } from "./Switches.ts";

const KEPT_TRANSFERS = 256;

export interface Transfer {
  readonly url: unknown;
  /** The bytes received so far, or the size that the server announced. */
  bytes: number;
  isClaimed?: boolean;
  onGrowth?: () => void;
}

/** How large a browser's downloads have grown, which Playwright does not tell. */
export class Transfers {
  static readonly of = new WeakMap<Browser, Transfers>();
  readonly #byId = new Map<unknown, Transfer>();

  note({ method, params = {} }: Message): void {
    if (method === "Browser.downloadWillBegin")
      keepNewest(this.#byId.set(params.guid, { url: params.url, bytes: 0 }), KEPT_TRANSFERS);
    const transfer = method === "Browser.downloadProgress" && this.#byId.get(params.guid);
    if (!transfer) return;
    transfer.bytes = Math.max(Number(params.receivedBytes), Number(params.totalBytes));
    transfer.onGrowth?.();
  }

  /** Takes the next download. They are announced in the order in which they began. */
  claim(url: string): Transfer | undefined {
    const transfer = [...this.#byId.values()].find((each) => each.url === url && !each.isClaimed);
    return transfer && Object.assign(transfer, { isClaimed: true });
  }
}

/** Chromium binds a socket below its temporary folder, and a socket's path holds about 100 bytes. */
const LONGEST_TEMPORARY_BYTES = 45;

export interface LaunchSettings {
  readonly executablePath: string | undefined;
  readonly headless: boolean;
  readonly env: Readonly<Record<string, string>>;
}

export interface Chromium extends Supervisor.Child<BrowserUnavailable> {
  /** Undefined for the user's own browser. */
  readonly pid: number | undefined;
  readonly browser: Browser;
  readonly exited: Effect.Effect<string>;
}

const temporaryFolder = ({ TMPDIR = tmpdir() }: LaunchSettings["env"]): string =>
  isLinux && Buffer.byteLength(TMPDIR) > LONGEST_TEMPORARY_BYTES ? "/tmp" : TMPDIR;

const adviceOn = (stderr: string): string => {
  if (/usable sandbox|SUID sandbox|new namespace/.test(stderr))
    return " belay keeps the browser's sandbox on: install its sandbox package (chromium-sandbox), or allow user namespaces.";
  return /Missing X server|\$DISPLAY/.test(stderr)
    ? " With browser.headless false it needs a display."
    : "";
};

const cannotStart = (why: string): BrowserUnavailable =>
  new BrowserUnavailable({ reason: `The browser could not be started: ${why}` });

/** Runs a browser until the scope closes. Without a `dataFolder` it keeps nothing. */
export const start = Effect.fnUntraced(function* (
  { executablePath, headless, env }: LaunchSettings,
  own: { readonly dataFolder?: string; readonly proxy?: string | undefined } = {},
): Effect.fn.Return<Chromium, BrowserUnavailable, Scope.Scope | Processes> {
  const timing = yield* Timing;
  const processes = yield* Processes;
  const command = yield* findBrowser(executablePath, env);
  const scratch = yield* Effect.mapError(holdScratchFolder(temporaryFolder(env)), ({ reason }) =>
    cannotStart(reason),
  );
  const { dataFolder = join(scratch, "profile"), proxy } = own;
  const launch = withControlPipes({
    command,
    args: switchesFor({ headless, dataFolder, proxy }),
    // Its sockets, shared memory and crash dumps go with the folder.
    env: { ...env, TMPDIR: scratch, BREAKPAD_DUMP_LOCATION: join(scratch, "crashes") },
    cwd: scratch,
  });
  const child = yield* Effect.mapError(processes.spawn(launch), ({ message }) =>
    cannotStart(message),
  );
  const transfers = new Transfers();
  const transport = pipeTransport(child.stdin, child.stdout, (message) => transfers.note(message));

  const connect = Effect.tryPromise({
    try: async () => {
      const { chromium } = await import("playwright-core");
      const artifactsDir = join(scratch, "artifacts");
      return chromium.connectOverCDP(transport, { artifactsDir, isLocal: true, timeout: 0 });
    },
    catch: (error) => cannotStart(describeCause(error)),
  });
  const exit = Effect.gen(function* () {
    const how = yield* child.exited;
    yield* Effect.timeoutOption(child.silent, timing.exitGrace);
    const stderr = child.stderr.text(secretsAmong(env));
    return yield* cannotStart(`${command} ${how}.${adviceOn(stderr)}\n${stderr}`.trimEnd());
  });
  const patience = formatMillis(Duration.toMillis(timing.connect));
  const browser = yield* connect.pipe(
    // If it has exited, its own words say more than Playwright's.
    Effect.tapError(() => Effect.sleep(timing.termGrace)),
    Effect.raceFirst(exit),
    Effect.timeoutOrElse({
      duration: timing.connect,
      orElse: () => cannotStart(`${command} did not answer within ${patience}`),
    }),
  );

  Transfers.of.set(browser, transfers);
  const disconnected = Deferred.makeUnsafe<string>();
  browser.once("disconnected", () =>
    Deferred.doneUnsafe(disconnected, Effect.succeed("closed its connection")),
  );
  return {
    pid: child.pid,
    browser,
    exited: child.exited,
    hasWorked: () => true,
    died: Effect.map(
      Effect.raceFirst(child.exited, Deferred.await(disconnected)),
      (how) => new BrowserUnavailable({ reason: `The browser ${how}` }),
    ),
  };
});
