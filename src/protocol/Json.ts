import * as Predicate from "effect/Predicate";

export type JsonObject = { readonly [key: string]: unknown };

export const isObject: (value: unknown) => value is JsonObject = Predicate.isObject;

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Walks without recursion, so that the nesting it looks for cannot overflow the stack. */
export const nestsDeeperThan = (value: unknown, maxDepth: number): boolean => {
  if (!isContainer(value)) return false;
  // Depth first, or a value that holds itself twice would double at each level.
  const containers = [value];
  const depths = [1];
  for (let depth = depths.pop(); depth !== undefined; depth = depths.pop()) {
    if (depth > maxDepth) return true;
    for (const child of Object.values(containers.pop() as object)) {
      if (!isContainer(child)) continue;
      containers.push(child);
      depths.push(depth + 1);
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
