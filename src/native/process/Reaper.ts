import type { ChildProcess } from "node:child_process";
import * as Effect from "effect/Effect";

import { LaunchFailed } from "./Launch.ts";

export interface Reaper {
  /** Ends once the reaper would end this group even if belay were killed. */
  readonly watch: (group: number) => Effect.Effect<void, LaunchFailed>;
  /** Unregisters a group that has ended, since the system will reuse its id. */
  readonly forget: (group: number) => Effect.Effect<void>;
}

/**
 * Keeps a small process at the other end of a pipe that only belay holds. However belay ends, the
 * pipe closes, and that process ends the groups it was last told of. It runs only while there are any.
 */
export const make = (spawnReaper: () => ChildProcess): Reaper => {
  const groups = new Set<number>();
  let running: ChildProcess | undefined;

  const start = (): ChildProcess => {
    const reaper = spawnReaper();
    reaper.stdin?.on("error", () => {});
    reaper.on("error", () => {
      if (running === reaper) running = undefined;
    });
    reaper.on("exit", (_code, signal) => {
      if (running !== reaper) return;
      running = undefined;
      // One that could not run at all is tried again at the next change, not in a loop.
      if (signal !== null) announce(() => {});
    });
    return reaper;
  };

  const announce = (done: (error?: unknown) => void): void => {
    try {
      running ??= start();
      if (!running.stdin) throw new Error("too many open files");
      running.stdin.write(`${[...groups].join(" ")}\n`, done);
    } catch (error) {
      done(error);
    }
  };

  return {
    watch: (group) =>
      Effect.callback((resume) => {
        groups.add(group);
        announce((error) => {
          const problem = "belay could not start the process that cleans up after it";
          resume(error ? new LaunchFailed({ problem }) : Effect.void);
        });
      }),
    forget: (group) =>
      Effect.callback((resume) => {
        groups.delete(group);
        const done = (): void => resume(Effect.void);
        if (groups.size > 0) return announce(done);
        const reaper = running;
        running = undefined;
        if (reaper?.pid === undefined) return done();
        reaper.once("exit", done).stdin?.end("\n");
      }),
  };
};
