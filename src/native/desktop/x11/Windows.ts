import * as Effect from "effect/Effect";
import { contains, type Point } from "../../../protocol/Elements.ts";
import { refused, type Window } from "../../../protocol/Worker.ts";
import type { Backend } from "../Backend.ts";
import {
  areaOf,
  attributesOf,
  isExposedAt,
  outlinesOf,
  popupsOf,
  TOGETHER,
  VIEWABLE,
} from "./Outlines.ts";
import type { Server } from "./Server.ts";

const PID_OF_CLIENT = 2;
/** Requests claim to come from a pager, which window managers obey more readily than an application. */
const FROM_PAGER = 2;
const ACTIVATION = { tries: 200, everyMs: 10 };

/** The first name in WM_CLASS is the program's, except in Mozilla's and Java's. */
const ROLE_NAMES = /^(|Navigator|Mail|Toolkit|Places|sun-awt-.*)$/;

export type Windows = Pick<
  Backend,
  "windows" | "close" | "focusedWindowId" | "activate" | "isExposedAt" | "isInPopup"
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
      splash: atom("_NET_WM_WINDOW_TYPE_SPLASH"),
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
    if ([atoms.dock, atoms.desktop, atoms.splash].some((type) => types.includes(type))) return [];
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
    if (ids.length === 0 && (yield* numbers(root, "_NET_SUPPORTING_WM_CHECK")).length === 0)
      return yield* refused("the display has no window manager: start one, such as openbox");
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
    if (!(yield* numbers(id, "WM_PROTOCOLS")).includes(atoms.delete))
      return yield* refused("the window cannot be asked to close: quit from its own menu");
    client.SendClientMessage(root, id, atoms.close, 32, [0, FROM_PAGER]);
    yield* Effect.ignore(server.sync);
  });

  return {
    windows,
    close,
    focusedWindowId,
    activate,
    isExposedAt: ({ id }: Window, point: Point) => isExposedAt(server, id, point),
    isInPopup: ({ id }: Window, point: Point) =>
      popupsOf(server, id).pipe(
        Effect.flatMap(Effect.forEach((popup) => areaOf(server, popup))),
        Effect.map((areas) => areas.some((area) => contains(area, point))),
      ),
  } satisfies Windows;
});
