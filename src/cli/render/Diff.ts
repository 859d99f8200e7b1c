import * as TextDiff from "effect/TextDiff";
import { revealInvisible } from "../../protocol/InvisibleCharacters.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { styled } from "./Terminal.ts";

const CONTEXT_LINES = 2;
/** A line longer than this is compared sentence by sentence. */
const LONG_LINE = 100;
/** The diff stops searching after this many edits, and shows more lines as changed. */
const MOST_EDITS = 2000;

const asCodePoint = (character: string): string =>
  `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`;

export const visible = (text: string): string =>
  revealInvisible(text, asCodePoint).replace(
    /(?<=\S) {16,}| {80,}|(?<! ) +$/g,
    (run) => `<${run.length} × space>`,
  );

const linesOf = (value: unknown): Array<string> => {
  if (value === undefined) return [];
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  // Empty lines could push what stands above them off the screen.
  return text
    .split("\n")
    .map(visible)
    .join("\n")
    .replace(/\n{4,}/g, (run) => `\n<${run.length - 1} empty lines>\n`)
    .split("\n")
    .flatMap((line) => (line.length > LONG_LINE ? line.split(/(?<=[.!?]) (?=\S)/) : line));
};

const compare = (before: Array<string>, after: Array<string>): ReadonlyArray<string> => {
  const parts = TextDiff.diff(before, after, { maxEdits: MOST_EDITS });
  return parts.flatMap(({ _tag, items: value }, index) => {
    if (_tag === "Insert") return value.map((line) => styled("green", `+ ${line}`));
    if (_tag === "Delete") return value.map((line) => styled("red", `- ${line}`));
    const head = index === 0 ? [] : value.slice(0, CONTEXT_LINES);
    const tail = index === parts.length - 1 ? [] : value.slice(-CONTEXT_LINES);
    const kept = value.length > head.length + tail.length + 1 ? [...head, "…", ...tail] : value;
    return kept.map((line) => styled("dim", `  ${line}`));
  });
};

const compareValues = (before: unknown, after: unknown): ReadonlyArray<string> => {
  const [old, now] = [linesOf(before), linesOf(after)];
  // Two texts can differ in no more than how they are broken into lines.
  const asJson = (value: unknown): Array<string> => linesOf(JSON.stringify(value));
  return old.join("\n") === now.join("\n")
    ? compare(asJson(before), asJson(after))
    : compare(old, now);
};

/** Each field that differs, line by line. Nothing that was added is left out. */
export const showDifference = (before: JsonObject, after: JsonObject): ReadonlyArray<string> =>
  Object.keys({ ...before, ...after })
    .filter((field) => JSON.stringify(before[field]) !== JSON.stringify(after[field]))
    .flatMap((field) => [
      visible(field),
      ...compareValues(before[field], after[field]).map((line) => `  ${line}`),
    ]);
