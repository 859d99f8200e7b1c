import { isDeepStrictEqual } from "node:util";
import * as Result from "effect/Result";
import { isPresent } from "../../../native/files/Files.ts";
import { isObject } from "../../../protocol/Json.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import type { Path } from "../Syntax.ts";
import { readText, writeText } from "../TextFile.ts";
import { removeJson, setJson } from "./JsonEdits.ts";
import { removeToml, setToml } from "./TomlEdits.ts";

export interface Change {
  readonly at: Path;
  /** Undefined removes what is there. */
  readonly value: unknown;
}

/** A file that is not there yet is an empty one. */
export const openForEdit = (path: string): Result.Result<ConfigDocument, string> =>
  isPresent(path) ? ConfigDocument.read(path) : ConfigDocument.parse(path, { text: "" });

const changed = (value: unknown, [key, ...rest]: Path, leaf: unknown): unknown => {
  if (key === undefined) return leaf;
  const object = isObject(value) ? value : {};
  return { ...object, [key]: changed(object[key], rest, leaf) };
};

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
  const [set, remove] = document.isToml ? [setToml, removeToml] : [setJson, removeJson];
  const text = changes.reduce(
    (sofar, { at, value }) =>
      value === undefined ? remove(sofar, at.map(String)) : set(sofar, at.map(String), value),
    document.file.text,
  );
  const expected = changes.reduce(
    (sofar, { at, value }) => changed(sofar, at, value),
    document.valueAt([]),
  );
  const edited = ConfigDocument.parse(document.path, { ...document.file, text });
  return Result.isSuccess(edited) &&
    isDeepStrictEqual(comparable(edited.success.valueAt([])), comparable(expected))
    ? edited
    : Result.fail(
        `${document.where(changes[0]?.at ?? [])}: this is written in a way that belay cannot edit safely. Edit it by hand`,
      );
};

/** Editors and clients take no lock, so a file that changed since it was read is left alone. */
export const save = (before: ConfigDocument, after: ConfigDocument): Result.Result<void, string> =>
  (Result.getOrUndefined(readText(before.path))?.text ?? "") === before.file.text
    ? writeText(after.path, after.file)
    : Result.fail(
        `${before.path} was changed by another program meanwhile, and is left as it is. Try again`,
      );
