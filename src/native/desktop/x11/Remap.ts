import * as Effect from "effect/Effect";
import type { Attempt } from "../Backend.ts";
import type { Server } from "./Server.ts";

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

/** One group with one level, or none. */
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
export const remap = (server: Server, keysyms: ReadonlyMap<number, number>): Attempt<void> =>
  Effect.catch(atOnce(server, keysyms), () => {
    // Some servers refuse keys that come without their types. With one level only, the core
    // request would turn a capital letter into a small one.
    for (const [keycode, keysym] of keysyms) {
      server.client.ChangeKeyboardMapping(keycode, 2, [keysym, keysym]);
    }
    return server.sync;
  });
