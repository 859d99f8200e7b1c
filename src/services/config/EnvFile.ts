import * as Result from "effect/Result";
import { lineAt } from "./TextFile.ts";

// Node's `parseEnv` reads one file differently from version to version, and drops what it cannot read.

const GAP = String.raw`[^\S\n]*`;
const NAME = String.raw`(?:export[^\S\n]+)?(?<name>[^\s=#]+)`;
// The plain reading comes first, so that a Windows path may end in a backslash.
const QUOTED = /(?<quoted>'[^']*'|`[^`]*`|"[^"]*"|"[^"\\]*(?:\\.[^"\\]*)*")/.source;
const BARE = /(?<bare>[^\s#'"`][^#\n]*)/.source;
const ASSIGNMENT = `${NAME}${GAP}=${GAP}(?:${QUOTED}${GAP}|${BARE})?`;
const STATEMENT = new RegExp(`${GAP}(?:${ASSIGNMENT})?(?:#[^\\n]*)?\\n`, "gsy");

const unquoted = (quoted: string): string => {
  const inner = quoted.slice(1, -1);
  return quoted.startsWith('"') ? inner.replaceAll("\\n", "\n").replaceAll('\\"', '"') : inner;
};

/** Fails with the first line that is no assignment. */
export const parseEnvFile = (text: string): Result.Result<Record<string, string>, number> => {
  const tidy = `${text.replace(/\r\n?/g, "\n")}\n`;
  const variables = new Map<string, string>();
  let readTo = 0;
  for (const { 0: statement, groups = {} } of tidy.matchAll(STATEMENT)) {
    const { name, quoted, bare = "" } = groups;
    if (name !== undefined) variables.set(name, quoted ? unquoted(quoted) : bare.trimEnd());
    readTo += statement.length;
  }
  return readTo === tidy.length
    ? Result.succeed(Object.fromEntries(variables))
    : Result.fail(lineAt(tidy, readTo));
};
