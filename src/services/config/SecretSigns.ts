import * as Record from "effect/Record";

const SECRET_NAME =
  /secret|passw|passphrase|credential|cookie|signature|webhook|token(?!iz)|keys?(?![a-z])|auth(?!or(?!i[sz]))|(?<![a-z])(pat|pass|pw|pwd|pin|dsn|jwt|bearer|sig)(?![a-z])/;

const inSnakeCase = (name: string): string =>
  name.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase();

/** Whether the name of a variable, header, flag or parameter says that it holds a secret. */
export const isSecretName = (name: string): boolean => SECRET_NAME.test(inSnakeCase(name));

const PATH = /^(~|\.{0,2}|[A-Za-z]:)[\\/]/;

/** A switch, a count and the place of a secret are none, whatever they are called. */
export const isSecretUnder = (name: string, value: string): boolean =>
  isSecretName(name) &&
  !/^(true|false|yes|no|on|off|none|\d?)$/i.test(value) &&
  !(/tokens/.test(inSnakeCase(name)) && /^\d+$/.test(value)) &&
  !(/(file|path|dir|credentials)$/.test(inSnakeCase(name)) && PATH.test(value));

const SECRET_FORM = new RegExp(
  [
    // A password in a URL, also one whose user is a reference.
    String.raw`(^|://[^/\s:]*):[^/\s]+@`,
    String.raw`\b([Bb]earer|Basic) \S`,
    String.raw`\b(sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w-]{8}`,
    "PRIVATE KEY-----",
  ].join("|"),
);

const ASSIGNED_NAME = /(?<![\w-])[\w-]+(?=["']?\s?[=:])/g;

/** Each secret's name in a text, with its value: the group of `assigned`, which is sticky and goes on from the name. */
export const secretsAssignedIn = (
  text: string,
  assigned: RegExp,
): ReadonlyArray<readonly [name: string, value: string]> =>
  Array.from(text.matchAll(ASSIGNED_NAME)).flatMap(({ 0: name, index }) => {
    assigned.lastIndex = index + name.length;
    const value = isSecretName(name) ? assigned.exec(text)?.[1] : undefined;
    return value !== undefined && isSecretUnder(name, value) ? [[name, value] as const] : [];
  });

const ASSIGNED = /"?\s?[=:]\s?"?([^\s"&;,]{1,200})/y;

// These pin what is run, which a reader of the file has to see.
const REVISION = /(@|#|sha256:)[0-9a-f]{40,64}\b/g;
const UUID_IN_URL = /^(?:(?!:\/\/).)*:\/\/.*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/im;

const looksRandom = (value: string): boolean =>
  UUID_IN_URL.test(value) ||
  value
    .replace(REVISION, "")
    .split(/[\s="]/)
    .filter((word) => !PATH.test(word))
    .flatMap((word) => word.match(/[A-Za-z0-9]{20,}/g) ?? [])
    .some((run) => /\d[A-Za-z]+\d/.test(run));

/** Whether a value shows by its own form that it holds a secret. */
export const holdsSecret = (value: string): boolean =>
  SECRET_FORM.test(value) || looksRandom(value) || secretsAssignedIn(value, ASSIGNED).length > 0;

/** The variables to hide in what a program says: addresses, and those with a secret's name or form. */
export const secretsAmong = (env: Readonly<Record<string, string>>): Record<string, string> =>
  Record.filter(
    env,
    (value, name) =>
      // The shell's PWD is a folder, though its name is a password's.
      (name !== "PWD" && isSecretUnder(name, value)) ||
      /_(URL|PROXY)$/i.test(name) ||
      holdsSecret(value),
  );
