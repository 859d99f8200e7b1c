import * as Result from "effect/Result";
import { parseTree } from "jsonc-parser";
import { parse, TomlError } from "smol-toml";
import { isObject } from "../../protocol/Json.ts";
import {
  BACKSLASH_HINT,
  type Parsed,
  type Path,
  pastingHint,
  type SyntaxProblem,
} from "./JsonSyntax.ts";

/** A table's header, or a key with its value, in whole lines. */
export interface Statement {
  readonly path: Path;
  readonly start: number;
  readonly end: number;
}

export const looksLikeToml = (path: string, text: string): boolean =>
  /\.toml$/i.test(path) || (!/^\s*[{/]/.test(text) && /^[^\S\r\n]*\[\s*mcp_servers\b/m.test(text));

export const startsWith = (path: Path, start: Path): boolean =>
  start.every((segment, index) => path[index] === segment);

const read = (text: string): unknown => parse(text, { integersAsBigInt: "asNeeded" });

const onlyPathIn = (value: unknown): Path => {
  const [only, other] = isObject(value) ? Object.entries(value) : [];
  return only === undefined || other !== undefined ? [] : [only[0], ...onlyPathIn(only[1])];
};

/** The parser keeps no positions, so a statement is found as the fewest lines that parse alone. */
export const statementsOf = (text: string): ReadonlyArray<Statement> => {
  const statements: Array<Statement> = [];
  let table: Path = [];
  let [start, end] = [0, 0];
  for (const line of text.split(/(?<=\n)/)) {
    const isWithinValue = end > start;
    end += line.length;
    if (isWithinValue && !/[\]}]|"""|'''/.test(line)) continue;
    const source = text.slice(start, end);
    const parsed = Result.try(() => read(source));
    if (Result.isFailure(parsed)) continue;
    const own = onlyPathIn(parsed.success);
    const isHeader = /^\s*\[/.test(source);
    if (isHeader) table = own;
    if (own.length > 0) statements.push({ path: isHeader ? own : [...table, ...own], start, end });
    start = end;
  }
  return statements;
};

export const parseToml = (text: string): Result.Result<Parsed, SyntaxProblem> =>
  Result.try({
    try: (): Parsed => {
      const json = JSON.stringify(read(text), (_key, value: unknown) =>
        typeof value === "bigint" ? String(value) : value,
      );
      const statements = statementsOf(text);
      return {
        root: parseTree(json),
        offsetOf: (wanted) => statements.find(({ path }) => startsWith(path, wanted))?.start,
      };
    },
    catch: (error) => {
      const { line, message } =
        error instanceof TomlError ? error : { line: 1, message: "nested too deeply" };
      // The rest of the parser's message quotes the file.
      const cause = message.replace(/\n.*/s, "").replace("Invalid TOML document: ", "");
      const hint = /escape|unicode/.test(cause) ? BACKSLASH_HINT : pastingHint(text, line);
      return { line, problem: `this is not valid TOML (${cause})${hint}` };
    },
  });
