import * as Effect from "effect/Effect";
import x11 from "x11";
import { refused } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import type { Server } from "./Server.ts";
import type { Traces } from "./Traces.ts";

export const KEYSYM = {
  tab: 0xff09,
  return: 0xff0d,
  escape: 0xff1b,
  shift: [0xffe1, 0xffe2],
  control: [0xffe3, 0xffe4],
  /** Meta is what Alt becomes under Shift. */
  alt: [0xffe9, 0xffea, 0xffe7, 0xffe8],
};

const UNICODE = 0x01000000;

export const keysymOfCharacter = (character: string): number | undefined => {
  if (character === "\n" || character === "\r") return KEYSYM.return;
  if (character === "\t") return KEYSYM.tab;
  const code = character.codePointAt(0);
  if (code === undefined || /[\p{Control}\p{Surrogate}]/u.test(character)) return undefined;
  return code < 0x100 ? code : UNICODE + code;
};

/** Looks a key up by its X name, or as one character. */
export const keysymOfKey = (key: string): number | undefined =>
  Array.from(key).length === 1 ? keysymOfCharacter(key) : x11.keySyms[`XK_${key}`]?.code;

// Every program on the display reloads the keymap at each change, and a window manager may take
// 50 ms over it. XKB can change scattered keys at once, but the library lacks those two requests.

const GET_MAP = 8;
const SET_MAP = 9;
const KEY_SYMS = 2;
/** Where the keys begin in a reply, which comes without its first 8 bytes. */
const REPLY_HEAD = 32;
const KEY_HEAD = 8;

const request = (server: Server, bytes: Buffer, hasReply: boolean): Attempt<Buffer> =>
  server.ask((done) => {
    const { client } = server;
    bytes.writeUInt16LE(bytes.length / 4, 2);
    client.replies[++client.seq_num] = [hasReply ? (reply) => reply : undefined, done];
    client.pack_stream.put(bytes);
    client.pack_stream.submit(hasReply);
    // Only a later reply shows that a request without one has succeeded.
    if (!hasReply) client.GetInputFocus(() => true);
  });

/** Encodes a key with one group and one level, or an empty key for 0. */
const keyOf = (keysym: number): Buffer => {
  if (keysym === 0) return Buffer.alloc(KEY_HEAD);
  const key = Buffer.from([0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0]);
  key.writeUInt32LE(keysym, KEY_HEAD);
  return key;
};

const atOnce = Effect.fnUntraced(function* (server: Server, keysyms: ReadonlyMap<number, number>) {
  const { majorOpcode, UseCoreKbd } = yield* server.extension("xkb");
  const first = Math.min(...keysyms.keys());
  const count = Math.max(...keysyms.keys()) - first + 1;
  const head = (opcode: number, length: number): Buffer => {
    const bytes = Buffer.alloc(length);
    bytes.set([majorOpcode, opcode]);
    bytes.writeUInt16LE(UseCoreKbd, 4);
    return bytes;
  };

  const get = head(GET_MAP, 28);
  get.writeUInt16LE(KEY_SYMS, 8);
  get.set([first, count], 12);
  const reply = yield* request(server, get, true);

  // The keys in between are written back byte for byte.
  const keys: Array<Buffer> = [];
  for (let at = REPLY_HEAD; keys.length < count;) {
    const old = reply.subarray(at, at + KEY_HEAD + 4 * reply.readUInt16LE(at + 6));
    const keysym = keysyms.get(first + keys.length);
    keys.push(keysym === undefined ? old : keyOf(keysym));
    at += old.length;
  }
  const body = Buffer.concat(keys);
  const set = head(SET_MAP, 36);
  set.writeUInt16LE(KEY_SYMS, 6);
  set.set([server.display.min_keycode, server.display.max_keycode, 0, 0, first, count], 10);
  set.writeUInt16LE((body.length - count * KEY_HEAD) / 4, 16);
  yield* request(server, Buffer.concat([set, body]), false);
});

/** Gives each keycode one keysym, or none for 0. */
const remap = (server: Server, keysyms: ReadonlyMap<number, number>): Attempt<void> =>
  Effect.catch(atOnce(server, keysyms), () => {
    // Some servers refuse keys that come without their types. With one level only, the core
    // request would turn a capital letter into a small one.
    for (const [keycode, keysym] of keysyms)
      server.client.ChangeKeyboardMapping(keycode, 2, [keysym, keysym]);
    return server.sync;
  });

/** GTK answers a ping to those who watch the root's children, and Qt to those who watch the root. */
const ANSWERS_MASK = 0x80000 | 0x20000;
const PING = { withinMs: 5000, everyMs: 2, unsupportedMs: 100 };

export interface Stroke {
  readonly keycode: number;
  readonly needsShift: boolean;
}

/** The keysyms of each keycode. */
export const readKeymap = ({ ask, client, display }: Server): Attempt<Map<number, number[]>> => {
  const first = display.min_keycode;
  return ask<Array<Array<number>>>((done) =>
    client.GetKeyboardMapping(first, display.max_keycode - first + 1, done),
  ).pipe(Effect.map((rows) => new Map(rows.map((row, index) => [first + index, row]))));
};

