import * as Effect from "effect/Effect";
import type { Point } from "../../../protocol/Elements.ts";
import { afterInput, type Button, refused } from "../../../protocol/Worker.ts";
import { structure } from "../../Ffi.ts";
import type { Attempt, Devices } from "../Backend.ts";
import { readHeld, writeHeld } from "../Held.ts";
import { allDisplays, systemMetric } from "./Display.ts";
import { OWN_MARK, pointerNow, type User } from "./User.ts";
import { attempt, user32 } from "./User32.ts";

const sendInput = user32("uint32_t SendInput(uint32_t, void*, int)");
const scanCharacter = user32("int16_t VkKeyScanW(uint16_t)");
const toScanCode = user32("uint32_t MapVirtualKeyW(uint32_t, uint32_t)");

const INPUT_BYTES = 40;
const KEY = { extended: 1, up: 2, unicode: 4 };
const MOUSE = {
  moveOnAllDisplays: 0xc001,
  wheel: 0x800,
  sideWheel: 0x1000,
  click: 120,
  mostClicks: 1000,
};
const SWAPS_BUTTONS = 23;
/** The flag that presses each, whose double releases it, and which side button it is. */
const BUTTONS: Record<Button, readonly [number, number]> = {
  left: [2, 0],
  right: [8, 0],
  middle: [0x20, 0],
  back: [0x80, 1],
  forward: [0x80, 2],
};

const PLAIN_KEYS = {
  BackSpace: 8,
  Tab: 9,
  Return: 0x0d,
  Pause: 0x13,
  Caps_Lock: 0x14,
  Escape: 0x1b,
  space: 0x20,
  Shift_L: 0xa0,
  Shift_R: 0xa1,
  Control_L: 0xa2,
  Alt_L: 0xa4,
};
const EXTENDED_KEYS = {
  Prior: 0x21,
  Page_Up: 0x21,
  Next: 0x22,
  Page_Down: 0x22,
  End: 0x23,
  Home: 0x24,
  Left: 0x25,
  Up: 0x26,
  Right: 0x27,
  Down: 0x28,
  Print: 0x2c,
  Insert: 0x2d,
  Delete: 0x2e,
  Super_L: 0x5b,
  Meta_L: 0x5b,
  Super_R: 0x5c,
  Menu: 0x5d,
  Control_R: 0xa3,
  Alt_R: 0xa5,
};
const NAMED = new Map(Object.entries({ ...PLAIN_KEYS, ...EXTENDED_KEYS }));
const BEFORE_F1 = 0x6f;

/** The virtual keys that make a key, its own last. Undefined if the keyboard has none. */
const codesOf = (key: string): ReadonlyArray<number> | undefined => {
  const named =
    NAMED.get(key) ??
    (/^F([1-9]|1\d|2[0-4])$/.test(key) ? BEFORE_F1 + Number(key.slice(1)) : undefined);
  if (named !== undefined) return [named];
  const scanned = key.length === 1 ? scanCharacter(key.charCodeAt(0)) : -1;
  const { Shift_L, Control_L, Alt_L } = PLAIN_KEYS;
  return scanned === -1
    ? undefined
    : [...[Shift_L, Control_L, Alt_L].filter((_, bit) => scanned & (0x100 << bit)), scanned & 0xff];
};

const keyEvent = (code: number, scan: number, flags: number): Buffer =>
  structure(INPUT_BYTES, { 0: 1, 8: code | (scan << 16), 12: flags, 24: OWN_MARK });

const virtualKey = (code: number, isDown: boolean): Buffer =>
  keyEvent(
    code,
    toScanCode(code, 0),
    (Object.values(EXTENDED_KEYS).includes(code) ? KEY.extended : 0) | (isDown ? 0 : KEY.up),
  );

const mouseEvent = (flags: number, data = 0, x = 0, y = 0): Buffer =>
  structure(INPUT_BYTES, { 8: x, 12: y, 16: data, 20: flags, 32: OWN_MARK });

/** Moves to the middle of a pixel, which is given in 65,536ths of the displays. */
const mouseEventAt = (to: Point | undefined, flags = 0, data = 0): Buffer => {
  if (to === undefined) return mouseEvent(flags, data);
  const { x, y, width, height } = allDisplays();
  const share = (offset: number, length: number): number =>
    Math.floor(((Math.floor(offset) + 0.5) * 65_536) / length);
  return mouseEvent(
    MOUSE.moveOnAllDisplays | flags,
    data,
    share(to.x - x, width),
    share(to.y - y, height),
  );
};

