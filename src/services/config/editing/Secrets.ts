import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as Result from "effect/Result";
import type { UserFolders } from "../../../native/UserFolders.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { PLAIN, readText, writeText } from "../TextFile.ts";
import { hasReference, literal } from "../Variables.ts";

const SECRET_WORD =
  "key|token|secret|passw|passphrase|auth|credential|cookie|signature|dsn|[_-](pat|pass|pwd)\\b";
const SECRET_NAME = new RegExp(SECRET_WORD, "i");
const SECRET_FLAG = new RegExp(`^-[\\w-]*(${SECRET_WORD})[\\w-]*$`, "i");
const SECRET_INSIDE = new RegExp(
  `(${SECRET_WORD})[\\w-]*"?[=:] ?\\S|://[^/\\s]*:[^/\\s]+@|\\bBearer \\S|\\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-)[\\w-]{8}`,
  "i",
);

/** Changes each value that may hold a secret. `label` is the name that it stands under. */
const mapValues = (
  entry: ServerEntry,
  change: (value: string, label: string) => string,
): ServerEntry => {
  const { args, env, url, headers, oauth } = entry;
  const inRecord = (record: NonNullable<ServerEntry["env"]>): Record<string, string> =>
    Object.fromEntries(
      Object.entries(record).map(([name, value]) => [name, change(String(value), name)]),
    );
  const labelOf = (index: number): string => {
    const flag = String(args?.[index - 1]);
    return SECRET_FLAG.test(flag) && !String(args?.[index]).startsWith("--")
      ? flag.replace(/^-+/, "")
      : "argument";
  };
  return {
    ...entry,
    ...(args && { args: args.map((arg, index) => change(String(arg), labelOf(index))) }),
    ...(env && { env: inRecord(env) }),
    ...(url === undefined ? {} : { url: change(url, "url") }),
    ...(headers && { headers: inRecord(headers) }),
    ...(oauth && oauth.clientSecret
      ? { oauth: { ...oauth, clientSecret: change(oauth.clientSecret, "clientSecret") } }
      : {}),
  };
};

const folderOf = (folders: UserFolders): string => join(folders.state, "secrets");

/** Moves secrets that are written out into private files, so that belay.json can be shown and shared. */
export const stowSecrets = (
  name: string,
  entry: ServerEntry,
  folders: UserFolders,
): Result.Result<ServerEntry, string> => {
  let problem: string | undefined;
  const stowed = mapValues(entry, (value, label) => {
    const isSecret = SECRET_NAME.test(label) || SECRET_INSIDE.test(value);
    if (!isSecret || hasReference(value) || /^(true|false|\d?)$/i.test(value)) return value;
    const file = `${name}.${label}`.replace(/[^\w.-]/g, "_").slice(0, 80);
    const path = join(folderOf(folders), `${file}.${randomUUID().slice(0, 8)}`);
    const text = `${value.replaceAll("$${", "${")}\n`;
    Result.getOrElse(writeText(path, { text, encoding: PLAIN }), (why) => (problem ??= why));
    return `\${file:${path}}`;
  });
  return problem === undefined ? Result.succeed(stowed) : Result.fail(problem);
};

/** The entry as it was before its secrets were stowed. */
export const withSecrets = (entry: ServerEntry, folders: UserFolders): ServerEntry =>
  mapValues(entry, (value) => {
    if (!value.startsWith(`\${file:${folderOf(folders)}`)) return value;
    const file = Result.getOrUndefined(readText(value.slice("${file:".length, -1)));
    return file === undefined ? value : literal(file.text.replace(/\r?\n$/, ""));
  });
