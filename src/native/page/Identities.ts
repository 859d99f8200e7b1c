/** Numbers a document's elements. One that a new rendering has put in the place of its twin takes over its number. */
export class Identities {
  readonly #ids = new WeakMap<object, number>();
  #elements = new Map<number, Element>();
  /** By parent, role and name. Null where several had the same. */
  #places = new Map<string, number | null>();
  #lastId = 0;

  idOf(element: unknown): number {
    return this.#ids.get(element as object) ?? 0;
  }

  /** Of the last reading, if it is still in the document. */
  element(id: number): Element | undefined {
    const element = this.#elements.get(id);
    return element?.isConnected === true ? element : undefined;
  }

  /** Gives the ids of one reading's elements, each of which comes after its parent. */
  assign(
    found: ReadonlyArray<{
      readonly element: Element;
      /** Tells it from another entry for the same element. */
      readonly key?: Node;
      readonly depth: number;
      readonly role: string;
      readonly name: string;
    }>,
  ): Array<number> {
    const elements = new Map<number, Element>();
    const places = new Map<string, number | null>();
    const path: Array<number> = [];
    const ids = found.map(({ element, key = element, depth, role, name }) => {
      const place = `${path[depth - 1]} ${role} ${name}`;
      let id = this.#ids.get(key);
      if (id === undefined || elements.has(id)) {
        const twin = this.#places.get(place);
        id =
          twin && !elements.has(twin) && this.element(twin) === undefined ? twin : ++this.#lastId;
        this.#ids.set(key, id);
      }
      elements.set(id, element);
      places.set(place, places.has(place) ? null : id);
      return (path[depth] = id);
    });
    [this.#elements, this.#places] = [elements, places];
    return ids;
  }
}
