import type { TypeObject } from "koffi";
import { handleAt, koffi, library, type NativeFunction, structure } from "../Ffi.ts";

const ole = library("ole32.dll");
const initialize = ole("int CoInitializeEx(void*, uint32_t)");
const parseId = ole("int IIDFromString(str16, void*)");
export const createInstance = ole("int CoCreateInstance(void*, void*, uint32_t, void*, void*)");

const MULTITHREADED = 0;

export const guid = (text: string): Buffer => {
  const id = structure(16);
  parseId(`{${text}}`, id);
  return id;
};

const prototypes = new Map<string, TypeObject>();

/** One reference to a COM object. */
export class ComObject {
  readonly address: bigint;

  private constructor(address: bigint) {
    this.address = address;
  }

  /** The object that `fill` gives, unless it fails. */
  static from(fill: (pointer: Buffer) => number): ComObject | undefined {
    initialize(null, MULTITHREADED);
    const pointer = structure(8);
    return fill(pointer) >= 0 && handleAt(pointer) !== 0
      ? new ComObject(pointer.readBigUInt64LE())
      : undefined;
  }

  /** Calls the method in this place of its table, and gives the HRESULT. */
  call(slot: number, ...args: Parameters<NativeFunction>): number {
    return koffi().call(...this.#method(slot, args), this.address, ...args) as number;
  }

  /** The same on another thread, for a method that may not return until a dialog has closed. */
  start(slot: number, ...args: Parameters<NativeFunction>): void {
    const [address, prototype] = this.#method(slot, args);
    this.call(1);
    const method = koffi().decode(address, prototype) as {
      readonly async: (...all: Array<unknown>) => void;
    };
    method.async(this.address, ...args, () => this.release(args));
  }

  as(interfaceId: string): ComObject | undefined {
    return ComObject.from((pointer) => this.call(0, guid(interfaceId), pointer));
  }

  /** `_kept` is what the object had to be able to read until now. */
  release(_kept?: unknown): void {
    this.call(2);
  }

  #method(slot: number, args: ReadonlyArray<unknown>): readonly [bigint, TypeObject] {
    const types = [
      "void*",
      ...args.map((argument) => (typeof argument === "number" ? "intptr_t" : "void*")),
    ];
    const prototype = prototypes.get(types.join()) ?? koffi().proto("int", types);
    prototypes.set(types.join(), prototype);
    const table = koffi().decode(this.address, "void*") as bigint;
    return [koffi().decode(table, 8 * slot, "void*") as bigint, prototype];
  }
}
