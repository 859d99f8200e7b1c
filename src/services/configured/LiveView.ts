import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { LIST_KINDS, type ListKind } from "../../protocol/Mcp.ts";
import { asSentence } from "../../protocol/Wording.ts";
import type { Sources } from "../config/Config.ts";
import type { Status } from "../runtime/Capability.ts";
import type { Runtime } from "../runtime/Runtime.ts";
import type { ServedView } from "../runtime/View.ts";
import { openConfigured, type Settings } from "./ConfiguredView.ts";

export interface LiveView extends ServedView {
  readonly apply: (edited: Settings) => Effect.Effect<void>;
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
export const openLive = Effect.fnUntraced(function* (
  initial: Settings,
  sources: Pick<Sources, "environment">,
  warn: (message: string) => void,
): Effect.fn.Return<LiveView, never, Runtime | Scope.Scope> {
  const scope = yield* Effect.scope;
  const context = yield* Effect.context<Runtime>();
  const listeners = new Set<(kind: ListKind) => void>();
  const announce = (kind: ListKind): void => listeners.forEach((listener) => listener(kind));

  // A failure that repeats is told once.
  const told = new Map<string, string>();
  const onStatus = (capability: string, { error }: Status): void => {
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
      openConfigured(config, sources, { onStatus, superseded: isSuperseded.await }),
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
      LIST_KINDS.forEach(announce);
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
  const using = <A, E, R>(
    work: (view: ServedView) => Effect.Effect<A, E, R>,
  ): Effect.Effect<A, E, R> => Effect.acquireUseRelease(enter, ({ view }) => work(view), leave);

  return {
    apply,
    call: (request) => using((view) => view.call(request)),
    readResource: (request) => using((view) => view.readResource(request)),
    getPrompt: (request) => using((view) => view.getPrompt(request)),
    complete: (request) => using((view) => view.complete(request)),
    subscribe: Effect.fnUntraced(function* (request) {
      const { view, isSuperseded } = yield* Effect.acquireRelease(enter, leave);
      const { lost } = yield* view.subscribe(request);
      return { lost: Effect.raceFirst(lost, isSuperseded.await) };
    }),
    toolMode: () => current.view.toolMode(),
    instructions: () => current.view.instructions(),
    advertised: (name) => current.view.advertised(name),
    list: (kind, options) => using((view) => view.list(kind, options)),
    capabilities: using((view) => view.capabilities),
    watchLists: (listener) =>
      Effect.andThen(
        Effect.addFinalizer(() => Effect.sync(() => listeners.delete(listener))),
        Effect.sync(() => void listeners.add(listener)),
      ),
  };
});
