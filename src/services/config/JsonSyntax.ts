import * as Result from "effect/Result";
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { hintFor, type Parsed, type Path, type SyntaxProblem } from "./Syntax.ts";
import { lineAt } from "./TextFile.ts";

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

/** A copy of a tree with `leaf` at a path of keys. */
export const grafted = (
  node: Node | undefined,
  [key, ...rest]: Path,
  leaf: Node | undefined,
): Node | undefined => {
  if (key === undefined) return leaf;
  const nowhere = { offset: 0, length: 0 };
  const value = grafted(childOf(node, key), rest, leaf) ?? [];
  const children = [{ ...nowhere, type: "string", value: key } as const, value].flat();
  const others = node?.children?.filter((property) => keyOf(property) !== key) ?? [];
  return {
    ...nowhere,
    type: "object",
    children: [...others, { ...nowhere, type: "property", children }],
  };
};

export const parseJson = (text: string): Result.Result<Parsed, SyntaxProblem> => {
  const errors: Array<ParseError> = [];
  const parsed = Result.try(() =>
    parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true }),
  );
  const [first] = errors;
  if (first === undefined && Result.isSuccess(parsed)) {
    const root = parsed.success;
    return Result.succeed({ root, offsetOf: (path) => nodeAt(root, path)?.offset });
  }
  const cause = first
    ? printParseErrorCode(first.error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase()
    : "nested too deeply";
  const line = lineAt(text, first?.offset ?? 0);
  const hint = /^\s*"[^"\n]*"\s*:/.test(text)
    ? ". It is a part of a file: put { and } around it"
    : hintFor(cause, text, line);
  return Result.fail({ line, problem: `this is not valid JSON (${cause})${hint}` });
};
