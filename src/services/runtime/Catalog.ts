import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import { freeAll } from "../../actor/Finalizers.ts";
import { Timing } from "../../actor/Timing.ts";
import { addUntilClosed, keepNewest } from "../../internal/Collections.ts";
import { nearest } from "../../internal/Format.ts";
import { hasTooManyAlternatives, TOO_MANY_ALTERNATIVES } from "../../internal/Globs.ts";
import type { Processes } from "../../native/process/Processes.ts";
import {
  type CallError,
  type FreeFailure,
  Interrupted,
  InvalidDefinition,
  NotFound,
  RuntimeClosed,
} from "../../protocol/Errors.ts";
import { Limits } from "../../protocol/Limits.ts";
import { LIST_KINDS, type ListKind } from "../../protocol/Mcp.ts";
import type {
  Capability,
  Freshness,
  Provider,
  SessionContext,
  Status,
  Topic,
} from "./Capability.ts";
import { CatalogEntry } from "./CatalogEntry.ts";
import { ProcessPool } from "./ManagedProcess.ts";
import { type Snapshot, takeSnapshot } from "./Snapshot.ts";

export interface Member {
  readonly entry: CatalogEntry;
  readonly provider: Provider;
}

/** `concerns` tells whether a session's own list has changed. Without it, everybody's may have. */
export type ListListener = (kind: ListKind, concerns?: (sessionId: string) => boolean) => void;

/** The open capabilities and their lists. Methods take the asking session, which may have lists of its own. */
export interface Catalog {
  readonly members: ReadonlyArray<Member>;
  readonly member: (name: string) => Effect.Effect<Member, NotFound>;
  readonly entries: (sessionId: string | undefined) => ReadonlyArray<CatalogEntry>;
  readonly snapshot: <Kind extends ListKind>(
    kind: Kind,
    sessionId: string | undefined,
  ) => Snapshot<Kind>;
  readonly discover: (
    member: Member,
    kind: ListKind,
    freshness: Freshness,
    session: SessionContext | undefined,
  ) => Effect.Effect<void, CallError>;
  /** Ends when these have published the best that they know, or have failed to. */
  readonly update: (
    members: ReadonlyArray<Member>,
    topic: Topic,
    session: SessionContext | undefined,
  ) => Effect.Effect<void>;
  /** Starts capabilities that have never been listed, and waits for them once, for a limited time. */
  readonly awaitNewcomers: (
    kind: ListKind,
    session: SessionContext | undefined,
  ) => Effect.Effect<void>;
  readonly watch: (listener: ListListener) => Effect.Effect<void, never, Scope.Scope>;
  readonly close: Effect.Effect<ReadonlyArray<FreeFailure>>;
}

interface Search {
  readonly patience: Fiber.Fiber<unknown>;
  isOver: boolean;
}

/** How many sessions' merged lists are cached. */
const KEPT_SNAPSHOTS = 256;

