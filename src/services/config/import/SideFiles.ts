import * as Result from "effect/Result";
import type * as Schema from "effect/Schema";
import { isPresent } from "../../../native/files/Files.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import type { Path } from "../Syntax.ts";
import type { FileContext, Setting } from "./Dialect.ts";

export interface Found<A> {
  readonly path: string;
  readonly value: A;
  readonly where: (...inner: Path) => string;
}

const readPlace = <A>(
  document: ConfigDocument,
  at: Path,
  schema: Schema.Decoder<A>,
): Result.Result<A | undefined, string> => {
  if (!document.has(at)) return Result.succeed(undefined);
  const repeated = document.repeatedKey(at, 2);
  return repeated === undefined ? document.decode(schema, at) : Result.fail(repeated);
};

/** What the file itself, and each of `paths` that exists, has at any of `places`. */
export const readSettings = <A>(
  { document, consulted, sideFiles, settings }: FileContext,
  paths: ReadonlyArray<string>,
  schema: Schema.Decoder<A>,
  places: ReadonlyArray<Path> = [[]],
): Result.Result<ReadonlyArray<Found<A>>, string> =>
  Result.gen(function* () {
    const documents = [document];
    for (const path of new Set(paths)) {
      consulted.add(path);
      if (path === document.path || !isPresent(path)) continue;
      const side = sideFiles.get(path) ?? ConfigDocument.readFound(path);
      sideFiles.set(path, side);
      documents.push(yield* side);
    }
    const found: Array<Found<A>> = [];
    for (const one of documents) {
      for (const at of places) {
        const key = JSON.stringify([one.path, at]);
        const read = settings.get(key) ?? readPlace(one, at, schema);
        settings.set(key, read);
        const value = (yield* read) as A | undefined;
        if (value !== undefined)
          found.push({ path: one.path, value, where: (...inner) => one.where([...at, ...inner]) });
      }
    }
    return found;
  });

export const offIf = (isOff: boolean | undefined, where: () => string): ReadonlyArray<Setting> =>
  isOff === true ? [{ _tag: "Off", where: where() }] : [];

export const hidden = (glob: string, where: string): Setting => ({ _tag: "Hidden", glob, where });

export const defaultTimeout = (
  key: "connectTimeoutMs" | "callTimeoutMs",
  ms: number,
): ReadonlyArray<Setting> =>
  Number.isFinite(ms) && ms >= 1 ? [{ _tag: "Default", key, ms: Math.round(ms) }] : [];
