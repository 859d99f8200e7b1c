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
