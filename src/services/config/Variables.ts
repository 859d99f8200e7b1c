import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import * as Result from "effect/Result";
import { isWindows } from "../../native/Platform.ts";
import { readText } from "./TextFile.ts";

const REFERENCE = /\$\$\{|\$\{(?:(file|input):([^}]+)|(?:env:)?([A-Za-z_]\w*|\$)(?::-([^}]*))?)\}/g;

const NOT_SECRET = new Set(["HOME", "PATH", "PWD", "USER"]);

export interface Surroundings {
  /** The client's working folder. */
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string | undefined>>;
}

export const homeOf = ({ environment }: Surroundings): string =>
  (isWindows ? environment.USERPROFILE : environment.HOME) || homedir();

export const expandHome = (path: string, surroundings: Surroundings): string =>
  path.replace(/^~(?=$|[\\/])/, () => homeOf(surroundings));

const BUILT_IN = new Map<string, (surroundings: Surroundings) => string>([
  ["workspaceFolder", ({ cwd }) => cwd],
  ["workspaceFolderBasename", ({ cwd }) => basename(cwd)],
  ["userHome", homeOf],
  ["pathSeparator", () => sep],
  ["$", () => "$"],
]);

export const isBuiltIn = (name: string): boolean => BUILT_IN.has(name);

/** Text that expands to itself. */
export const literal = (text: string): string => text.replaceAll("${", () => "$${");

export const hasReference = (text: string): boolean =>
  Array.from(text.matchAll(REFERENCE)).some(([whole]) => whole !== "$${");

/** Changes each stretch of a text that lies between its references. */
export const mapLiterals = (text: string, change: (stretch: string) => string): string => {
  let [changed, position] = ["", 0];
  for (const { 0: whole, index } of text.matchAll(REFERENCE)) {
    if (whole === "$${") continue;
    changed += change(text.slice(position, index)) + whole;
    position = index + whole.length;
  }
  return changed + change(text.slice(position));
};

/** The environment variables that a text refers to. */
export const variablesIn = (text: string): ReadonlyArray<string> =>
  Array.from(text.matchAll(REFERENCE)).flatMap(([, , , name]) =>
    name === undefined || isBuiltIn(name) || NOT_SECRET.has(name) ? [] : [name],
  );

/** Expands the references in one server's entry. */
export class Variables {
  /** What came from the environment or a file, to be kept out of messages. */
  readonly secrets: Record<string, string> = {};
  readonly #surroundings: Surroundings;
  readonly #folder: string;
  readonly #consulted: Set<string>;

  /** Paths are relative to `folder`. Each file that is looked for is added to `consulted`. */
  constructor(surroundings: Surroundings, folder: string, consulted = new Set<string>()) {
    this.#surroundings = surroundings;
    this.#folder = folder;
    this.#consulted = consulted;
  }

  /** Fails with why not. What a variable holds is not expanded again. */
  expand(text: string): Result.Result<string, string> {
    let problem: string | undefined;
    const expanded = text.replace(
      REFERENCE,
      (_whole, kind?: string, target?: string, name?: string, fallback?: string) => {
        if (target === undefined && name === undefined) return "${";
        const value =
          name !== undefined
            ? this.#variable(name, fallback)
            : kind === "file"
              ? this.#secretFile(target ?? "")
              : Result.fail(ONLY_IN_EDITOR);
        return Result.getOrElse(value, (why) => (problem ??= why));
      },
    );
    return problem === undefined ? Result.succeed(expanded) : Result.fail(problem);
  }

  locate(path: string): string {
    return resolve(this.#folder, expandHome(path, this.#surroundings));
  }

  read(path: string): Result.Result<string, string> {
    const file = this.locate(path);
    this.#consulted.add(file);
    return Result.mapBoth(readText(file), {
      onSuccess: ({ text }) => text,
      onFailure: (why) => `${file} cannot be read: ${why}`,
    });
  }

  #secretFile(path: string): Result.Result<string, string> {
    return Result.map(
      this.read(path),
      (text) => (this.secrets[basename(path)] = text.replace(/\r?\n$/, "")),
    );
  }

  #variable(name: string, fallback: string | undefined): Result.Result<string, string> {
    const builtIn = BUILT_IN.get(name);
    if (builtIn !== undefined) return Result.succeed(builtIn(this.#surroundings));
    const { environment } = this.#surroundings;
    const value = Object.hasOwn(environment, name) ? environment[name] : undefined;
    if (value && !NOT_SECRET.has(name)) this.secrets[name] = value;
    return value === undefined && fallback === undefined
      ? Result.fail(
          `the variable ${name} is not set. Set it, or give a default, as in \${${name}:-default}`,
        )
      : Result.succeed(value || (fallback ?? ""));
  }
}

export const ONLY_IN_EDITOR =
  "it has an input or a variable that only the editor can fill in. Use an environment variable, as in ${env:NAME}";
