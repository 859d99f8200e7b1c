import { isAbsolute, resolve, sep } from "node:path";
import { escapeGlob, matchesAnyOf } from "../../internal/Globs.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import { comparablePath, followLinks, isWithin } from "../../native/files/Links.ts";
import { jsonOrNothing } from "../../protocol/json/JsonText.ts";
import { isObject } from "../../protocol/Json.ts";
import { isNumber } from "../../protocol/JsonNumber.ts";

// Servers differ in how they read one value, so a condition is tried on every likely reading of it.

/** A glob, any of several, or a folder that a path has to lie in. */
export type Condition = string | ReadonlyArray<string> | { readonly within: string };

/** Undefined if a value cannot be judged, or its readings disagree. */
export type Match = boolean | undefined;

const MOST_VALUES = 10_000;

const agreed = (matches: ReadonlyArray<Match>): Match =>
  matches.every((match) => match === matches[0]) ? matches[0] : undefined;

const decoded = (text: string): string => orNothing(() => decodeURIComponent(text)) ?? text;

/** Where a server may end up with a full path. Some tidy a path before they open it, and some take `..` first. */
const destinationsOf = (path: string): ReadonlyArray<string | undefined> => {
  const tidied = [path.replace(/["']$/, "").trimEnd(), path.replaceAll("\\", "/"), decoded(path)];
  const spellings = [path, ...tidied, path.normalize("NFC"), path.normalize("NFD")];
  return Array.from(new Set(spellings.flatMap((each) => [each, resolve(each)])), (each) =>
    followLinks(each)?.target.normalize(),
  );
};

/** A relative path, `~` or a URL means what the server makes of it. */
const judgePath = (text: string, test: (destination: string) => boolean): Match =>
  isAbsolute(text) && text.length < 2 ** 16
    ? agreed(destinationsOf(text).map((path) => (path === undefined ? undefined : test(path))))
    : undefined;

const asGlobText = (path: string): string => comparablePath(path).replaceAll(sep, "/");

/** A glob over paths, with the links in its fixed beginning followed. */
const followedGlob = (glob: string): string => {
  const [, fixed = "", rest = ""] = /^((?:\\.|[^\\*?[{])*)(\/.*|)$/s.exec(glob) ?? [];
  const target = followLinks(fixed.replace(/\\(.)/gs, "$1"))?.target.normalize();
  return target === undefined
    ? comparablePath(glob)
    : escapeGlob(asGlobText(target)) + comparablePath(rest);
};

const textJudge = (condition: Condition): ((text: string) => Match) => {
  if (isObject(condition)) {
    const folder = followLinks(resolve(String(condition.within)))?.target.normalize();
    return (text) =>
      folder === undefined ? undefined : judgePath(text, (path) => isWithin(folder, path));
  }
  const globs = [condition].flat() as ReadonlyArray<string>;
  const matches = matchesAnyOf(globs);
  const matchesPath = matchesAnyOf(globs.map(followedGlob));
  const isOverPaths = globs.some(isAbsolute);
  return (text) => {
    if (isOverPaths || isAbsolute(text)) {
      const written = isOverPaths ? asGlobText(resolve(text)) : text;
      return agreed([
        matches(written) || matchesPath(written),
        judgePath(text, (path) => matchesPath(asGlobText(path))),
      ]);
    }
    const address = /^(https?|wss?):/i.test(text.trim()) ? URL.parse(text)?.href : undefined;
    const readings = [
      text,
      text.trim(),
      address === undefined || address === `${text}/` ? text : address,
    ];
    return /(^|[\\/])\.\.([\\/]|$)/.test(decoded(text)) ? undefined : agreed(readings.map(matches));
  };
};

/** Many servers take a list or an object that is sent as a string. */
const isEmbeddedJson = (text: string): boolean =>
  /^\s*["[{]/.test(text) && jsonOrNothing(text) !== undefined;

/** Some servers ignore the case of a key, and some take `file_path` for `filePath`. */
const folded = (key: string): string => key.normalize("NFKC").toLowerCase().replace(/[_-]/g, "");

/** Every value that a server may take for this argument. Undefined stands for one that is left to its default. */
const valuesAt = (holder: unknown, name: string): ReadonlyArray<unknown> => {
  if (Array.isArray(holder))
    return holder.length === 0 ? [undefined] : holder.flatMap((item) => valuesAt(item, name));
  if (name === "") return [holder];
  if (!isObject(holder)) return [undefined];
  const restAfter = (key: string, spell: (text: string) => string): string | undefined =>
    `${spell(name)}.`.startsWith(`${spell(key)}.`) && spell(key) !== ""
      ? name.split(".").slice(key.split(".").length).join(".")
      : undefined;
  const keys = Object.keys(holder);
  const values = keys.flatMap((key) => {
    const rest = restAfter(key, folded);
    return rest === undefined ? [] : valuesAt(holder[key], rest);
  });
  return keys.some((key) => restAfter(key, String) !== undefined) ? values : [undefined];
};

/** Judges the argument of this name, in which dots lead into objects. Of a list, each item counts. */
export const judgeArgument = (args: unknown, name: string, condition: Condition): Match => {
  const values = valuesAt(args, name);
  const judge = textJudge(condition);
  const judgeValue = (value: unknown): Match => {
    if (isNumber(value)) return agreed([String(value), String(Number(value))].map(judge));
    if (typeof value === "boolean") return judge(String(value));
    return typeof value !== "string" || value === "" || isEmbeddedJson(value)
      ? undefined
      : judge(value);
  };
  return values.length > MOST_VALUES ? undefined : agreed(values.map(judgeValue));
};

/** Judges a URI as it is written, decoded and normalised, and a file's also by where its links lead. */
export const judgeUri = (uri: string, matches: (uri: string) => boolean): Match => {
  const readings = [uri, decoded(uri)].flatMap((text) => {
    const url = URL.parse(text);
    if (url === null) return /(^|\/)\.\.(\/|$)/.test(text) ? undefined : text;
    const plain = decoded(url.href.replace(/[?#].*/s, ""));
    if (url.protocol !== "file:" || url.host !== "") return [decoded(text), plain];
    const target = followLinks(decoded(url.pathname))?.target;
    return [plain, target && `file://${target}`];
  });
  return agreed(readings.map((text) => (text === undefined ? undefined : matches(text))));
};

/** The forms of a glob over URIs that `judgeUri`'s readings can match. */
export const uriGlobs = (glob: string): ReadonlyArray<string> => [
  ...new Set([glob, decoded(glob)]),
];
