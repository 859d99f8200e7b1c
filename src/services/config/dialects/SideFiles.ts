import * as Result from "effect/Result";
import type * as Schema from "effect/Schema";
import { ConfigDocument } from "../ConfigDocument.ts";
import type { Path } from "../Syntax.ts";
import { isPresent } from "../TextFile.ts";
import type { FileContext, Setting } from "./Dialect.ts";

export interface Found<A> {
  readonly value: A;
  readonly where: (...inner: Path) => string;
}

/** What the file itself, and each of `paths` that exists, has at any of `places`. */
export const readSettings = <A>(
  { document, consulted, sideFiles }: FileContext,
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
        if (one.valueAt(at) === undefined) continue;
        const repeated = one.repeatedKey(at, 2);
        if (repeated !== undefined) return yield* Result.fail(repeated);
        found.push({
          value: yield* one.decode(schema, at),
          where: (...inner) => one.where([...at, ...inner]),
        });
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
