import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../internal/Format.ts";
import { isWindows } from "../Platform.ts";
import { LaunchFailed } from "../process/Launch.ts";

// Each waits until the reaper has ended whatever still writes there.
const POSIX_SWEEPER = `trap '' HUP INT QUIT TERM
read -r _ || { sleep 2; rm -rf -- "$FOLDER"; }`;

const WINDOWS_SWEEPER = `let isDone = false;
process.stdin.on("data", () => (isDone = true)).on("close", () => isDone || setTimeout(() =>
  require("node:fs").rmSync(process.env.FOLDER, { recursive: true, force: true, maxRetries: 10 }), 2000));`;

const spawnSweeper = (folder: string): ChildProcess =>
  isWindows
    ? spawn(process.execPath, ["-e", WINDOWS_SWEEPER], {
        env: { ...process.env, FOLDER: folder },
        detached: true,
        windowsHide: true,
        stdio: ["pipe", "ignore", "ignore"],
      })
    : spawn("/bin/sh", ["-c", POSIX_SWEEPER, "sweeper"], {
        env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}`, FOLDER: folder },
        cwd: "/",
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
      });

/** A private folder in `parent`. It is removed when the scope closes, or else when belay has died. */
export const holdScratchFolder = (
  parent: string,
): Effect.Effect<string, LaunchFailed, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.tryPromise({
      try: async () => {
        const folder = join(parent, `belay-${randomBytes(6).toString("base64url")}`);
        // Before the folder, so that no instant is uncovered.
        const sweeper = spawnSweeper(folder);
        await once(sweeper, "spawn");
        sweeper.unref();
        sweeper.stdin?.on("error", () => {});
        await mkdir(folder, { mode: 0o700 }).catch((error: unknown) => {
          sweeper.stdin?.end("\n");
          throw error;
        });
        return { folder, sweeper };
      },
      catch: (error) =>
        new LaunchFailed({
          problem: `its temporary folder cannot be made (${describeCause(error)})`,
        }),
    }),
    ({ folder, sweeper }) =>
      Effect.promise(() =>
        rm(folder, { recursive: true, force: true, maxRetries: 3 }).then(
          () => sweeper.stdin?.end("\n"),
          () => sweeper.stdin?.end(),
        ),
      ),
  ).pipe(Effect.map(({ folder }) => folder));
