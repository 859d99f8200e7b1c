import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import type * as Scope from "effect/Scope";
import { sha256 } from "../protocol/Digest.ts";

const HEARTBEAT = "1 second";
/** For a holder whose process id tells nothing: it was reused, or is of another machine. */
const ABANDONED_AFTER_MS = 15_000;
const RETRY_MS = { least: 10, most: 60 };

const isRunning = (pid: number): boolean => {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
};

/**
 * A lock between processes, held until the scope closes. Each contender puts a ticket in `folder`,
 * and has the lock if it then sees no other. No name is used twice, so clearing away a dead
 * holder's ticket cannot remove a live one, as it can with a single lock file.
 */
export const holdLock = Effect.fnUntraced(function* (
  folder: string,
): Effect.fn.Return<void, Cause.UnknownError, Scope.Scope> {
  const machine = sha256(hostname()).slice(0, 8);
  const own = join(folder, `${machine}.${process.pid}.${randomUUID()}`);

  const isRival = (name: string): boolean => {
    const ticket = join(folder, name);
    const touchedMs = fs.statSync(ticket, { throwIfNoEntry: false })?.mtimeMs;
    if (ticket === own || touchedMs === undefined) return false;
    const [itsMachine, pid] = name.split(".");
    const isDead = itsMachine === machine && !isRunning(Number(pid));
    if (!isDead && Math.abs(Date.now() - touchedMs) < ABANDONED_AFTER_MS) return true;
    fs.rmSync(ticket, { force: true });
    return false;
  };

  const withdraw = (): void => fs.rmSync(own, { force: true });
  const contend = Effect.try(() => {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.writeFileSync(own, "", { mode: 0o600 });
    const hasLost = fs.readdirSync(folder).some(isRival);
    if (hasLost) withdraw();
    return !hasLost;
  });

  yield* Effect.addFinalizer(() => Effect.ignore(Effect.try(withdraw)));
  while (!(yield* contend))
    yield* Effect.sleep(yield* Random.nextBetween(RETRY_MS.least, RETRY_MS.most));
  const touch = Effect.ignore(Effect.try(() => fs.utimesSync(own, new Date(), new Date())));
  yield* Effect.forkScoped(Effect.forever(Effect.delay(touch, HEARTBEAT)));
});
