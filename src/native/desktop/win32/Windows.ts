import { basename } from "node:path";
import * as Effect from "effect/Effect";
import { orNothing } from "../../../internal/OrNothing.ts";
import type { Bounds, Point } from "../../../protocol/Elements.ts";
import { refused, type Window } from "../../../protocol/Worker.ts";
import { library, structure } from "../../Ffi.ts";
import { programOf } from "../../windows/ProcessInfo.ts";
import type { Backend } from "../Backend.ts";
import { eventually } from "../Job.ts";
import {
  attempt,
  captionOf,
  classOf,
  extendedStyleOf,
  filledBounds,
  inputStateOf,
  isEnabled,
  isVisible,
  pidOf,
  post,
  rectangleOf,
  rootOf,
  styleOf,
  threadOf,
  trySend,
  user32,
  windowsIn,
  WM,
} from "./User32.ts";

const getAttribute = library("dwmapi.dll")(
  "int DwmGetWindowAttribute(intptr_t, uint32_t, void*, uint32_t)",
);
const getRelative = user32("intptr_t GetWindow(intptr_t, uint32_t)");
const getForeground = user32("intptr_t GetForegroundWindow()");
const setForeground = user32("int SetForegroundWindow(intptr_t)");
const setPosition = user32("int SetWindowPos(intptr_t, intptr_t, int, int, int, int, uint32_t)");
const showAsync = user32("int ShowWindowAsync(intptr_t, int)");
const isMinimized = user32("int IsIconic(intptr_t)");
const windowFromPoint = user32("intptr_t WindowFromPoint(int64_t)");

const DWM = { frameBounds: 9, cloaked: 14 };
const STYLE = { caption: 0xc00000, toolWindow: 0x80, appWindow: 0x40000, noActivate: 0x8000000 };
const OWNER = 4;
const RESTORE = 9;
/** No move, no sizing, no activation, and no wait for its thread. */
const ONLY_RAISE = 0x4013;
const CLOSE = 0xf060;
const FOCUS_MS = 1000;
const SETTLE_MS = 50;
const STORE_FRAME = "ApplicationFrameWindow";
const STORE_CONTENT = "Windows.UI.Core.CoreWindow";
export const MENU_CLASS = "#32768";

/** On another virtual desktop, or a Store application that only waits. */
const isCloaked = (window: number): boolean => {
  const cloaked = structure(4);
  return (
    orNothing(() => getAttribute(window, DWM.cloaked, cloaked, 4)) === 0 &&
    cloaked.readUInt32LE() !== 0
  );
};

export const isOnScreen = (window: number): boolean =>
  isVisible(window) !== 0 && isMinimized(window) === 0 && !isCloaked(window);

/** Without the invisible border by which it is resized. */
export const boundsOf = (window: number): Bounds =>
  filledBounds(
    (rectangle) => orNothing(() => getAttribute(window, DWM.frameBounds, rectangle, 16)) === 0,
  ) ?? rectangleOf(window);

/** What the taskbar shows, and those windows' dialogs. */
const isListed = (window: number): boolean => {
  const extended = extendedStyleOf(window);
  const { width, height } = rectangleOf(window);
  if (!isVisible(window) || rootOf(window) !== window || width * height === 0) return false;
  if ([STORE_FRAME, STORE_CONTENT].includes(classOf(window)) && isCloaked(window)) return false;
  if (extended & STYLE.appWindow) return true;
  const owner = getRelative(window, OWNER);
  if (owner !== 0) return (styleOf(window) & STYLE.caption) === STYLE.caption || !isEnabled(owner);
  return (extended & (STYLE.toolWindow | STYLE.noActivate)) === 0;
};

/** The system draws the frames of all Store applications in one process of its own. */
const processOf = (window: number): number =>
  pidOf(
    (classOf(window) === STORE_FRAME &&
      windowsIn(window).find((part) => classOf(part) === STORE_CONTENT)) ||
      window,
  );

const describe = (id: number): Window => {
  const pid = processOf(id);
  const owner = getRelative(id, OWNER);
  const isOwned = owner !== 0 && isListed(owner);
  return {
    id,
    pid,
    app: basename(programOf(pid) ?? classOf(id)).replace(/\.exe$/i, ""),
    title: captionOf(id),
    bounds: boundsOf(id),
    ...(isOwned && { ownerId: owner }),
    isModal: isOwned && !isEnabled(owner),
    isFocused: getForeground() === id,
    isAway: !isOnScreen(id),
  };
};

const isPopupOf = (window: number, other: number): boolean =>
  threadOf(other) === threadOf(window) && !isListed(other);

/** A window's open menus and lists. */
export const popupsOf = (window: number): ReadonlyArray<number> =>
  windowsIn(0).filter((other) => isVisible(other) && isPopupOf(window, other));

const topAt = ({ x, y }: Point): number =>
  rootOf(windowFromPoint(structure(8, { 0: x, 4: y }).readBigInt64LE()));

type Members =
  | "windows"
  | "window"
  | "focusedWindowId"
  | "activate"
  | "close"
  | "isExposedAt"
  | "isInPopup"
  | "isInMenu";

/** `nudge` sends input that does nothing, after which the system lets this process choose the foreground. */
export const make = (nudge: () => void): Required<Pick<Backend, Members>> => ({
  windows: attempt(() => windowsIn(0).filter(isListed).map(describe)),
  window: (id) =>
    Effect.suspend(() =>
      isListed(id)
        ? attempt(() => describe(id))
        : refused("the window has closed. List the windows again"),
    ),
  focusedWindowId: attempt(() => getForeground() || undefined),
  activate: Effect.fnUntraced(function* (id) {
    const isInFront = attempt(() => getForeground() === id && !isMinimized(id));
    if (yield* isInFront) return true;
    if (isMinimized(id)) showAsync(id, RESTORE);
    if (!setForeground(id)) {
      nudge();
      setForeground(id);
    }
    setPosition(id, 0, 0, 0, 0, 0, ONLY_RAISE);
    // Its thread takes the keyboard over only when it has handled the change.
    trySend(id, WM.null, 0, 0, FOCUS_MS);
    yield* Effect.sleep(SETTLE_MS);
    return yield* eventually(isInFront, FOCUS_MS);
  }),
  close: ({ id }) =>
    attempt(() => {
      if (!isEnabled(id)) throw refused("a dialog of the window is open. Answer that first");
      post(id, WM.systemCommand, CLOSE);
    }),
  isExposedAt: ({ id }, point) => attempt(() => topAt(point) === id || isPopupOf(id, topAt(point))),
  isInPopup: ({ id }, point) => attempt(() => isPopupOf(id, topAt(point))),
  isInMenu: ({ id }) => attempt(() => inputStateOf(id).isInMenu),
});
