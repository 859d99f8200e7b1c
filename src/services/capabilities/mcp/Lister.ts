import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { inSlices } from "../../../actor/Slices.ts";
import { Timing } from "../../../actor/Timing.ts";
import type { Secrets } from "../../../native/process/Tail.ts";
import { leadingEntries, readWhole } from "../../../protocol/json/LazyJson.ts";
import { isObject, jsonBytes, type JsonObject } from "../../../protocol/Json.ts";
import { type LimitName, Limits } from "../../../protocol/Limits.ts";
import {
  changeNotification,
  type Era,
  LIST_KINDS,
  type ListKind,
  LISTS,
  type Tool,
} from "../../../protocol/Mcp.ts";
import { ErrorCode } from "../../../protocol/Transport.ts";
import type { Peer } from "../../rpc/Peer.ts";
import { vetAhead } from "../../runtime/ExposedTools.ts";
import { describeFailure, describeSilence } from "./Failures.ts";
import type { ProtocolAdapter } from "./ProtocolAdapter.ts";

export class ListFailed extends Data.TaggedError("ListFailed")<{ readonly reason: string }> {}

export type Fetched = Result.Result<ReadonlyArray<JsonObject>, ListFailed>;

export interface Lister {
  /** Ends when this connection has given the list, with every change announced so far. One that failed is asked for again. */
  readonly listed: (kind: ListKind, afresh?: boolean) => Effect.Effect<void, ListFailed>;
  readonly onNotification: (method: string) => void;
  /** Fetches the lists again, for when changes may have gone unannounced. */
  readonly refresh: () => void;
}

export const countLimit = (kind: ListKind): LimitName =>
  kind === "tools" ? "toolsPerServer" : "resourcesPerServer";

export const isListItem = (kind: ListKind, item: unknown): item is JsonObject =>
  isObject(item) && typeof item[LISTS[kind].key] === "string";

/** A large page is still bytes, and is parsed an item at a time. It leaves out the `earlier` keys, and stops at one too many. */
export function* gather(
  kind: ListKind,
  page: ReadonlyArray<unknown>,
  items: Array<JsonObject>,
  most: number,
  earlier: ReadonlySet<unknown> = new Set(),
): Generator<void> {
  for (const [, entry] of leadingEntries(page, Infinity)) {
    const item = isObject(entry) ? readWhole(entry) : entry;
    if (isListItem(kind, item) && !earlier.has(item[LISTS[kind].key]) && items.push(item) > most)
      return;
    yield;
  }
}

