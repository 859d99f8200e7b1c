import { basename, resolve, sep } from "node:path";
import * as Result from "effect/Result";
import { type ConfigContext, expandHome, homeOf } from "./ConfigContext.ts";
import { NamedSecrets } from "./NamedSecrets.ts";
import { readText, withoutLineEnd } from "./TextFile.ts";

/** belay's own references, and the escape `$${`. */
const REFERENCE =
  /\$\$\{|\$\{(?:file:(?<file>[^}]+)|secret:(?<secret>[^}]+)|input:[^}]+|(?:env:)?(?<name>[A-Za-z_]\w*|[$~])(?::-(?<fallback>[^}]*))?)\}/g;

export const ESCAPE = "$${";

/** Text that expands to itself. */
export const literal = (text: string): string => text.replaceAll("${", () => ESCAPE);

/** The text that `literal` was given. */
export const fromLiteral = (text: string): string => text.replaceAll(ESCAPE, "${");

/**
 * In every syntax, what follows a colon runs on to the next `}`. Past the last one, each opening
 * would be read to the end of the text in vain, so the pattern is shown no colon there.
 */
export const referencesIn = (text: string, pattern = REFERENCE): ReadonlyArray<RegExpExecArray> => {
  const end = text.lastIndexOf("}") + 1;
  return [...(text.slice(0, end) + text.slice(end).replaceAll(":", " ")).matchAll(pattern)];
};

/** Puts a text together anew from its `references`, and from the stretches around them. */
export const rewrite = (
  text: string,
  references: ReadonlyArray<RegExpExecArray>,
  onReference: (reference: RegExpExecArray) => string,
  onStretch: (stretch: string, isLast: boolean) => string = (stretch) => stretch,
): string => {
  let [rewritten, position] = ["", 0];
  for (const reference of references) {
    rewritten += onStretch(text.slice(position, reference.index), false) + onReference(reference);
    position = reference.index + reference[0].length;
  }
  return rewritten + onStretch(text.slice(position), true);
};

const isNoEscape = ([whole]: RegExpExecArray): boolean => whole !== ESCAPE;

export const hasReference = (text: string): boolean => referencesIn(text).some(isNoEscape);

/** Changes each stretch of a text that lies between its references. */
export const mapLiterals = (text: string, change: (stretch: string) => string): string =>
  rewrite(text, referencesIn(text).filter(isNoEscape), ([whole]) => whole, change);

const NOT_SECRET = new Set(["HOME", "PATH", "PWD", "USER"]);

const BUILT_IN = new Map<string, (sources: ConfigContext) => string>([
  ["workspaceFolder", ({ cwd }) => cwd],
  ["workspaceFolderBasename", ({ cwd }) => basename(cwd)],
  ["userHome", homeOf],
  ["pathSeparator", () => sep],
  ["$", () => "$"],
  ["~", () => "~"],
]);

export const isBuiltIn = (name: string): boolean => BUILT_IN.has(name);

/** The environment variables that a text refers to. */
export const variablesIn = (text: string): ReadonlyArray<string> =>
  referencesIn(text).flatMap(({ groups: { name } = {} }) =>
    name === undefined || isBuiltIn(name) || NOT_SECRET.has(name) ? [] : [name],
  );

/** Expands the references in one server's entry. */
export class Variables {
  /** What came from the environment or a file, to be kept out of messages. */
  readonly secrets: Record<string, string> = {};
  readonly #sources: ConfigContext;
  readonly #folder: string;
  readonly #consulted: Set<string>;

  /** Paths are relative to `folder`. Each file that is looked for is added to `consulted`. */
  constructor(sources: ConfigContext, folder: string, consulted = new Set<string>()) {
    this.#sources = sources;
    this.#folder = folder;
    this.#consulted = consulted;
  }

  /** Fails with why not. What a variable holds goes through `quote`, and is not expanded again. */
  expand(text: string, quote: (value: string) => string = String): Result.Result<string, string> {
    let problem: string | undefined;
    const expanded = rewrite(text, referencesIn(text), (reference) =>
      quote(Result.getOrElse(this.#resolve(reference), (why) => (problem ??= why))),
    );
    return problem === undefined ? Result.succeed(expanded) : Result.fail(problem);
  }

  locate(path: string): string {
    return resolve(this.#folder, expandHome(path, this.#sources));
  }

  read(path: string): Result.Result<string, string> {
    const file = this.locate(path);
    this.#consulted.add(file);
    return Result.mapBoth(readText(file), {
      onSuccess: ({ text }) => text,
      onFailure: (why) => `${file} cannot be read: ${why}`,
    });
  }

  #resolve({ 0: whole, groups = {} }: RegExpExecArray): Result.Result<string, string> {
    const { name, fallback, file, secret } = groups;
    if (secret !== undefined) return this.#namedSecret(secret);
    if (name !== undefined) return this.#variable(name, fallback);
    if (file !== undefined) return this.#secretFile(file);
    return whole === ESCAPE ? Result.succeed(fromLiteral(whole)) : Result.fail(ONLY_IN_EDITOR);
  }

  #namedSecret(name: string): Result.Result<string, string> {
    const store = new NamedSecrets(this.#sources.folders?.state ?? "");
    this.#consulted.add(store.pathOf(name));
    return Result.map(store.get(name), (value) => (this.secrets[`secret:${name}`] = value));
  }

  #secretFile(path: string): Result.Result<string, string> {
    return Result.map(
      this.read(path),
      (text) => (this.secrets[basename(path)] = withoutLineEnd(text)),
    );
  }

  #variable(name: string, fallback: string | undefined): Result.Result<string, string> {
    const builtIn = BUILT_IN.get(name);
    if (builtIn !== undefined) return Result.succeed(builtIn(this.#sources));
    const { environment } = this.#sources;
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
  "it has a variable that only the editor can fill in. Use an environment variable, as in ${env:NAME}";
