import type { Node } from "jsonc-parser";
import type { Path } from "./Syntax.ts";

// jsonc-parser's `findNodeAtLocation` goes through all of an object's keys each time.
const valuesByObject = new WeakMap<Node, ReadonlyMap<string, Node | undefined>>();

export const keyOf = (property: Node): string => String(property.children?.[0]?.value);

const valuesOf = (object: Node): ReadonlyMap<string, Node | undefined> => {
  const values =
    valuesByObject.get(object) ??
    // Of a key that is written twice, the first counts.
    new Map(object.children?.toReversed().map((one) => [keyOf(one), one.children?.[1]]));
  valuesByObject.set(object, values);
  return values;
};

const childOf = (node: Node | undefined, segment: Path[number]): Node | undefined => {
  if (typeof segment === "number")
    return node?.type === "array" ? node.children?.[segment] : undefined;
  return node?.type === "object" ? valuesOf(node).get(segment) : undefined;
};

export const nodeAt = (root: Node | undefined, path: Path): Node | undefined =>
  path.reduce(childOf, root);
