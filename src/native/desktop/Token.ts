import { closeSync, constants, openSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { sha256 } from "../../internal/Digest.ts";
import { refused, type WorkerFailure } from "../../protocol/Worker.ts";
import { errorCode } from "../files/Files.ts";
import { type Env, isLinux, isMac, isWindows } from "../Platform.ts";
import { untilListening } from "../socket/LocalSocket.ts";
import type { Attempt } from "./Backend.ts";

const O_EXLOCK = 0x20;

type Unlock = () => void;

export const tokenName = ({ DISPLAY, WAYLAND_DISPLAY }: Env = process.env): string => {
  // `:0`, `:0.1` and `unix:0` have one keyboard.
  const display = DISPLAY?.replace(/^unix:/, ":").replace(/\.\d+$/, "") || WAYLAND_DISPLAY;
  const user = process.getuid?.() ?? userInfo().username;
  const owner = `${user} ${isLinux ? (display ?? "") : ""}`;
  return `belay-foreground-${sha256(owner).slice(0, 32)}`;
};

const busyOrFailed = (cause: unknown): Attempt<undefined> => {
  const code = errorCode(cause);
  return ["EADDRINUSE", "EAGAIN"].includes(code)
    ? Effect.undefined
    : refused(`the foreground token could not be made (${code})`);
};

const listen = (path: string): Attempt<Unlock | undefined> => {
  const server = createServer((socket) => socket.destroy());
  return untilListening(server, () => server.listen(path)).pipe(
    Effect.as<Unlock>(() => void server.close()),
    Effect.catch(busyOrFailed),
  );
};

const lockFile = (path: string): Attempt<Unlock | undefined> => {
  const { O_CREAT, O_NOFOLLOW, O_NONBLOCK, O_RDWR } = constants;
  try {
    const file = openSync(path, O_CREAT | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_EXLOCK, 0o600);
    return Effect.succeed(() => closeSync(file));
  } catch (cause) {
    return busyOrFailed(cause);
  }
};

const lock = (name: string): Attempt<Unlock | undefined> => {
  if (isMac) return lockFile(`/tmp/${name}.lock`);
  if (isWindows) return listen(`\\\\.\\pipe\\${name}`);
  // Some versions of Node pad an abstract name and some do not. At full length they agree.
  return listen(`\0${name}`.padEnd(108, "\0"));
};

/** Takes a display's foreground token until the scope closes, if it is free. The system frees a dead holder's. */
export const tryTokenOf = (env: Env): Effect.Effect<boolean, WorkerFailure, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.suspend(() => lock(tokenName(env))),
    (unlock) => Effect.sync(() => unlock?.()),
  ).pipe(Effect.map((unlock) => unlock !== undefined));

export const tryToken = tryTokenOf(process.env);
