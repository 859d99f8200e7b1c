const utf8 = new TextDecoder();

/** Undefined for what is not JSON. Bytes may begin with a byte order mark. */
export const jsonOrNothing = (text: string | Uint8Array): unknown => {
  try {
    return JSON.parse(typeof text === "string" ? text : utf8.decode(text));
  } catch {
    return undefined;
  }
};
