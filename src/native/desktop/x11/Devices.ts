import * as Effect from "effect/Effect";
import { type Button, refused } from "../../../protocol/Worker.ts";
import { type Attempt, CLICK_MS, type Devices } from "../Backend.ts";
import * as Keymap from "./Keymap.ts";
import type { Server } from "./Server.ts";
import * as Traces from "./Traces.ts";
import { type InputKind, INPUTS, type User } from "./User.ts";

const BUTTONS: Record<Button, number> = { left: 1, middle: 2, right: 3, back: 8, forward: 9 };
const WHEEL = { up: 4, down: 5, left: 6, right: 7 };
const MAX_WHEEL_CLICKS = 1000;
const CAPS_LOCK = 2;
const SHIFT = 0xffe1;

type Step = readonly [kind: InputKind, detail: number, afterMs?: number, x?: number, y?: number];

const codePoint = (character: string): string =>
  `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

export const make = (server: Server, user: User): Devices => {
  const { ask, client, root } = server;
  const traces = Traces.make(server);
  const keymap = Keymap.make(server, traces);
  /** The keycodes that are down for each keysym. */
  const held = new Map<number, ReadonlyArray<number>>();
  const heldKeycodes = (): Set<number> => new Set([...held.values()].flat());

  /** Sends all steps at once, so that no interruption comes between a press and its release. */
  const send = Effect.fnUntraced(function* (
    steps: ReadonlyArray<Step>,
    around: (emit: () => void) => void = (emit) => emit(),
  ) {
    const xtest = yield* server.extension("xtest");
    for (const [kind, detail] of steps) {
      if (kind === "KeyPress") yield* traces.note("key", detail);
      if (kind === "ButtonPress") yield* traces.note("button", detail);
    }
    around(() => {
      for (const [kind, detail, afterMs = 0, x = 0, y = 0] of steps) {
        user.expect(kind, detail);
        xtest.FakeInput(INPUTS.indexOf(kind) + 2, detail, afterMs, root, x, y);
      }
    });
    yield* server.sync;
  });

  /** Sends keys with Caps Lock off and the first layout active, the state in which they were looked up. */
  const sendKeys = Effect.fnUntraced(function* (steps: ReadonlyArray<Step>) {
    const xkb = yield* server.extension("xkb");
    const { lockedGroup, lockedMods } = yield* ask<{ lockedGroup: number; lockedMods: number }>(
      (done) => xkb.GetState(xkb.UseCoreKbd, done),
    );
    const caps = lockedMods & CAPS_LOCK;
    if (caps === 0 && lockedGroup === 0) return yield* send(steps);
    const lock = (mods: number, group: number): void =>
      xkb.LatchLockState(xkb.UseCoreKbd, caps, mods, true, group, 0, 0, false, 0);
    yield* send(steps, (emit) => {
      lock(0, 0);
      emit();
      lock(caps, lockedGroup);
    });
  });

  const keycodesFor = Effect.fnUntraced(function* (keysym: number) {
    const down = heldKeycodes();
    const { keycode, needsShift } = yield* keymap.strokeFor(keysym, down);
    const shift = needsShift ? (yield* keymap.strokeFor(SHIFT, down)).keycode : undefined;
    return shift === undefined || down.has(shift) ? [keycode] : [shift, keycode];
  });
  const presses = (keycodes: ReadonlyArray<number>): Array<Step> =>
    keycodes.map((keycode) => ["KeyPress", keycode]);
  const releases = (keycodes: ReadonlyArray<number>): Array<Step> =>
    keycodes.toReversed().map((keycode) => ["KeyRelease", keycode]);

  const reach = Effect.fnUntraced(function* (keysym: number | undefined, what: string) {
    if (keysym !== undefined && (yield* keymap.reaches(keysym))) return keysym;
    return yield* refused(what);
  });
  const ofKey = (key: string): Attempt<number> =>
    reach(Keymap.keysymOfKey(key), `there is no key ${JSON.stringify(key)}: use its X keysym name`);
  const ofCharacter = (character: string): Attempt<number> =>
    reach(Keymap.keysymOfCharacter(character), `${codePoint(character)} cannot be typed`);

  const clicks = (button: number, count: number, afterMs = 0): Array<Step> =>
    Array.from({ length: count }, (): Array<Step> => [
      ["ButtonPress", button, afterMs],
      ["ButtonRelease", button, afterMs],
    ]).flat();
  const turns = (count: number, less: number, more: number): Array<Step> =>
    clicks(count < 0 ? less : more, Math.min(Math.abs(count), MAX_WHEEL_CLICKS));

  const releaseAll = Effect.gen(function* () {
    held.clear();
    const down = yield* ask<Buffer>((done) => client.QueryKeymap(done));
    const { keyMask } = yield* ask<{ keyMask: number }>((done) => client.QueryPointer(root, done));
    const keys = (yield* traces.read("key")).filter(
      (keycode) => ((down[keycode >> 3] ?? 0) >> (keycode & 7)) & 1,
    );
    // X tells the state of only five buttons.
    const buttons = (yield* traces.read("button")).filter(
      (button) => button > 5 || keyMask & (0x80 << button),
    );
    const steps = [...releases(keys), ...buttons.map((button): Step => ["ButtonRelease", button])];
    if (steps.length > 0) yield* send(steps);
    yield* traces.clear(["key", "button"]);
    yield* keymap.giveBack(yield* traces.read("borrowed"));
    yield* traces.clear(["borrowed"]);
    yield* server.sync;
  });

  return {
    check: Effect.fnUntraced(function* ({ keys, text }) {
      yield* server.extension("xtest");
      yield* Effect.forEach(keys, ofKey);
      keymap.foresee(yield* Effect.forEach(text, ofCharacter));
    }),
    key: Effect.fnUntraced(function* (key, isDown) {
      const keysym = yield* ofKey(key);
      const keycodes = held.get(keysym) ?? (yield* keycodesFor(keysym));
      if (isDown) held.set(keysym, keycodes);
      else held.delete(keysym);
      const steps = isDown ? presses(keycodes) : releases(keycodes);
      // Function keys and modifiers are the same in every layout, and Caps Lock must toggle.
      yield* keysym >> 8 === 0xff ? send(steps) : sendKeys(steps);
    }),
    character: Effect.fnUntraced(function* (character) {
      const keycodes = yield* keycodesFor(yield* ofCharacter(character));
      yield* sendKeys([...presses(keycodes), ...releases(keycodes)]);
    }),
    move: ({ x, y }) => {
      const [column, row] = [x, y].map((at) => Math.max(0, Math.min(Math.round(at), 0x7fff)));
      return send([["Motion", 0, 0, column ?? 0, row ?? 0]]);
    },
    button: (button, isDown) => send([[isDown ? "ButtonPress" : "ButtonRelease", BUTTONS[button]]]),
    // The server makes the pauses, so a slow link to it does not lengthen them.
    click: (button, count) => send(clicks(BUTTONS[button], count, CLICK_MS)),
    wheel: (x, y) =>
      send([...turns(x, WHEEL.left, WHEEL.right), ...turns(y, WHEEL.up, WHEEL.down)]),
    releaseAll,
  };
};
