import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { addUntilClosed } from "../../internal/Collections.ts";
import { asSentence } from "../../internal/Format.ts";
import { LIST_KINDS } from "../../protocol/Mcp.ts";
import type { Sources } from "../config/Config.ts";
import type { Status } from "../runtime/Capability.ts";
import type { ListListener } from "../runtime/Catalog.ts";
import type { Runtime } from "../runtime/Runtime.ts";
import { type Client, onlyFor, type ServedView } from "../runtime/View.ts";
import { openConfigured, type Options, type Settings } from "./ConfiguredView.ts";

export interface ReloadingView extends ServedView {
  readonly apply: (edited: Settings) => Effect.Effect<void>;
  /** From now on, each request first waits for this. */
  readonly holdFor: (pendingEdit: Effect.Effect<void>) => void;
}

interface Edition {
  readonly isSuperseded: Latch.Latch;
  readonly view: ServedView;
  readonly scope: Scope.Closeable;
  readonly isUnused: Latch.Latch;
  users: number;
}

/**
 * A view whose configuration can be replaced. Each edit opens a new edition before the old one closes,
 * so the pool keeps the servers that both have, and the old one lasts until its calls have ended.
 */
export const openReloading = Effect.fnUntraced(function* (
  initial: Settings,
  sources: Pick<Sources, "environment" | "cwd">,
  warn: (message: string) => void,
  options: Omit<Options, "superseded"> = {},
): Effect.fn.Return<ReloadingView, never, Runtime | Scope.Scope> {
  const scope = yield* Effect.scope;
  const context = yield* Effect.context<Runtime>();
  const listeners = new Set<ListListener>();
  const announce: ListListener = (kind, concerns) =>
    listeners.forEach((listener) => listener(kind, concerns));
  let pendingEdit = Effect.void;

  // A failure that repeats is told once.
  const told = new Map<string, string>();
  const onStatus = (capability: string, status: Status): void => {
    options.onStatus?.(capability, status);
    const { error } = status;
    if (error === undefined || told.get(capability) === error) return;
    told.set(capability, error);
    warn(`"${capability}" failed: ${asSentence(error).trimEnd()}`);
  };

  const editions = yield* Scope.fork(scope, "parallel");
  const open = Effect.fnUntraced(function* (
    config: Settings,
  ): Effect.fn.Return<Edition, never, Runtime> {
    const own = yield* Scope.fork(editions);
    const isSuperseded = Latch.makeUnsafe(false);
    const view = yield* Scope.provide(
      openConfigured(config, sources, { ...options, onStatus, superseded: isSuperseded.await }),
      own,
    );
    yield* Scope.provide(view.watchLists(announce), own);
    return { view, isSuperseded, scope: own, isUnused: Latch.makeUnsafe(true), users: 0 };
  });
  let current = yield* open(initial);

  const apply = Effect.fnUntraced(
    function* (config: Settings) {
      const old = current;
      current = yield* open(config);
      old.isSuperseded.openUnsafe();
      for (const kind of LIST_KINDS) announce(kind);
      yield* Effect.forkIn(Scope.use(old.isUnused.await, old.scope), scope);
    },
    Effect.setContext(context),
    Effect.uninterruptible,
  );

  const enter = Effect.sync(() => {
    if (current.users++ === 0) current.isUnused.closeUnsafe();
    return current;
  });
  const leave = (edition: Edition): Effect.Effect<void> =>
    Effect.sync(() => {
      if (--edition.users === 0) edition.isUnused.openUnsafe();
    });
  const upToDate = Effect.suspend(() => pendingEdit);

  const viewFor = (client: Client | undefined): ServedView => {
    const seen = new WeakMap<Edition, ServedView>();
    const viewOf = (edition: Edition): ServedView => {
      if (client === undefined) return edition.view;
      if (!seen.has(edition)) seen.set(edition, edition.view.seenBy(client));
      return seen.get(edition) as ServedView;
    };
    const using = <A, E, R>(
      work: (view: ServedView) => Effect.Effect<A, E, R>,
      wait = upToDate,
    ): Effect.Effect<A, E, R> =>
      Effect.andThen(
        wait,
        Effect.acquireUseRelease(enter, (edition) => work(viewOf(edition)), leave),
      );
    // Applying an edit may itself need a list, so only a client's waits for that.
    const beforeLooking = client === undefined ? Effect.void : upToDate;

    return {
      call: (request) => using((view) => view.call(request)),
      readResource: (request) => using((view) => view.readResource(request)),
      getPrompt: (request) => using((view) => view.getPrompt(request)),
      complete: (request) => using((view) => view.complete(request)),
      subscribe: Effect.fnUntraced(function* (request) {
        const edition = yield* Effect.acquireRelease(enter, leave);
        const { lost } = yield* viewOf(edition).subscribe(request);
        return { lost: Effect.raceFirst(lost, edition.isSuperseded.await) };
      }),
      request: (request) => using((view) => view.request(request)),
      run: (request) => using((view) => view.run(request)),
      presentation: () => current.view.presentation(),
      instructions: () => viewOf(current).instructions(),
      advertised: (name) => viewOf(current).advertised(name),
      published: () => viewOf(current).published(),
      list: (kind, wanted) => using((view) => view.list(kind, wanted), beforeLooking),
      update: (...wanted) => using((view) => view.update(...wanted)),
      discover: (...wanted) => using((view) => view.discover(...wanted)),
      capabilities: using((view) => view.capabilities, beforeLooking),
      watchLists: (given) => {
        const listener = client ? onlyFor(client, given) : given;
        return addUntilClosed(listeners, listener);
      },
      seenBy: viewFor,
    };
  };

  return { ...viewFor(undefined), apply, holdFor: (wait) => (pendingEdit = wait) };
});
