import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { orNothing } from "../../../internal/OrNothing.ts";
import { describeFileError, isPresent, linkTarget } from "../../../native/files/Files.ts";
import { holdLock } from "../../../native/files/TicketLock.ts";
import type { UserFolders } from "../../../native/files/UserFolders.ts";
import { isObject } from "../../../protocol/Json.ts";
import { ConfigDocument } from "../ConfigDocument.ts";

import { readText, writeText } from "../TextFile.ts";
import { type Change, changed, editJson, editToml } from "./TextEdits.ts";

const DRAFT = /^(\.belay-backup-\d+)?\.[0-9a-f-]{36}\.tmp$/;

/** Removes temporary files left by a belay that was killed during an edit. */
const sweepDrafts = (path: string): void => {
  const name = basename(path);
  for (const other of fs.readdirSync(dirname(path)))
    if (other.startsWith(name) && DRAFT.test(other.slice(name.length)))
      fs.rmSync(join(dirname(path), other));
};

/** Locks a file by a folder beside it, which belays of other homes and users also see. */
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

/** Opens a file for editing. A missing file counts as empty. */
export const openForEdit = (path: string): Result.Result<ConfigDocument, string> =>
  isPresent(path) ? ConfigDocument.read(path) : ConfigDocument.parse(path, { text: "" });

/** Empty tables are left out, as TOML has no trace of one whose last member is gone. */
const comparable = (value: unknown): unknown =>
  JSON.parse(
    JSON.stringify(value ?? {}, (key, inner: unknown) =>
      key !== "" && isObject(inner) && Object.values(inner).every((one) => one === undefined)
        ? undefined
        : inner,
    ),
  );

/** Reads the edited text back, and fails unless it differs in exactly the way that was asked for. */
export const applyChanges = (
  document: ConfigDocument,
  changes: ReadonlyArray<Change>,
): Result.Result<ConfigDocument, string> => {
  const { text: before } = document.file;
  const text = document.isToml
    ? editToml(before, changes)
    : editJson(before, changes, document.root);
  const expected = changes.reduce(changed, document.valueAt([]));
  const edited = ConfigDocument.parse(document.path, { ...document.file, text });
  return Result.isSuccess(edited) &&
    isDeepStrictEqual(comparable(edited.success.valueAt([])), comparable(expected))
    ? edited
    : Result.fail(
        `${document.where(changes[0]?.at ?? [])}: this is written in a way that belay cannot edit safely. Edit it by hand`,
      );
};

/** Saves an edit, unless the file changed since it was read: editors and clients take no lock. */
export const save = (before: ConfigDocument, after: ConfigDocument): Result.Result<void, string> =>
  (Result.getOrUndefined(readText(before.path))?.text ?? "") === before.file.text
    ? writeText(after.path, after.file)
    : Result.fail(
        `${before.path} was changed by another program meanwhile, and is left as it is. Try again`,
      );
