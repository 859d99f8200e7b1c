import { homedir } from "node:os";
import * as Result from "effect/Result";

const REFERENCE = /\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** Expands `${NAME}`, `${env:NAME}` and `${NAME:-default}` in one server's entry. */
export class Variables {
  /** What came from the environment, to be kept out of messages. */
  readonly secrets: Record<string, string> = {};
  readonly #environment: Readonly<Record<string, string | undefined>>;
  readonly #folders: ReadonlyMap<string, string>;

  constructor(environment: Readonly<Record<string, string | undefined>>, workspaceFolder: string) {
    this.#environment = environment;
    this.#folders = new Map([
      ["workspaceFolder", workspaceFolder],
      ["userHome", homedir()],
    ]);
  }

  /** Fails with the name of a variable that is not set. What a variable holds is not expanded again. */
  expand(text: string): Result.Result<string, string> {
    let missing: string | undefined;
    const expanded = text.replace(REFERENCE, (_whole, name?: string, fallback?: string) => {
      if (name === undefined) return "${";
      const folder = this.#folders.get(name);
      if (folder !== undefined) return folder;
      const value = Object.hasOwn(this.#environment, name) ? this.#environment[name] : undefined;
      if (value && !NOT_SECRET.has(name)) this.secrets[name] = value;
      if (value === undefined && fallback === undefined) missing ??= name;
      return value || (fallback ?? "");
    });
    return missing === undefined ? Result.succeed(expanded) : Result.fail(missing);
  }
}

const NOT_SECRET = new Set(["HOME", "PATH", "PWD", "USER"]);

export const expandHome = (path: string): string => path.replace(/^~(?=$|[\\/])/, homedir);
