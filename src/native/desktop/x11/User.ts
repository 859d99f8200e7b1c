import * as Effect from "effect/Effect";
import type { Event } from "x11";
import { addUntilClosed } from "../../../internal/Collections.ts";
import type { Backend } from "../Backend.ts";
import { KEYSYM, readKeymap } from "./Keymap.ts";
import type { Server } from "./Server.ts";

// Tells the user's input from belay's own. Raw events reach every client that asks, whoever has the
// focus or a grab, so nothing is taken from anybody.

const MASTER_DEVICES = 1;
/** How long to expect the echo of belay's own event, which a grab may delay. */
const ECHO_MS = 1000;
const CLOCKS_MS = 3;

/** Event kinds in XTEST's order, where they are numbered from 2. */
export const INPUTS = ["KeyPress", "KeyRelease", "ButtonPress", "ButtonRelease", "Motion"] as const;

export type InputKind = (typeof INPUTS)[number];

export interface User extends Pick<Backend, "userIdleMs" | "watchHotkey"> {
  /** To be called just before an event of belay's own is sent. */
  readonly expect: (kind: InputKind, detail: number) => void;
}

export const make = Effect.fnUntraced(function* (server: Server) {
  const saver = yield* Effect.orElseSucceed(server.extension("screen-saver"), () => undefined);
  const input = yield* Effect.orElseSucceed(server.extension("xinput"), () => undefined);
  const keymap = yield* readKeymap(server);
  const listeners = new Set<() => void>();
  const usersKeys = new Set<number>();
  const ownDown = new Set<string>();
  let echoes: Array<{ name: string; detail: number; untilMs: number }> = [];
  let ownAtMs = -Infinity;
  let userAtMs = -Infinity;

  const isDown = (keysyms: ReadonlyArray<number>): boolean =>
    [...usersKeys].some((keycode) => keysyms.includes(keymap.get(keycode)?.[0] ?? 0));

  const onEvent = ({ name, detail = 0 }: Event): void => {
    if (!name?.startsWith("XIRaw")) return;
    const nowMs = performance.now();
    const index = echoes.findIndex(
      (echo) => echo.name === name && echo.detail === detail && echo.untilMs > nowMs,
    );
    if (index >= 0) {
      echoes.splice(index, 1);
      ownAtMs = nowMs;
      return;
    }
    userAtMs = nowMs;
    if (name === "XIRawKeyRelease") usersKeys.delete(detail);
    if (name !== "XIRawKeyPress") return;
    usersKeys.add(detail);
    const chord = [KEYSYM.control, KEYSYM.alt, KEYSYM.shift, [KEYSYM.escape]];
    if (chord.every(isDown)) for (const listener of listeners) listener();
  };

  yield* server.listen(onEvent);
  const mask = INPUTS.map((kind) => `Raw${kind}`);
  input?.XISelectEvents(server.root, { deviceId: MASTER_DEVICES, mask });
  yield* server.sync;

  const user: User = {
    expect: (kind, detail) => {
      const nowMs = (ownAtMs = performance.now());
      echoes = echoes.filter(({ untilMs }) => untilMs > nowMs);
      echoes.push({ name: `XIRaw${kind}`, detail, untilMs: nowMs + ECHO_MS });
      const held = kind.replace(/Press|Release/, String(detail));
      ownDown[kind.endsWith("Press") ? "add" : "delete"](held);
    },
    // The server's own timer covers the time before we listened, and pointers moved by software.
    userIdleMs: Effect.gen(function* () {
      if (!saver || !input) return undefined;
      const askedMs = performance.now();
      const { idle } = yield* server.ask<{ idle: number }>((done) =>
        saver.QueryInfo(server.root, done),
      );
      const lastInputMs = askedMs - idle - 1;
      // A key that we hold repeats.
      const isOurs = lastInputMs <= ownAtMs + CLOCKS_MS || ownDown.size > 0;
      if (!isOurs) userAtMs = Math.max(userAtMs, lastInputMs);
      return Math.min(performance.now() - userAtMs, Number.MAX_SAFE_INTEGER);
    }),
    watchHotkey: (listener) => addUntilClosed(listeners, listener),
  };
  return user;
});
