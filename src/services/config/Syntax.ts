import type { Node } from "jsonc-parser";

// What the readers of JSON and of TOML share.

export type Path = ReadonlyArray<string | number>;

export interface Parsed {
  readonly root: Node | undefined;
  readonly offsetOf: (path: Path) => number | undefined;
}

export interface SyntaxProblem {
  readonly line: number;
  readonly problem: string;
}

/** The likely reason for a parser's `cause`, such as what a word processor or a web page leaves in a pasted line. */
export const hintFor = (cause: string, text: string, line: number): string => {
  if (text.includes("\0"))
    return ". It looks like UTF-16 with no byte order mark: save it as UTF-8";
  if (/escape|unicode/.test(cause))
    return ". A Windows path has single backslashes: double each one, or use /";
  const written = text.split(/\r\n?|\n/)[line - 1] ?? "";
  if (written.startsWith("```")) return ". It has the fence of a Markdown code block: remove it";
  if (/[“”„‘’«»]/.test(written)) return '. It has typographic quotes: use plain ones (")';
  return /[\u00a0\u200b\u202f\ufeff]/.test(written)
    ? ". It has a non-breaking or invisible space: use a plain one"
    : "";
};
