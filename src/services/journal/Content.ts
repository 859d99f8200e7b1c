import { HIDDEN, shorten } from "../../native/KnownSecrets.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { formsOf } from "../../protocol/SecretForms.ts";
import { holdsSecret, isSecretUnder } from "../config/SecretSigns.ts";
import type { Route } from "../runtime/Router.ts";
import { excerpt } from "./Excerpt.ts";

const LONGEST_ERROR = 2048;
/** Looking for more than this in an answer would hold up other calls. */
const MAX_WITHHELD = 16;
const LONGEST_WITHHELD = 16 * 1024;

const LEFT_OUT = "[left out, for it may repeat what the arguments do not show]";

/** belay's own, also behind another belay, and those of other makers that are named alike. */
const TYPING_TOOL = /(^|[._])(desktop|browser)[._]/;
/** What is typed, and what a step then expects to find in the field. */
const TYPED_FIELD = /^(text|value|equals|includes)$/;
const KEY_AS_SECRET = /(api|access|private|license|ssh|signing|encryption)[_-]?keys?$/i;

// Which field has the focus is not known here, so all typing is taken for a password's.
const isTyped = (text: string, key: string): boolean =>
  TYPED_FIELD.test(key) || (key === "key" && /^(shift\+)?.$/iu.test(text));

// Among arguments, a key is as a rule a map's, a ticket's or a keyboard's.
const isSecretField = (text: string, key: string): boolean =>
  isSecretUnder(key, text) &&
  (KEY_AS_SECRET.test(key) ||
    isSecretUnder(key.replace(/keys?$/i, ""), text) ||
    holdsSecret(text.slice(0, LONGEST_WITHHELD)));

/** What may be stored of one call. What is withheld from its arguments is kept out of its answer too. */
export interface Content {
  readonly arguments: unknown;
  readonly result: (result: JsonObject) => unknown;
  readonly error: (message: string) => string;
}

export const contentOf = (route: Route | undefined): Content => {
  const given = route?.request.params.arguments;
  const mayType = route !== undefined && TYPING_TOOL.test(route.label);
  const withheld = new Set<string>();
  let hasTyped = false;

  const { value, isWhole } = excerpt(given, (text, key) => {
    if (mayType && isTyped(text, key)) {
      hasTyped = true;
      return "[typed]";
    }
    if (!isSecretField(text, key)) return text;
    withheld.add(text);
    return HIDDEN;
  });

  // A page shows typed text in pieces and abbreviated, so that it cannot be looked for.
  const isLeftOut =
    hasTyped ||
    (mayType && !isWhole) ||
    withheld.size > MAX_WITHHELD ||
    [...withheld].some(({ length }) => length > LONGEST_WITHHELD);
  const forms = isLeftOut
    ? []
    : [...withheld].flatMap(formsOf).toSorted((one, other) => other.length - one.length);
  const withhold = (text: string): string =>
    forms.reduce((shown, form) => shown.replaceAll(form, HIDDEN), text);

  return {
    arguments: given === undefined ? undefined : value,
    result: (result) =>
      isLeftOut
        ? LEFT_OUT
        : excerpt(result, (text, key) => (isSecretField(text, key) ? HIDDEN : withhold(text)))
            .value,
    error: (message) => (isLeftOut ? LEFT_OUT : shorten(withhold(message), LONGEST_ERROR)),
  };
};
