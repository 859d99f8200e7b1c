import * as Glob from "effect/Glob";

// Names are not paths: `*` has to match a slash too, or a rule would miss "admin/delete".
const withoutSlashes = (text: string): string => text.replaceAll("/", "\u2215");

export const matchesAnyOf = (patterns: ReadonlyArray<string>): ((name: string) => boolean) => {
  const globs = patterns.map((pattern) => Glob.make(withoutSlashes(pattern), { dot: true }));
  return (name) => globs.some((glob) => Glob.match(glob, withoutSlashes(name)));
};
