const LONGEST_VALUE = 4000;

// Controls, and marks that are invisible or that reorder text. JSON has already escaped line ends in values.
const UNSEEN = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const escape = (mark: string): string =>
  mark
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");

/** Keeps both ends, and says how much it has left out. */
const shorten = (text: string, longest: number): string =>
  text.length <= longest
    ? text
    : `${text.slice(0, longest / 2)}[… ${text.length - longest} characters not shown …]${text.slice(-longest / 2)}`;

/** JSON for a person who must judge it. Long values are cut first, so that one cannot hide the others. */
export const previewJson = (value: unknown, longest: number): string => {
  const whole = JSON.stringify(value, null, 2);
  const cutValue = (_key: string, each: unknown): unknown =>
    typeof each === "string" ? shorten(each, Math.min(LONGEST_VALUE, longest / 4)) : each;
  const text = whole.length <= longest ? whole : JSON.stringify(value, cutValue, 2);
  return shorten(text, longest).replace(UNSEEN, escape);
};
