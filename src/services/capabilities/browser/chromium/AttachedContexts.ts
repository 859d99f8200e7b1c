import { once } from "node:events";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { BrowserContext } from "playwright-core";
import { Timing } from "../../../../actor/Timing.ts";
import { describeCause } from "../../../../internal/Format.ts";
import { orNothing } from "../../../../internal/OrNothing.ts";
import { isMac, isWindows } from "../../../../native/Platform.ts";
import type { Chromium, LaunchSettings } from "./Chromium.ts";
import { type ContextProvider, leaseConnected } from "./ContextProvider.ts";
import { BrowserUnavailable } from "./Executable.ts";
import { MAX_MESSAGE_BYTES, type Message } from "./Pipe.ts";
import type { Supervise } from "./ProfileContexts.ts";
import { UserTabs } from "./UserTabs.ts";

type Variables = Readonly<Record<string, string>>;

const dataFolders = ({
  HOME = homedir(),
  XDG_CONFIG_HOME,
  LOCALAPPDATA = "",
}: Variables): ReadonlyArray<string> => {
  if (isWindows)
    return ["Google/Chrome", "Chromium", "Microsoft/Edge"].map((name) =>
      join(LOCALAPPDATA, name, "User Data"),
    );
  if (isMac)
    return ["Google/Chrome", "Chromium", "Microsoft Edge"].map((name) =>
      join(HOME, "Library/Application Support", name),
    );
  return ["google-chrome", "chromium", "microsoft-edge"].map((name) =>
    join(XDG_CONFIG_HOME || join(HOME, ".config"), name),
  );
};

/** The address that a debuggable browser wrote into its folder. It may be left from a browser that has ended. */
const announced = (env: Variables): ReadonlyArray<string> =>
  dataFolders(env).flatMap((folder) => {
    const text = orNothing(() => readFileSync(join(folder, "DevToolsActivePort"), "utf8")) ?? "";
    const [, port, path] = /^(\d+)\s+(\/\S+)/.exec(text) ?? [];
    return port === undefined ? [] : `ws://127.0.0.1:${port}${path}`;
  });

const cannotConnect = (why: string): BrowserUnavailable =>
  new BrowserUnavailable({
    reason: `The browser of browser.connect cannot be reached: ${why}. Start it, and allow debugging at chrome://inspect/#remote-debugging`,
  });

/** The WebSocket addresses to try for `browser.connect`. */
const socketAddresses = (
  connect: string,
  env: Variables,
): Effect.Effect<ReadonlyArray<string>, BrowserUnavailable> => {
  if (connect === "auto") return Effect.sync(() => announced(env));
  if (/^wss?:/.test(connect)) return Effect.succeed([connect]);
  return Effect.tryPromise({
    try: async (signal) => {
      const reply = await fetch(new URL("/json/version", connect), { signal, redirect: "error" });
      const { webSocketDebuggerUrl } = (await reply.json()) as { webSocketDebuggerUrl: string };
      // Behind a tunnel it names its own end of that.
      const address = new URL(new URL(webSocketDebuggerUrl).pathname, connect);
      return [address.href.replace(/^http/, "ws")];
    },
    catch: (error) => cannotConnect(describeCause(error)),
  });
};

const connectTo = Effect.fnUntraced(function* (
  address: string,
): Effect.fn.Return<Chromium, BrowserUnavailable, Scope.Scope> {
  const timing = yield* Timing;
  const [{ WebSocket }, { chromium }] = yield* Effect.promise(() =>
    Promise.all([import("ws"), import("playwright-core")]),
  );
  const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, BrowserUnavailable> =>
    Effect.tryPromise({ try: work, catch: (error) => cannotConnect(describeCause(error)) });
  const socket = yield* Effect.acquireRelease(
    Effect.sync(() =>
      new WebSocket(address, { maxPayload: MAX_MESSAGE_BYTES, perMessageDeflate: false }).on(
        "error",
        () => {},
      ),
    ),
    (opened) => Effect.sync(() => opened.terminate()),
  );
  const closed = new Promise((resolve) => socket.once("close", resolve));
  yield* attempt(() => once(socket, "open"));

  const tabs = new UserTabs(
    (message) => socket.send(JSON.stringify(message), () => {}),
    () => socket.close(),
  );
  // Playwright expects what one message resolves to have run before the next arrives.
  socket.on("message", (data: Buffer) =>
    setImmediate(() => orNothing(() => tabs.receive(JSON.parse(data.toString()) as Message))),
  );
  void closed.then(() => setImmediate(() => tabs.transport.onclose?.()));
  const browser = yield* attempt(() =>
    chromium.connectOverCDP(tabs.transport, { noDefaults: true, isLocal: true, timeout: 0 }),
  );
  UserTabs.of.set(browser.contexts()[0] as BrowserContext, tabs);
  yield* Effect.addFinalizer(() =>
    Effect.timeoutOption(
      Effect.promise(() => Promise.race([tabs.closeOpened(), closed])),
      timing.finalize,
    ),
  );
  const exited = Effect.as(
    Effect.promise(() => closed),
    "closed its connection",
  );
  return {
    pid: undefined,
    browser,
    exited,
    hasWorked: () => true,
    died: Effect.map(exited, (how) => new BrowserUnavailable({ reason: `The browser ${how}` })),
  };
});

/** The user's own browser. Each session has a connection of its own, and so sees only its own tabs. */
export const attachedContexts = Effect.fnUntraced(function* (
  connect: string,
  { env }: LaunchSettings,
  supervise: Supervise,
): Effect.fn.Return<ContextProvider, never, Scope.Scope> {
  const timing = yield* Timing;
  const instance = yield* supervise(
    Effect.flatMap(socketAddresses(connect, env), (addresses) =>
      addresses.length === 0
        ? cannotConnect("none has announced a port")
        : Effect.firstSuccessOf(addresses.map(connectTo)),
    ).pipe(
      Effect.timeoutOrElse({
        duration: timing.connect,
        orElse: () => cannotConnect("it did not answer, and may be asking you to allow this"),
      }),
    ),
  );
  return {
    vacate: instance.reset,
    lease: Effect.map(
      leaseConnected(instance),
      ({ browser }) => browser.contexts()[0] as BrowserContext,
    ),
  };
});
