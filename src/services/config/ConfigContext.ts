import { homedir } from "node:os";
import { win32 } from "node:path";
import { isWindows } from "../../native/Platform.ts";
import { repositoryOf } from "../../native/process/Git.ts";

export interface ConfigContext {
  /** The client's working folder. */
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string | undefined>>;
  /** Where the answers to an editor's inputs are kept. */
  readonly folders?: { readonly state: string };
}

export const homeOf = ({ environment }: ConfigContext): string =>
  (isWindows ? environment.USERPROFILE : environment.HOME) || homedir();

export const expandHome = (path: string, sources: ConfigContext): string =>
  path.replace(/^~(?=$|[\\/])/, () => homeOf(sources));

/** The folders that stand for the project that a client works in: its own, and its repository's top. */
export const projectFoldersOf = (cwd: string): ReadonlyArray<string> => [
  ...new Set([cwd, repositoryOf(cwd) ?? cwd]),
];

const TILDE = /^(--?[\w-]+=)?~(?=$|[\\/])/;
/** Their arguments are read on another system, which has its own home folder. */
const ELSEWHERE = /^(ssh|autossh|plink|wsl)(\.exe)?$/i;
const SHELL = /^(ba|da|k|z|fi)?sh(\.exe)?$/;

/** The arguments, with a reference to the home folder for each `~` that stands for it. */
export const withHomeReferences = (
  command: string,
  args: ReadonlyArray<string | number | boolean>,
): ReadonlyArray<string> => {
  const words = [command, ...args.map(String)];
  if (ELSEWHERE.test(win32.basename(command))) return words.slice(1);
  const shell = words.findIndex((word) => SHELL.test(win32.basename(word)));
  // A shell expands its own script, and would split a home folder that has a space.
  const isScript = (index: number): boolean =>
    shell !== -1 && shell < index && /^-[a-z]*c$/.test(words[index - 1] ?? "");
  return words
    .map((word, index) => (isScript(index) ? word : word.replace(TILDE, "$1${userHome}")))
    .slice(1);
};