/** Opens the capabilities, and keeps what they offer. */
export const make = Effect.fnUntraced(function* <R>(
  capabilities: ReadonlyArray<Capability<R>>,
  onStatus: (capability: string, status: Status) => void,
  closePatience: Effect.Effect<void>,
): Effect.fn.Return<Catalog, InvalidDefinition, Processes | ProcessPool | R> {
  const timing = yield* Timing;
  const limits = yield* Limits;
  const members = new Map<string, Member & { readonly scope: Scope.Closeable }>();
  const scopes = new Map<string, Scope.Closeable>();
  const snapshots = new Map(
    LIST_KINDS.map((kind) => [kind, new Map<string | undefined, Snapshot<ListKind>>()]),
  );
  const listeners = new Set<ListListener>();
  const searches = new WeakMap<CatalogEntry, Map<ListKind, Search>>();
  const closing = Latch.makeUnsafe(false);

  const onLists = (
    entry: CatalogEntry,
    kinds: ReadonlyArray<ListKind>,
    isQuiet: boolean,
    sessionId?: string,
  ): void => {
    const concerns = (other: string): boolean =>
      sessionId === undefined ? entry.seenBy(other) === entry : other === sessionId;
    for (const kind of kinds) {
      if (sessionId === undefined) snapshots.get(kind)?.clear();
      else snapshots.get(kind)?.delete(sessionId);
    }
    // They run in a server's lister, which one that throws must not stop.
    for (const kind of isQuiet ? [] : kinds)
      for (const listener of listeners) Result.try(() => listener(kind, concerns));
  };

  const close = yield* Effect.cached(
    Effect.suspend(() => {
      closing.openUnsafe();
      const all = Array.from(scopes, ([name, scope]) => ({
        name: `"${name}"`,
        free: Scope.close(scope, Exit.void),
      }));
      return freeAll(all, closePatience);
    }),
  );

  const open = Effect.fnUntraced(function* (capability: Capability<R>) {
    const { name, includeTools = [], excludeTools = [] } = capability;
    const reason =
      (name === "" && "its name is empty") ||
      ([...includeTools, ...excludeTools].some(hasTooManyAlternatives) &&
        `a glob ${TOO_MANY_ALTERNATIVES}`) ||
      (members.has(name) && "another capability has the same name") ||
      (members.size >= limits.servers && `it passes the limit "servers" (${limits.servers})`);
    if (reason !== false) return yield* new InvalidDefinition({ capability: name, reason });
    const entry: CatalogEntry = new CatalogEntry(capability, limits, {
      onLists: (...change) => onLists(entry, ...change),
      onStatus: (status) => onStatus(name, status),
    });
    const scope = Scope.makeUnsafe();
    scopes.set(name, scope);
    const provider = yield* Scope.provide(capability.open(entry), scope);
    members.set(name, { entry, scope, provider });
  });
  const offered = capabilities.filter(({ isEmpty }) => isEmpty !== true);
  yield* Effect.forEach(offered, open, { discard: true }).pipe(Effect.onError(() => close));
  const entries: Catalog["entries"] = (sessionId) =>
    Array.from(members.values(), ({ entry }) => entry.seenBy(sessionId));

  const snapshot = (kind: ListKind, sessionId: string | undefined): Snapshot<ListKind> => {
    const kept = snapshots.get(kind) as Map<string | undefined, Snapshot<ListKind>>;
    const known = kept.get(sessionId);
    if (known !== undefined) return known;
    const seen = entries(sessionId);
    const taken =
      sessionId !== undefined && seen.every((entry) => entry.hasCommon(kind))
        ? snapshot(kind, undefined)
        : takeSnapshot[kind](seen);
    keepNewest(kept.set(sessionId, taken), KEPT_SNAPSHOTS);
    return taken;
  };

  const failClosed = Effect.flatMap(closing.await, () => new RuntimeClosed());
  const whileOpen = (
    work: Effect.Effect<void, CallError>,
    session: SessionContext | undefined,
  ): Effect.Effect<void, CallError> =>
    Effect.raceAllFirst([
      failClosed,
      Effect.flatMap(
        session?.released ?? Effect.never,
        () => new Interrupted({ by: "release", delivery: "not-sent" }),
      ),
      work,
    ]);

  // Nobody can call a tool that was never listed, so here alone a failed start is retried unasked.
  const search = Effect.fnUntraced(function* (
    member: Member & { scope: Scope.Scope },
    kind: ListKind,
    session: SessionContext | undefined,
  ) {
    const entry = (): CatalogEntry => member.entry.seenBy(session?.sessionId);
    const own = searches.get(entry()) ?? new Map<ListKind, Search>();
    searches.set(entry(), own);
    const known = own.get(kind);
    if (known?.isOver === false) return known.patience;
    const tried = Latch.makeUnsafe(known !== undefined);
    const patience = yield* Effect.forkDetach(
      Effect.raceAll([tried.await, closing.await, Effect.sleep(timing.firstList)]),
    );
    const current = { patience, isOver: false };
    own.set(kind, current);
    yield* Effect.suspend(() =>
      entry().hasListed(kind) ? Effect.void : member.provider.discover(kind, "cached", session),
    ).pipe(
      Effect.ensuring(tried.open),
      Effect.retry(timing.restart),
      (attempts) => whileOpen(attempts, session),
      Effect.timeout(timing.idle),
      Effect.ignore,
      Effect.ensuring(Effect.sync(() => (current.isOver = true))),
      Effect.forkIn(member.scope),
    );
    return patience;
  }, Effect.uninterruptible);

  return {
    members: [...members.values()],
    member: (name) => {
      const member = members.get(name);
      return member === undefined
        ? new NotFound({ kind: "server", wanted: name, suggestion: nearest(name, members.keys()) })
        : Effect.succeed(member);
    },
    entries,
    snapshot: snapshot as Catalog["snapshot"],
    discover: ({ provider }, kind, freshness, session) =>
      whileOpen(provider.discover(kind, freshness, session), session),
    update: (wanted, topic, session) =>
      Effect.forEach(
        wanted,
        ({ provider }) => Effect.ignore(provider.update?.(topic, session) ?? Effect.void),
        { concurrency: "unbounded", discard: true },
      ).pipe((all) => Effect.ignore(whileOpen(all, session))),
    awaitNewcomers: Effect.fnUntraced(function* (kind, session) {
      const newcomers = [...members.values()].filter(
        ({ entry }) => !entry.seenBy(session?.sessionId).hasListed(kind),
      );
      yield* Fiber.awaitAll(
        yield* Effect.forEach(newcomers, (member) => search(member, kind, session)),
      );
    }),
    watch: (listener) => addUntilClosed(listeners, listener),
    close,
  };
});
