/** Keeps a map or a set within a size, by forgetting the keys that were added first. */
export const keepNewest = <Key>(keyed: Map<Key, unknown> | Set<Key>, most: number): void => {
  for (const key of keyed.keys()) {
    if (keyed.size <= most) return;
    keyed.delete(key);
  }
};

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
