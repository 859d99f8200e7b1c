const utf8 = new TextDecoder();

/** Undefined for what is not JSON. Bytes may begin with a byte order mark. */
export const jsonOrNothing = (text: string | Uint8Array): unknown => {
  try {
    return JSON.parse(typeof text === "string" ? text : utf8.decode(text));
  } catch {
    return undefined;
  }
};

/** A character as JSON's `\u` escapes, one for each code unit. */
export const asEscape = (character: string): string =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
