import * as fs from "node:fs";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { replaceFile } from "../../native/ReplaceFile.ts";
import { sha256 } from "../../protocol/Digest.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { LIST_KINDS, type Era, type ListKind } from "../../protocol/Mcp.ts";
import { describeCause } from "../../protocol/Wording.ts";
import { isListItem } from "./Lister.ts";

const FORMAT_VERSION = 1;
const MAX_FILES = 512;
const OWN_FILE = /^[0-9a-f]{32}\.json(\..+\.tmp)?$/;

export type Lists = Partial<Record<ListKind, ReadonlyArray<JsonObject>>>;

/** What a server said when it last ran. */
export interface Known {
  readonly lists: Lists;
  readonly era?: Era | undefined;
  readonly instructions?: string | undefined;
}

const NEVER_SEEN: Known = { lists: {} };

const decodeFile = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({
      version: Schema.Literal(FORMAT_VERSION),
      lists: Schema.Record(Schema.String, Schema.Array(Schema.Unknown)),
      era: Schema.optional(Schema.Literals(["modern", "legacy"])),
      instructions: Schema.optional(Schema.String),
    }),
  ),
);

interface Store {
  /** A file that is missing, damaged or of another version counts as never seen. */
  readonly load: (definition: unknown) => Effect.Effect<Known>;
  readonly save: (definition: unknown, known: Known) => Effect.Effect<void>;
}

// Synchronous, so that a command that ends right after listing has still kept the list.
const onDisk = (directory: string): Store => {
  // The definition holds secrets, so only its hash is stored.
  const pathOf = (definition: unknown): string =>
    join(directory, `${sha256(JSON.stringify(definition)).slice(0, 32)}.json`);
  let hasWarned = false;

  const read = (path: string): Known => {
    const stored = Option.getOrUndefined(decodeFile(fs.readFileSync(path, "utf8")));
    if (stored === undefined) return NEVER_SEEN;
    const { lists, era, instructions } = stored;
    const sound = LIST_KINDS.filter((kind) => lists[kind]?.every((item) => isListItem(kind, item)));
    return {
      era,
      instructions,
      lists: Object.fromEntries(sound.map((kind) => [kind, lists[kind]])),
    };
  };

  const write = (path: string, known: Known): void => {
    fs.mkdirSync(directory, { recursive: true, mode: 0o700 });
    const isNew = !fs.existsSync(path);
    replaceFile(path, JSON.stringify({ version: FORMAT_VERSION, ...known }), { flush: false });
    if (isNew) prune();
  };

  const prune = (): void => {
    const paths = fs
      .readdirSync(directory)
      .filter((name) => OWN_FILE.test(name))
      .map((name) => join(directory, name));
    if (paths.length <= MAX_FILES) return;
    const newestFirst = paths
      .map((path) => ({
        path,
        writtenMs: fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0,
      }))
      .toSorted((one, other) => other.writtenMs - one.writtenMs);
    for (const { path } of newestFirst.slice(MAX_FILES)) fs.rmSync(path, { force: true });
  };

  return {
    load: (definition) =>
      Effect.orElseSucceed(
        Effect.try(() => read(pathOf(definition))),
        () => NEVER_SEEN,
      ),
    save: (definition, known) =>
      Effect.catch(
        Effect.try(() => write(pathOf(definition), known)),
        ({ cause }) => {
          if (hasWarned) return Effect.void;
          hasWarned = true;
          return Effect.logWarning(
            `Lists cannot be cached in ${directory} (${describeCause(cause)}), so servers will be started to be listed.`,
          );
        },
      ),
  };
};

/** Where servers' lists are kept between runs. By default they are not kept. */
export class CatalogCache extends Context.Reference<Store>("belay/CatalogCache", {
  defaultValue: () => ({ load: () => Effect.succeed(NEVER_SEEN), save: () => Effect.void }),
}) {
  static layer(directory: string): Layer.Layer<never> {
    return Layer.sync(CatalogCache, () => onDisk(directory));
  }
}
