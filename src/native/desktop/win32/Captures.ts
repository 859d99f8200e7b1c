import type { Bounds } from "../../../protocol/Elements.ts";
import { type Capture, refused, type Window } from "../../../protocol/Worker.ts";
import { library, structure } from "../../Ffi.ts";
import type { Backend } from "../Backend.ts";
import { type Layer, overlap, paint } from "../Layers.ts";
import { toCapture } from "../Png.ts";
import { asOwnerSees, screenBounds } from "./Display.ts";
import { ask, attempt, pidOf, rectangleOf, user32, windowsIn, WM } from "./User32.ts";
import { boundsOf, isOnScreen, popupsOf } from "./Windows.ts";

const gdi = library("gdi32.dll");
const getContext = user32("intptr_t GetDC(intptr_t)");
const releaseContext = user32("int ReleaseDC(intptr_t, intptr_t)");
const printWindow = user32("int PrintWindow(intptr_t, intptr_t, uint32_t)");
const createContext = gdi("intptr_t CreateCompatibleDC(intptr_t)");
const createBitmap = gdi("intptr_t CreateCompatibleBitmap(intptr_t, int, int)");
const selectObject = gdi("intptr_t SelectObject(intptr_t, intptr_t)");
const copyBits = gdi("int BitBlt(intptr_t, int, int, int, int, intptr_t, int, int, uint32_t)");
const readBits = gdi(
  "int GetDIBits(intptr_t, intptr_t, uint32_t, uint32_t, void*, void*, uint32_t)",
);
const deleteObject = gdi("int DeleteObject(intptr_t)");
const deleteContext = gdi("int DeleteDC(intptr_t)");

const FULL_CONTENT = 2;
const COPY_WITH_LAYERED = 0x40cc0020;
const ONE_PLANE_OF_32_BITS = (32 << 16) | 1;

const drawn = (area: Bounds, draw: (context: number, screen: number) => number): Layer => {
  const { width, height } = area;
  const screen = getContext(0);
  const [context, bitmap] = [createContext(screen), createBitmap(screen, width, height)];
  const before = selectObject(context, bitmap);
  const isDrawn = draw(context, screen);
  selectObject(context, before);
  const data = Buffer.alloc(width * height * 4);
  // A negative height puts the top row first.
  const header = structure(44, { 0: 40, 4: width, 8: -height, 12: ONE_PLANE_OF_32_BITS });
  if (isDrawn) readBits(context, bitmap, 0, height, data, header, 0);
  deleteObject(bitmap);
  deleteContext(context);
  releaseContext(0, screen);
  return { ...area, data };
};

const fromScreen = (area: Bounds): Layer =>
  drawn(area, (context, screen) =>
    copyBits(context, 0, 0, area.width, area.height, screen, area.x, area.y, COPY_WITH_LAYERED),
  );

const cut = (layer: Layer, area: Bounds): Layer => {
  const part = { ...area, data: Buffer.alloc(area.width * area.height * 4) };
  paint(part, layer);
  return part;
};

/** A window that cannot be drawn comes as one colour, or as a frame around black. */
const isBlank = (layer: Layer): boolean => {
  const colours = ({ data }: Layer): Uint32Array =>
    new Uint32Array(data.buffer, data.byteOffset, data.length / 4);
  const isAll = (part: Layer, colour = 0): boolean =>
    colours(part).every((each) => ((each ^ colour) & 0xffffff) === 0);
  const { x, y, width, height } = layer;
  const [side, top] = [Math.floor(width / 20), Math.floor(height / 5)];
  const inside = { x: x + side, y: y + top, width: width - 2 * side, height: height - top - side };
  return isAll(layer, colours(layer)[0]) || (inside.height > 0 && isAll(cut(layer, inside)));
};

/** Has a window draw itself. One that the system stretches for a scaled display does so at its own size. */
const printed = (id: number): { readonly layer: Layer; readonly stretch: number } => {
  const [whole, shown] = [rectangleOf(id), boundsOf(id)];
  const own = asOwnerSees(id, () => rectangleOf(id));
  const stretch = whole.width / own.width;
  const shrunk = (length: number): number => Math.round(length / stretch);
  const layer = drawn({ ...own, x: whole.x, y: whole.y }, (context) =>
    printWindow(id, context, FULL_CONTENT),
  );
  const [x, y] = [whole.x + shrunk(shown.x - whole.x), whole.y + shrunk(shown.y - whole.y)];
  return {
    stretch,
    layer: cut(layer, { x, y, width: shrunk(shown.width), height: shrunk(shown.height) }),
  };
};

const isUncovered = ({ id }: Window): boolean => {
  const [all, own, bounds] = [windowsIn(0), popupsOf(id), boundsOf(id)];
  return !all
    .slice(0, all.indexOf(id))
    .some((other) => isOnScreen(other) && !own.includes(other) && overlap(boundsOf(other), bounds));
};

const capture = (window: Window): Capture => {
  if (window.isAway)
    throw refused("the window is minimized or on another desktop: look at its text");
  // To be drawn by a hung application would never end.
  ask(window.id, WM.null);
  const { layer, stretch } = printed(window.id);
  if (!isBlank(layer)) {
    if (stretch === 1)
      for (const popup of popupsOf(window.id).toReversed()) paint(layer, printed(popup).layer);
    const made = toCapture(layer);
    return { ...made, scale: made.scale * stretch };
  }
  const seen = isUncovered(window) ? fromScreen(window.bounds) : undefined;
  if (seen === undefined || !isUncovered(window) || isBlank(seen))
    throw refused(
      "the window gives a blank picture of itself, and the screen does not show it whole: look at its text",
    );
  return toCapture(seen);
};

const captureScreen = (blackedOut: ReadonlyArray<Window>): Capture => {
  const pids = new Set(blackedOut.flatMap(({ id, pid }) => [pid, pidOf(id)]));
  const secret = (): ReadonlyArray<Bounds> =>
    windowsIn(0)
      .filter((window) => pids.has(pidOf(window)) && isOnScreen(window))
      .map(rectangleOf);
  // Before and after, in case one moves meanwhile.
  const before = secret();
  const screen = fromScreen(screenBounds());
  for (const area of [...before, ...secret()]) paint(screen, area);
  return toCapture(screen);
};

export const captures: Pick<Backend, "capture" | "captureScreen"> = {
  capture: (window) => attempt(() => capture(window)),
  captureScreen: (blackedOut) => attempt(() => captureScreen(blackedOut)),
};
