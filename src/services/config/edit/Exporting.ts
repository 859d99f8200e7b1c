import * as Record from "effect/Record";
import * as Result from "effect/Result";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import type { Sources } from "../Config.ts";
import { expandHome, withHomeReferences } from "../ConfigContext.ts";
import type { ConfigDocument } from "../ConfigDocument.ts";
import { contextOf } from "../ConfigFile.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import type { Dialect } from "../import/Dialect.ts";
import { plainPointer } from "../import/Dialects.ts";
import { translateServer } from "../import/Translation.ts";
import type { Path } from "../Syntax.ts";
import { ESCAPE, isBuiltIn, referencesIn, rewrite } from "../Variables.ts";

import { isSameServer } from "./OwnFile.ts";
import { withSecrets } from "./Secrets.ts";
import { withoutSharing } from "./Sharing.ts";

// From an entry of belay's back to a client's.

/** The keys that say which server an entry is, in any client. The rest of an old entry is kept. */
const DEFINING =
  /^(command|args|env|environment|env_vars|url|httpUrl|serverUrl|(http_|env_http_)?headers|bearer_token_env_var)$/;

const isEmpty = (value: unknown): boolean =>
  ["{}", "[]", undefined].includes(JSON.stringify(value));

const definitionOf = (entry: ServerEntry, dialect: Dialect): JsonObject | undefined => {
  const {
    reference,
    pointer = plainPointer,
    remote = (plain): JsonObject => ({ ...plain }),
  } = dialect;
  const text = (value: unknown): string =>
    rewrite(
      String(value),
      referencesIn(String(value)),
      ({ 0: whole, groups: { name, fallback } = {} }) => {
        if (whole === ESCAPE) return "${";
        return name === undefined || fallback || isBuiltIn(name)
          ? whole
          : (reference?.(name) ?? whole);
      },
    );
  if (entry.url !== undefined)
    return remote({
      type: entry.type === "sse" ? "sse" : "http",
      url: text(entry.url),
      headers: Record.map(entry.headers ?? {}, text),
    });
  // A client with no references may still pass a variable on by its name.
  const isPassedOn = (value: unknown, name: string): boolean =>
    reference === undefined && [`\${${name}}`, `\${${name}:-}`].includes(String(value));
  const env = Record.filter(entry.env ?? {}, (value) => value !== null);
  return pointer({
    command: text(entry.command),
    args: (entry.args ?? []).map(text),
    env: Record.map(
      Record.filter(env, (value, name) => !isPassedOn(value, name)),
      text,
    ),
    variables: Object.keys(Record.filter(env, isPassedOn)),
    callTimeoutMs: undefined,
  });
};

/** Expands `~` in an entry, which belay does and clients do not. */
const withHome = (entry: ServerEntry, sources: Sources): ServerEntry => {
  const { command, args = [] } = entry;
  if (command === undefined) return entry;
  const home = (word: unknown): string =>
    String(word).replace("${userHome}", () => expandHome("~", sources));
  return {
    ...entry,
    command: expandHome(command, sources),
    args: withHomeReferences(command, args).map(home),
  };
};

/** Normalises references, since clients differ in what an unset variable gives. */
const unsetAlike = (entry: ServerEntry): ServerEntry =>
  JSON.parse(JSON.stringify(entry).replaceAll(":-}", "}")) as ServerEntry;

interface Place {
  readonly dialect: Dialect;
  readonly document: ConfigDocument;
  readonly at: Path;
}

/** Whether `value`, written at that place in the client's file, means the same server as belay's entry. */
export const standsFor = (
  value: unknown,
  entry: ServerEntry,
  { dialect, document, at }: Place,
  sources: Sources,
): boolean => {
  const context = contextOf(document.with(at, value), sources);
  const read = translateServer(dialect, context, String(at.at(-1)), at).entry;
  const plain = (one: ServerEntry): ServerEntry =>
    unsetAlike(withHome(withSecrets(one, sources.folders), sources));
  return Result.isSuccess(read) && isSameServer(plain(entry), plain(read.success), sources);
};

/** Translates belay's entry for a client, on top of its `old` entry. Undefined if the client cannot express it. */
export const exportEntry = (
  entry: ServerEntry,
  old: unknown,
  place: Place,
  sources: Sources,
): JsonObject | undefined => {
  const plain = withHome(withoutSharing(withSecrets(entry, sources.folders), sources), sources);
  const definition = definitionOf(plain, place.dialect);
  if (definition === undefined) return undefined;
  const rest = Record.filter(isObject(old) ? old : {}, (_value, key) => !DEFINING.test(key));
  const said = Record.filter(
    definition,
    (value, key) => (key === "args" || !isEmpty(value)) && !(key === "tools" && key in rest),
  );
  const value = { ...rest, ...said };
  return standsFor(value, entry, place, sources) ? value : undefined;
};