/** Keeps a server's lists current. Each is fetched on its own, so that one cannot hold up another. */
export const make = Effect.fnUntraced(function* (options: {
  readonly peer: Peer;
  readonly ask: ProtocolAdapter["ask"];
  readonly features: JsonObject;
  readonly era: Era;
  readonly timeout: Duration.Duration;
  /** `isAskedFor` is true if the list was known and the server had announced no change. */
  readonly onFetched: (
    kind: ListKind,
    fetched: Fetched,
    isAskedFor: boolean,
  ) => Effect.Effect<void>;
  readonly secrets: Secrets;
  readonly onSilence: Effect.Effect<void>;
}): Effect.fn.Return<Lister, never, Scope.Scope> {
  const { peer, features, timeout } = options;
  const timing = yield* Timing;
  const limits = yield* Limits;
  const bytesByKind = new Map<ListKind, number>();

  // Some servers announce no features at all, and have tools.
  const hasList = (kind: ListKind): boolean =>
    Boolean(features[LISTS[kind].feature]) ||
    (kind === "tools" && Object.keys(features).length === 0);

  const fetchPages = Effect.fnUntraced(function* (kind: ListKind) {
    const { method } = LISTS[kind];
    const passes = (limit: LimitName): ListFailed =>
      new ListFailed({
        reason: `its answer to ${method} passes the limit "${limit}" (${limits[limit]})`,
      });
    const items: Array<JsonObject> = [];
    if (!hasList(kind)) return items;

    const cursors = new Set<unknown>();
    const keys = new Set<unknown>();
    let bytes = 0;
    let cursor: unknown;
    while (true) {
      const page: JsonObject = yield* options
        .ask(method, cursor === undefined ? {} : { cursor }, {
          sizeLimit: "catalogBytes",
          cancelReason: () => "belay no longer needs the list",
        })
        .pipe(
          Effect.catch((error) =>
            // A server that refuses its own empty cursor meant the end by it.
            error._tag === "RpcError" && (error.code === ErrorCode.methodNotFound || cursor === "")
              ? Effect.succeed({ [kind]: [] })
              : new ListFailed({ reason: describeFailure(method, error, limits, options.secrets) }),
          ),
        );
      const found = page[kind] ?? [];
      if (!Array.isArray(found))
        return yield* new ListFailed({ reason: `its answer to ${method} is malformed` });
      const most = limits[countLimit(kind)];
      const before = items.length;
      yield* inSlices(gather(kind, found, items, most, keys));
      for (const item of items.slice(before)) keys.add(item[LISTS[kind].key]);
      if (items.length > most) return yield* passes(countLimit(kind));
      // A server that ignores the cursor gives the same page for ever.
      const isNothingNew = items.length === before && cursor !== undefined;
      if (isNothingNew && (found.length > 0 || cursors.has(page.nextCursor))) break;
      bytes += jsonBytes(page);
      const others = [...bytesByKind].filter(([other]) => other !== kind);
      const otherBytes = others.reduce((sum, [, size]) => sum + size, 0);
      if (bytes + otherBytes > limits.catalogBytes) return yield* passes("catalogBytes");

      cursor = page.nextCursor;
      // Before revision 2026-07-28, an empty cursor ends a list.
      if (typeof cursor !== "string" || (cursor === "" && options.era === "legacy")) break;
      cursors.add(cursor);
    }
    bytesByKind.set(kind, bytes);
    if (kind === "tools") yield* vetAhead(items as Array<Tool>, limits);
    return items;
  });

  const follow = Effect.fnUntraced(function* (kind: ListKind) {
    const isStale = Latch.makeUnsafe(true);
    const isAwaited = Latch.makeUnsafe(false);
    let next = Deferred.makeUnsafe<void, ListFailed>();
    let last: Result.Result<unknown, ListFailed> | undefined;
    let isFetching = false;
    let isAnnounced = true;
    const silence = (): Effect.Effect<never, ListFailed> =>
      Effect.andThen(
        options.onSilence,
        new ListFailed({ reason: describeSilence(LISTS[kind].method, timeout) }),
      );

    // However many changes are announced during a fetch, one more fetch follows.
    const refetch = Effect.gen(function* () {
      yield* isStale.await;
      isStale.closeUnsafe();
      isAwaited.closeUnsafe();
      isFetching = true;
      const isAskedFor = !isAnnounced && last?._tag === "Success";
      isAnnounced = false;
      const fetched = yield* Effect.result(
        Effect.timeoutOrElse(fetchPages(kind), { duration: timeout, orElse: silence }),
      );
      yield* options.onFetched(kind, fetched, isAskedFor);
      last = Result.map(fetched, () => {});
      isFetching = false;
      const waiting = next;
      next = Deferred.makeUnsafe();
      yield* Deferred.complete(waiting, Effect.asVoid(Effect.fromResult(fetched)));
      yield* Effect.timeoutOption(isAwaited.await, timing.relist);
    });
    yield* Effect.forkScoped(Effect.forever(refetch), { startImmediately: true });

    const lost = Effect.flatMap(peer.closed, ({ reason }) => new ListFailed({ reason }));
    const nextFetch = Effect.suspend(() => Deferred.await(next));
    const listed = (afresh: boolean): Effect.Effect<void, ListFailed> =>
      Effect.suspend(() => {
        if (last?._tag === "Failure" || afresh) isStale.openUnsafe();
        if (isStale.isOpen()) isAwaited.openUnsafe();
        if (!isFetching && !isStale.isOpen() && last !== undefined)
          return Effect.asVoid(Effect.fromResult(last));
        // A fetch that is under way may have been answered before the change.
        const fetch = Deferred.await(next);
        const needsAnother = isFetching && isStale.isOpen();
        return Effect.raceFirst(needsAnother ? Effect.andThen(fetch, nextFetch) : fetch, lost);
      });
    return { listed, onChange: (): void => void ((isAnnounced = true), isStale.openUnsafe()) };
  });

  const lists = new Map<ListKind, Effect.Success<ReturnType<typeof follow>>>();
  for (const kind of LIST_KINDS) lists.set(kind, yield* follow(kind));

  return {
    listed: (kind, afresh = false) => lists.get(kind)?.listed(afresh) ?? Effect.void,
    refresh: () => lists.forEach(({ onChange }) => onChange()),
    onNotification: (method) => {
      for (const [kind, { onChange }] of lists) if (method === changeNotification(kind)) onChange();
    },
  };
});
