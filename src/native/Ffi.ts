import { createRequire } from "node:module";
import type * as Koffi from "koffi";
import { orNothing } from "../internal/OrNothing.ts";

// Calls into the system libraries. Handles are plain numbers, and structures are Buffers in their 64-bit layout.

let loaded: typeof Koffi | undefined;

/** It throws if the optional dependency is not installed. */
export const koffi = (): typeof Koffi => {
  if (loaded !== undefined) return loaded;
  loaded = createRequire(import.meta.url)("koffi") as typeof Koffi;
  // Its names are the process's, so another copy of belay may have given this one.
  orNothing(() => loaded?.proto("int Visitor(intptr_t, intptr_t)"));
  return loaded;
};

export const hasFfi = (): boolean => process.arch !== "ia32" && orNothing(koffi) !== undefined;

export const NO_FFI = 'it needs a 64-bit Node, and belay\'s optional dependency "koffi"';

/** `Visitor*` in a prototype. It goes on while this returns anything but 0. */
type Visitor = (item: number) => number;

type Argument =
  | number
  | bigint
  | string
  | Uint8Array
  | null
  | ReadonlyArray<string | null>
  | Visitor;

export type NativeFunction = (...args: Array<Argument>) => number;

/** Declares functions of a library by their C prototypes. Each is looked up at its first call. */
export const library =
  (name: string) =>
  (prototype: string): NativeFunction => {
    let found: NativeFunction | undefined;
    return (...args) => (found ??= koffi().load(name).func(prototype))(...args);
  };

/** A zeroed structure with some 32-bit fields set, by their offsets. */
export const structure = (bytes: number, fields: Readonly<Record<number, number>> = {}): Buffer => {
  const buffer = Buffer.alloc(bytes);
  for (const [offset, value] of Object.entries(fields))
    buffer.writeInt32LE(value | 0, Number(offset));
  return buffer;
};

export const handleAt = (buffer: Buffer, offset = 0): number =>
  Number(buffer.readBigInt64LE(offset));

export const wide = (text: string): Buffer => Buffer.from(`${text}\0`, "utf16le");

/** The text that `fill` writes into a buffer with room for `length` characters. */
export const filledText = (
  length: number,
  fill: (buffer: Buffer, length: number) => unknown,
): string => {
  const buffer = Buffer.alloc(2 * (length + 1));
  fill(buffer, length + 1);
  return buffer.toString("utf16le").split("\0", 1)[0] ?? "";
};
