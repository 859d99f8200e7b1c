import * as Effect from "effect/Effect";
import type { Image } from "x11";
import type { Bounds } from "../../../protocol/Elements.ts";
import { refused, type Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";
import { overlap, paint } from "../Layers.ts";
import { toCapture } from "../Png.ts";
import { areaOf, outlinesOf, popupsOf } from "./Outlines.ts";

import { connect, type Server } from "./Server.ts";

const EXPOSURE_MASK = 0x8000;
const AUTOMATIC = 0;
const RAW_RECTANGLES = 0;
const Z_PIXMAP = 2;
const ALL_PLANES = 0xffffffff;
/** A repaint is over after `quietMs` with no drawing, or after `animatedMs` if that never comes. */
const REPAINT = { withinMs: 3000, quietMs: 20, animatedMs: 200, everyMs: 4 };

const without = (area: Bounds, hole: Bounds): Array<Bounds> => {
  const cut = overlap(area, hole);
  if (!cut) return [area];
  const right = cut.x + cut.width;
  const bottom = cut.y + cut.height;
  return [
    { ...area, height: cut.y - area.y },
    { ...area, y: bottom, height: area.y + area.height - bottom },
    { ...cut, x: area.x, width: cut.x - area.x },
    { ...cut, x: right, width: area.x + area.width - right },
  ].filter(({ width, height }) => width > 0 && height > 0);
};

const pixelsOf = Effect.fnUntraced(function* (server: Server, drawable: number, part: Bounds) {
  const { x, y, width, height } = part;
  const { depth, data } = yield* server.ask<Image>((done) =>
    server.client.GetImage(Z_PIXMAP, drawable, x, y, width, height, ALL_PLANES, done),
  );
  if ((depth === 24 || depth === 32) && data.length >= width * height * 4) return data;
  return yield* refused(`the display has ${depth} bits of colour, and captures need 24`);
});

/**
 * Gives a window a picture of its own, and waits until it has drawn the parts that were covered.
 * Until then those hold whatever was there before, which may be another window.
 */
const redirect = Effect.fnUntraced(function* (server: Server, id: number) {
  const { client } = server;
  const composite = yield* server.extension("composite");
  const damage = yield* server.extension("damage");
  client.ChangeWindowAttributes(id, { eventMask: EXPOSURE_MASK });
  damage.Create(client.AllocID(), id, RAW_RECTANGLES);
  yield* server.sync;

  let exposed: Array<Bounds> = [];
  const drawn: Array<Bounds> = [];
  let wasCovered = false;
  let lastDrawnMs = -Infinity;
  let hasRedrawn = false;
  yield* server.listen(({ name, wid, drawable, area, x = 0, y = 0, width = 0, height = 0 }) => {
    if (name === "Expose" && wid === id) {
      wasCovered = true;
      exposed.push({ x, y, width, height });
    } else if (name === "DamageNotify" && drawable === id && area) {
      drawn.push({ x: area.x, y: area.y, width: area.w, height: area.h });
      lastDrawnMs = performance.now();
      // What comes before the exposure is only the server filling in the background.
      hasRedrawn = wasCovered;
    }
  });
  composite.RedirectWindow(id, AUTOMATIC);
  yield* server.sync;

  const beganMs = performance.now();
  for (let wholeSinceMs = Infinity; ; yield* Effect.sleep(REPAINT.everyMs)) {
    for (const part of drawn.splice(0)) exposed = exposed.flatMap((each) => without(each, part));
    const nowMs = performance.now();
    if (exposed.length === 0 && hasRedrawn === wasCovered) {
      wholeSinceMs = Math.min(wholeSinceMs, nowMs);
      if (nowMs - lastDrawnMs > REPAINT.quietMs || nowMs - wholeSinceMs > REPAINT.animatedMs) break;
    } else if (nowMs - beganMs > REPAINT.withinMs) {
      return yield* refused(
        "the window is covered and does not redraw itself: wait, and look again",
      );
    }
  }
  const pixmap = client.AllocID();
  composite.NameWindowPixmap(id, pixmap);
  return pixmap;
}, Effect.scoped);

const layerOf = Effect.fnUntraced(function* (server: Server, id: number) {
  const pixmap = yield* redirect(server, id);
  const { own, visible } = yield* outlinesOf(server, id);
  const { borderWidth } = yield* server.ask<{ borderWidth: number }>((done) =>
    server.client.GetGeometry(id, done),
  );
  const [x, y] = [visible.x - own.x + borderWidth, visible.y - own.y + borderWidth];
  return { ...visible, data: yield* pixelsOf(server, pixmap, { ...visible, x, y }) };
});

const capture = Effect.fnUntraced(function* (window: Window) {
  if (window.isAway)
    return yield* refused("the window is minimized or on another workspace: look at its text");
  // Closing a connection of its own undoes all of this, however it ends.
  const server = yield* connect;
  const base = yield* layerOf(server, window.id);
  for (const popup of yield* popupsOf(server, window.id))
    yield* Effect.ignore(Effect.map(layerOf(server, popup), (layer) => paint(base, layer)));
  return toCapture(base);
}, Effect.scoped);

/** The screen areas of a window, its title bar and its open menus. */
const areasOf = (server: Server, { id, bounds }: Window): Attempt<Array<Bounds>> =>
  Effect.gen(function* () {
    const popups = yield* Effect.forEach(yield* popupsOf(server, id), (its) => areaOf(server, its));
    return [bounds, (yield* outlinesOf(server, id)).framed, ...popups];
  });

export const make = (server: Server): Pick<Backend, "capture" | "captureScreen"> => ({
  capture,
  captureScreen: Effect.fnUntraced(function* (blackedOut) {
    const shown = blackedOut.filter(({ isAway }) => !isAway);
    const secret = Effect.forEach(shown, (window) => areasOf(server, window));
    const area = yield* areaOf(server, server.root);
    // Before and after, in case one moves meanwhile.
    const before = yield* secret;
    const screen = { ...area, data: yield* pixelsOf(server, server.root, area) };
    for (const each of [...before, ...(yield* secret)].flat()) paint(screen, each);
    return toCapture(screen);
  }),
});
