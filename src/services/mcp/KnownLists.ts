import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { jsonBytes, nestsDeeperThan } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import { LIST_KINDS, type ListKind, type Listing } from "../../protocol/Mcp.ts";
import type { Host } from "../runtime/Capability.ts";
import { CatalogCache, type Lists } from "./CatalogCache.ts";
import { countLimit, type Fetched } from "./Lister.ts";

export interface KnownLists {
  /** A list that could not be fetched stays as it was last seen. */
  readonly update: (kind: ListKind, fetched: Fetched) => Effect.Effect<void>;
}

/** Publishes a server's lists: from the cache at once, then as the server gives them. */
export const make = Effect.fnUntraced(function* (
  host: Host,
  cacheKey: unknown,
): Effect.fn.Return<KnownLists> {
  const cache = yield* CatalogCache;
  const limits = yield* Limits;
  const cached = cacheKey === undefined ? {} : yield* cache.load(cacheKey);
  // The limits may have been lowered since.
  const fits =
    !nestsDeeperThan(cached, limits.jsonDepth) &&
    jsonBytes(cached) <= limits.catalogBytes &&
    LIST_KINDS.every((kind) => (cached[kind]?.length ?? 0) <= limits[countLimit(kind)]);
  // A cached list is refreshed when its server runs, and with nothing to ask for it never would.
  const offersNothing = LIST_KINDS.every((kind) => !cached[kind]?.length);
  let lists: Lists = fits && !offersNothing ? cached : {};
  host.publish(lists as Partial<Listing>);

  return {
    update: (kind, fetched) =>
      Effect.suspend(() => {
        host.reportList(kind, Result.isFailure(fetched) ? fetched.failure.reason : undefined);
        if (Result.isFailure(fetched)) return Effect.void;
        if (JSON.stringify(lists[kind]) === JSON.stringify(fetched.success)) return Effect.void;
        lists = { ...lists, [kind]: fetched.success };
        host.publish({ [kind]: fetched.success });
        return cacheKey === undefined ? Effect.void : cache.save(cacheKey, lists);
      }),
  };
});
