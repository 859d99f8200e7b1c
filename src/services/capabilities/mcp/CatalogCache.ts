import * as fs from "node:fs";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { inSlices } from "../../../actor/Slices.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { describeCause } from "../../../internal/Format.ts";
import { orNothing } from "../../../internal/OrNothing.ts";
import { replaceFile } from "../../../native/files/AtomicFile.ts";
import { fileStats, makePrivateFolder, namesIn } from "../../../native/files/Files.ts";
import { JsonReader } from "../../../protocol/json/JsonReader.ts";
import { jsonBuffer } from "../../../protocol/json/JsonText.ts";
import type { Era } from "../../../protocol/Mcp.ts";
import type { Part } from "./ListObservations.ts";

const FORMAT_VERSION = 2;
const MAX_FILES = 512;
/** A file up to this size is parsed at once. A larger one is parsed in slices. */
const AT_ONCE_BYTES = 256 * 1024;
const OWN_FILE = /^[0-9a-f]{32}\.json(\..+\.tmp)?$/;

/** What the cache holds about one server. */
export type Known = Omit<typeof Version2.Type, "version">;

/** What a file of version 1 holds: the server as it was last seen in one folder. */
export interface KnownInFolder {
  readonly era?: Era | undefined;
  readonly parts: Readonly<Partial<Record<Part, unknown>>>;
}

const era = Schema.optional(Schema.Literals(["modern", "legacy"]));
const Hashes = Schema.Record(Schema.String, Schema.String);

const Version2 = Schema.Struct({
  version: Schema.Literal(FORMAT_VERSION),
  era,
  asksForRoots: Schema.optional(Schema.Boolean),
  hasResources: Schema.optional(Schema.Boolean),
  hasPrompts: Schema.optional(Schema.Boolean),
  hasSkills: Schema.optional(Schema.Boolean),
  /** How many of its latest starts took longer than a handshake waits. */
  slowStarts: Schema.optional(Schema.Int),
  sightings: Schema.Array(Schema.Struct({ place: Hashes, parts: Hashes })),
  /** The lists and instructions that the observations name, by hash. */
  values: Schema.Record(Schema.String, Schema.Unknown),
});

const Version1 = Schema.Struct({
  version: Schema.Literal(1),
  era,
  lists: Schema.Record(Schema.String, Schema.Unknown),
  instructions: Schema.optional(Schema.String),
});

/** A file that is missing, damaged or of another version gives undefined. */
interface Store {
  /** Undefined if nothing is kept. */
  readonly directory: string | undefined;
  readonly load: (definition: unknown) => Effect.Effect<Known | undefined>;
  readonly loadVersion1: (definition: unknown) => Effect.Effect<KnownInFolder | undefined>;
  readonly save: (definition: unknown, known: Known) => Effect.Effect<void>;
}

function* feed(reader: JsonReader, bytes: Buffer): Generator<void> {
  for (let start = 0; start < bytes.length; start += AT_ONCE_BYTES) {
    if (start > 0) yield;
    reader.push(bytes.subarray(start, start + AT_ONCE_BYTES));
  }
}

// Written synchronously, so that a command that ends right after listing has still kept the list.
const onDisk = (directory: string): Store => {
  // The definition holds secrets, so only its hash is stored.
  const pathOf = (definition: unknown): string =>
    join(directory, `${sha256(JSON.stringify(definition)).slice(0, 32)}.json`);
  let hasWarned = false;

  const read = <A>(definition: unknown, schema: Schema.Decoder<A>): Effect.Effect<A | undefined> =>
    Effect.suspend(() => {
      const bytes = orNothing(() => fs.readFileSync(pathOf(definition)));
      if (bytes === undefined) return Effect.undefined;
      const reader = new JsonReader(AT_ONCE_BYTES);
      return Effect.map(inSlices(feed(reader, bytes)), () =>
        Option.getOrUndefined(Schema.decodeUnknownOption(schema)(reader.end())),
      );
    });

  const write = (path: string, known: Known): void => {
    makePrivateFolder(directory);
    const isNew = !fs.existsSync(path);
    replaceFile(path, jsonBuffer({ ...known, version: FORMAT_VERSION }), { flush: false });
    if (isNew) prune();
  };

  const prune = (): void => {
    const paths = namesIn(directory)
      .filter((name) => OWN_FILE.test(name))
      .map((name) => join(directory, name));
    if (paths.length <= MAX_FILES) return;
    const newestFirst = paths
      .map((path) => ({ path, writtenMs: fileStats(path)?.mtimeMs ?? 0 }))
      .toSorted((one, other) => other.writtenMs - one.writtenMs);
    for (const { path } of newestFirst.slice(MAX_FILES)) fs.rmSync(path, { force: true });
  };

  return {
    directory,
    load: (definition) => read(definition, Version2),
    loadVersion1: (definition) =>
      Effect.map(
        read(definition, Version1),
        (file) =>
          file && {
            era: file.era,
            parts: { ...file.lists, instructions: file.instructions ?? null },
          },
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

/**
 * Where servers' lists are kept between runs. By default they are not kept.
 *
 * @example
 * Layer.provide(tools, CatalogCache.layer(".cache/tools"));
 */
export class CatalogCache extends Context.Reference<Store>("belay/CatalogCache", {
  defaultValue: () => ({
    directory: undefined,
    load: () => Effect.undefined,
    loadVersion1: () => Effect.undefined,
    save: () => Effect.void,
  }),
}) {
  static layer(directory: string): Layer.Layer<never> {
    return Layer.sync(CatalogCache, () => onDisk(directory));
  }
}
