import { HIDDEN, redactJson, shorten } from "../../native/KnownSecrets.ts";

const KEPT_CHARACTERS = 8192;
const MAX_DEPTH = 32;
/** What a value costs besides its text, so that a million empty ones are bounded too. */
const VALUE_CHARACTERS = 4;
const SHORTEST_BINARY = 256;
/** All that is below such a key counts as standing under it. */
const GROUP_OF_SECRETS = /(secret|password|credential|cookie)s?$/i;

/** What to store in place of a string or a number, which stands under `key`. */
export type Censor = (value: string | number, key: string) => string;

export interface Excerpt {
  readonly value: unknown;
  /** The censor has seen all of it. */
  readonly isWhole: boolean;
}

const isBinary = (text: string, key: string): boolean =>
  (key === "data" || key === "blob") &&
  text.length > SHORTEST_BINARY &&
  /^[\w+/]+$/.test(text.slice(0, SHORTEST_BINARY));

/** The beginning of a JSON value, in its own shape, with no known secrets and no binary data. */
export const excerpt = (whole: unknown, censor: Censor): Excerpt => {
  let left = KEPT_CHARACTERS;
  let isWhole = true;

  const cut = (): string => {
    isWhole = false;
    return "…";
  };

  const spend = (text: string): string => {
    const kept = shorten(text, Math.max(left, 0));
    left -= kept.length;
    return kept;
  };

  const copy = (value: unknown, key: string, depth: number): unknown => {
    left -= VALUE_CHARACTERS;
    if (typeof value === "string")
      return spend(
        isBinary(value, key) ? `[${value.length} characters of base64]` : censor(value, key),
      );
    if (typeof value === "number")
      return censor(value, key) === String(value) ? redactJson(value) : HIDDEN;
    if (typeof value !== "object" || value === null)
      return typeof value === "boolean" ? value : null;
    if (depth >= MAX_DEPTH) return cut();

    const kept: Array<[string, unknown]> = [];
    const isList = Array.isArray(value);
    for (const inner of isList ? value.keys() : Object.keys(value)) {
      if (left <= 0) {
        kept.push([cut(), cut()]);
        break;
      }
      const name = typeof inner === "string" ? spend(inner) : key;
      const under = GROUP_OF_SECRETS.test(key) ? key : name;
      kept.push([name, copy(Reflect.get(value, inner), under, depth + 1)]);
    }
    return isList ? kept.map(([, item]) => item) : Object.fromEntries(kept);
  };

  const value = copy(whole, "", 0);
  return { value, isWhole };
};
