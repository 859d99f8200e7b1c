import * as Result from "effect/Result";
import {
  findNodeAtLocation,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { lineAt } from "./TextFile.ts";

export type Path = ReadonlyArray<string | number>;

export interface Parsed {
  readonly root: Node | undefined;
  readonly offsetOf: (path: Path) => number | undefined;
}

export interface SyntaxProblem {
  readonly line: number;
  readonly problem: string;
}

export const BACKSLASH_HINT = ". A Windows path has single backslashes: double each one, or use /";

/** What word processors and web pages leave in a pasted line. */
export const pastingHint = (text: string, line: number): string => {
  const written = text.split(/\r\n?|\n/)[line - 1] ?? "";
  if (written.startsWith("```")) return ". It has the fence of a Markdown code block: remove it";
  if (/[“”„‘’«»]/.test(written)) return '. It has typographic quotes: use plain ones (")';
  return /[\u00a0\u200b\u202f\ufeff]/.test(written)
    ? ". It has a non-breaking or invisible space: use a plain one"
    : "";
};

export const parseJson = (text: string): Result.Result<Parsed, SyntaxProblem> => {
  const errors: Array<ParseError> = [];
  const parsed = Result.try(() =>
    parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true }),
  );
  const [first] = errors;
  if (first === undefined && Result.isSuccess(parsed)) {
    const root = parsed.success;
    return Result.succeed({
      root,
      offsetOf: (path) => root && findNodeAtLocation(root, [...path])?.offset,
    });
  }
  const cause = first
    ? printParseErrorCode(first.error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase()
    : "nested too deeply";
  const line = lineAt(text, first?.offset ?? 0);
  const hint = /^\s*"[^"\n]*"\s*:/.test(text)
    ? ". It is a part of a file: put { and } around it"
    : /escape|unicode/.test(cause)
      ? BACKSLASH_HINT
      : pastingHint(text, line);
  return Result.fail({ line, problem: `this is not valid JSON (${cause})${hint}` });
};
