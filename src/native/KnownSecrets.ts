import { formsOf, SHORTEST_SECRET } from "../protocol/SecretForms.ts";

export const HIDDEN = "[secret]";

const MAX_SECRETS = 4096;
const MAX_CHARACTERS = 8 * 1024 * 1024;
const LONGEST_SECRET = 64 * 1024;
const MAX_DEPTH = 256;

// Of a named token belay keeps only a hash, so it knows them by their look.
const OWN_TOKEN = /belay_[\w-]{43}/g;

/** Each secret's forms. The one that was noted longest ago comes first, and is forgotten first. */
const secrets = new Map<string, ReadonlyArray<string>>();
let characters = 0;

interface Index {
  /** Finds where a form may begin, so that text is read once however many secrets there are. */
  readonly heads: RegExp;
  readonly byHead: ReadonlyMap<string, ReadonlyArray<string>>;
}

let index: Index | undefined;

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

const buildIndex = (): Index => {
  const byHead = new Map<string, Array<string>>();
  for (const form of [...secrets.values()].flat()) {
    const head = form.slice(0, SHORTEST_SECRET);
    if (byHead.get(head)?.push(form) === undefined) byHead.set(head, [form]);
  }
  const literals = Array.from(byHead.keys(), (head) => head.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  return { heads: new RegExp(literals.join("|") || "(?!)", "g"), byHead };
};

const hide = (text: string, isCut: boolean): string => {
  const { heads, byHead } = (index ??= buildIndex());
  let shown = "";
  let position = 0;
  heads.lastIndex = 0;
  for (let found = heads.exec(text); found !== null; found = heads.exec(text)) {
    const start = found.index;
    // Secrets may overlap.
    heads.lastIndex = start + 1;
    for (const form of byHead.get(found[0]) ?? []) {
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

/** Redacts the first `length` characters of a text, and says how many more there were. */
export const shorten = (text: string, length: number): string =>
  text.length <= length
    ? redact(text)
    : `${redactCut(text.slice(0, length))}… (${text.length - length} more characters)`;

const redactBelow = (value: unknown, depth: number): unknown => {
  if (typeof value === "string") return redact(value);
  if (typeof value === "number") return redact(String(value)) === String(value) ? value : HIDDEN;
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_DEPTH) return "[too deep]";
  if (Array.isArray(value)) return value.map((item) => redactBelow(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [redact(key), redactBelow(item, depth + 1)]),
  );
};

/** A copy of a JSON value, with its keys, strings and numbers redacted. */
export const redactJson = (value: unknown): unknown => redactBelow(value, 0);
