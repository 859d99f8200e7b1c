import { createScanner, type Node, parseTree } from "jsonc-parser";
import { stringify } from "smol-toml";
import * as Tree from "../JsonSyntax.ts";
import { statementsOf } from "../TomlSyntax.ts";

// jsonc-parser's own `modify` drops the comments that stand next to what it changes.

const rootOf = (text: string): Node | undefined =>
  parseTree(text, [], { allowTrailingComma: true });

const nodeAt = (text: string, path: ReadonlyArray<string>): Node | undefined =>
  Tree.nodeAt(rootOf(text), path);

const endOf = (node: Node): number => node.offset + node.length;

const splice = (text: string, start: number, end: number, inserted = ""): string =>
  text.slice(0, start) + inserted + text.slice(end);

const lineEndOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

const lineBefore = (text: string, offset: number): string =>
  text.slice(
    Math.max(text.lastIndexOf("\n", offset - 1), text.lastIndexOf("\r", offset - 1)) + 1,
    offset,
  );

const indentAt = (text: string, offset: number): string =>
  /^[ \t]*/.exec(lineBefore(text, offset))?.[0] ?? "";

const stepOf = (text: string): string => /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";

const render = (text: string, value: unknown, indent: string): string =>
  JSON.stringify(value, null, stepOf(text)).replaceAll("\n", lineEndOf(text) + indent);

const commaAfter = (text: string, node: Node): number | undefined => {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
};

const append = (text: string, object: Node, key: string, value: unknown): string => {
  const last = object.children?.at(-1);
  const hasTrailingComma = last !== undefined && commaAfter(text, last) !== undefined;
  const isOneLine = !/[\r\n]/.test(text.slice(object.offset, endOf(object)));
  if (last !== undefined && isOneLine && typeof value !== "object")
    return splice(
      text,
      endOf(last),
      endOf(last),
      `, ${JSON.stringify(key)}: ${JSON.stringify(value)}`,
    );
  const outer = indentAt(text, object.offset);
  const indent = outer + stepOf(text);
  const close = endOf(object) - 1;
  const position = text.slice(0, close).trimEnd().length;
  const lineEnd = lineEndOf(text);
  const property = `${JSON.stringify(key)}: ${render(text, value, indent)}${hasTrailingComma ? "," : ""}`;
  const added = splice(text, position, close, lineEnd + indent + property + lineEnd + outer);
  return last === undefined || hasTrailingComma
    ? added
    : splice(added, endOf(last), endOf(last), ",");
};

export const setJson = (text: string, path: ReadonlyArray<string>, value: unknown): string => {
  const node = nodeAt(text, path);
  if (node !== undefined)
    return splice(text, node.offset, endOf(node), render(text, value, indentAt(text, node.offset)));
  const key = path.at(-1);
  if (key === undefined) {
    const comments = text.trim() === "" ? "" : text.trimEnd() + lineEndOf(text);
    return comments + render(text, value, "") + lineEndOf(text);
  }
  const parent = nodeAt(text, path.slice(0, -1));
  return parent === undefined
    ? setJson(text, path.slice(0, -1), { [key]: value })
    : append(text, parent, key, value);
};

export const removeJson = (text: string, path: ReadonlyArray<string>): string => {
  const property = nodeAt(text, path)?.parent;
  if (property === undefined) return text;
  const siblings = property.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(property) - 1];
  const ownComma = commaAfter(text, property);
  const comma = ownComma ?? (previous && commaAfter(text, previous));
  // A comma before the property moves it one place up.
  const shift = comma !== undefined && ownComma === undefined ? 1 : 0;
  const rest = comma === undefined ? text : splice(text, comma, comma + 1);
  const [start, end] = [property.offset - shift, endOf(property) - shift];
  const before = lineBefore(rest, start);
  const after = /^[ \t]*(\r\n?|\n)/.exec(rest.slice(end))?.[0];
  return before.trim() === "" && after !== undefined
    ? splice(rest, start - before.length, end + after.length)
    : splice(rest, before.endsWith(" ") && rest[end] === " " ? start - 1 : start, end);
};

/** Removes a table's statements. Comment lines stay. */
export const removeToml = (text: string, path: ReadonlyArray<string>): string =>
  statementsOf(text)
    .filter((statement) => path.every((segment, index) => statement.path[index] === segment))
    .reduceRight((rest, { start, end }) => rest.slice(0, start) + rest.slice(end), text);

/** Writes a table anew, at the end of the file. */
export const setToml = (text: string, path: ReadonlyArray<string>, value: unknown): string => {
  const table = stringify(path.reduceRight((inner, key) => ({ [key]: inner }), value));
  const rest = removeToml(text, path).trimEnd();
  const lineEnd = lineEndOf(text);
  return (
    (rest === "" ? "" : rest + lineEnd + lineEnd) + `${table.trimEnd()}\n`.replaceAll("\n", lineEnd)
  );
};
