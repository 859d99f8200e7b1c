import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { addUntilClosed } from "../../../internal/Collections.ts";
import { handleAt, library, structure } from "../../Ffi.ts";
import type { Point } from "../../../protocol/Elements.ts";
import type { Backend } from "../Backend.ts";
import { user32 } from "./User32.ts";

// Raw input tells the user's events from belay's. A hook would too, but would hold up all input while belay is busy.

const createWindow = user32(
  "intptr_t CreateWindowExW(uint32_t, str16, str16, uint32_t, int, int, int, int, intptr_t, intptr_t, intptr_t, void*)",
);
const destroyWindow = user32("int DestroyWindow(intptr_t)");
const registerDevices = user32("int RegisterRawInputDevices(void*, uint32_t, uint32_t)");
const takeMessage = user32("int PeekMessageW(void*, intptr_t, uint32_t, uint32_t, uint32_t)");
const dispatchMessage = user32("intptr_t DispatchMessageW(void*)");
const getInputData = user32("int GetRawInputData(intptr_t, uint32_t, void*, void*, uint32_t)");
const getLastInput = user32("int GetLastInputInfo(void*)");
const getCursor = user32("int GetCursorPos(void*)");
const getTicks = library("kernel32.dll")("uint32_t GetTickCount()");

/** Every event of belay's carries this. */
export const OWN_MARK = 0x62656c61;

const FOR_MESSAGES_ONLY = -3;
const DEVICE = { bytes: 16, mouse: 0x20001, keyboard: 0x60001, inBackground: 0x100 };
const MESSAGE = { bytes: 48, kind: 8, data: 24, time: 32, input: 0xff };
const RAW = {
  bytes: 64,
  header: 24,
  wanted: 0x10000003,
  keyboard: 1,
  buttons: 28,
  isUp: 26,
  key: 30,
  keyMark: 36,
  mouseMark: 44,
};
/** Shift, Control and Alt, by their plain, left and right codes. */
const MODIFIERS = [
  [0x10, 0xa0, 0xa1],
  [0x11, 0xa2, 0xa3],
  [0x12, 0xa4, 0xa5],
];
const ESCAPE = 0x1b;
const READ_EVERY_MS = 30;
/** How long the system may take to act on what belay did, which its timer counts as input too. */
const ECHO_MS = 500;

export interface User extends Pick<Backend, "userIdleMs" | "watchHotkey"> {
  /** Call it for each event that belay sends, with where that puts the pointer. */
  readonly noteOwn: (to?: Point) => void;
}

/** Undefined on a locked screen. */
export const pointerNow = (): Point | undefined => {
  const point = structure(8);
  return getCursor(point) ? { x: point.readInt32LE(0), y: point.readInt32LE(4) } : undefined;
};

const whenWas = (ticks: number): number => performance.now() - ((getTicks() - ticks) >>> 0);

export const make: Effect.Effect<User, never, Scope.Scope> = Effect.gen(function* () {
  const window = yield* Effect.acquireRelease(
    Effect.sync(() =>
      createWindow(0, "Static", null, 0, 0, 0, 0, 0, FOR_MESSAGES_ONLY, 0, 0, null),
    ),
    (made) => Effect.sync(() => destroyWindow(made)),
  );
  for (const usage of [DEVICE.mouse, DEVICE.keyboard])
    registerDevices(
      structure(DEVICE.bytes, { 0: usage, 4: DEVICE.inBackground, 8: window }),
      1,
      DEVICE.bytes,
    );

  const listeners = new Set<() => void>();
  const usersKeys = new Set<number>();
  let ownAtMs = -Infinity;
  let userAtMs = -Infinity;
  /** Where the pointer was, and where belay has just sent it. */
  let places: Array<Point> = [];

  const followPointer = (): void => {
    const at = pointerNow();
    if (at === undefined) return;
    const isExpected =
      places.length === 0 || places.some(({ x, y }) => Math.hypot(x - at.x, y - at.y) < 2);
    if (!isExpected) userAtMs = performance.now();
    if (!isExpected || performance.now() > ownAtMs + ECHO_MS) places = [at];
  };

  const onInput = (message: Buffer): void => {
    const event = structure(RAW.bytes);
    if (
      getInputData(
        handleAt(message, MESSAGE.data),
        RAW.wanted,
        event,
        structure(4, [RAW.bytes]),
        RAW.header,
      ) <= 0
    )
      return;
    const isKey = event.readUInt32LE() === RAW.keyboard;
    if (event.readUInt32LE(isKey ? RAW.keyMark : RAW.mouseMark) === OWN_MARK) return;
    // A motion counts once the pointer is somewhere else.
    if (!isKey && event.readUInt16LE(RAW.buttons) === 0) return;
    userAtMs = Math.max(userAtMs, whenWas(message.readUInt32LE(MESSAGE.time)));
    if (!isKey) return;
    const key = event.readUInt16LE(RAW.key);
    if (event.readUInt16LE(RAW.isUp) & 1) return void usersKeys.delete(key);
    usersKeys.add(key);
    if (key === ESCAPE && MODIFIERS.every((codes) => codes.some((code) => usersKeys.has(code))))
      for (const listener of listeners) listener();
  };
  const readInput = Effect.sync(() => {
    const message = structure(MESSAGE.bytes);
    while (takeMessage(message, 0, 0, 0, 1)) {
      if (message.readUInt32LE(MESSAGE.kind) === MESSAGE.input) onInput(message);
      dispatchMessage(message);
    }
    followPointer();
  });
  yield* Effect.forkScoped(Effect.forever(Effect.delay(readInput, READ_EVERY_MS)));

  return {
    noteOwn: (to) => {
      ownAtMs = performance.now();
      if (to !== undefined) places = [...places.slice(-16), to];
    },
    // The system's own timer covers the time before this listened, and input to an administrator's window.
    userIdleMs: Effect.map(readInput, () => {
      const last = structure(8, [8]);
      const lastMs = getLastInput(last) ? whenWas(last.readUInt32LE(4)) : -Infinity;
      if (lastMs > ownAtMs + ECHO_MS) userAtMs = Math.max(userAtMs, lastMs);
      return Math.min(performance.now() - userAtMs, Number.MAX_SAFE_INTEGER);
    }),
    watchHotkey: (listener) => addUntilClosed(listeners, listener),
  };
});
