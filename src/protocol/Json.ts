import * as Predicate from "effect/Predicate";

export type JsonObject = { readonly [key: string]: unknown };

export const isObject: (value: unknown) => value is JsonObject = Predicate.isObject;

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Walks without recursion, so that the nesting it looks for cannot overflow the stack. */
export const nestsDeeperThan = (value: unknown, maxDepth: number): boolean => {
  const containers: Array<[object, number]> = isContainer(value) ? [[value, 1]] : [];
  for (let next = containers.pop(); next !== undefined; next = containers.pop()) {
    const [container, depth] = next;
    if (depth > maxDepth) return true;
    for (const child of Object.values(container)) {
      if (isContainer(child)) containers.push([child, depth + 1]);
    }
  }
  return false;
};

const isContainer = (value: unknown): value is object =>
  typeof value === "object" && value !== null;

export const isText = (value: unknown): boolean => typeof value === "string";

export const listOf =
  (isItem: (value: unknown) => boolean) =>
  (value: unknown): boolean =>
    Array.isArray(value) && value.every(isItem);
