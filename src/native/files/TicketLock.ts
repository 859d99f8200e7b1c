import * as fs from "node:fs";
import { join } from "node:path";
import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import type * as Scope from "effect/Scope";
import { ownedName, ownerOf } from "../process/Owner.ts";
import { errorCode, fileStats, makePrivateFolder } from "./Files.ts";

const HEARTBEAT = "1 second";
/** How long to wait for a holder that is not known to be dead, such as a suspended one or one on another machine. */
const ABANDONED_AFTER_MS = 15_000;
const TICKET = /^[0-9a-f]{8}\.\d+\./;
const RETRY_MS = { least: 10, most: 60 };

interface LockOptions {
  /** Never take the lock from a live holder, however long it is silent. The caller bounds the wait. */
  readonly waitsForSilent?: boolean;
}

/**
 * A lock between processes, held until the scope closes. Each contender puts a ticket in `folder`,
 * and has the lock if it then sees no other. No name is used twice, so clearing away a dead
 * holder's ticket cannot remove a live one, as it can with a single lock file.
 */
export const holdLock = Effect.fnUntraced(function* (
  folder: string,
  { waitsForSilent = false }: LockOptions = {},
): Effect.fn.Return<void, Cause.UnknownError, Scope.Scope> {
  const own = join(folder, ownedName());

  const isRival = (name: string): boolean => {
    const ticket = join(folder, name);
    const touchedMs = fileStats(ticket)?.mtimeMs;
    // A file manager may leave a file of its own here, which would hold the lock for ever.
    if (ticket === own || !TICKET.test(name) || touchedMs === undefined) return false;
    const isAbandoned = !waitsForSilent && Math.abs(Date.now() - touchedMs) >= ABANDONED_AFTER_MS;
    if (!isAbandoned && ownerOf(name) !== "dead") return true;
    fs.rmSync(ticket, { force: true });
    return false;
  };

  const withdraw = (): void => fs.rmSync(own, { force: true });
  const contend = Effect.try(() => {
    makePrivateFolder(folder);
    fs.writeFileSync(own, "", { mode: 0o600 });
    const hasLost = fs.readdirSync(folder).some(isRival);
    if (hasLost) withdraw();
    return !hasLost;
  }).pipe(
    // A holder that leaves nothing behind has just removed the folder.
    Effect.retry({ times: 8, while: ({ cause }) => errorCode(cause) === "ENOENT" }),
  );

  yield* Effect.addFinalizer(() => Effect.ignore(Effect.try(withdraw)));
  while (!(yield* contend))
    yield* Effect.sleep(yield* Random.nextBetween(RETRY_MS.least, RETRY_MS.most));
  const touch = Effect.ignore(Effect.try(() => fs.utimesSync(own, new Date(), new Date())));
  yield* Effect.forkScoped(Effect.forever(Effect.delay(touch, HEARTBEAT)));
});
