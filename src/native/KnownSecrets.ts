import { groupBy } from "../internal/Collections.ts";
import { isNumber } from "../protocol/JsonNumber.ts";
import { formsOf, SHORTEST_SECRET } from "../protocol/SecretForms.ts";

export const HIDDEN = "[secret]";

const MAX_SECRETS = 4096;
const MAX_CHARACTERS = 8 * 1024 * 1024;
const LONGEST_SECRET = 64 * 1024;
const MAX_DEPTH = 256;
const ROW_DEPTH = 2;

// Of a named token belay keeps only a hash, so it knows them by their look.
const OWN_TOKEN = /belay_[\w-]{43}/g;

/** Each secret with its encoded forms, oldest first. The oldest is evicted first. */
const secrets = new Map<string, ReadonlyArray<string>>();
let characters = 0;

/** The forms indexed by their first characters, so that text is scanned once for all secrets. */
let index: ReadonlyMap<number, ReadonlyArray<string>> | undefined;

const lengthOf = (forms: ReadonlyArray<string>): number =>
  forms.reduce((sum, form) => sum + form.length, 0);

/** From now on `redact` hides this value, in all of this process. An ordinary value is ignored. */
export const noteSecret = (value: string): void => {
  const known = secrets.get(value);
  const forms = known ?? (value.length > LONGEST_SECRET ? [] : formsOf(value));
  if (forms.length === 0) return;
  secrets.delete(value);
  secrets.set(value, forms);
  if (known !== undefined) return;
  index = undefined;
  characters += lengthOf(forms);
  for (const [oldest, itsForms] of secrets) {
    if (secrets.size <= MAX_SECRETS && characters <= MAX_CHARACTERS) break;
    secrets.delete(oldest);
    characters -= lengthOf(itsForms);
  }
};

/** Packs the first characters at an offset into a small integer, for a quick map lookup. */
const headAt = (text: string, start: number): number => {
  let hash = 0;
  for (let at = start; at < start + SHORTEST_SECRET; at++)
    hash = (hash * 31 + text.charCodeAt(at)) & 0xffffff;
  return hash;
};

const hide = (text: string, isCut: boolean): string => {
  const byHead = (index ??= groupBy([...secrets.values()].flat(), (form) => headAt(form, 0)));
  let shown = "";
  let position = 0;
  // Every place is tried, also within a secret, for two may overlap.
  for (let start = 0; start <= text.length - SHORTEST_SECRET; start++) {
    const forms = byHead.get(headAt(text, start));
    if (forms === undefined) continue;
    for (const form of forms) {
      const end = start + form.length;
      const isHere =
        isCut && end > text.length
          ? form.startsWith(text.slice(start))
          : text.startsWith(form, start);
      if (!isHere) continue;
      if (start >= position) shown += text.slice(position, start) + HIDDEN;
      position = Math.max(position, end);
    }
  }
  shown += text.slice(position);
  return shown.includes("belay_") ? shown.replace(OWN_TOKEN, HIDDEN) : shown;
};

/** Text with `[secret]` in the place of each known secret. Redact first, and shorten afterwards. */
export const redact = (text: string): string => hide(text, false);

/** For text whose end is missing: it also hides a secret of which only the beginning is there. */
export const redactCut = (text: string): string => hide(text, true);

/** Redacts the first `length` characters, and appends how many were cut, counting `unread` too. */
export const shorten = (text: string, length: number, unread = 0): string =>
  text.length + unread <= length
    ? redact(text)
    : `${redactCut(text.slice(0, length))}… (${text.length + unread - length} more characters)`;

const redactBelow = (value: unknown, depth: number, spared: ReadonlyArray<string>): unknown => {
  if (typeof value === "string") return redact(value);
  if (isNumber(value)) return redact(String(value)) === String(value) ? value : HIDDEN;
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_DEPTH) return "[too deep]";
  if (Array.isArray(value)) return value.map((item) => redactBelow(item, depth + 1, spared));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      redact(key),
      depth === ROW_DEPTH && spared.includes(key) ? item : redactBelow(item, depth + 1, spared),
    ]),
  );
};

/** Redacts the keys, strings and numbers of a JSON value, except the `spared` fields of `{ list: [row] }`. */
export const redactJson = (value: unknown, spared: ReadonlyArray<string> = []): unknown =>
  redactBelow(value, 0, spared);
