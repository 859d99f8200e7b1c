import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";

/** Keeps a map or a set within a size, by forgetting the keys that were added first. */
export const keepNewest = <Key>(keyed: Map<Key, unknown> | Set<Key>, most: number): void => {
  for (const key of keyed.keys()) {
    if (keyed.size <= most) return;
    keyed.delete(key);
  }
};

/** Adds an item to a set until the scope closes. */
export const addUntilClosed = <A>(set: Set<A>, item: A): Effect.Effect<void, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => void set.add(item)),
    () => Effect.sync(() => set.delete(item)),
  );

/** `Map.groupBy`, which Node 20 lacks. */
export const groupBy = <Item, Key>(
  items: Iterable<Item>,
  keyOf: (item: Item) => Key,
): Map<Key, Array<Item>> => {
  const groups = new Map<Key, Array<Item>>();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.get(key)?.push(item) === undefined) groups.set(key, [item]);
  }
  return groups;
};

/**
 * A map for what comes and goes with each call. A `Map` that changes so often leaves a chain of outgrown
 * tables, and all that they held survives until V8's next full collection. Here they hold empty boxes.
 */
export class InFlight<Key, Value> {
  readonly #boxes = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  has(key: Key): boolean {
    return this.#boxes.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#boxes.set(key, { value });
  }

  /** Removes the key, and gives what it had. */
  take(key: Key): Value | undefined {
    const box = this.#boxes.get(key);
    if (box === undefined) return undefined;
    const { value } = box;
    box.value = undefined;
    this.#boxes.delete(key);
    return value;
  }

  /** Oldest first. Like a `Map`'s, it skips what is taken on the way. */
  *[Symbol.iterator](): Generator<readonly [Key, Value]> {
    for (const [key, { value }] of this.#boxes) yield [key, value as Value];
  }

  values(): Array<Value> {
    return Array.from(this, ([, value]) => value);
  }
}
