import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { orNothing } from "../../../internal/OrNothing.ts";
import { describeFileError, isPresent, linkTarget } from "../../../native/files/Files.ts";
import { holdLock } from "../../../native/files/TicketLock.ts";
import type { UserFolders } from "../../../native/files/UserFolders.ts";

const DRAFT = /^(\.belay-backup-\d+)?\.[0-9a-f-]{36}\.tmp$/;

/** What a belay that was killed in the middle of an edit has left of it. */
const sweepDrafts = (path: string): void => {
  const name = basename(path);
  for (const other of fs.readdirSync(dirname(path)))
    if (other.startsWith(name) && DRAFT.test(other.slice(name.length)))
      fs.rmSync(join(dirname(path), other));
};

/** Beside the file, where a belay with another home or of another user looks too. */
const lockFile = Effect.fnUntraced(function* (
  path: string,
): Effect.fn.Return<void, string, Scope.Scope> {
  const folder = `${path}.belay-lock`;
  yield* Effect.addFinalizer(() => Effect.sync(() => orNothing(() => fs.rmdirSync(folder))));
  yield* holdLock(folder).pipe(
    Effect.andThen(Effect.sync(() => orNothing(() => sweepDrafts(path)))),
    // Where no lock can be made, no edit can be saved either, and that says why.
    Effect.catch(() =>
      isPresent(folder)
        ? Effect.fail(`Another user's belay is editing ${path}. If none is, remove ${folder}`)
        : Effect.void,
    ),
  );
});

/** Runs one edit of these files at a time, so that none undoes another. */
export const withEditLock = <A>(
  folders: UserFolders,
  paths: ReadonlyArray<string>,
  edit: Effect.Effect<A, string>,
): Effect.Effect<A, string> =>
  holdLock(join(folders.state, "edit.lock")).pipe(
    Effect.mapError(
      ({ cause }) => `${folders.state} cannot be written: ${describeFileError(cause)}`,
    ),
    // In one order, so that no two wait for each other.
    Effect.andThen(Effect.forEach([...new Set(paths.map(linkTarget))].toSorted(), lockFile)),
    Effect.andThen(edit),
    Effect.scoped,
  );
