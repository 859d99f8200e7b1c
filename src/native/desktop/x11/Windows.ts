import * as Effect from "effect/Effect";
import type { Geometry } from "x11";
import type { Bounds, Point } from "../../../protocol/Elements.ts";
import type { Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";
import { refused } from "./Failures.ts";
import type { Server } from "./Server.ts";

const TOGETHER = { concurrency: "unbounded" } as const;
const VIEWABLE = 2;
const INPUT_ONLY = 2;
const MAX_SUBMENUS = 10;
const PID_OF_CLIENT = 2;
/** Window managers obey a pager, where they may doubt an application. */
const FROM_PAGER = 2;
const ACTIVATION = { tries: 200, everyMs: 10 };

/** The first name in WM_CLASS is the program's, except in Mozilla's and Java's. */
const ROLE_NAMES = /^(|Navigator|Mail|Toolkit|Places|sun-awt-.*)$/;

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

/** On the screen. */
export const areaOf = (server: Server, id: number): Attempt<Bounds> =>
  Effect.all(
    [
      server.ask<Geometry>((done) => server.client.GetGeometry(id, done)),
      translate(server, id, { x: 0, y: 0 }),
    ],
    TOGETHER,
  ).pipe(Effect.map(([{ width, height }, at]) => ({ x: at.destX, y: at.destY, width, height })));

/** A window with the window manager's frame, as it is, and without the shadow that it draws itself. */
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

const attributesOf = (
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

export type Windows = Pick<
  Backend,
  "windows" | "close" | "focusedWindowId" | "activate" | "isExposedAt"
>;

export const make = Effect.fnUntraced(function* (server: Server) {
  const { ask, atom, client, numbers, property, root } = server;
  const resources = yield* Effect.orElseSucceed(server.extension("res"), () => undefined);
  const atoms = yield* Effect.all(
    {
      modal: atom("_NET_WM_STATE_MODAL"),
      hidden: atom("_NET_WM_STATE_HIDDEN"),
      dock: atom("_NET_WM_WINDOW_TYPE_DOCK"),
      desktop: atom("_NET_WM_WINDOW_TYPE_DESKTOP"),
      activate: atom("_NET_ACTIVE_WINDOW"),
      close: atom("_NET_CLOSE_WINDOW"),
      delete: atom("WM_DELETE_WINDOW"),
    },
    TOGETHER,
  );

  // The server knows who is connected. What a window says of itself may be from another namespace.
  const pidOf = Effect.fnUntraced(function* (id: number) {
    const known = resources
      ? yield* ask<Array<{ value: Array<number> }>>((done) =>
          resources.QueryClientIds([{ client: id, mask: PID_OF_CLIENT }], done),
        )
      : [];
    return known[0]?.value[0] || ((yield* numbers(id, "_NET_WM_PID"))[0] ?? 0);
  });

  const titleOf = Effect.fnUntraced(function* (id: number) {
    const title = yield* property(id, "_NET_WM_NAME");
    return title.length > 0
      ? title.toString()
      : (yield* property(id, "WM_NAME")).toString("latin1");
  });

  const focusedWindowId = Effect.map(
    numbers(root, "_NET_ACTIVE_WINDOW"),
    ([id]) => id || undefined,
  );

  const describe = Effect.fnUntraced(function* (id: number, focusedId: number | undefined) {
    const [names, title, pid, outlines, [ownerId], states, types, { mapState }] = yield* Effect.all(
      [
        property(id, "WM_CLASS"),
        titleOf(id),
        pidOf(id),
        outlinesOf(server, id),
        numbers(id, "WM_TRANSIENT_FOR"),
        numbers(id, "_NET_WM_STATE"),
        numbers(id, "_NET_WM_WINDOW_TYPE"),
        attributesOf(server, id),
      ],
      TOGETHER,
    );
    if (types.includes(atoms.dock) || types.includes(atoms.desktop)) return [];
    const [instance = "", kind = ""] = names.toString().split("\0");
    const window: Window = {
      id,
      app: ROLE_NAMES.test(instance) ? kind : instance,
      title,
      pid,
      bounds: outlines.visible,
      ...(ownerId && ownerId !== root ? { ownerId } : {}),
      isModal: states.includes(atoms.modal),
      isFocused: id === focusedId,
      isAway: states.includes(atoms.hidden) || mapState !== VIEWABLE,
    };
    return [window];
  });

  const windows = Effect.gen(function* () {
    const [ids, focusedId] = yield* Effect.all(
      [numbers(root, "_NET_CLIENT_LIST_STACKING"), focusedWindowId],
      TOGETHER,
    );
    if (ids.length === 0 && (yield* numbers(root, "_NET_SUPPORTING_WM_CHECK")).length === 0) {
      return yield* refused("the display has no window manager: start one, such as openbox");
    }
    const described = yield* Effect.forEach(
      ids.toReversed(),
      // One may close while it is being read.
      (id) => Effect.orElseSucceed(describe(id, focusedId), () => []),
      TOGETHER,
    );
    return described.flat();
  });

  const activate = Effect.fnUntraced(function* (id: number) {
    client.SendClientMessage(root, id, atoms.activate, 32, [FROM_PAGER, 0, 0]);
    for (let tries = 0; tries < ACTIVATION.tries; tries++) {
      if ((yield* focusedWindowId) === id) return true;
      yield* Effect.sleep(ACTIVATION.everyMs);
    }
    return false;
  });

  const close = Effect.fnUntraced(function* ({ id }: Window) {
    // A window manager kills a program that cannot be asked.
    if (!(yield* numbers(id, "WM_PROTOCOLS")).includes(atoms.delete)) {
      return yield* refused("the window cannot be asked to close: quit from its own menu");
    }
    client.SendClientMessage(root, id, atoms.close, 32, [0, FROM_PAGER]);
    yield* Effect.ignore(server.sync);
  });

  const isExposedAt = Effect.fnUntraced(function* ({ id }: Window, { x, y }: Point) {
    const { child } = yield* translate(server, root, { x: Math.round(x), y: Math.round(y) });
    return child === (yield* topOf(server, id)) || (yield* popupsOf(server, id)).includes(child);
  });

  return { windows, close, focusedWindowId, activate, isExposedAt } satisfies Windows;
});
