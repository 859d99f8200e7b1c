import * as Effect from "effect/Effect";
import type { Bounds } from "../../../protocol/Elements.ts";
import type { Window } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import type { Application } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import type { Call } from "./DbusCodec.ts";
import * as Nodes from "./Nodes.ts";
import type { Outlines } from "./Outlines.ts";
import { ROLE } from "./Roles.ts";

// AT-SPI does not say which X window a frame is. It is told by title, then by place and size.

/** Tolerance for rounding on a scaled display. */
const SLACK_PX = 4;

export interface Frame {
  readonly application: Application;
  readonly node: Nodes.Node;
  readonly extents: Atspi.Extents;
}

/** GTK 4 does not know where its windows are. */
export const extentsCall = ({ toolkit }: Application): Call<Atspi.Extents> =>
  Atspi.extents(toolkit === "gtk4" ? "window" : "screen");

export const framesOf = Effect.fnUntraced(function* (application: Application) {
  const nodes = yield* Nodes.childrenOf(application, application.root);
  const frames: Array<Frame> = [];
  yield* application.bus.pipeline((ask) => {
    for (const node of nodes) {
      ask(node.target, extentsCall(application), (extents) =>
        frames.push({ application, node, extents: extents ?? [0, 0, 0, 0] }),
      );
    }
  });
  return frames;
});

export const isPopup = ({ node, application }: Frame): boolean =>
  node.facts.role === ROLE.popupMenu ||
  node.role === "menu" ||
  node.role === "tooltip" ||
  (node.facts.role === ROLE.window && application.toolkit !== "gtk4");

interface Fit {
  /** Display pixels per toolkit pixel. */
  readonly scale: number;
  /** Where the frame's corner is on the screen. */
  readonly x: number;
  readonly y: number;
  readonly errorPx: number;
}

/** Finds the outline and scale that match a frame. Toolkits report different outlines, and no scale. */
const fit = ({ application, extents: [x, y, width, height] }: Frame, outlines: Outlines): Fit => {
  const { toolkit } = application;
  const { framed, own, visible } = outlines;
  const candidates = { gtk3: [framed, own], gtk4: [visible], qt: [own], other: [own, framed] };
  const fits = candidates[toolkit].map((outline): Fit => {
    const ratio = outline.width / Math.max(width, 1);
    const isWhole = toolkit === "gtk3" || toolkit === "gtk4";
    const scale = isWhole ? Math.max(1, Math.round(ratio)) : ratio;
    const spare = { x: outline.width - width * scale, y: outline.height - height * scale };
    const misplaced =
      toolkit === "gtk4" ? 0 : Math.abs(outline.x - x * scale) + Math.abs(outline.y - y * scale);
    return {
      scale,
      // GTK 4 leaves out the border that it draws all round.
      x: outline.x + (toolkit === "gtk4" ? spare.x / 2 : 0),
      y: outline.y + (toolkit === "gtk4" ? spare.y / 2 : 0),
      errorPx: Math.abs(spare.x) + Math.abs(spare.y) + misplaced,
    };
  });
  return fits.reduce((best, each) => (each.errorPx < best.errorPx ? each : best));
};

/** From a toolkit's extents to pixels of the window's capture. */
export type Placer = (extents: Atspi.Extents) => Bounds;

/** GTK 4 says that a popover is where its button is. It is a window of its own, which is known by its size. */
export const inPopover = (
  place: Placer | undefined,
  extents: Atspi.Extents,
  popups: ReadonlyArray<Bounds>,
): Placer | undefined => {
  if (place === undefined || popups.length === 0) return place;
  const said = place(extents);
  const real = popups.find(
    ({ width, height }) =>
      Math.abs(width - said.width) + Math.abs(height - said.height) <= SLACK_PX,
  );
  return real === undefined
    ? place
    : (inner) => {
        const bounds = place(inner);
        return { ...bounds, x: bounds.x + real.x - said.x, y: bounds.y + real.y - said.y };
      };
};

export const placer = (frame: Frame, outlines: Outlines): Placer => {
  const { scale, x: left, y: top } = fit(frame, outlines);
  return ([x, y, width, height]) => ({
    x: Math.round((x - frame.extents[0]) * scale + left - outlines.visible.x),
    y: Math.round((y - frame.extents[1]) * scale + top - outlines.visible.y),
    width: Math.round(width * scale),
    height: Math.round(height * scale),
  });
};

const narrow = <A>(all: ReadonlyArray<A>, keep: (each: A) => boolean): ReadonlyArray<A> => {
  const kept = all.filter(keep);
  return kept.length > 0 ? kept : all;
};

/** `siblings` are the windows of the same process, this one included. */
export const frameOf = Effect.fnUntraced(function* (
  window: Window,
  outlines: Outlines,
  all: ReadonlyArray<Frame>,
  siblings: Attempt<ReadonlyArray<Window>>,
) {
  const errorOf = (frame: Frame): number => fit(frame, outlines).errorPx;
  const title = window.title.trim();
  const isTitled = ({ node }: Frame): boolean => node.name.trim() === title;
  const shown = narrow(all, ({ node }) => Atspi.has(node.states, "visible"));
  let frames: ReadonlyArray<Frame> = shown.filter(
    (frame) => isTitled(frame) || errorOf(frame) <= 4 * SLACK_PX,
  );
  if (frames.length === 1 && frames.every(isTitled)) return frames[0];

  const others = (yield* siblings).filter(({ id }) => id !== window.id);
  if (frames.length === 0) {
    // Neither title nor size need agree while one of them is changing.
    frames = shown.filter((frame) => !isPopup(frame));
    return others.length === 0 && frames.length === 1 ? frames[0] : undefined;
  }
  // A frame that has another window's title, and not ours, is that window's.
  frames = narrow(frames, isTitled).filter(
    (frame) =>
      isTitled(frame) || !others.some((other) => other.title && other.title === frame.node.name),
  );
  const least = Math.min(...frames.map(errorOf));
  frames = frames.filter((frame) => errorOf(frame) <= least + SLACK_PX);
  if (frames.length <= 1) return frames[0];

  // Twins in all that can be seen. Frames are listed, and X windows numbered, as they were made.
  const twins = others.filter(
    (other) =>
      other.title === window.title &&
      other.bounds.width === window.bounds.width &&
      other.bounds.height === window.bounds.height &&
      (frames[0]?.application.toolkit === "gtk4" ||
        (other.bounds.x === window.bounds.x && other.bounds.y === window.bounds.y)),
  );
  if (twins.length + 1 !== frames.length) return undefined;
  return frames[twins.filter(({ id }) => id < window.id).length];
});
