import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import { shellWord } from "../../../internal/Format.ts";
import { isPresent } from "../../../native/files/Files.ts";
import type { ConfigDocument } from "../ConfigDocument.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { checkEntry, type Fault } from "../ServerConfig.ts";
import type { Path } from "../Syntax.ts";
import { restrictingKeys } from "../UnknownKeys.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import type { Dialect, FileContext, Setting } from "./Dialect.ts";
import {
  localPart,
  remotePart,
  type Rewrite,
  timeoutsPart,
  toolsPart,
  typeOf,
} from "./EntryParts.ts";
import { ALIASES, APPROVAL_KEYS, ForeignEntry, ForeignOAuth } from "./ForeignEntry.ts";
import { sandboxOf } from "./ForeignSandbox.ts";
import { answerPath } from "./Inputs.ts";
import { ownReferences } from "./References.ts";

const KNOWN_KEYS = [...Object.keys(ForeignEntry.fields), ...APPROVAL_KEYS];

/** Keys of belay's own that need no translation. */
const KEPT_KEYS = [
  "toolPrefix",
  "isolation",
  "onlyIn",
  "revision",
  "roots",
  "elicitation",
  "sampling",
  "validateArguments",
] as const;

const FOREIGN_REFERENCE = /\$[A-Z_]{2}|(?<!\$)\{(env|file):/;

const refusalOf = (document: ConfigDocument, dialect: Dialect, at: Path): Fault | undefined => {
  const keys = document.keysAt(at);

  const [key] = restrictingKeys(document, at, KNOWN_KEYS);
  if (key !== undefined)
    return {
      at: [key],
      problem: `"${key}" may turn something off, and belay does not understand it. Write "enabled", "includeTools" or "excludeTools"`,
    };
  if (keys.includes("command") || keys.includes("url")) return undefined;
  if (dialect.mergesEntries)
    return {
      at: [],
      problem:
        "it names no server of its own, and only changes the one of this name in another file",
    };
  return keys.includes("settings")
    ? {
        at: [],
        problem: "it comes from an extension of the editor, which alone knows how to start it",
      }
    : undefined;
};

const notesOn = (document: ConfigDocument, dialect: Dialect, at: Path): ReadonlyArray<string> => {
  const isSet = (key: string): boolean => document.isSet([...at, key]);
  const approvals = [
    ...APPROVAL_KEYS,
    ...(document.keysAt([...at, "tools"]).length > 0 ? ["tools"] : []),
  ];
  const ignored = (key: string, why: string): string =>
    `${document.where([...at, key])}: "${key}" ${why}, and is ignored.`;
  return [
    ...document.unknownKeys(at, KNOWN_KEYS),
    ...["oauth", "auth"].flatMap((key) =>
      document.unknownKeys([...at, key], Object.keys(ForeignOAuth.fields)),
    ),
    ...approvals
      .filter(isSet)
      .map((key) => ignored(key, "decides when the client asks before a call. It hides no tool")),
    ...(isSet("sandboxEnabled")
      ? [
          `${document.where([...at, "sandboxEnabled"])}: belay's sandbox also hides the home folder. Add what the server needs from there to "read".`,
        ]
      : []),
    ...(dialect.timeout === undefined && isSet("timeout")
      ? [`${ignored("timeout", "has no known unit here")} Write "callTimeoutMs".`]
      : []),
    ...(dialect.syntax === ownReferences &&
    FOREIGN_REFERENCE.test(JSON.stringify(document.valueAt(at)))
      ? [
          `${document.where(at)}: what looks like a variable is kept as it is written, because the client is not known. Write \${NAME}, or name the client: belay import CLIENT --from FILE.`,
        ]
      : []),
  ];
};

const withSettings = (entry: ServerEntry, settings: ReadonlyArray<Setting>): ServerEntry =>
  settings.reduce((sofar, setting): ServerEntry => {
    if (setting._tag === "Off") return { ...sofar, enabled: false };
    if (setting._tag === "Default")
      return { ...sofar, [setting.key]: sofar[setting.key] ?? setting.ms };
    if (setting._tag === "FewVariables") return sofar;
    if (setting._tag === "Only")
      return {
        ...sofar,
        includeTools: setting.globs.filter((glob) => sofar.includeTools?.includes(glob) ?? true),
      };
    return { ...sofar, excludeTools: [...new Set([...(sofar.excludeTools ?? []), setting.glob])] };
  }, entry);

/** Reads an entry of another client's file as one of belay's, with its references unresolved. */
export const translateServer = (
  dialect: Dialect,
  context: FileContext,
  name: string,
  at: Path,
): WrittenServer => {
  const { document } = context;
  const explain = ({ at: [key, ...rest], problem }: Fault): string => {
    const spellings =
      key === undefined ? [] : [key, ...(ALIASES[key] ?? [])].map((one) => [...at, one]);
    const paths = [...spellings.map((path) => [...path, ...rest]), ...spellings];
    return `${document.where(paths.find((path) => document.valueAt(path) !== undefined) ?? at)}: ${problem}`;
  };
  const isOff =
    document.valueAt([...at, "enabled"]) === false ||
    document.valueAt([...at, "disabled"]) === true;

  const unanswered = new Set<string>();
  const answerTo = (id: string): string | undefined => {
    const { folders } = context.sources;
    const path = folders && answerPath(folders.state, document, id);
    if (path !== undefined) context.consulted.add(path);
    if (path !== undefined && isPresent(path)) return path;
    unanswered.add(id);
    return undefined;
  };

  const translated = Result.gen(function* () {
    const miswritten = document.miswritten(at, 2);
    if (miswritten !== undefined) return yield* Result.fail(miswritten);
    const written = yield* document.decode(ForeignEntry, at);

    let fault = refusalOf(document, dialect, at);
    const rewrite: Rewrite = (value, key, inner) =>
      Result.getOrElse(
        dialect.syntax(String(value), { file: document.path, key, answerTo }),
        (why) => {
          const [id] = unanswered;
          const problem =
            id === undefined
              ? why
              : `its input "${id}" has no answer. Run belay import in a terminal, or give it --input ${shellWord(id)}=VALUE`;
          fault ??= { at: inner === undefined ? [key] : [key, inner], problem };
          return "";
        },
      );
    const parts = {
      type: typeOf(written, dialect),
      ...localPart(written, rewrite),
      ...remotePart(written, { dialect, document, name }, rewrite),
      sandbox: yield* sandboxOf(document, at, rewrite),
      ...toolsPart(written),
      ...timeoutsPart(written, dialect),
      ...Struct.pick(written, KEPT_KEYS),
      enabled: isOff ? false : undefined,
    };
    if (fault !== undefined) return yield* Result.fail(explain(fault));
    const entry: ServerEntry = Object.fromEntries(
      Object.entries(parts).filter(([, value]) => value !== undefined),
    );
    yield* Result.mapError(checkEntry(entry), explain);

    const settings = yield* Result.mapError(
      dialect.settings?.(context, name, entry) ?? Result.succeed([]),
      (problem) => `what the client allows and denies cannot be told: ${problem}`,
    );
    const inheritEnv =
      (entry.command ?? entry.headersHelper) !== undefined &&
      !settings.some(({ _tag }) => _tag === "FewVariables") &&
      dialect.passesEnvironment;
    return {
      entry: withSettings(
        inheritEnv ? { ...entry, inheritEnv: entry.inheritEnv ?? inheritEnv } : entry,
        settings,
      ),
      settings,
    };
  });

  const settings = Result.getOrUndefined(translated)?.settings ?? [];
  const offAt = isOff ? document.where(at) : settings.find((one) => one._tag === "Off")?.where;
  return {
    name,
    at,
    entry: Result.map(translated, ({ entry }) => entry),
    off: offAt && `${offAt} says so`,
    notes: [
      ...notesOn(document, dialect, at),
      ...settings.flatMap((one) =>
        one._tag === "Hidden" ? [`${one.where}: this hides ${one.glob} of "${name}".`] : [],
      ),
    ],
    unanswered: [...unanswered],
    explain,
  };
};
