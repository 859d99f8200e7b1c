import { createHash } from "node:crypto";
import * as Result from "effect/Result";
import { CURSOR_LIMITS, formatBytes } from "./wire/Turn.ts";

const LONGEST_ID_BYTES = 64;

interface Blob {
  readonly data: Uint8Array;
  readonly expiresAtMs: number;
  /** Whether the server wrote it. belay could not recreate it, so it is never evicted early. */
  readonly isServers: boolean;
  /** The turns that have sent its id to their server, which has yet to fetch it. */
  readonly pins: Set<object>;
}

const digest = (bytes: Uint8Array): Buffer => createHash("sha256").update(bytes).digest();

const keyOf = (id: Uint8Array): string =>
  id.length > LONGEST_ID_BYTES ? `#${digest(id).toString("hex")}` : Buffer.from(id).toString("hex");

/** Bytes by id, shared by all turns. A refusal is a sentence. */
export class BlobStore {
  readonly #blobs = new Map<string, Blob>();
  readonly #nowMs: () => number;
  readonly #lifetimeMs: number;
  #bytes = 0;

  constructor(nowMs: () => number, lifetimeMs: number) {
    this.#nowMs = nowMs;
    this.#lifetimeMs = lifetimeMs;
  }

  /** Reads a blob, and unpins it for this turn. */
  get(id: Uint8Array, turn: object): Uint8Array | undefined {
    const blob = this.#blobs.get(keyOf(id));
    if (blob === undefined || this.#hasExpired(blob)) return undefined;
    blob.pins.delete(turn);
    return blob.data;
  }

  /** Keeps a server's blob, or says why not. */
  set(id: Uint8Array, data: Uint8Array): string | undefined {
    return this.#store(keyOf(id), data, undefined);
  }

  /** Keeps a blob of belay's own, pinned for the turn, and gives its id. */
  pin(data: Uint8Array, turn: object): Result.Result<Uint8Array, string> {
    const id = digest(data);
    const refusal = this.#store(keyOf(id), data, turn);
    return refusal === undefined ? Result.succeed(id) : Result.fail(refusal);
  }

  unpinAll(turn: object): void {
    for (const { pins } of this.#blobs.values()) pins.delete(turn);
  }

  #store(key: string, data: Uint8Array, turn: object | undefined): string | undefined {
    if (data.length > CURSOR_LIMITS.blobBytes)
      return `The blob is larger than the limit of ${formatBytes(CURSOR_LIMITS.blobBytes)}.`;
    const earlier = this.#blobs.get(key);
    const pins = earlier?.pins ?? new Set();
    if (earlier !== undefined && pins.size > 0 && Buffer.compare(earlier.data, data) !== 0)
      return "A running turn needs the different bytes that this id has.";
    const evicted = this.#roomFor(key, data.length);
    if (evicted === undefined)
      return `The blob store is full: it holds ${CURSOR_LIMITS.blobs} blobs or ${formatBytes(CURSOR_LIMITS.allBlobBytes)}, until they expire.`;
    const isServers =
      turn === undefined || (earlier?.isServers === true && !this.#hasExpired(earlier));
    for (const gone of [...evicted, key]) this.#delete(gone);
    if (turn !== undefined) pins.add(turn);
    const expiresAtMs = this.#nowMs() + this.#lifetimeMs;
    // A copy, since a view would keep its whole frame.
    this.#blobs.set(key, { data: new Uint8Array(data), expiresAtMs, isServers, pins });
    this.#bytes += data.length;
    return undefined;
  }

  /** The keys to evict, or undefined if no eviction would be enough. */
  #roomFor(key: string, length: number): ReadonlyArray<string> | undefined {
    const replaced = this.#blobs.get(key);
    let bytes = this.#bytes + length - (replaced?.data.length ?? 0);
    const count = this.#blobs.size + (replaced === undefined ? 1 : 0);
    const evicted: Array<string> = [];
    const fits = (): boolean =>
      bytes <= CURSOR_LIMITS.allBlobBytes && count - evicted.length <= CURSOR_LIMITS.blobs;
    if (fits()) return evicted;
    const others = [...this.#blobs].filter(([other]) => other !== key);
    const expired = new Set(others.filter(([, blob]) => this.#hasExpired(blob)));
    const local = others.filter(([, { isServers, pins }]) => !isServers && pins.size === 0);
    for (const [other, { data }] of new Set([...expired, ...local])) {
      evicted.push(other);
      bytes -= data.length;
      if (fits()) return evicted;
    }
    return undefined;
  }

  #hasExpired({ pins, expiresAtMs }: Blob): boolean {
    return pins.size === 0 && this.#nowMs() >= expiresAtMs;
  }

  #delete(key: string): void {
    this.#bytes -= this.#blobs.get(key)?.data.length ?? 0;
    this.#blobs.delete(key);
  }
}
