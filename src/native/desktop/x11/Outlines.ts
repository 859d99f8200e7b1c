import * as Effect from "effect/Effect";
import type { Geometry } from "x11";
import type { Bounds, Point } from "../../../protocol/Elements.ts";
import type { Attempt } from "../Backend.ts";
import type { Server } from "./Server.ts";

// Where windows are on the screen, and what lies over them.

export const TOGETHER = { concurrency: "unbounded" } as const;
export const VIEWABLE = 2;
const INPUT_ONLY = 2;
const MAX_SUBMENUS = 10;

const grow = (bounds: Bounds, sides: ReadonlyArray<number>, sign: 1 | -1): Bounds => {
  const [left = 0, right = 0, top = 0, bottom = 0] = sides.map((side) => side * sign);
  return {
    x: bounds.x - left,
    y: bounds.y - top,
    width: bounds.width + left + right,
    height: bounds.height + top + bottom,
  };
};

const translate = (
  { ask, client, root }: Server,
  from: number,
  { x, y }: Point,
): Attempt<{ child: number; destX: number; destY: number }> =>
  ask((done) => client.TranslateCoordinates(from, root, x, y, done));

/** A window's bounds in screen coordinates. */
export const areaOf = (server: Server, id: number): Attempt<Bounds> =>
  Effect.all(
    [
      server.ask<Geometry>((done) => server.client.GetGeometry(id, done)),
      translate(server, id, { x: 0, y: 0 }),
    ],
    TOGETHER,
  ).pipe(Effect.map(([{ width, height }, at]) => ({ x: at.destX, y: at.destY, width, height })));

/** A window's bounds: with the window manager's frame, its own, and without its client-side shadow. */
export interface Outlines {
  readonly framed: Bounds;
  readonly own: Bounds;
  readonly visible: Bounds;
}

export const outlinesOf = (server: Server, id: number): Attempt<Outlines> =>
  Effect.all(
    [
      areaOf(server, id),
      server.numbers(id, "_NET_FRAME_EXTENTS"),
      server.numbers(id, "_GTK_FRAME_EXTENTS"),
    ],
    TOGETHER,
  ).pipe(
    Effect.map(([own, frame, shadow]) => ({
      framed: grow(own, frame, 1),
      own,
      visible: grow(own, shadow, -1),
    })),
  );

/** The child of the root that holds a window: the window manager's frame, if it makes one. */
const topOf = (server: Server, id: number): Attempt<number> =>
  Effect.flatMap(
    server.ask<{ parent: number }>((done) => server.client.QueryTree(id, done)),
    ({ parent }) =>
      parent === server.root || parent === 0 ? Effect.succeed(id) : topOf(server, parent),
  );

export const attributesOf = (
  server: Server,
  id: number,
): Attempt<{ mapState: number; overrideRedirect: number; klass: number }> =>
  server.ask((done) => server.client.GetWindowAttributes(id, done));

const isOfSameClient = ({ display }: Server, one: number, other: number): boolean =>
  (one & ~display.resource_mask) === (other & ~display.resource_mask);

/** A window's open menus and tooltips, the lowest first. */
export const popupsOf = Effect.fnUntraced(function* (server: Server, id: number) {
  const { children } = yield* server.ask<{ children: Array<number> }>((done) =>
    server.client.QueryTree(server.root, done),
  );
  const isPopup = Effect.fnUntraced(function* (child: number) {
    const { mapState, overrideRedirect, klass } = yield* attributesOf(server, child);
    if (mapState !== VIEWABLE || !overrideRedirect || klass === INPUT_ONLY) return false;
    // A submenu belongs to its menu. One that names no owner may be any window's.
    for (let owner = child, up = 0; up < MAX_SUBMENUS; up++) {
      const [next] = yield* server.numbers(owner, "WM_TRANSIENT_FOR");
      if (next === undefined || next === id) return true;
      if (!(yield* attributesOf(server, next)).overrideRedirect) return false;
      owner = next;
    }
    return false;
  });
  return yield* Effect.filter(
    children.filter((child) => child !== id && isOfSameClient(server, child, id)),
    (child) => Effect.orElseSucceed(isPopup(child), () => false),
    TOGETHER,
  );
});

/** Whether a click at this point of the screen would reach the window, or one of its menus. */
export const isExposedAt = Effect.fnUntraced(function* (
  server: Server,
  id: number,
  { x, y }: Point,
) {
  const { child } = yield* translate(server, server.root, { x: Math.round(x), y: Math.round(y) });
  return child === (yield* topOf(server, id)) || (yield* popupsOf(server, id)).includes(child);
});
