import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { ConfigDocument } from "../../config/ConfigDocument.ts";
import { key } from "../../config/ConfigSchema.ts";
import { type GuardSetting, wordsOf } from "./GuardPatterns.ts";
const Phrases = Schema.Array(
  Schema.String.check(
    Schema.makeFilter((text) => (wordsOf(text).length > 0 ? undefined : "has no word")),
  ),
);

const GuardEntry = Schema.Struct({
  irreversible: key(Phrases, 'Labels with these words need "confirm". Replaces the default list.'),
  outward: key(
    Phrases,
    "Labels with these words need the user's accord. Replaces the default list.",
  ),
  warnings: key(
    Phrases,
    'A yes to a question with these words needs "confirm". Replaces the default list.',
  ),
});

export const guardField = key(GuardEntry, "The words that make an action need consent.");

/** Reads the guard apart from the rest of its entry: a wrong one blocks actions, but not looking. */
export const readGuard = (document: ConfigDocument, name: string): GuardSetting => {
  const at = [name, "guard"];
  const [unknown] = document.unknownKeys(at, Object.keys(GuardEntry.fields), "");
  return unknown ?? Result.merge(document.decode(GuardEntry, at));
};

export const guardWarnings = (document: ConfigDocument, name: string): ReadonlyArray<string> => {
  const guard = readGuard(document, name);
  return typeof guard === "string" ? [`The ${name} refuses every action, because of ${guard}`] : [];
};
