import { orNothing } from "../../internal/OrNothing.ts";
import { JsonNumber } from "../JsonNumber.ts";
import { type Piece, standIn, takesBytes, writeVerbatim } from "./RawJson.ts";

const utf8 = new TextDecoder();

/** Finds every number that could be written back in another way, and some text in strings too. */
const MAY_CHANGE = /(?:^|[:,[])\s*(?:-0|-?\d{16}|-?\d{1,15}[.eE])/;

const isEscaped = (text: string, at: number): boolean => {
  let start = at;
  while (text[start - 1] === "\\") start--;
  return (at - start) % 2 === 1;
};

/** Valid JSON, with quotes around each number that a double would not give back as it stands. */
const quoteOddNumbers = (text: string): string => {
  const token = /"|-?\d[\d.eE+-]*/g;
  let quoted = "";
  let copied = 0;
  for (let found = token.exec(text); found !== null; found = token.exec(text)) {
    const [digits] = found;
    if (digits === '"') {
      let end = text.indexOf('"', token.lastIndex);
      while (isEscaped(text, end)) end = text.indexOf('"', end + 1);
      token.lastIndex = end + 1;
    } else if (String(Number(digits)) !== digits) {
      quoted += `${text.slice(copied, found.index)}"${digits}"`;
      copied = token.lastIndex;
    }
  }
  return quoted + text.slice(copied);
};

type Holder = Record<string, unknown>;

/** `JSON.parse`, but a number that a double would change comes as a `JsonNumber`. */
export const parseJson = (text: string): unknown => {
  const value: unknown = JSON.parse(text);
  if (!MAY_CHANGE.test(text)) return value;
  const quoted = quoteOddNumbers(text);
  if (quoted.length === text.length) return value;
  // The two have one shape, and differ only where a number has become its digits.
  const root = { value };
  const waiting: Array<readonly [Holder, Holder]> = [[root, { value: JSON.parse(quoted) }]];
  for (let pair = waiting.pop(); pair !== undefined; pair = waiting.pop()) {
    const [holder, twin] = pair;
    for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
      const [item, other] = [holder[key], twin[key]];
      if (typeof item === "number" && typeof other === "string")
        holder[key] = new JsonNumber(other);
      else if (typeof item === "object" && item !== null)
        waiting.push([item as Holder, other as Holder]);
    }
  }
  return root.value;
};

/** `JSON.stringify`, but a `JsonNumber` keeps its digits. */
export const stringifyJson = (
  value: unknown,
  indent?: number,
  replacer?: (key: string, value: unknown) => unknown,
): string => writeVerbatim(() => JSON.stringify(value, replacer, indent), false)[0] as string;

/**
 * A message as one line, to be written piece by piece. What came as bytes goes as those bytes.
 * The last piece is a string, and ends with `after`.
 */
export const jsonPieces = (value: unknown, before = "", after = ""): ReadonlyArray<Piece> =>
  writeVerbatim(() => before + JSON.stringify(value) + after, true);

/** `jsonPieces`, in one. */
export const jsonBuffer = (value: unknown): Buffer =>
  Buffer.concat(
    jsonPieces(value).map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)),
  );

const WORTH_KEEPING = 1024;

/** Has `jsonPieces` write this value from a text that is made now. It must not be changed afterwards. */
export const keepText = (value: object): void => {
  if (Object.hasOwn(value, "toJSON") || !Object.isExtensible(value)) return;
  const text = stringifyJson(value);
  if (text.length < WORTH_KEEPING) return;
  const bytes = [Buffer.from(text)];
  Object.defineProperty(value, "toJSON", { value: () => (takesBytes() ? standIn(bytes) : value) });
};

const parsing =
  (parse: (text: string) => unknown) =>
  (text: string | Uint8Array): unknown =>
    orNothing(() => parse(typeof text === "string" ? text : utf8.decode(text)));

/** Undefined for what is not JSON. Bytes may begin with a byte order mark. */
export const jsonOrNothing = parsing(JSON.parse);

/** Like `jsonOrNothing`, for values that belay passes on: numbers keep their digits. */
export const exactJsonOrNothing = parsing(parseJson);

/** A character as JSON's `\u` escapes, one for each code unit. */
export const asEscape = (character: string): string =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
