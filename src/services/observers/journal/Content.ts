import { HIDDEN, redact, shorten } from "../../../native/KnownSecrets.ts";
import type { CallError } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import { formsOf, isOrdinary } from "../../../protocol/SecretForms.ts";
import { holdsSecret, isSecretUnder } from "../../config/Credentials.ts";
import type { Route } from "../../runtime/Router.ts";
import { type Censor, excerpt } from "./Excerpt.ts";

// Which field has the focus is not known here, so all typing is taken for a password's.

/** belay's own, also behind another belay, and those of other makers that are named alike. */
const TYPING_TOOL = /(^|[._])(desktop|browser)[._]/;

/** Text under any other name counts as typed, for a model may misname a field, or send its steps as a string. */
const NEVER_TYPED = new Set(
  `action app automationId button confirm cursor direction element field files filter kind mode
  modifierKeys name operation option page path query ref refresh role saveAsFilename screenshotId
  type url window`.split(/\s+/),
);
const TYPED_NUMBER = /^(text|value|equals|includes|key)$/;
const COMMAND_KEY =
  /^((ctrl|control|alt|meta|cmd|super)\+\S+|(shift\+)?(enter|return|tab|esc(ape)?|backspace|delete|insert|home|end|page_?(up|down)|(arrow)?(up|down|left|right)|f\d\d?))$/i;

const isTypingTool = (label: string): boolean => TYPING_TOOL.test(label);

/** Whether an argument of such a tool may be what is typed, or what a step then expects to find. */
const isTyped = (value: unknown, key: string): boolean => {
  if (typeof value !== "string") return TYPED_NUMBER.test(key);
  return key === "key" ? !COMMAND_KEY.test(value) : !NEVER_TYPED.has(key);
};

const LONGEST_ERROR = 2048;
/** Looking for more than this in an answer would hold up other calls. */
const MAX_WITHHELD = 16;
const LONGEST_WITHHELD = 16 * 1024;

const LEFT_OUT = "[left out, for it may repeat what the arguments do not show]";

const KEY_AS_SECRET = /(api|access|private|license|ssh|signing|encryption)[_-]?keys?$/i;

// Among arguments, a key is as a rule a map's, a ticket's or a keyboard's.
const isSecretField = (text: string, key: string): boolean =>
  isSecretUnder(key, text) &&
  (KEY_AS_SECRET.test(key) ||
    isSecretUnder(key.replace(/keys?$/i, ""), text) ||
    holdsSecret(text.slice(0, LONGEST_WITHHELD)));

/** Hides a value. A short one, such as a PIN, is matched only as a whole word, or it would hide parts of other numbers. */
const hide = (text: string, form: string): string =>
  text.replaceAll(form, (_, at: number) =>
    isOrdinary(form) && /\w/.test(text.charAt(at - 1) + text.charAt(at + form.length))
      ? form
      : HIDDEN,
  );

/** What may be stored of one call. What is withheld from its arguments is kept out of its answer too. */
export interface Content {
  readonly arguments: unknown;
  readonly result: (result: JsonObject) => unknown;
  readonly error: (message: string) => string;
}

export const contentOf = (route: Route | undefined): Content => {
  const given = route?.request.params.arguments;
  const mayType = route !== undefined && isTypingTool(route.label);
  const withheld = new Set<string>();
  let hasTyped = false;

  const censor: Censor = (value, key) => {
    const text = String(value);
    if (mayType && isTyped(value, key)) {
      hasTyped = true;
      return "[typed]";
    }
    if (!isSecretField(text, key)) return text;
    withheld.add(text);
    return HIDDEN;
  };
  const { value, isWhole } = excerpt(given, censor);

  // A page shows typed text in pieces and abbreviated, so that it cannot be looked for.
  const isLeftOut =
    hasTyped ||
    (mayType && !isWhole) ||
    withheld.size > MAX_WITHHELD ||
    [...withheld].some(({ length }) => length > LONGEST_WITHHELD);
  const forms = (isLeftOut ? [] : [...withheld])
    .flatMap((each) => (isOrdinary(each) ? each : formsOf(each)))
    .toSorted((one, other) => other.length - one.length);
  const withhold = (text: string): string => forms.reduce(hide, text);
  const censorAnswer: Censor = (each, key) =>
    isSecretField(String(each), key) ? HIDDEN : withhold(String(each));

  // One argument may repeat another's secret, as a command line does.
  const kept =
    forms.length === 0 ? value : excerpt(given, (each, key) => withhold(censor(each, key))).value;

  return {
    arguments: given === undefined ? undefined : kept,
    result: (result) => (isLeftOut ? LEFT_OUT : excerpt(result, censorAnswer).value),
    error: (message) => (isLeftOut ? LEFT_OUT : shorten(withhold(message), LONGEST_ERROR)),
  };
};

/** belay words these itself, and puts nothing of the call in them but its tool's name. */
const OWN = new Set<CallError["_tag"]>([
  "NotFound",
  "Denied",
  "NotApproved",
  "RuntimeClosed",
  "LimitExceeded",
  "DeadlineExceeded",
  "Interrupted",
  "Stopped",
  "StateLost",
]);

const WORD = /[\p{L}\p{N}]+/gu;

/** The text without each word that the arguments have. Undefined if they are too long to tell. */
const withoutArguments = (text: string, route: Route | undefined): string | undefined => {
  const given = new Set<string>();
  const { isWhole } = excerpt(route?.request.params.arguments, (value) => {
    const seen = String(value);
    for (const word of seen.slice(0, 2 ** 16).match(WORD) ?? []) given.add(word);
    return seen.slice(0, 2 ** 16);
  });
  return isWhole ? text.replace(WORD, (word) => (given.has(word) ? "…" : word)) : undefined;
};

/** What may be stored of an error by a journal that stores no results. */
export const withoutContent = (error: CallError, route: Route | undefined): string | undefined => {
  if (OWN.has(error._tag)) return shorten(error.message, LONGEST_ERROR);
  if (error._tag === "ServerError") return `The server answered with the error ${error.code}.`;
  // What a server says once it has been sent calls may be about any of them.
  const text =
    error._tag === "ConnectionLost"
      ? `The connection was lost: ${error.reason.split(/[.:]\s| \(|\n/, 1).join()}.`
      : error._tag === "Unavailable" && error.message;
  const words = text ? withoutArguments(redact(text), route) : undefined;
  return words && shorten(words, LONGEST_ERROR);
};
