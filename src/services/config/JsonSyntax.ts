import * as Result from "effect/Result";
import { type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { hintFor, type Parsed, type SyntaxProblem } from "./Syntax.ts";
import { lineAt } from "./TextFile.ts";
import { nodeAt } from "./Tree.ts";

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
      offsetOf: (path) => nodeAt(root, path)?.offset,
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
    : hintFor(cause, text, line);
  return Result.fail({ line, problem: `this is not valid JSON (${cause})${hint}` });
};
