import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import { freeAll } from "../../actor/Freeing.ts";
import { Timing } from "../../actor/Timing.ts";
import type { Processes } from "../../native/Processes.ts";
import {
  type CallError,
  type FreeFailure,
  InvalidDefinition,
  NotFound,
  RuntimeClosed,
} from "../../protocol/Errors.ts";
import { Limits } from "../../protocol/Limits.ts";
import type { ListKind } from "../../protocol/Mcp.ts";
import { hasTooManyAlternatives, TOO_MANY_ALTERNATIVES } from "../../protocol/NameGlob.ts";
import { nearest } from "../../protocol/Wording.ts";
import type { Capability, Provider, Status } from "./Capability.ts";
import { Entry } from "./Entry.ts";
import { type Snapshot, takeSnapshot } from "./Snapshot.ts";

export interface Member {
  readonly entry: Entry;
  readonly provider: Provider;
}

export interface Catalog {
  readonly members: ReadonlyArray<Member>;
  readonly member: (name: string) => Effect.Effect<Member, NotFound>;
  readonly snapshot: <Kind extends ListKind>(kind: Kind) => Snapshot<Kind>;
  readonly discover: (
    member: Member,
    kind: ListKind,
    afresh?: boolean,
  ) => Effect.Effect<void, CallError>;
  /** Starts whatever has never been listed, and waits for it, but only for a while and only once. */
  readonly awaitNewcomers: (kind: ListKind) => Effect.Effect<void>;
  readonly watch: (listener: (kind: ListKind) => void) => Effect.Effect<void, never, Scope.Scope>;
  readonly close: Effect.Effect<ReadonlyArray<FreeFailure>>;
}

/** Opens the capabilities, and keeps what they offer. */
export const make = Effect.fnUntraced(function* <R>(
  capabilities: ReadonlyArray<Capability<R>>,
  onStatus: (capability: string, status: Status) => void,
  closePatience: Effect.Effect<void>,
): Effect.fn.Return<Catalog, InvalidDefinition, Processes | R> {
  const timing = yield* Timing;
  const limits = yield* Limits;
  const members = new Map<string, Member & { readonly scope: Scope.Closeable }>();
  const scopes = new Map<string, Scope.Closeable>();
  const snapshots = new Map<ListKind, Snapshot<ListKind>>();
  const listeners = new Set<(kind: ListKind) => void>();
  const searches = new Map<string, { readonly patience: Fiber.Fiber<unknown>; isOver: boolean }>();
  const closing = Latch.makeUnsafe(false);

  const onLists = (kinds: ReadonlyArray<ListKind>): void => {
    for (const kind of kinds) snapshots.delete(kind);
    // They run in a server's lister, which one that throws must not stop.
    for (const kind of kinds) for (const listener of listeners) Result.try(() => listener(kind));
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
    const entry = new Entry(capability, limits, {
      onLists,
      onStatus: (status) => onStatus(name, status),
    });
    const scope = Scope.makeUnsafe();
    scopes.set(name, scope);
    members.set(name, {
      entry,
      scope,
      provider: yield* Scope.provide(capability.open(entry), scope),
    });
  });
  const offered = capabilities.filter(({ isEmpty }) => isEmpty !== true);
  yield* Effect.forEach(offered, open, { discard: true }).pipe(Effect.onError(() => close));
  const entries = Array.from(members.values(), ({ entry }) => entry);

  const failClosed = Effect.flatMap(closing.await, () => Effect.fail(new RuntimeClosed()));
  const discover: Catalog["discover"] = ({ provider }, kind, afresh) =>
    Effect.raceFirst(failClosed, provider.discover(kind, afresh));

  // Nobody can call a tool that was never listed, so here alone a failed start is retried unasked.
  const search = Effect.fnUntraced(function* (
    member: Member & { scope: Scope.Scope },
    kind: ListKind,
  ) {
    const key = `${kind} ${member.entry.name}`;
    const known = searches.get(key);
    if (known?.isOver === false) return known.patience;
    const tried = Latch.makeUnsafe(known !== undefined);
    const patience = yield* Effect.forkDetach(
      Effect.raceAll([tried.await, closing.await, Effect.sleep(timing.firstList)]),
    );
    const current = { patience, isOver: false };
    searches.set(key, current);
    yield* Effect.suspend(() =>
      member.entry.hasListed(kind) ? Effect.void : member.provider.discover(kind),
    ).pipe(
      Effect.ensuring(tried.open),
      Effect.retry(timing.restart),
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
        ? Effect.fail(
            new NotFound({
              kind: "server",
              wanted: name,
              suggestion: nearest(name, members.keys()),
            }),
          )
        : Effect.succeed(member);
    },
    snapshot: <Kind extends ListKind>(kind: Kind) => {
      if (!snapshots.has(kind)) snapshots.set(kind, takeSnapshot[kind](entries));
      return snapshots.get(kind) as Snapshot<Kind>;
    },
    discover,
    awaitNewcomers: Effect.fnUntraced(function* (kind) {
      const newcomers = [...members.values()].filter(({ entry }) => !entry.hasListed(kind));
      yield* Fiber.awaitAll(yield* Effect.forEach(newcomers, (member) => search(member, kind)));
    }),
    watch: (listener) =>
      Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => listeners.add(listener)),
          () => Effect.sync(() => listeners.delete(listener)),
        ),
      ),
    close,
  };
});