/** Waits until the focused application has read the keys sent so far, as it does before a ping. */
const drain = Effect.fnUntraced(function* (server: Server) {
  const { atom, client, numbers, root } = server;
  const [id = 0] = yield* numbers(root, "_NET_ACTIVE_WINDOW");
  const ping = yield* atom("_NET_WM_PING");
  const protocols = Effect.orElseSucceed(numbers(id, "WM_PROTOCOLS"), (): Array<number> => []);
  const takesPings = Effect.map(protocols, (its) => its.includes(ping));
  if (!(yield* takesPings)) return yield* Effect.sleep(PING.unsupportedMs);
  const stamp = Math.floor(Math.random() * 2 ** 31);
  let isAnswered = false;
  yield* server.listen(({ name, data }) => {
    isAnswered ||= name === "ClientMessage" && data?.[0] === ping && data[1] === stamp;
  });
  client.ChangeWindowAttributes(root, { eventMask: ANSWERS_MASK });
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => client.ChangeWindowAttributes(root, { eventMask: 0 })),
  );
  client.SendClientMessage(id, id, yield* atom("WM_PROTOCOLS"), 32, [ping, stamp, id], 0);
  const endMs = performance.now() + PING.withinMs;
  // The keys may have closed the window.
  while ((yield* takesPings) && !isAnswered) {
    if (performance.now() > endMs)
      return yield* refused("the application has stopped reading keys");
    yield* Effect.sleep(PING.everyMs);
  }
}, Effect.scoped);

export interface Keymap {
  /** Whether `strokeFor` can succeed. */
  readonly reaches: (keysym: number) => Attempt<boolean>;
  /** Says what is about to be typed, so that keys can be borrowed for many characters at once. */
  readonly foresee: (keysyms: ReadonlyArray<number>) => void;
  /** A keysym that is on no key is put on a spare one. */
  readonly strokeFor: (keysym: number, held: ReadonlySet<number>) => Attempt<Stroke>;
  /** Empties spare keys, and forgets the layout, which the user may change before the next input. */
  readonly giveBack: (borrowed: ReadonlyArray<number>) => Attempt<void>;
}

export const make = (server: Server, traces: Traces): Keymap => {
  let layout: { readonly strokes: Map<number, Stroke>; readonly spare: Array<number> } | undefined;
  const borrowed = new Map<number, number>();
  let foreseen: ReadonlyArray<number> = [];
  let typed = 0;

  const load = Effect.gen(function* () {
    if (layout) return layout;
    const rows = [...(yield* readKeymap(server))];
    const left = yield* traces.read("borrowed");
    // Keycode 8 is 0 to the kernel, which some toolkits take for no key.
    const spare = rows
      .filter(([keycode, row]) => left.includes(keycode) || (keycode > 8 && !row.some(Boolean)))
      .map(([keycode]) => keycode);
    const strokes = new Map<number, Stroke>();
    for (const level of [0, 1]) {
      for (const [keycode, { [level]: keysym }] of rows) {
        if (!keysym || strokes.has(keysym) || spare.includes(keycode)) continue;
        strokes.set(keysym, { keycode, needsShift: level > 0 });
      }
    }
    return (layout = { strokes, spare });
  });

  const borrow = Effect.fnUntraced(function* (keysym: number, held: ReadonlySet<number>) {
    const { strokes, spare } = yield* load;
    const taken = new Set(borrowed.values());
    let free = spare.filter((keycode) => !taken.has(keycode));
    if (free.length === 0) {
      // An application looks a key up when it reads it, so changing it sooner would swap characters.
      yield* drain(server);
      for (const [old, keycode] of borrowed) if (!held.has(keycode)) borrowed.delete(old);
      free = spare.filter((keycode) => !held.has(keycode));
    }
    const changes = new Map<number, number>();
    for (const wanted of new Set([keysym, ...foreseen.slice(typed)])) {
      const keycode = free[changes.size];
      if (keycode === undefined) break;
      if (strokes.has(wanted) || borrowed.has(wanted)) continue;
      yield* traces.note("borrowed", keycode);
      changes.set(keycode, wanted);
    }
    if (free[0] === undefined) return yield* refused("the keyboard has no spare key");
    yield* remap(server, changes);
    for (const [keycode, wanted] of changes) borrowed.set(wanted, keycode);
    return free[0];
  });

  return {
    reaches: (keysym) =>
      Effect.map(load, ({ strokes, spare }) => strokes.has(keysym) || spare.length > 0),
    foresee: (keysyms) => {
      foreseen = keysyms;
      typed = 0;
    },
    strokeFor: Effect.fnUntraced(function* (keysym, held) {
      if (foreseen[typed] === keysym) typed++;
      return (
        (yield* load).strokes.get(keysym) ?? {
          keycode: borrowed.get(keysym) ?? (yield* borrow(keysym, held)),
          needsShift: false,
        }
      );
    }),
    giveBack: Effect.fnUntraced(function* (keycodes) {
      layout = undefined;
      borrowed.clear();
      if (typed >= foreseen.length) foreseen = [];
      if (keycodes.length === 0) return;
      // If this is given up, the keys stay borrowed and noted, for the next time.
      yield* drain(server);
      yield* remap(server, new Map(keycodes.map((keycode) => [keycode, 0])));
    }),
  };
};
