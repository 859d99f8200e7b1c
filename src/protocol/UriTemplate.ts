/**
 * Whether a URI has a template's fixed parts, in order. That is enough to choose a server, and
 * unlike a regular expression made from a server's text it cannot take long.
 */
export const fitsTemplate = (template: string, uri: string): boolean => {
  const [first = "", ...rest] = template.split(/\{[^{}]*\}/);
  const last = rest.pop();
  if (last === undefined) return uri === first;
  if (!uri.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const found = uri.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return uri.slice(position).endsWith(last);
};
