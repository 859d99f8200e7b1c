import * as Result from "effect/Result";
import type * as Schema from "effect/Schema";
import { ConfigDocument } from "../ConfigDocument.ts";
import type { Path } from "../JsonSyntax.ts";
import { isOrdinaryFile, isPresent } from "../TextFile.ts";
import type { FileContext, Setting } from "./Dialect.ts";

export interface Found<A> {
  readonly value: A;
  readonly where: (...inner: Path) => string;
}

/** Reads the file, if it is there. One that was only found is never a device or a pipe. */
export const readFound = (path: string): Result.Result<ConfigDocument, string> =>
  isOrdinaryFile(path)
    ? ConfigDocument.read(path)
    : Result.fail(`${path} cannot be read: it is not an ordinary file, or permission is denied`);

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
      const side = sideFiles.get(path) ?? readFound(path);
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

const asPattern = (wildcards: string): RegExp =>
  new RegExp(`^${wildcards.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, ".*")}$`, "is");

export const matchesWildcards = (wildcards: string, text: string): boolean =>
  asPattern(wildcards).test(text);

/**
 * Clients name a tool by a prefix for its server and then its own name. For a pattern over such
 * names, gives the globs over the server's own names that match the same tools.
 */
export const globsAfter = (prefix: string, pattern: string): ReadonlyArray<string> => {
  const cuts = Array.from({ length: pattern.length }, (_none, index) => index + 1);
  const rests = cuts
    .filter((cut) => asPattern(pattern.slice(0, cut).replaceAll("?", "*")).test(prefix))
    // A star that ends the prefix can go on into the tool's name.
    .map((cut) => pattern.slice(pattern[cut - 1] === "*" ? cut - 1 : cut))
    .filter((rest) => rest !== "");
  return [...new Set(rests)].map((rest) => rest.replace(/[\\[\]{}()!]/g, "\\$&"));
};

/** The spellings that clients give a server's name within a tool's. */
export const spellingsOf = (name: string): ReadonlyArray<string> => [
  ...new Set([name, name.replace(/[^\w-]/g, "_")]),
];
