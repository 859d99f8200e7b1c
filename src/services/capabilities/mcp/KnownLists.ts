import * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import { inSlices } from "../../../actor/Slices.ts";
import { jsonBuffer } from "../../../protocol/json/JsonText.ts";
import { layoutOf } from "../../../protocol/json/LazyJson.ts";
import { jsonBytes, type JsonObject, nestsDeeperThan } from "../../../protocol/Json.ts";
import { Limits, type LimitValues } from "../../../protocol/Limits.ts";
import { LIST_KINDS, type Listing, type ListKind, type Tool } from "../../../protocol/Mcp.ts";
import { vetAhead } from "../../runtime/ExposedTools.ts";
import { CatalogCache, type Known } from "./CatalogCache.ts";
import type { EraMemory } from "./Handshake.ts";
import { countLimit, gather, isListItem } from "./Lister.ts";
import {
  hashOf,
  type ListObservation,
  type Part,
  PARTS,
  type Place,
  predict,
  record,
  SIGN_IN,
} from "./ListObservations.ts";

/** Where a server's lists are kept. */
export interface CacheKeys {
  /** The first of these that has a file is used, or else the last. */
  readonly definitions: ReadonlyArray<unknown>;
  readonly environment: Place;
  /** Returns a function that identifies the sign-in which a remote server is currently used with. */
  readonly signIn?: Effect.Effect<() => string | undefined>;
  /** Version 1 had a file for each folder. With inherited variables it may be another identity's. */
  readonly version1: { readonly definition: unknown; readonly isOnlyForTools: boolean };
}

export interface Expected {
  readonly lists: Partial<Listing>;
  /** Null if it has none, and undefined if that is not known. */
  readonly instructions: string | null | undefined;
  readonly hasOtherClientsTools: boolean;
}

type Facts = Pick<
  Known,
  "era" | "asksForRoots" | "hasResources" | "hasPrompts" | "hasSkills" | "slowStarts"
>;

export interface KnownLists extends EraMemory {
  readonly facts: () => Facts;
  readonly learn: (facts: Facts) => Effect.Effect<void>;
  /** Whether this list may depend on a client's roots, and so must not be shown to other clients. */
  readonly followsRoots: (kind: ListKind) => boolean;
  /** What a new process would offer this client, as far as that is known. */
  readonly expect: (client: Place) => Expected;
  /** Records a list that a process gave before any call could change it. Undefined forgets it. */
  readonly remember: (client: Place, part: Part, value: unknown) => Effect.Effect<void>;
}

/** Reads a cached value. Undefined if it is damaged, or passes a limit that has since been lowered. */
const unpack = Effect.fnUntraced(function* (part: Part, stored: unknown, limits: LimitValues) {
  if (part === "instructions")
    return stored === null || typeof stored === "string" ? stored : undefined;
  if (
    !Array.isArray(stored) ||
    nestsDeeperThan(stored, limits.jsonDepth - 1) ||
    jsonBytes(stored) > limits.catalogBytes
  )
    return undefined;
  const most = limits[countLimit(part)];
  if (layoutOf(stored) === undefined)
    return stored.length <= most && stored.every((item) => isListItem(part, item))
      ? stored
      : undefined;
  // Other agents' calls may be running in this process.
  const items: Array<JsonObject> = [];
  yield* inSlices(gather(part, stored, items, most));
  if (items.length > most) return undefined;
  if (part === "tools") yield* vetAhead(items as Array<Tool>, limits);
  return items;
});

