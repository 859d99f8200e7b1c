import * as Glob from "effect/Glob";

// Names are not paths: `*` has to match a slash too, or a rule would miss "admin/delete".
// Nor may "." and ".." be special, so something stands before every name and pattern.
const asSegment = (text: string): string => `_${text.replaceAll("/", "\u2215")}`;

export const matchesAnyOf = (patterns: ReadonlyArray<string>): ((name: string) => boolean) => {
  const globs = patterns.map((pattern) => Glob.make(asSegment(pattern), { dot: true }));
  return (name) => name !== "" && globs.some((glob) => Glob.match(glob, asSegment(name)));
};
