import { readFileSync } from "node:fs";
import * as Data from "effect/Data";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaIssue from "effect/SchemaIssue";
import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { isObject } from "../../protocol/Json.ts";
import { asSentence, describeCause, formatPath, nearest } from "../../protocol/Wording.ts";

export class ConfigError extends Data.TaggedError("ConfigError")<{ readonly message: string }> {}

export type Path = ReadonlyArray<string | number>;

const READ_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: "it does not exist",
  EISDIR: "it is a folder",
  EACCES: "permission is denied",
};

/** Also as Windows tools save text: with a byte order mark, or as UTF-16. Fails with why not. */
export const readText = (path: string): Result.Result<string, string> =>
  Result.try({
    try: () => {
      const bytes = readFileSync(path);
      const mark = bytes.subarray(0, 2).toString("hex");
      const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    },
    catch: (error) => {
      const { code = "" } = error as NodeJS.ErrnoException;
      return (
        READ_PROBLEMS[code] ??
        (code.includes("ENCODING") ? "it is not UTF-8 text" : describeCause(error))
      );
    },
  });

/** A parsed file that can say on which line each of its values stands. Values are never quoted. */
export class ConfigDocument {
  readonly path: string;
  readonly #text: string;
  readonly #root: Node | undefined;

  private constructor(path: string, text: string, root: Node | undefined) {
    this.path = path;
    this.#text = text;
    this.#root = root;
  }

  static read(path: string): Result.Result<ConfigDocument, ConfigError> {
    const text = readText(path);
    if (Result.isFailure(text)) {
      return Result.fail(
        new ConfigError({
          message: `The configuration ${path} cannot be read: ${asSentence(text.failure)}`,
        }),
      );
    }
    const errors: Array<ParseError> = [];
    const parsed = Result.try(() =>
      parseTree(text.success, errors, { allowTrailingComma: true, allowEmptyContent: true }),
    );
    const document = new ConfigDocument(path, text.success, Result.getOrUndefined(parsed));
    const [first] = errors;
    if (first === undefined && Result.isSuccess(parsed)) return Result.succeed(document);
    const problem = first
      ? printParseErrorCode(first.error)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase()
      : "nested too deeply";
    return Result.fail(
      new ConfigError({
        message: `${document.#at(first?.offset ?? 0)}: this is not valid JSON (${problem}).`,
      }),
    );
  }

  /** `file:line` of a value, or of the nearest thing around it that exists. */
  where(path: Path): string {
    const node = this.#node(path);
    return node === undefined && path.length > 0
      ? this.where(path.slice(0, -1))
      : this.#at(node?.offset ?? 0);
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

  #node(path: Path): Node | undefined {
    return this.#root && findNodeAtLocation(this.#root, [...path]);
  }

  #at(offset: number): string {
    return `${this.path}:${this.#text.slice(0, offset).split(/\r\n?|\n/).length}`;
  }
}
