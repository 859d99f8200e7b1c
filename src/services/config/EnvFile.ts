import { parseEnv } from "node:util";
import * as Result from "effect/Result";
import { lineAt } from "./TextFile.ts";

// Node 20 takes an indent, and any line that is no assignment, as part of the next name.
const INDENT = /^[^\S\n]+(?=$|#|(export )?[\w.-]+ *=)/gm;

/** Fails with the first line that is no assignment. */
export const parseEnvFile = (text: string): Result.Result<Record<string, string>, number> => {
  const tidy = `${text.replace(/\r\n?/g, "\n").replace(INDENT, "")}\n`;
  const variables = parseEnv(tidy) as Record<string, string>;
  const stray = Object.keys(variables).find((name) => /\s/.test(name));
  return stray === undefined
    ? Result.succeed({ ...variables })
    : Result.fail(lineAt(tidy, tidy.indexOf(stray)));
};
