import * as Result from "effect/Result";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { namedPath, type Sources } from "../Config.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import type { Dialect, Launch } from "../import/Dialect.ts";
import { plainPointer } from "../import/Dialects.ts";
import { isBelayItself, runsBelayServe } from "../SelfReference.ts";
import { variablesIn } from "../Variables.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import { pathOf } from "./OwnFile.ts";

// The entry in a client's file that starts belay.

export const POINTER_NAME = "belay";

/** Whether an entry starts belay, even with another configuration file. */
export const pointsAtBelay = (name: string, entry: ServerEntry, sources: Sources): boolean =>
  (name === POINTER_NAME && runsBelayServe(entry)) ||
  isBelayItself(entry, { path: pathOf("user", sources), home: sources.folders.config });

export interface Starting {
  /** The command line that starts this belay. */
  readonly program: readonly [string, ...Array<string>];
  /** The client's entries that belay takes over. */
  readonly moved: ReadonlyArray<WrittenServer>;
  /** belay's entries that the client is to see. */
  readonly served: ReadonlyArray<WrittenServer>;
  readonly profile: string | undefined;
}

/** The profile that an entry starts belay with. */
export const profileOf = ({ entry }: WrittenServer): string | undefined => {
  const words = (Result.getOrUndefined(entry)?.args ?? []).map(String);
  const flag = words.findIndex((word) => /^--profile(=|$)/.test(word));
  return flag === -1 ? undefined : words[flag]?.slice("--profile=".length) || words[flag + 1];
};

const entriesOf = (servers: ReadonlyArray<WrittenServer>): ReadonlyArray<ServerEntry> =>
  servers.flatMap(({ entry, off }) =>
    Result.isSuccess(entry) && off === undefined ? [entry.success] : [],
  );

const launchOf = (
  { program: [command, ...args], moved, served, profile }: Starting,
  sources: Sources,
): Launch => {
  const entries = entriesOf(served);
  const longest = (key: "callTimeoutMs" | "connectTimeoutMs"): number | undefined => {
    const timeouts = [...entries, ...entriesOf(moved)].flatMap((entry) => entry[key] ?? []);
    return timeouts.length === 0 ? undefined : Math.max(...timeouts);
  };
  const named = namedPath(sources);
  const { BELAY_HOME } = sources.environment;
  return {
    command,
    args: [
      ...args,
      "serve",
      ...(named === undefined ? [] : ["--config", named]),
      ...(profile === undefined ? [] : ["--profile", profile]),
    ],
    env: BELAY_HOME ? { BELAY_HOME: sources.folders.config } : {},
    variables: [...new Set(variablesIn(JSON.stringify(entries)))],
    callTimeoutMs: longest("callTimeoutMs"),
    connectTimeoutMs: longest("connectTimeoutMs"),
  };
};

const withOwnFlags = (words: unknown, earlier: unknown): unknown => {
  if (!Array.isArray(words) || !Array.isArray(earlier)) return words;
  const isOwn = (word: unknown, index: number): boolean =>
    /^--(standalone|session)/.test(String(word)) || earlier[index - 1] === "--session";
  return words.concat(earlier.filter(isOwn));
};

/** Merges a new entry into the earlier one, keeping what the user added. */
const updated = (earlier: unknown, pointer: JsonObject): JsonObject => {
  const merged: Record<string, unknown> = isObject(earlier) ? { ...earlier } : {};
  for (const [key, value] of Object.entries(pointer)) {
    const old = merged[key];
    if (key === "command" || key === "args") merged[key] = withOwnFlags(value, old);
    else if (Array.isArray(value))
      merged[key] = key === "env_vars" ? [...new Set([old ?? [], value].flat())] : (old ?? value);
    else if (isObject(value)) merged[key] = { ...(isObject(old) ? old : {}), ...value };
    else
      merged[key] =
        typeof old === "number" && typeof value === "number" ? Math.max(old, value) : value;
  }
  const isEmpty = (value: unknown): boolean => ["{}", "[]"].includes(JSON.stringify(value));
  return Object.fromEntries(
    Object.entries(merged).filter(([key, value]) => !(key.startsWith("env") && isEmpty(value))),
  );
};

export const pointerFor = (
  { pointer = plainPointer }: Dialect,
  earlier: unknown,
  starting: Starting,
  sources: Sources,
): JsonObject => updated(earlier, pointer(launchOf(starting, sources)));
