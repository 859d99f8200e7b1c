import * as Effect from "effect/Effect";
import { sha256 } from "../../../internal/Digest.ts";
import { contains, type Element } from "../../../protocol/Elements.ts";
import { refused, type Tree, type Window } from "../../../protocol/Worker.ts";
import { isLinux } from "../../Platform.ts";
import type { Attempt } from "../Backend.ts";
import { describe, isGtk4, isOutOfView } from "./Describe.ts";
import type { Frames } from "./Frames.ts";
import { read, type Snapshot } from "./Library.ts";

const LIMITS = { elements: 5000, depth: 100, readingMs: 6000 };

interface Child {
  readonly handle: string;
  readonly element: Snapshot;
}

export interface Trees {
  readonly tree: (window: Window, withBounds: boolean) => Attempt<Tree>;
  /** Fetches the element's current state. */
  readonly find: (window: Window, handle: string) => Attempt<Snapshot>;
}

/** Only AT-SPI has addresses. Elsewhere a handle holds the name, so that it cannot slip to a neighbour. */
const withHandles = (parent: string, elements: ReadonlyArray<Snapshot>): ReadonlyArray<Child> => {
  const counts = new Map<string, number>();
  return elements.map((element) => {
    const { role, stableId, name } = element;
    const key = JSON.stringify([role, stableId, role === "static_text" ? "" : name]);
    const nth = counts.get(key) ?? 0;
    counts.set(key, nth + 1);
    const address = isLinux ? stableId : null;
    return { element, handle: sha256(address ?? `${parent} ${key} ${nth}`).slice(0, 16) };
  });
};

const childrenOf = ({ handle, element }: Child): Attempt<ReadonlyArray<Child>> =>
  Effect.map(
    read(() => element.children()),
    (children) => withHandles(handle, children),
  );

/** Whether element bounds can be trusted. On Linux, GTK 4 and scaled applications report bounds too small for the window. */
const arePlacesTrue = ({ bounds }: Window, root: Snapshot, parts: ReadonlyArray<Child>): boolean =>
  !isLinux ||
  (!isGtk4(root) &&
    parts.some(
      ({ element: { bounds: part } }) =>
        part !== null && contains(bounds, part) && part.width > bounds.width * 0.85,
    ));

export const make = (frames: Pick<Frames, "find">): Trees => {
  let latest: { readonly id: number; readonly parents: Map<string, Child> } | undefined;

  const tree = Effect.fnUntraced(function* ({ id }: Window, withBounds: boolean) {
    const { window, root, popups } = yield* frames.find(id);
    const endMs = performance.now() + LIMITS.readingMs;
    const top: Child = { handle: `window-${id}`, element: root };
    const parts = yield* childrenOf(top);
    const hasBounds = withBounds && arePlacesTrue(window, root, parts);
    const parents = new Map<string, Child>();
    const seen = new Set<string>();
    const elements: Array<Element> = [];
    let isComplete = true;

    const visit: (child: Child, depth: number, isInHidden: boolean) => Effect.Effect<void> =
      Effect.fnUntraced(function* (child: Child, depth: number, isInHidden: boolean) {
        const { handle, element } = child;
        if (seen.has(handle)) return;
        const isFull = elements.length >= LIMITS.elements || depth > LIMITS.depth;
        if (isFull || performance.now() > endMs) return void (isComplete = false);
        seen.add(handle);
        const isInClosedMenu = element.role === "menu_item" && isOutOfView(element);
        const isHidden = isInHidden || isInClosedMenu || (depth > 0 && !element.visible);
        const place = hasBounds && !isHidden && !isOutOfView(element) ? element.bounds : null;
        const { x, y } = window.bounds;
        const bounds = place === null ? undefined : { ...place, x: place.x - x, y: place.y - y };
        const described = describe(element, isHidden);
        const role = depth === 0 && described.role !== "window" ? "dialog" : described.role;
        elements.push({ handle, depth, ...described, role, bounds });
        const children =
          child === top ? parts : yield* Effect.orElseSucceed(childrenOf(child), () => undefined);
        if (children === undefined) isComplete = false;
        for (const each of children ?? []) {
          parents.set(each.handle, child);
          yield* visit(each, depth + 1, isHidden);
        }
      });

    yield* visit(top, 0, false);
    for (const popup of withHandles("popups", popups)) yield* visit(popup, 1, false);
    latest = { id, parents };
    return { elements, isComplete };
  });

  const find = Effect.fnUntraced(function* (window: Window, handle: string) {
    if (latest?.id !== window.id || !latest.parents.has(handle)) yield* tree(window, false);
    const parent = latest?.parents.get(handle);
    const siblings =
      parent === undefined ? [] : yield* Effect.orElseSucceed(childrenOf(parent), () => []);
    const found = siblings.find((sibling) => sibling.handle === handle);
    return found?.element ?? (yield* refused("the element has gone. Look again"));
  });

  return { tree, find };
};
