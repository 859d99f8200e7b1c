import * as Result from "effect/Result";

/** Phrases. One fits a label that has its words in that order, whatever the case and the accents. */
export interface GuardPatterns {
  readonly irreversible: ReadonlyArray<string>;
  readonly outward: ReadonlyArray<string>;
}

/** Lists that replace the default ones, or why they cannot be read. */
export type GuardSetting = Partial<GuardPatterns> | string;

const phrases = (text: string): ReadonlyArray<string> => text.split(/,\s+/);

export const DEFAULT_PATTERNS: GuardPatterns = {
  irreversible: phrases(`delete permanently, permanently delete, delete forever, delete for good,
    delete immediately, empty trash, empty bin, empty wastebasket, uninstall, format, erase, wipe, shred,
    factory reset, supprimer définitivement, suppression définitive, vider corbeille, désinstaller,
    formater, effacer disque, effacer tout`),
  outward:
    phrases(`pay, buy, purchase, send, publish, transfer, donate, checkout, place order, order now,
    confirm order, submit order, confirm payment, submit payment, make payment, payer, payez, acheter,
    achetez, envoyer, envoyez, publier, publiez, transférer, virement, commander, passer commande,
    valider commande, confirmer commande, valider paiement, confirmer paiement`),
};

// Marks for a mnemonic and invisible characters can stand within a word.
export const wordsOf = (text: string): ReadonlyArray<string> =>
  text
    .normalize("NFKD")
    .replace(/[\p{M}\p{Cf}]|(?<=\p{L})&(?=\p{L})/gu, "")
    .toLowerCase()
    .match(
      /\p{Script=Han}|\p{Script=Hiragana}|\p{Script=Katakana}|(?:(?![\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}])[\p{L}\p{N}])+/gu,
    ) ?? [];

const hasInOrder = (words: ReadonlyArray<string>, wanted: ReadonlyArray<string>): boolean =>
  words.reduce((found, word) => found + Number(word === wanted[found]), 0) === wanted.length;

/** The first label that one of the patterns fits. */
export const findRisk = (
  patterns: ReadonlyArray<string>,
  labels: ReadonlyArray<string>,
): string | undefined => {
  const wanted = labels.length === 0 ? [] : patterns.map(wordsOf);
  return labels.find((label) => {
    const words = wordsOf(label);
    return wanted.some((phrase) => hasInOrder(words, phrase));
  });
};

export const patternsOf = (guard: GuardSetting | undefined): Result.Result<GuardPatterns, string> =>
  typeof guard === "string"
    ? Result.fail(guard)
    : Result.succeed({ ...DEFAULT_PATTERNS, ...guard });
