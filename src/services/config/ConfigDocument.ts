import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaIssue from "effect/SchemaIssue";
import { findNodeAtLocation, getNodeValue, type Node } from "jsonc-parser";
import { isObject } from "../../protocol/Json.ts";
import { formatPath, nearest } from "../../protocol/Wording.ts";
import { type Parsed, parseJson, type Path } from "./JsonSyntax.ts";
import { lineAt, readText, type TextFile } from "./TextFile.ts";
import { looksLikeToml, parseToml } from "./TomlSyntax.ts";

// "C:\temp\new" is valid JSON, with a tab and a line end in it.
// oxlint-disable-next-line no-control-regex
const MANGLED_PATH = /(^|[\s=])[A-Za-z]:[\x08\t\n\f\r]\S/;

/** A parsed file that can say on which line each of its values stands. Values are never quoted. */
export class ConfigDocument {
  readonly path: string;
  readonly file: TextFile;
  readonly isToml: boolean;
  readonly #parsed: Parsed;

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

  static parse(path: string, file: TextFile): Result.Result<ConfigDocument, string> {
    const isToml = looksLikeToml(path, file.text);
    return Result.mapBoth(isToml ? parseToml(file.text) : parseJson(file.text), {
      onSuccess: (parsed) => new ConfigDocument(path, file, isToml, parsed),
      onFailure: ({ line, problem }) => `${path}:${line}: ${problem}`,
    });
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

  /** In the file's order, and as often as each is written. */
  keysAt(path: Path): ReadonlyArray<string> {
    const node = this.#node(path);
    return node?.type === "object"
      ? (node.children ?? []).map((property) => String(property.children?.[0]?.value))
      : [];
  }

  decode<A>(schema: Schema.Decoder<A>, path: Path): Result.Result<A, string> {
    const value = this.valueAt(path);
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
  unknownKeys(path: Path, known: ReadonlyArray<string>): ReadonlyArray<string> {
    return this.keysAt(path)
      .filter((key) => !known.includes(key))
      .map((key) => {
        const near =
          nearest(key, known) ??
          known.find((name) => key.length > 3 && name.toLowerCase().includes(key.toLowerCase()));
        return `${this.where([...path, key])}: the key "${key}" is unknown, and is ignored.${near ? ` Did you mean "${near}"?` : ""}`;
      });
  }

  /** The first key under `path`, at any depth, that one object has twice. One of the two would be lost. */
  repeatedKey(path: Path, maxDepth: number): string | undefined {
    const node = this.#node(path);
    const seen = new Set<unknown>();
    for (const [index, child] of (maxDepth > 0 ? (node?.children ?? []) : []).entries()) {
      const key = child.type === "property" ? String(child.children?.[0]?.value) : index;
      if (seen.has(key)) return `${this.#at(child.offset)}: "${key}" is written twice. Keep one`;
      seen.add(key);
      const deeper = this.repeatedKey([...path, key], maxDepth - 1);
      if (deeper !== undefined) return deeper;
    }
    return undefined;
  }

  /** The first Windows path under `path` whose backslashes were read as escapes. */
  mangledPath(path: Path): string | undefined {
    const value = this.valueAt(path);
    if (typeof value === "string" && MANGLED_PATH.test(value))
      return `${this.where(path)}: a Windows path has single backslashes. Double each one`;
    const keys = Array.isArray(value) ? [...value.keys()] : this.keysAt(path);
    return keys.map((key) => this.mangledPath([...path, key])).find(Boolean);
  }

  #node(path: Path): Node | undefined {
    return this.#parsed.root && findNodeAtLocation(this.#parsed.root, [...path]);
  }

  #at(offset: number): string {
    return `${this.path}:${lineAt(this.file.text, offset)}`;
  }
}
