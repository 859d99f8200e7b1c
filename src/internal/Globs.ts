import * as Glob from "effect/Glob";

// A regular expression made from somebody's pattern can take for ever. These cannot take long.

/** Whether a text is these parts in order, with anything between one and the next. */
const hasParts = ([first = "", ...rest]: ReadonlyArray<string>, text: string): boolean => {
  const last = rest.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const found = text.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return text.slice(position).endsWith(last);
};

/** Whether a URI has a template's fixed parts. That is enough to choose a server. */
export const fitsTemplate = (template: string, uri: string): boolean =>
  hasParts(template.split(/\{[^{}]*\}/), uri);

/** `*` stands for anything, and case is ignored. */
export const matchesWildcards = (pattern: string, text: string): boolean =>
  hasParts(pattern.toLowerCase().split("*"), text.toLowerCase());

// Names are not paths: `*` has to match a slash too, or a rule would miss "admin/delete".
// Nor may "." and ".." be special, so something stands before every name and pattern.
const asSegment = (text: string): string => `_${text.replaceAll("/", "\u2215")}`;

export const matchesAnyOf = (patterns: ReadonlyArray<string>): ((name: string) => boolean) => {
  const globs = patterns.map((pattern) => Glob.make(asSegment(pattern), { dot: true }));
  return (name) => name !== "" && globs.some((glob) => Glob.match(glob, asSegment(name)));
};

// Past any of these, Effect's Glob takes the braces for plain text.
const MAX_ALTERNATIVES = 10_000;
const MAX_EXPANDED_LENGTH = 2 ** 22;
const MAX_BRACE_DEPTH = 64;

/** Escapes and classes come whole, so that a brace in one is not counted. */
const GLOB_MARKS = /\\.|\[[!^]?\]?(?:\\.|[^\\\]]){0,256}\]|[{,}]/gs;

export const TOO_MANY_ALTERNATIVES =
  "has too many alternatives in braces, and would match nothing. Split it, or use * or [a-z]";

export const hasTooManyAlternatives = (pattern: string): boolean => {
  /** For each open brace: the count before it, and the sum of its alternatives that have ended. */
  const open: Array<{ readonly before: number; ended: number }> = [];
  let count = 1;
  for (const [mark] of pattern.matchAll(GLOB_MARKS)) {
    const group = open.at(-1);
    if (mark === "{") {
      if (open.push({ before: count, ended: 0 }) > MAX_BRACE_DEPTH) return true;
      count = 1;
    } else if (mark === "," && group !== undefined) {
      group.ended += count;
      count = 1;
    } else if (mark === "}" && group !== undefined) {
      count = group.before * (group.ended + count);
      open.pop();
    }
  }
  count = open.reduce((product, { before }) => product * before, count);
  const expandedLength = count * asSegment(pattern).length;
  return count > MAX_ALTERNATIVES || (count > 1 && expandedLength > MAX_EXPANDED_LENGTH);
};

/** A glob that matches this text alone. */
export const escapeGlob = (text: string): string => text.replace(/[\\*?[\]{},!()|+@]/g, "\\$&");
