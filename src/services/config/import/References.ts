import { dirname, resolve } from "node:path";
import * as Result from "effect/Result";
import { isBuiltIn, literal, ONLY_IN_EDITOR, referencesIn, rewrite } from "../Variables.ts";

interface Place {
  readonly file: string;
  /** The key of belay's entry that the text goes to. */
  readonly key: string;
  /** The file that holds the user's answer to an editor's input, if there is one. */
  readonly answerTo: (id: string) => string | undefined;
}

/** Rewrites a client's references as belay's, and escapes all else. Fails with why not. */
export type Syntax = (text: string, place: Place) => Result.Result<string, string>;

/** Escapes literal text, including a trailing dollar sign, which would escape the next reference. */
const asLiteral = (stretch: string, isLast: boolean): string =>
  isLast
    ? literal(stretch)
    : literal(stretch).replace(/(?<!\$)\$+$/, (signs) => "${$}".repeat(signs.length));

/** `translate` gives undefined for a reference that belay cannot resolve. */
const syntax =
  (
    pattern: RegExp,
    translate: (reference: RegExpExecArray, place: Place) => string | undefined,
  ): Syntax =>
  (text, place) => {
    let problem: string | undefined;
    const rewritten = rewrite(
      text,
      referencesIn(text, pattern),
      (reference) => translate(reference, place) ?? (problem = ONLY_IN_EDITOR),
      asLiteral,
    );
    return problem === undefined ? Result.succeed(rewritten) : Result.fail(problem);
  };

const fileReference = (path: string, { file }: Place): string =>
  `\${file:${path.startsWith("~") ? path : resolve(dirname(file), path)}}`;

export const noReferences: Syntax = (text) => Result.succeed(literal(text));

/** The syntax for a file of no known client, whose references are taken as belay's. */
export const ownReferences: Syntax = (text) => Result.succeed(text);

export const shellReferences = syntax(
  /\$\{(?:env:)?([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{input:[^}]*\}/g,
  ([, name, fallback = ""], { file }) =>
    name === "CLAUDE_PLUGIN_ROOT" ? literal(dirname(file)) : name && `\${${name}${fallback}}`,
);

// Editors' own variables start with a small letter. `${TOKEN}` is left for the server to expand.
export const editorReferences = syntax(
  /\$\{(?:env:([A-Za-z_]\w*)|(\/|[a-z]\w*(?::(?!-)[^}]*)?))\}/g,
  ([whole, name, builtIn = ""], { answerTo }) => {
    if (name !== undefined) return `\${${name}}`;
    const answer = builtIn.startsWith("input:") && answerTo(builtIn.slice("input:".length));
    if (answer) return `\${file:${answer}}`;
    if (builtIn === "/") return "${pathSeparator}";
    return isBuiltIn(builtIn) ? whole : undefined;
  },
);

export const rooReferences = syntax(
  /\$\{(?:env:([A-Za-z_]\w*)|workspaceFolder)\}/g,
  ([whole, name]) => (name === undefined ? whole : `\${${name}}`),
);

export const geminiReferences = syntax(
  /\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}/g,
  ([whole, bare, name = bare, fallback], { key }) => {
    if (fallback !== undefined) return whole;
    if (key === "env") return `\${${name}:-}`;
    // Unset, it may be meant for a shell that the server is started through.
    return bare === undefined ? whole : `\${${bare}:-${whole}}`;
  },
);

const emptyWhenUnset = ([, name, path = ""]: RegExpExecArray, place: Place): string =>
  name === undefined ? fileReference(path, place) : `\${${name}:-}`;

export const windsurfReferences = syntax(
  /\$\{(?:env:([A-Za-z_]\w*)|file:([^}]+))\}/g,
  emptyWhenUnset,
);

export const opencodeReferences = syntax(
  /\{(?:env:([A-Za-z_]\w*)|file:([^}]+))\}/g,
  emptyWhenUnset,
);
