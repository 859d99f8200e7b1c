import * as Effect from "effect/Effect";
import type { Attempt } from "../Backend.ts";
import { refused } from "./Failures.ts";
import type { Server } from "./Server.ts";
import type { Traces } from "./Traces.ts";

const SUBSTRUCTURE_NOTIFY_MASK = 0x80000;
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
  client.ChangeWindowAttributes(root, { eventMask: SUBSTRUCTURE_NOTIFY_MASK });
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
  /** A keysym that is on no key is put on a spare one. */
  readonly strokeFor: (keysym: number, held: ReadonlySet<number>) => Attempt<Stroke>;
  /** Empties spare keys, and forgets the layout, which the user may change before the next input. */
  readonly giveBack: (borrowed: ReadonlyArray<number>) => Attempt<void>;
}

export const make = (server: Server, traces: Traces): Keymap => {
  const { client } = server;
  let layout: { readonly strokes: Map<number, Stroke>; readonly spare: Array<number> } | undefined;
  /** From keysym to keycode, the longest unused first. */
  const borrowed = new Map<number, number>();
  /** The borrowed keys that an application may not have read yet. */
  const unread = new Set<number>();

  const load = Effect.gen(function* () {
    if (layout) return layout;
    const rows = [...(yield* readKeymap(server))];
    const strokes = new Map<number, Stroke>();
    for (const level of [0, 1]) {
      for (const [keycode, { [level]: keysym }] of rows) {
        if (keysym && !strokes.has(keysym)) strokes.set(keysym, { keycode, needsShift: level > 0 });
      }
    }
    // Keycode 8 is 0 to the kernel, which some toolkits take for no key.
    const spare = rows.filter(([keycode, row]) => keycode > 8 && !row.some(Boolean));
    return (layout = { strokes, spare: spare.map(([keycode]) => keycode) });
  });

  const borrow = Effect.fnUntraced(function* (keysym: number, held: ReadonlySet<number>) {
    const oldest = [...borrowed].find(([, keycode]) => !held.has(keycode));
    const keycode = (yield* load).spare.pop() ?? oldest?.[1];
    if (keycode === undefined) return yield* refused("the keyboard has no spare key");
    if (keycode === oldest?.[1]) borrowed.delete(oldest[0]);
    // An application looks a key up when it reads it, so changing it sooner would swap characters.
    if (unread.has(keycode)) {
      yield* drain(server);
      unread.clear();
    }
    yield* traces.note("borrowed", keycode);
    // On both levels, or X would make a capital letter the shifted form of a small one.
    client.ChangeKeyboardMapping(keycode, 2, [keysym, keysym]);
    return keycode;
  });

  return {
    reaches: (keysym) =>
      Effect.map(
        load,
        ({ strokes, spare }) => strokes.has(keysym) || spare.length + borrowed.size > 0,
      ),
    strokeFor: Effect.fnUntraced(function* (keysym, held) {
      const stroke = (yield* load).strokes.get(keysym);
      if (stroke) return stroke;
      const keycode = borrowed.get(keysym) ?? (yield* borrow(keysym, held));
      borrowed.delete(keysym);
      borrowed.set(keysym, keycode);
      unread.add(keycode);
      return { keycode, needsShift: false };
    }),
    giveBack: Effect.fnUntraced(function* (keycodes) {
      layout = undefined;
      borrowed.clear();
      unread.clear();
      if (keycodes.length === 0) return;
      // If this is given up, the keys stay borrowed and noted, for the next time.
      yield* drain(server);
      for (const keycode of keycodes) client.ChangeKeyboardMapping(keycode, 2, [0, 0]);
    }),
  };
};
