import type { Element, State } from "../../../protocol/Elements.ts";

export interface PageElement extends Element {
  /** The CSS selectors of the reading's request that match this element. */
  readonly css?: ReadonlyArray<string> | undefined;
}

/** An element in its tree. */
export interface Node extends PageElement {
  readonly parent: Node | undefined;
  readonly children: Array<Node>;
}

/** What a surface shows at one moment. */
export interface Reading {
  /** What can be acted on: a window, or the dialog before it. The root comes first. */
  readonly front: ReadonlyArray<Node>;
  /** The front and everything behind it, for postconditions. */
  readonly all: ReadonlyArray<Node>;
  /** Whether the whole tree was read. Only then does an element's absence prove anything. */
  readonly isComplete: boolean;
  /** Identifies the front: equal for two readings of the same window or dialog. */
  readonly place: string;
  /** Names the front, with its text quoted. */
  readonly heading: string;
}

export const toNodes = (elements: ReadonlyArray<PageElement>): ReadonlyArray<Node> => {
  const path: Array<Node> = [];
  return elements.map((element) => {
    while ((path.at(-1)?.depth ?? -1) >= element.depth) path.pop();
    const { handle, depth, role, name, automationId, description, value, states, actions, bounds } =
      element;
    // Spelled out, because a spread takes ten times as long, and a page may have ten thousand.
    const node: Node = {
      handle,
      depth,
      role,
      name: name.trim(),
      automationId,
      description,
      value,
      states,
      actions,
      bounds,
      css: element.css,
      parent: path.at(-1),
      children: [],
    };
    node.parent?.children.push(node);
    path.push(node);
    return node;
  });
};

export const is = (node: Node, state: State): boolean => node.states.includes(state);

export const isShown = (node: Node): boolean => !is(node, "hidden");

export const isMenuItem = ({ role }: Node): boolean =>
  role === "menu" || role.startsWith("menuitem");

/** Whether an element does something when it is pressed. */
export const isControl = ({ role }: Node): boolean =>
  /^(button|link|menuitem.*|checkbox|radio|switch|tab)$/.test(role);

export const isDialog = (node: Node): boolean =>
  /^(alert)?dialog$/.test(node.role) || is(node, "modal");

/** The last of the modal dialogs within a page, with all that it holds. */
export const modalIn = (nodes: ReadonlyArray<Node>): ReadonlySet<Node> => {
  const modal = nodes.findLast((node) => is(node, "modal"));
  return new Set(modal && [modal, ...descendantsOf(modal)]);
};

/** A node's ancestors, nearest first. */
export const ancestorsOf = ({ parent }: Node): ReadonlyArray<Node> => {
  const ancestors: Array<Node> = [];
  for (let node = parent; node !== undefined; node = node.parent) ancestors.push(node);
  return ancestors;
};

/** A node's descendants, breadth first. */
export const descendantsOf = ({ children }: Node): ReadonlyArray<Node> => {
  const descendants = [...children];
  for (const node of descendants) for (const child of node.children) descendants.push(child);
  return descendants;
};

/** Short names for the elements of one reading. An element keeps its name in the next. */
export class Refs {
  readonly #byHandle = new Map<string, string>();
  readonly #nodes = new Map<string, Node>();
  readonly #counter: { last: number };

  /** Numbers go on from those of `earlier`, so that a ref from one window or page fits nothing in another. */
  constructor(nodes: ReadonlyArray<Node>, earlier?: Refs) {
    this.#counter = earlier === undefined ? { last: 0 } : earlier.#counter;
    for (const node of nodes) {
      const ref = earlier?.of(node) ?? `e${++this.#counter.last}`;
      this.#byHandle.set(node.handle, ref);
      this.#nodes.set(ref, node);
    }
  }

  of({ handle }: Node): string | undefined {
    return this.#byHandle.get(handle);
  }

  /** The element as it was when it was read. */
  node(ref: string): Node | undefined {
    return this.#nodes.get(ref);
  }
}
