import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as Record from "effect/Record";
import * as Result from "effect/Result";
import type { UserFolders } from "../../../native/files/UserFolders.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { holdsSecret, isSecretName, isSecretUnder } from "../Credentials.ts";
import { readText, withoutLineEnd, writeText } from "../TextFile.ts";
import {
  fromLiteral,
  hasReference,
  literal,
  mapLiterals,
  referencesIn,
  rewrite,
} from "../Variables.ts";

/** Maps each value that may hold a secret. `label` is its key or flag. */
const mapTexts = (
  entry: ServerEntry,
  change: (value: string, label: string) => string,
): ServerEntry => {
  const { args, env, url, headers, oauth } = entry;
  const changeValue = (value: string | number | boolean, name: string): string =>
    change(String(value), name);
  const labelOf = (index: number): string => {
    const flag = String(args?.[index - 1]);
    return /^-[\w-]+$/.test(flag) && isSecretName(flag) && !String(args?.[index]).startsWith("--")
      ? flag.replace(/^-+/, "")
      : "argument";
  };
  return {
    ...entry,
    ...(args && { args: args.map((arg, index) => change(String(arg), labelOf(index))) }),
    ...(env && {
      env: Record.map(env, (value, name) => (value === null ? null : changeValue(value, name))),
    }),
    ...(url === undefined ? {} : { url: change(url, "url") }),
    ...(headers && { headers: Record.map(headers, changeValue) }),
    ...(oauth
      ? {
          oauth: {
            ...oauth,
            ...(oauth.clientSecret && { clientSecret: change(oauth.clientSecret, "clientSecret") }),
            ...(oauth.privateKey && { privateKey: change(oauth.privateKey, "privateKey") }),
          },
        }
      : {}),
  };
};

/** Maps each literal secret. In a value with references, secrets are found only by their form. */
const mapSecrets = (
  entry: ServerEntry,
  change: (secret: string, label: string) => string,
): ServerEntry =>
  mapTexts(entry, (value, label) =>
    !hasReference(value) && isSecretUnder(label, value)
      ? change(value, label)
      : mapLiterals(value, (stretch) => (holdsSecret(stretch) ? change(stretch, label) : stretch)),
  );

/** Tells the user which of an entry's values are stowed. */
export const notesOnSecrets = (entry: ServerEntry): ReadonlyArray<string> => {
  const labels = new Set<string>();
  mapSecrets(entry, (secret, label) => {
    labels.add(label);
    return secret;
  });
  return labels.size === 0
    ? []
    : [`Secrets go to private files, which the entry refers to: ${[...labels].join(", ")}`];
};

const folderOf = (folders: UserFolders): string => join(folders.state, "secrets");

/** Moves secrets that are written out into private files, so that belay.json can be shown and shared. */
export const stowSecrets = (
  name: string,
  entry: ServerEntry,
  folders: UserFolders,
): Result.Result<ServerEntry, string> => {
  let problem: string | undefined;
  const stowed = mapSecrets(entry, (secret, label) => {
    const file = `${name}.${label}`.replace(/[^\w.-]/g, "_").slice(0, 80);
    const path = join(folderOf(folders), `${file}.${randomUUID().slice(0, 8)}`);
    const text = `${fromLiteral(secret)}\n`;
    Result.getOrElse(writeText(path, { text }), (why) => (problem ??= why));
    return `\${file:${path}}`;
  });
  return problem === undefined ? Result.succeed(stowed) : Result.fail(problem);
};

/** The entry as it was before its secrets were stowed. */
export const withSecrets = (entry: ServerEntry, folders: UserFolders): ServerEntry =>
  mapTexts(entry, (value) =>
    rewrite(value, referencesIn(value), ({ 0: whole, groups: { file: path = "" } = {} }) => {
      const file = path.startsWith(folderOf(folders)) && Result.getOrUndefined(readText(path));
      return file ? literal(withoutLineEnd(file.text)) : whole;
    }),
  );
