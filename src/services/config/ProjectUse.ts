import { join, win32 } from "node:path";
import { isPresent } from "../../native/files/Files.ts";
import type { ServerEntry } from "./ConfigSchema.ts";
import { referencesIn } from "./Variables.ts";

const FOLDER_VARIABLE = /^(workspaceFolder(Basename)?|PWD|INIT_CWD|CLAUDE_PROJECT_DIR)$/;
const SHELLS_FOLDER = /\$\{?PWD\b|\$\(pwd\)|`pwd`|%CD%/i;
/** These take their code or their environment from the folder that they are run in. */
const PROJECT_RUNNER =
  /(?<![\w-])((uv|poetry|pipenv|pdm|pixi|hatch|cargo|go|dotnet|mise|deno|bun) (run|task|exec)|(npm|pnpm|yarn) (?!dlx)\S+|(bundle|direnv) exec|docker[ -]compose|nix develop)(?![\w-])|^(make|just|mvn|gradle|mix)( |$)/;
const NOT_RELATIVE = /^([\\/~$%@-]|[A-Za-z]:[\\/])/;
const DOTTED = /^\.\.?($|[\\/])|^\.\w/;
const FILE_ENDING =
  /\.([cm]?[jt]sx?|py|rb|php|sh|ps1|jar|dll|jsonl?|ya?ml|toml|ini|conf|env|db|sqlite3?|duckdb|csv|txt|md|log|pem)$/i;

/** The paths that a word may hold, as `--db=a.db`, `-v ./a:/a` and a shell's script do. */
const partsOf = (word: string): ReadonlyArray<string> =>
  word
    .replace(/(sqlite|duckdb|file):(\/\/\/(?=\.|[^/\s]*$))?/g, " ")
    .replace(/\b[a-z][\w+.-]{0,31}:\/\/\S*/gi, " ")
    .split(/[=,;"']|(?<!\b[A-Za-z]):/)
    .flatMap((part) => (/^([\\/~]|[A-Za-z]:)/.test(part) ? [part] : part.split(/\s+/)))
    .filter((part) => part !== "");

/**
 * What shows that a local server with no `cwd` uses the folder that its client starts it in, if
 * anything does. It quotes no value. When in doubt it says so, which costs only a process.
 */
export const projectUseOf = (entry: ServerEntry, folder: string): string | undefined => {
  const { command = "", args = [], env = {} } = entry;
  const variable = referencesIn(JSON.stringify(entry))
    .map(({ groups }) => groups?.name ?? "")
    .find((name) => FOLDER_VARIABLE.test(name));
  if (variable !== undefined) return `it refers to \${${variable}}`;
  if (entry.cwd !== undefined) return undefined;

  const words = args.map(String);
  if (/[\\/]/.test(command) && !NOT_RELATIVE.test(command)) return "its command is a relative path";
  const line = [win32.basename(command).replace(/\.(cmd|exe)$/i, ""), ...words].join(" ");
  if (PROJECT_RUNNER.test(line) || SHELLS_FOLDER.test(line))
    return "its command runs in the project";

  const isHere = (...path: Array<string>): boolean => isPresent(join(folder, ...path));
  const isRelative = (part: string): boolean =>
    !NOT_RELATIVE.test(part) && (DOTTED.test(part) || FILE_ENDING.test(part) || isHere(part));
  const inWords = words.findIndex((word) => partsOf(word).some(isRelative));
  if (inWords !== -1) return `its argument ${inWords + 1} looks like a relative path`;
  const inEnv = Object.keys(env).find((name) => partsOf(String(env[name] ?? "")).some(isRelative));
  if (inEnv !== undefined) return `its variable ${inEnv} looks like a relative path`;

  const target = words.find((word) => !word.startsWith("-"))?.replace(/(?<=.)@.*/, "");
  const module = words.includes("-m") ? words[words.indexOf("-m") + 1]?.split(".")[0] : undefined;
  const isInstalledHere =
    (/^(npx|bunx) /.test(line) &&
      target &&
      (isHere("node_modules", target) || isHere("node_modules", ".bin", target))) ||
    (module && (isHere(module) || isHere(`${module}.py`)));
  return isInstalledHere ? "it is installed in this project" : undefined;
};
