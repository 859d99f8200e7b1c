/** A name or path as one word of a command that the user is to run. */
export const shellWord = (text: string): string =>
  /^[\w.@/:+-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
