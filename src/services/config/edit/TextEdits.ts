import { createScanner, type Node, parseTree } from "jsonc-parser";
import { stringify } from "smol-toml";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { nodeAt } from "../JsonSyntax.ts";
import type { Path } from "../Syntax.ts";
import { statementsOf } from "../TomlSyntax.ts";

export interface Change {
  readonly at: Path;
  /** The new value. Undefined removes the key. */
  readonly value: unknown;
}

/** A copy of `value` with one change. */
export const changed = (value: unknown, { at: [key, ...at], value: leaf }: Change): unknown => {
  if (key === undefined) return leaf;
  const object = isObject(value) ? value : {};
  return { ...object, [key]: changed(object[key], { at, value: leaf }) };
};

// jsonc-parser's own `modify` drops the comments that stand next to what it changes.

const rootOf = (text: string): Node | undefined =>
  parseTree(text, [], { allowTrailingComma: true });

const endOf = (node: Node): number => node.offset + node.length;

const splice = (text: string, start: number, end: number, inserted = ""): string =>
  text.slice(0, start) + inserted + text.slice(end);

const lineEndOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

const lineBefore = (text: string, offset: number): string => {
  const line = text.slice(text.lastIndexOf("\n", offset - 1) + 1, offset);
  return line.slice(line.lastIndexOf("\r") + 1);
};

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

const append = (text: string, object: Node, properties: JsonObject): string => {
  const last = object.children?.at(-1);
  const hasTrailingComma = last !== undefined && commaAfter(text, last) !== undefined;
  const outer = indentAt(text, object.offset);
  const indent = outer + stepOf(text);
  const written = Object.entries(properties).map(
    ([key, value]) => `${JSON.stringify(key)}: ${render(text, value, indent)}`,
  );
  const isOneLine = !/[\r\n]/.test(text.slice(object.offset, endOf(object)));
  if (last && isOneLine && Object.values(properties).every((value) => typeof value !== "object"))
    return splice(text, endOf(last), endOf(last), `, ${written.join(", ")}`);
  const close = endOf(object) - 1;
  const position = text.slice(0, close).trimEnd().length;
  const lineEnd = lineEndOf(text);
  const lines = written.map((property) => lineEnd + indent + property).join(",");
  const added = splice(
    text,
    position,
    close,
    lines + (hasTrailingComma ? "," : "") + lineEnd + outer,
  );
  return last === undefined || hasTrailingComma
    ? added
    : splice(added, endOf(last), endOf(last), ",");
};

const remove = (text: string, property: Node): string => {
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

/**
 * Makes changes, none of which lies within another. The file is parsed once for the keys that it has
 * and once for new ones, and edited from its end, so that the offsets before each edit stay true.
 */
export const editJson = (
  text: string,
  changes: ReadonlyArray<Change>,
  root = rootOf(text),
): string => {
  const found = changes.map((change) => ({ ...change, node: nodeAt(root, change.at) }));
  const edited = found
    .flatMap(({ node, value }) => (node === undefined ? [] : { node, value }))
    .toSorted((a, b) => b.node.offset - a.node.offset)
    .reduce(
      (sofar, { node, value }) =>
        value === undefined
          ? remove(sofar, node.parent ?? node)
          : splice(
              sofar,
              node.offset,
              endOf(node),
              render(text, value, indentAt(sofar, node.offset)),
            ),
      text,
    );
  const added = found.filter(({ node, value }) => node === undefined && value !== undefined);
  if (added.length === 0) return edited;
  const top = edited === text ? root : rootOf(edited);
  if (top === undefined) {
    const comments = text.trim() === "" ? "" : text.trimEnd() + lineEndOf(text);
    return comments + render(text, added.reduce(changed, {}), "") + lineEndOf(text);
  }
  const additions = new Map<Node, unknown>();
  for (const { at, value } of added) {
    const depth = at.findIndex((_key, index) => nodeAt(top, at.slice(0, index + 1)) === undefined);
    const parent = nodeAt(top, at.slice(0, depth)) ?? top;
    additions.set(parent, changed(additions.get(parent), { at: at.slice(depth), value }));
  }
  return [...additions]
    .toSorted(([a], [b]) => endOf(b) - endOf(a))
    .reduce(
      (sofar, [parent, properties]) => append(sofar, parent, properties as JsonObject),
      edited,
    );
};

/** As `editJson`. A changed table is written anew at the end of the file, and comment lines stay. */
export const editToml = (text: string, changes: ReadonlyArray<Change>): string => {
  const paths = new Set(changes.map(({ at }) => JSON.stringify(at)));
  const rest = statementsOf(text)
    .filter(({ path }) =>
      path.some((_key, index) => paths.has(JSON.stringify(path.slice(0, index + 1)))),
    )
    .reduceRight((sofar, { start, end }) => splice(sofar, start, end), text);
  const tables = changes.flatMap((change) =>
    change.value === undefined ? [] : `${stringify(changed({}, change)).trimEnd()}\n`,
  );
  if (tables.length === 0) return rest;
  const lineEnd = lineEndOf(text);
  const before = rest.trim() === "" ? "" : rest.trimEnd() + lineEnd + lineEnd;
  return before + tables.join("\n").replaceAll("\n", lineEnd);
};