const buttonEvent = (button: Button, isDown: boolean, at: Point | undefined): Buffer => {
  const swapped = { left: "right", right: "left" } as Partial<Record<Button, Button>>;
  const [flag, side] = BUTTONS[(systemMetric(SWAPS_BUTTONS) && swapped[button]) || button];
  return mouseEventAt(at, isDown ? flag : flag * 2, side);
};

const isTypable = (character: string): boolean =>
  /^[^\p{Cc}\p{Surrogate}]$|^[\n\t]$/u.test(character);

const typing = (character: string): ReadonlyArray<Buffer> => {
  const code = { "\n": PLAIN_KEYS.Return, "\t": PLAIN_KEYS.Tab }[character];
  if (code !== undefined) return [virtualKey(code, true), virtualKey(code, false)];
  return character
    .split("")
    .flatMap((unit) => [0, KEY.up].map((up) => keyEvent(0, unit.charCodeAt(0), KEY.unicode | up)));
};

export const pointer: Attempt<Point> = attempt(() => {
  const at = pointerNow();
  if (at === undefined) throw refused("the screen is locked");
  return at;
});

export const make = (user: User): Devices & { readonly nudge: () => void } => {
  /** A button goes down where the pointer was sent, which is the place that has been checked. */
  let at: Point | undefined;
  const trySending = (events: ReadonlyArray<Buffer>): boolean => {
    const sent =
      events.length === 0 ? 0 : sendInput(events.length, Buffer.concat(events), INPUT_BYTES);
    if (sent > 0) user.noteOwn();
    return sent === events.length;
  };
  const send = (events: () => ReadonlyArray<Buffer>): Attempt<void> =>
    Effect.suspend(() =>
      trySending(events())
        ? Effect.void
        : afterInput("the system blocked the input, as it does on a locked screen"),
    );

  const eventsFor = (name: string, isDown: boolean): ReadonlyArray<Buffer> => {
    if (Object.hasOwn(BUTTONS, name)) return [buttonEvent(name as Button, isDown, at)];
    const codes = codesOf(name) ?? [];
    return (isDown ? codes : codes.toReversed()).map((code) => virtualKey(code, isDown));
  };
  const hold = (name: string, isDown: boolean): Attempt<void> =>
    send(() => {
      const held = readHeld();
      held[isDown ? "add" : "delete"](name);
      writeHeld(held);
      return eventsFor(name, isDown);
    });

  return {
    nudge: () => void trySending([mouseEvent(0)]),
    check: ({ keys, text }) => {
      const key = keys.find(
        (each) => codesOf(each) === undefined && (new Set(keys).size > 1 || !isTypable(each)),
      );
      if (key !== undefined) return refused(`the keyboard has no key ${JSON.stringify(key)}`);
      const untypable = Array.from(text).find((each) => !isTypable(each));
      return untypable === undefined
        ? Effect.void
        : refused(`${JSON.stringify(untypable)} cannot be typed`);
    },
    key: (key, isDown) =>
      codesOf(key) ? hold(key, isDown) : send(() => (isDown ? typing(key) : [])),
    character: (character) => send(() => typing(character)),
    move: (to) =>
      send(() => {
        user.noteOwn((at = to));
        return [mouseEventAt(to)];
      }),
    button: hold,
    click: (button, count) =>
      send(() =>
        Array.from({ length: 2 * count }, (_, event) => buttonEvent(button, event % 2 === 0, at)),
      ),
    wheel: (x, y) =>
      send(() =>
        (
          [
            [MOUSE.sideWheel, x],
            [MOUSE.wheel, -y],
          ] as const
        ).flatMap(([flag, clicks]) =>
          Array.from({ length: Math.min(Math.abs(clicks), MOUSE.mostClicks) }, () =>
            mouseEventAt(at, flag, Math.sign(clicks) * MOUSE.click),
          ),
        ),
      ),
    releaseAll: Effect.sync(() => {
      at = undefined;
      trySending([...readHeld()].toReversed().flatMap((name) => eventsFor(name, false)));
      writeHeld(new Set());
    }),
  };
};
