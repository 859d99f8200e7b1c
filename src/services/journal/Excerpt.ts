import { HIDDEN, redact, redactCut, redactJson } from "../../native/KnownSecrets.ts";
import { isSecretUnder } from "../config/SecretSigns.ts";

const KEPT_CHARACTERS = 8192;
const MAX_DEPTH = 32;
/** What a value costs besides its text, so that a million empty ones are bounded too. */
const VALUE_CHARACTERS = 4;
const SHORTEST_BINARY = 256;

/** belay's own, also behind another belay, and those of other makers that are named alike. */
const TYPING_TOOL = /(^|[._])(desktop|browser)[._]/;
/** What is typed, and what a step then expects to find in the field. */
const TYPED_FIELD = /^(text|value|equals|includes)$/;

// Which field has the focus is not known here, so all typing is taken for a password's.
const isTyped = (key: string, text: string): boolean =>
  TYPED_FIELD.test(key) || (key === "key" && /^(shift\+)?.$/iu.test(text));

// A bare "key" is as a rule a map's or a keyboard's.
const isSecretField = (key: string, text: string): boolean =>
  !/^keys?$/i.test(key) && isSecretUnder(key, text);

/** Redacted, and then no longer than about `length`. */
export const shorten = (text: string, length: number): string =>
  text.length <= length
    ? redact(text)
    : `${redactCut(text.slice(0, length))}… (${text.length - length} more characters)`;

export interface Excerpt {
  readonly value: unknown;
  /** Something that is typed into a window or a page was left out. */
  readonly hasTyping: boolean;
}

export const types = (tool: string): boolean => TYPING_TOOL.test(tool);

/** The beginning of a JSON value, in its own shape, with no secrets and no binary data. */
export const excerpt = (whole: unknown, hidesTyping = false): Excerpt => {
  let left = KEPT_CHARACTERS;
  let hasTyping = false;

  const copyText = (text: string, key: string): string => {
    if (hidesTyping && isTyped(key, text)) {
      hasTyping = true;
      return "[typed]";
    }
    if (isSecretField(key, text)) return HIDDEN;
    const isBinary = /^(data|blob)$/.test(key) && /^[\w+/]+$/.test(text.slice(0, SHORTEST_BINARY));
    if (isBinary && text.length > SHORTEST_BINARY) return `[${text.length} characters of base64]`;
    return shorten(text, Math.max(left, 0));
  };

  const copy = (value: unknown, key: string, depth: number): unknown => {
    left -= VALUE_CHARACTERS;
    if (typeof value === "string") {
      const text = copyText(value, key);
      left -= text.length;
      return text;
    }
    if (typeof value === "number")
      return isSecretField(key, String(value)) ? HIDDEN : redactJson(value);
    if (typeof value !== "object" || value === null)
      return typeof value === "boolean" ? value : null;
    if (depth >= MAX_DEPTH) return "…";

    const kept: Array<[string, unknown]> = [];
    const isList = Array.isArray(value);
    for (const inner of isList ? value.keys() : Object.keys(value)) {
      if (left <= 0) {
        kept.push(["…", "…"]);
        break;
      }
      const name = isList ? key : shorten(String(inner), left);
      if (!isList) left -= name.length;
      kept.push([name, copy(Reflect.get(value, inner), name, depth + 1)]);
    }
    return isList ? kept.map(([, item]) => item) : Object.fromEntries(kept);
  };

  const value = copy(whole, "", 0);
  return { value, hasTyping };
};
