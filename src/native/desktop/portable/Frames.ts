import type { App } from "@crowecawcaw/xa11y";
import * as Effect from "effect/Effect";
import { sha256 } from "../../../internal/Digest.ts";
import { refused, type Window } from "../../../protocol/Worker.ts";
import { isLinux, isMac } from "../../Platform.ts";
import type { Attempt } from "../Backend.ts";
import { type Library, read, type Snapshot } from "./Library.ts";

const NOWHERE = { x: 0, y: 0, width: 0, height: 0 };

/** A window, with what xa11y has for it. */
export interface Frame {
  readonly window: Window;
  readonly root: Snapshot;
  /** Its open menus, which some toolkits give as windows without a name. */
  readonly popups: ReadonlyArray<Snapshot>;
}

export interface Frames {
  readonly all: Attempt<ReadonlyArray<Frame>>;
  readonly focusedId: Attempt<number | undefined>;
  /** The current frames of the application that owns this window. */
  readonly beside: (id: number) => Attempt<ReadonlyArray<Frame>>;
  readonly find: (id: number) => Attempt<Frame>;
}

const idFrom = (...parts: ReadonlyArray<unknown>): number =>
  Number.parseInt(sha256(JSON.stringify(parts)).slice(0, 8), 16);

/** On macOS a window has no id, so it is followed by its title or else by its place. */
const follow = (
  pid: number,
  roots: ReadonlyArray<Snapshot>,
  before: ReadonlyArray<Window>,
): ReadonlyArray<number> => {
  const left = new Set(before);
  const take = (isSame: (window: Window) => boolean): number | undefined => {
    const [only, ...others] = [...left].filter(isSame);
    if (only === undefined || others.length > 0) return undefined;
    left.delete(only);
    return only.id;
  };
  const ids = roots
    .map(({ name }) => take(({ title }) => title === name))
    .map((id, at) => {
      const place = roots[at]?.bounds;
      return id ?? take(({ bounds }) => bounds.x === place?.x && bounds.y === place.y);
    });
  return roots.map(({ name }, at) => {
    let id = ids[at];
    for (let nth = 0; id === undefined; nth++)
      if (!ids.includes(idFrom(pid, name, nth))) id = ids[at] = idFrom(pid, name, nth);
    return id;
  });
};

export const make = (library: Library): Frames => {
  const known = new Map<number, { readonly app: App; readonly frames: ReadonlyArray<Frame> }>();

  const framesOf = Effect.fnUntraced(function* (app: App) {
    const { pid } = app;
    if (pid === null) return [];
    // On Linux `windows` leaves out message boxes.
    const tops = yield* read(() => (isLinux ? app.children() : app.windows()));
    const hasNamed = tops.some(({ name }) => name);
    const popups = tops.filter(({ name, role }) => hasNamed && !name && role === "window");
    const roots = tops.filter((top) => !popups.includes(top));
    const before = known.get(pid)?.frames.map(({ window }) => window) ?? [];
    const ownIds = roots.map(({ stableId }) => stableId);
    const hasIds = !isMac && !ownIds.includes(null) && new Set(ownIds).size === roots.length;
    const ids = hasIds ? ownIds.map((id) => idFrom(pid, id)) : follow(pid, roots, before);

    const idsWhere = (test: (root: Snapshot) => boolean): ReadonlyArray<number> =>
      ids.filter((_, at) => roots[at] !== undefined && test(roots[at]));
    // A menu takes the active state from the window that opened it.
    const [activeId] = idsWhere(({ active }) => active);
    const openerId =
      activeId ?? (ids.length === 1 ? ids[0] : before.find(({ isFocused }) => isFocused)?.id);
    const focusedId = popups.some(({ active }) => active) ? openerId : activeId;
    // No owner is reported, so it is given only where there is no choice.
    const mainIds = idsWhere(({ role, modal }) => role === "window" && !modal);
    const ownerId = mainIds.length === 1 ? mainIds[0] : undefined;

    const frames = roots.map((root, at): Frame => {
      const id = ids[at] ?? 0;
      const window: Window = {
        id,
        app: app.name,
        title: root.name ?? "",
        pid,
        bounds: root.bounds ?? NOWHERE,
        ...(ownerId === undefined || ownerId === id ? {} : { ownerId }),
        isModal: root.modal,
        // On macOS every application has an active window.
        isFocused: id === focusedId && (!isMac || app.isForeground),
        isAway: root.minimized === true,
      };
      return { window, root, popups: id === openerId ? popups : [] };
    });
    known.set(pid, { app, frames });
    return frames;
  });

  // A hung application hangs the listing. More of them would use up the threads that input needs.
  let listing: Promise<Array<App>> | undefined;
  const all = Effect.gen(function* () {
    const apps = yield* read(
      () => (listing ??= library.App.list().finally(() => (listing = undefined))),
    );
    for (const pid of known.keys()) if (!apps.some((app) => app.pid === pid)) known.delete(pid);
    // One process may be listed several times, each time with all of its windows.
    const distinct = new Map(
      apps
        .toSorted((a, b) => Number(a.isForeground) - Number(b.isForeground))
        .map((app) => [app.pid, app]),
    );
    // One may end while it is being read.
    const frames = yield* Effect.forEach(
      distinct.values(),
      (app) => Effect.orElseSucceed(framesOf(app), () => []),
      { concurrency: 2 },
    );
    return frames
      .flat()
      .toSorted((a, b) => Number(b.window.isFocused) - Number(a.window.isFocused));
  });

  const focusedId = read(() => library.App.foreground({ timeout: 0 })).pipe(
    Effect.flatMap(framesOf),
    Effect.map((frames) => frames.find(({ window }) => window.isFocused)?.window.id),
    Effect.orElseSucceed(() => undefined),
  );

  const beside = Effect.fnUntraced(function* (id: number) {
    const owner = () =>
      [...known.values()].find(({ frames }) => frames.some(({ window }) => window.id === id));
    const app = owner()?.app;
    if (app !== undefined) return yield* Effect.orElseSucceed(framesOf(app), () => []);
    yield* all;
    return owner()?.frames ?? [];
  });

  const find = Effect.fnUntraced(function* (id: number) {
    const frame = (yield* beside(id)).find(({ window }) => window.id === id);
    return frame ?? (yield* refused("the window has closed. List the windows again"));
  });

  return { all, focusedId, beside, find };
};
