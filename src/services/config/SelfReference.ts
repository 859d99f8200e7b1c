import { basename, resolve } from "node:path";
import { realPath } from "../../native/files/Files.ts";
import type { ServerEntry } from "./ConfigSchema.ts";

/** Whether a server is the user's own belay, or one that would read this same file. */
export const isBelayItself = (
  { command = "", args = [], env = {}, cwd = "." }: ServerEntry,
  own: { readonly path: string; readonly home: string },
): boolean => {
  if (!runsBelayServe({ command, args })) return false;
  const words = [command, ...args.map(String)];
  const flag = words.findIndex((word) => /^--config(=|$)/.test(word));
  const named =
    flag === -1 ? env.BELAY_CONFIG : words[flag]?.slice("--config=".length) || words[flag + 1];
  return named === undefined
    ? (env.BELAY_HOME ?? own.home) === own.home
    : resolve(cwd, String(named)) === own.path;
};

/** Whether a server is `belay serve`, on whatever file. */
export const runsBelayServe = ({ command = "", args = [] }: ServerEntry): boolean => {
  const words = [command, ...args.map(String)];
  const script = process.argv[1] ?? "belay";
  const program = words.findIndex(
    (word) =>
      /^belay(-runtime)?(@.*|\.cmd)?$/.test(basename(word)) ||
      [script, realPath(script)].includes(word),
  );
  return program !== -1 && words.slice(program + 1).includes("serve");
};
