interface Entry {
  readonly element: Element;
  /** Distinguishes several entries for the same element. */
  readonly key?: Node;
  readonly depth: number;
  readonly role: string;
  readonly name: string;
}

const placeOf = ({ depth, role, name }: Entry, path: ReadonlyArray<number>): string =>
  `${path[depth - 1]} ${role} ${name}`;

/** A reading's ids by parent, role and name. Null where those are ambiguous. */
const byPlace = (
  found: ReadonlyArray<Entry>,
  ids: ReadonlyArray<number>,
): Map<string, number | null> => {
  const places = new Map<string, number | null>();
  const path: Array<number> = [];
  for (const [index, entry] of found.entries()) {
    const place = placeOf(entry, path);
    const id = (path[entry.depth] = ids[index] ?? 0);
    places.set(place, places.has(place) ? null : id);
  }
  return places;
};

/** Numbers a document's elements. A re-rendered element inherits the number of the one it replaces. */
export class Identities {
  readonly #ids = new WeakMap<object, number>();
  #elements = new Map<number, Element>();
  #last: Parameters<typeof byPlace> = [[], []];
  #lastId = 0;

  idOf(element: unknown): number {
    return this.#ids.get(element as object) ?? 0;
  }

  /** The element with this id in the last reading, if it is still in the document. */
  element(id: number): Element | undefined {
    const element = this.#elements.get(id);
    return element?.isConnected === true ? element : undefined;
  }

  /** Gives the ids of one reading's elements, each of which comes after its parent. */
  assign(found: ReadonlyArray<Entry>): Array<number> {
    const elements = new Map<number, Element>();
    // Most readings have no new element, and need none of this.
    let places: Map<string, number | null> | undefined;
    const path: Array<number> = [];
    const ids = found.map((entry) => {
      const { element, key = element, depth } = entry;
      let id = this.#ids.get(key);
      if (id === undefined || elements.has(id)) {
        const twin = (places ??= byPlace(...this.#last)).get(placeOf(entry, path));
        id =
          twin && !elements.has(twin) && this.element(twin) === undefined ? twin : ++this.#lastId;
        this.#ids.set(key, id);
      }
      elements.set(id, element);
      return (path[depth] = id);
    });
    [this.#elements, this.#last] = [elements, [found, ids]];
    return ids;
  }
}
