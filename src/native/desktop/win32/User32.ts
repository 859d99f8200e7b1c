import * as Effect from "effect/Effect";
import type { Bounds } from "../../../protocol/Elements.ts";
import { refused, WorkerFailure } from "../../../protocol/Worker.ts";
import { describeCause } from "../../../internal/Format.ts";
import { filledText, handleAt, library, structure } from "../../Ffi.ts";
import type { Attempt } from "../Backend.ts";

// What every part of this backend asks about a window or a control.

export const user32 = library("user32.dll");
const enumWindows = user32("int EnumWindows(Visitor*, intptr_t)");
const enumChildren = user32("int EnumChildWindows(intptr_t, Visitor*, intptr_t)");
const getClass = user32("int GetClassNameW(intptr_t, void*, int)");
const getCaption = user32("int InternalGetWindowText(intptr_t, void*, int)");
const getLong = user32("int GetWindowLongW(intptr_t, int)");
const getRect = user32("int GetWindowRect(intptr_t, void*)");
const getAncestor = user32("intptr_t GetAncestor(intptr_t, uint32_t)");
const getThread = user32("uint32_t GetWindowThreadProcessId(intptr_t, void*)");
const getThreadInfo = user32("int GetGUIThreadInfo(uint32_t, void*)");
const SEND =
  "int SendMessageTimeoutW(intptr_t, uint32_t, intptr_t, LAST, uint32_t, uint32_t, void*)";
const sendNumber = user32(SEND.replace("LAST", "intptr_t"));
const sendBuffer = user32(SEND.replace("LAST", "void*"));
const postMessage = user32("int PostMessageW(intptr_t, uint32_t, intptr_t, intptr_t)");
export const isVisible = user32("int IsWindowVisible(intptr_t)");
export const isEnabled = user32("int IsWindowEnabled(intptr_t)");

export const WM = {
  null: 0,
  getText: 0x0d,
  getTextLength: 0x0e,
  command: 0x111,
  systemCommand: 0x112,
  horizontalScroll: 0x114,
  verticalScroll: 0x115,
  initMenuPopup: 0x117,
  menuCommand: 0x126,
};

const ABORT_IF_HUNG = 2;
const ANSWER_MS = 2000;
const THREAD_INFO = { bytes: 72, flags: 4, focus: 16, inMenu: 0x04 };

/** All that lie within a window, in their order. With 0, the top-level windows, topmost first. */
export const windowsIn = (parent: number): ReadonlyArray<number> => {
  const found: Array<number> = [];
  const add = (window: number): number => found.push(window);
  if (parent === 0) enumWindows(add, 0);
  else enumChildren(parent, add, 0);
  return found;
};

export const classOf = (window: number): string =>
  filledText(256, (text, length) => getClass(window, text, length));

/** It sends no message, so a hung application does not hold it up. */
export const captionOf = (window: number): string =>
  filledText(1024, (text, length) => getCaption(window, text, length));

export const styleOf = (window: number): number => getLong(window, -16);
export const extendedStyleOf = (window: number): number => getLong(window, -20);
export const controlIdOf = (window: number): number => getLong(window, -12);
export const parentOf = (window: number): number => getAncestor(window, 1);
export const rootOf = (window: number): number => getAncestor(window, 2);
export const threadOf = (window: number): number => getThread(window, null);

export const pidOf = (window: number): number => {
  const pid = structure(4);
  getThread(window, pid);
  return pid.readUInt32LE();
};

/** The rectangle that `fill` writes, unless it says that it failed. */
export const filledBounds = (fill: (rectangle: Buffer) => unknown): Bounds | undefined => {
  const rectangle = structure(16);
  if (!fill(rectangle)) return undefined;
  const [x = 0, y = 0, right = 0, bottom = 0] = [0, 4, 8, 12].map((at) =>
    rectangle.readInt32LE(at),
  );
  return { x, y, width: right - x, height: bottom - y };
};

export const rectangleOf = (window: number): Bounds =>
  filledBounds((rectangle) => getRect(window, rectangle)) ?? { x: 0, y: 0, width: 0, height: 0 };

export const inputStateOf = (
  window: number,
): { readonly focus: number; readonly isInMenu: boolean } => {
  const info = structure(THREAD_INFO.bytes, [THREAD_INFO.bytes]);
  getThreadInfo(threadOf(window), info);
  return {
    focus: handleAt(info, THREAD_INFO.focus),
    isInMenu: (info.readUInt32LE(THREAD_INFO.flags) & THREAD_INFO.inMenu) !== 0,
  };
};

/** The answer to a message. Undefined if none came in time, though it may have been acted on. */
export const trySend = (
  window: number,
  message: number,
  first = 0,
  last: number | Buffer = 0,
  waitMs = ANSWER_MS,
): number | undefined => {
  const answer = structure(8);
  const native = typeof last === "number" ? sendNumber : sendBuffer;
  return native(window, message, first, last, ABORT_IF_HUNG, waitMs, answer)
    ? answer.readInt32LE()
    : undefined;
};

const UNREACHABLE = "the application does not answer, or runs as an administrator";

/** For a message that only reads. It throws, for `attempt`. */
export const ask: (...message: Parameters<typeof trySend>) => number = (...message) => {
  const answer = trySend(...message);
  if (answer === undefined) throw refused(UNREACHABLE);
  return answer;
};

/** It throws, for `attempt`. */
export const post = (window: number, message: number, first: number, last = 0): void => {
  if (!postMessage(window, message, first, last)) throw refused(UNREACHABLE);
};

/** Runs native calls. A `WorkerFailure` that they throw is the failure, and anything else a defect. */
export const attempt = <A>(work: () => A): Attempt<A> =>
  Effect.suspend(() => {
    try {
      return Effect.succeed(work());
    } catch (error) {
      return error instanceof WorkerFailure ? Effect.fail(error) : Effect.die(describeCause(error));
    }
  });

/** A label as it is shown: `&` marks its access key, and a menu's shortcut follows a tab. */
export const asLabel = (text: string): string =>
  text
    .replace(/\t.*|\(&\w\)/gs, "")
    .replace(/&(.)/g, "$1")
    .trim();