/** What is known of a server, from the cache and from each of its processes. */
export const make = Effect.fnUntraced(function* (
  keys: CacheKeys | undefined,
): Effect.fn.Return<KnownLists> {
  const cache = yield* CatalogCache;
  const limits = yield* Limits;
  const signIn = cache.directory && keys?.signIn ? yield* keys.signIn : undefined;
  const placeOf = (client: Place): Place => {
    const id = signIn?.();
    return { ...keys?.environment, ...client, ...(id && { [SIGN_IN]: hashOf(id) }) };
  };
  let definition: unknown;
  let stored: Known | undefined;
  for (definition of keys?.definitions ?? []) {
    stored = yield* cache.load(definition);
    if (stored !== undefined) break;
  }
  const older = keys && !stored ? yield* cache.loadVersion1(keys.version1.definition) : undefined;
  let known: Known = stored ?? { era: older?.era, sightings: [], values: {} };

  /** By part and hash. Those of version 1 have no hash. */
  const unpacked = new Map<string, unknown>();
  const unpackAll = Effect.gen(function* () {
    const wanted = new Map<string, readonly [Part, string | undefined]>(
      [{ parts: {} }, ...known.sightings].flatMap(({ parts }: Pick<ListObservation, "parts">) =>
        PARTS.map((part) => [`${part} ${parts[part]}`, [part, parts[part]]] as const),
      ),
    );
    for (const name of unpacked.keys()) if (!wanted.has(name)) unpacked.delete(name);
    for (const [name, [part, hash]] of wanted) {
      if (unpacked.has(name)) continue;
      const isBarred = keys?.version1.isOnlyForTools === true && part !== "tools";
      const value =
        hash === undefined ? (isBarred ? undefined : older?.parts[part]) : known.values[hash];
      unpacked.set(name, yield* unpack(part, value, limits));
    }
  });
  yield* unpackAll;

  const valueOf = (place: Place, part: Part): unknown =>
    unpacked.get(`${part} ${predict(known.sightings, place, part)?.hash}`);

  // Other belays write the same file, so the change is made to what it holds now.
  const change = Effect.fnUntraced(function* (edit: (before: Known) => Known) {
    const latest = (keys && (yield* cache.load(definition))) ?? known;
    const edited = edit({ ...latest, values: { ...latest.values, ...known.values } });
    const hashes = edited.sightings.flatMap(({ parts }) => Object.values(parts));
    const values = Object.fromEntries(hashes.map((hash) => [hash, edited.values[hash]]));
    known = { ...edited, values };
    if (keys !== undefined) yield* cache.save(definition, known);
    yield* unpackAll;
  }, Semaphore.makeUnsafe(1).withPermits(1));

  const learn: KnownLists["learn"] = (facts) =>
    Effect.suspend(() =>
      Object.entries(facts).every(([name, value]) => known[name as keyof Facts] === value)
        ? Effect.void
        : change((before) => ({ ...before, ...facts })),
    );

  return {
    facts: () => known,
    learn,
    followsRoots: (kind) =>
      known.asksForRoots === true &&
      kind !== "tools" &&
      (kind === "prompts" ? known.hasPrompts : known.hasResources) === true,
    era: () => known.era,
    rememberEra: (era) => learn({ era }),
    expect: (client) => {
      const place = placeOf(client);
      const parts = PARTS.map((part) => [part, valueOf(place, part)] as const);
      const { instructions, ...lists } = Object.fromEntries(
        parts.filter(([, value]) => value !== undefined),
      ) as Partial<Listing> & Pick<Expected, "instructions">;
      // A cached list is refreshed when its server runs, and with nothing to ask for it never would.
      const offersNothing = LIST_KINDS.every((kind) => !lists[kind]?.length);
      const hasOtherClientsTools =
        predict(known.sightings, place, "tools")?.isOfOtherClient === true;
      return { instructions, hasOtherClientsTools, lists: offersNothing ? {} : lists };
    },
    remember: (client, part, value) =>
      Effect.suspend(() => {
        const place = placeOf(client);
        const hash = value === undefined ? undefined : hashOf(jsonBuffer(value));
        const isKnown = record(known.sightings, place, part, hash) === known.sightings;
        const name = `${part} ${hash}`;
        if (isKnown && (hash === undefined || unpacked.get(name) !== undefined)) return Effect.void;
        return change((before) => {
          if (hash !== undefined) unpacked.set(name, value);
          return {
            ...before,
            sightings: record(before.sightings, place, part, hash),
            values: hash === undefined ? before.values : { ...before.values, [hash]: value },
          };
        });
      }),
  };
});
