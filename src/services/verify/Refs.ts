import type { Node } from "./Node.ts";

/** Short names for the elements of one reading. An element keeps its name in the next. */
export class Refs {
  readonly #byHandle = new Map<string, string>();
  readonly #nodes = new Map<string, Node>();
  readonly #lastNumber: number;

  constructor(nodes: ReadonlyArray<Node>, earlier?: Refs) {
    let lastNumber = earlier === undefined ? 0 : earlier.#lastNumber;
    for (const node of nodes) {
      const ref = earlier?.of(node) ?? `e${++lastNumber}`;
      this.#byHandle.set(node.handle, ref);
      this.#nodes.set(ref, node);
    }
    this.#lastNumber = lastNumber;
  }

  of({ handle }: Node): string | undefined {
    return this.#byHandle.get(handle);
  }

  /** The element as it was when it was read. */
  node(ref: string): Node | undefined {
    return this.#nodes.get(ref);
  }
}
