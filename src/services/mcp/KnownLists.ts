import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { jsonBytes, nestsDeeperThan } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { LIST_KINDS, type ListKind, type Listing } from "../../protocol/Mcp.ts";
import type { Host } from "../runtime/Capability.ts";
import { CatalogCache, type Known } from "./CatalogCache.ts";
import type { EraMemory } from "./Handshake.ts";
import { countLimit, type Fetched } from "./Lister.ts";

export interface KnownLists extends EraMemory {
  readonly instruct: (instructions: string | undefined) => Effect.Effect<void>;
  /** A list that could not be fetched stays as it was last seen. */
  readonly update: (kind: ListKind, fetched: Fetched) => Effect.Effect<void>;
}

/** Publishes a server's lists and instructions: from the cache at once, then as the server gives them. */
export const make = Effect.fnUntraced(function* (
  host: Host,
  cacheKey: unknown,
): Effect.fn.Return<KnownLists> {
  const cache = yield* CatalogCache;
  const limits = yield* Limits;
  let known: Known = cacheKey === undefined ? { lists: {} } : yield* cache.load(cacheKey);
  const cached = known.lists;
  // The limits may have been lowered since.
  const fits =
    !nestsDeeperThan(cached, limits.jsonDepth) &&
    jsonBytes(cached) <= limits.catalogBytes &&
    LIST_KINDS.every((kind) => (cached[kind]?.length ?? 0) <= limits[countLimit(kind)]);
  // A cached list is refreshed when its server runs, and with nothing to ask for it never would.
  const offersNothing = LIST_KINDS.every((kind) => !cached[kind]?.length);
  if (!fits || offersNothing) known = { ...known, lists: {} };
  host.instruct(known.instructions);
  host.publish(known.lists as Partial<Listing>);

  const keep = <Key extends keyof Known>(key: Key, value: Known[Key]): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (known[key] === value) return Effect.void;
      known = { ...known, [key]: value };
      return cacheKey === undefined ? Effect.void : cache.save(cacheKey, known);
    });

  return {
    era: () => known.era,
    rememberEra: (era) => keep("era", era),
    instruct: (instructions) =>
      Effect.andThen(
        Effect.sync(() => host.instruct(instructions)),
        keep("instructions", instructions),
      ),
    update: (kind, fetched) =>
      Effect.suspend(() => {
        host.reportList(kind, Result.isFailure(fetched) ? fetched.failure.reason : undefined);
        if (Result.isFailure(fetched)) return Effect.void;
        if (JSON.stringify(known.lists[kind]) === JSON.stringify(fetched.success))
          return Effect.void;
        host.publish({ [kind]: fetched.success });
        return keep("lists", { ...known.lists, [kind]: fetched.success });
      }),
  };
});
