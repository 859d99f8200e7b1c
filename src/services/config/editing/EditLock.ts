import { mkdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { UserFolders } from "../../../native/UserFolders.ts";
import { describeFileError } from "../TextFile.ts";

// An edit takes milliseconds, so a lock this old was left by a process that was killed.
const STALE_MS = 10_000;

const tryToTake = (lock: string, nowMs: number): boolean => {
  mkdirSync(dirname(lock), { recursive: true, mode: 0o700 });
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    const takenMs = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? nowMs;
    if (Math.abs(nowMs - takenMs) > STALE_MS) rmSync(lock, { recursive: true, force: true });
    return false;
  }
};

/** Runs one of the user's edits at a time, so that none undoes another. */
export const withEditLock = <A>(
  folders: UserFolders,
  edit: Effect.Effect<A, string>,
): Effect.Effect<A, string> => {
  const lock = join(folders.state, "edit.lock");
  const attempt = Effect.flatMap(Clock.currentTimeMillis, (nowMs) =>
    Effect.try({
      try: () => tryToTake(lock, nowMs),
      catch: (error) => `${folders.state} cannot be written: ${describeFileError(error)}`,
    }),
  );
  return Effect.acquireUseRelease(
    Effect.repeat(attempt, { until: (isTaken) => isTaken, schedule: Schedule.spaced("25 millis") }),
    () => edit,
    () => Effect.sync(() => rmSync(lock, { recursive: true, force: true })),
  );
};
