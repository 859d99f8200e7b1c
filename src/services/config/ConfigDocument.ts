import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaIssue from "effect/SchemaIssue";
import { getNodePath, getNodeValue, type Node, parseTree } from "jsonc-parser";
import { formatPath, nearest } from "../../internal/Format.ts";
import { isOrdinaryFile } from "../../native/files/Files.ts";
import { isObject } from "../../protocol/Json.ts";
import { grafted, keyOf, nodeAt, parseJson } from "./JsonSyntax.ts";
import type { Parsed, Path } from "./Syntax.ts";
import { lineFinder, readText, type TextFile } from "./TextFile.ts";
import { looksLikeToml, parseToml } from "./TomlSyntax.ts";

// "C:\temp\new" is valid JSON, with a tab and a line end in it.
// oxlint-disable-next-line no-control-regex
const MANGLED_PATH = /(^|[\s=])[A-Za-z]:[\x08\t\n\f\r]\S/;

/** The first property within `maxDepth` levels whose object has had its key before. */
const findRepeated = (node: Node | undefined, maxDepth: number): Node | undefined => {
  const seen = new Set<string>();
  for (const child of maxDepth > 0 ? (node?.children ?? []) : []) {
    const isProperty = child.type === "property";
    if (isProperty && seen.has(keyOf(child))) return child;
    if (isProperty) seen.add(keyOf(child));
    const deeper = findRepeated(isProperty ? child.children?.[1] : child, maxDepth - 1);
    if (deeper !== undefined) return deeper;
  }
  return undefined;
};

const findMangledPath = (node: Node | undefined): Node | undefined => {
  if (node?.type === "string") return MANGLED_PATH.test(String(node.value)) ? node : undefined;
  for (const child of node?.children ?? []) {
    const found = findMangledPath(child.type === "property" ? child.children?.[1] : child);
    if (found !== undefined) return found;
  }
  return undefined;
};

/** A parsed file that can say on which line each of its values stands. Values are never quoted. */
export class ConfigDocument {
  readonly path: string;
  readonly file: TextFile;
  readonly isToml: boolean;
  readonly #parsed: Parsed;
  #lineAt: ((offset: number) => number) | undefined;

  private constructor(path: string, file: TextFile, isToml: boolean, parsed: Parsed) {
    this.path = path;
    this.file = file;
    this.isToml = isToml;
    this.#parsed = parsed;
  }

  static read(path: string): Result.Result<ConfigDocument, string> {
    return readText(path).pipe(
      Result.mapError((why) => `The configuration ${path} cannot be read: ${why}`),
      Result.flatMap((file) => ConfigDocument.parse(path, file)),
    );
  }

  /** Reads a file that the user did not name, which must not be a device or a pipe. */
  static readFound(path: string): Result.Result<ConfigDocument, string> {
    return isOrdinaryFile(path)
      ? ConfigDocument.read(path)
      : Result.fail(`${path} cannot be read: it is not an ordinary file, or permission is denied`);
  }

  static parse(path: string, file: TextFile): Result.Result<ConfigDocument, string> {
    const isToml = looksLikeToml(path, file.text);
    return Result.mapBoth(isToml ? parseToml(file.text) : parseJson(file.text), {
      onSuccess: (parsed) => new ConfigDocument(path, file, isToml, parsed),
      onFailure: ({ line, problem }) => `${path}:${line}: ${problem}`,
    });
  }

  get root(): Node | undefined {
    return this.#parsed.root;
  }

  /** This document as it would read with another value at `path`. Its text and lines stay as they are. */
  with(path: Path, value: unknown): ConfigDocument {
    const root = grafted(this.root, path, parseTree(JSON.stringify(value)));
    return new ConfigDocument(this.path, this.file, this.isToml, { ...this.#parsed, root });
  }

  /** `file:line` of a value, or of the nearest thing around it that exists. */
  where(path: Path): string {
    const offset = this.#parsed.offsetOf(path);
    return offset === undefined && path.length > 0
      ? this.where(path.slice(0, -1))
      : this.#at(offset ?? 0);
  }

  valueAt(path: Path): unknown {
    const node = this.#node(path);
    return node && getNodeValue(node);
  }

  has(path: Path): boolean {
    return this.#node(path) !== undefined;
  }

  /** Whether a key is there, and is neither false nor an empty list. */
  isSet(path: Path): boolean {
    return ![undefined, "false", "[]"].includes(JSON.stringify(this.valueAt(path)));
  }

  /** In the file's order, and as often as each is written. */
  keysAt(path: Path): ReadonlyArray<string> {
    const node = this.#node(path);
    return node?.type === "object" ? (node.children ?? []).map(keyOf) : [];
  }

  decode<A>(schema: Schema.Decoder<A>, path: Path): Result.Result<A, string> {
    // Another client's file may hold megabytes under keys that a struct ignores.
    const { fields } = schema as { readonly fields?: object };
    const keys = fields === undefined ? [] : this.keysAt(path);
    const value =
      keys.length === 0
        ? this.valueAt(path)
        : Object.fromEntries(
            keys
              .filter((key) => Object.hasOwn(fields ?? {}, key))
              .map((key) => [key, this.valueAt([...path, key])]),
          );
    const decoded = Schema.decodeResult(schema, { errors: "all" })(
      value === undefined ? {} : value,
    );
    return Result.mapError(decoded, ({ issue }) =>
      SchemaIssue.makeFormatterStandardSchemaV1()(issue)
        .issues.map(({ path: inner = [], message }) => {
          const at = [
            ...path,
            ...inner.map((segment) => (isObject(segment) ? segment.key : segment)),
          ] as Path;
          return `${this.where(at)}: ${formatPath(at) || "the file"}: ${message}`;
        })
        .join("; "),
    );
  }

  /** A warning for each key that is not known. */
  unknownKeys(
    path: Path,
    known: ReadonlyArray<string>,
    outcome = ", and is ignored",
  ): ReadonlyArray<string> {
    return this.keysAt(path)
      .filter((key) => !known.includes(key))
      .map((key) => this.unknownKey(path, key, known, outcome));
  }

  unknownKey(path: Path, key: string, known: ReadonlyArray<string>, outcome: string): string {
    const near =
      nearest(key, known) ??
      known.find((name) => key.length > 3 && name.toLowerCase().includes(key.toLowerCase()));
    return `${this.where([...path, key])}: the key "${key}" is unknown${outcome}.${near ? ` Did you mean "${near}"?` : ""}`;
  }

  /** The first key under `path` that one object has twice. One of the two would be lost. */
  repeatedKey(path: Path, maxDepth: number): string | undefined {
    const found = findRepeated(this.#node(path), maxDepth);
    return found && `${this.#at(found.offset)}: "${keyOf(found)}" is written twice. Keep one`;
  }

  /** What parses, and is not what was meant: a repeated key, or backslashes that were read as escapes. */
  miswritten(path: Path, maxDepth: number): string | undefined {
    const mangled = findMangledPath(this.#node(path));
    return (
      this.repeatedKey(path, maxDepth) ??
      (mangled &&
        `${this.where(getNodePath(mangled))}: a Windows path has single backslashes. Double each one`)
    );
  }

  #node(path: Path): Node | undefined {
    return nodeAt(this.#parsed.root, path);
  }

  #at(offset: number): string {
    this.#lineAt ??= lineFinder(this.file.text);
    return `${this.path}:${this.#lineAt(offset)}`;
  }
}
