import { join } from "node:path";
import * as Effect from "effect/Effect";
import { holdLock } from "../../../native/TicketLock.ts";
import type { UserFolders } from "../../../native/UserFolders.ts";
import { describeFileError } from "../TextFile.ts";

/** Runs one of the user's edits at a time, so that none undoes another. */
export const withEditLock = <A>(
  folders: UserFolders,
  edit: Effect.Effect<A, string>,
): Effect.Effect<A, string> =>
  holdLock(join(folders.state, "edit.lock")).pipe(
    Effect.mapError(
      ({ cause }) => `${folders.state} cannot be written: ${describeFileError(cause)}`,
    ),
    Effect.andThen(edit),
    Effect.scoped,
  );
