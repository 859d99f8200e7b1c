import { unescape } from "node:querystring";
import * as Record from "effect/Record";
import type { Env } from "../../native/Platform.ts";
import { isOrdinary } from "../../protocol/SecretForms.ts";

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
const secretsAssignedIn = (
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

const PLAIN_NAME =
  /(^|_)(host(name)?|port|user(name)?|region|level|env|mode|lang|locale|tz|dir|folder|name|version|model)$/i;
const URL_IN_TEXT = /\b[a-z][a-z0-9+.-]{0,31}:\/\/[^\s"']+/gi;
const USER_INFO = /:\/\/([^/:@]*)(?::(?!\d+\/)(.*))?@/;
const BARE_VALUE = /"?\s?[=:]\s?"?((?:Bearer |Basic )?[^\s"&;,]{1,8192})/y;
const QUOTED_VALUE = /["']?\s?[=:]\s?["']([^"']{1,8192})["']/y;
/** `AUTH_PROVIDER=github` would blot out that word everywhere. */
const CHOICE_NAME = /[_-](provider|type|method|mode|scheme|backend|algorithm)$/i;
const SCHEME = /^(bearer|basic|token) +/i;

const isCredential = (name: string, value: string): boolean =>
  isSecretUnder(name, value) && !CHOICE_NAME.test(name);

const inUrl = (url: string): ReadonlyArray<string> => {
  // Past the last @, each :// would be read to the end in vain.
  const found = USER_INFO.exec(url.slice(0, url.lastIndexOf("@") + 1));
  const [, user = "", password] = found ?? [];
  const pair = `${unescape(user)}:${unescape(password ?? "")}`;
  // With no password, the user is often a token.
  const signIn = password ?? (holdsSecret(user) ? user : undefined);
  const parts = (found === null ? url : url.replace(found[0], "://")).split(/[/?&#=]/).slice(3);
  return [
    ...(signIn === undefined ? [] : [signIn, Buffer.from(pair).toString("base64")]),
    ...parts.filter((part) => holdsSecret(`https://host/${part}`)),
  ];
};

const whole = (value: string): ReadonlyArray<string> => [value, value.replace(SCHEME, "")];

/** The parts of a value that are credentials by their own form, such as the password in a URL. */
export const within = (value: string): ReadonlyArray<string> =>
  [
    ...(value.match(URL_IN_TEXT) ?? []).flatMap(inUrl),
    ...[BARE_VALUE, QUOTED_VALUE]
      .flatMap((assigned) => secretsAssignedIn(value, assigned))
      .flatMap(([name, inner]) =>
        CHOICE_NAME.test(name) || inner.startsWith("//") ? [] : whole(inner),
      ),
  ].flatMap((part) => [part, unescape(part)]);

/** Of a URL or an assignment only the credentials are hidden, so that a message still says which it is. */
export const under = (name: string, value: string): ReadonlyArray<string> => {
  const parts = within(value);
  const isSecret = isCredential(name, value) || (parts.length === 0 && holdsSecret(value));
  return isSecret ? [...whole(value), ...parts] : parts;
};

const eachOf = (
  values: Env | undefined,
  find: (name: string, value: string) => ReadonlyArray<string>,
): ReadonlyArray<string> =>
  Object.entries(values ?? {}).flatMap(([name, value]) => (value ? find(name, value) : []));

/** Of the values that were kept out of the file: all but those that are plainly something else. */
export const credentialsKeptApart = (values: Env): ReadonlyArray<string> =>
  eachOf(values, (name, value) =>
    PLAIN_NAME.test(name) || CHOICE_NAME.test(name) || /^https?:\/\//.test(value)
      ? under(name, value)
      : [...whole(value), ...within(value)],
  );

/** Of an environment that belay was only started in: what its names give away, and URLs' passwords. */
export const credentialsInherited = (environment: Env): ReadonlyArray<string> =>
  eachOf(environment, (name, value) => {
    if (/^(OLD)?PWD$/.test(name) || isOrdinary(value)) return [];
    if (isSecretName(name)) return under(name, value);
    return /_(URL|URI|PROXY|ENDPOINT|HEADERS)$/i.test(name) ? within(value) : [];
  });

/** The values among variables or headers whose name or form looks like a secret's. */
export const credentialsAmong = (values: Env | undefined): ReadonlyArray<string> =>
  eachOf(values, under);
