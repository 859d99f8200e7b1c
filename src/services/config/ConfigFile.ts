import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { DEFAULT_LIMITS, type LimitValues } from "../../protocol/Limits.ts";
import type { PolicyRule } from "../runtime/Policy.ts";
import type { ConfigContext } from "./ConfigContext.ts";
import { ConfigDocument } from "./ConfigDocument.ts";
import * as ConfigSchema from "./ConfigSchema.ts";
import { ServerEntry } from "./ConfigSchema.ts";
import { containersOf, detectDialect } from "./import/Detection.ts";
import type { Dialect } from "./import/Dialect.ts";
import { workspaceOf } from "./import/Locations.ts";
import { translateServer } from "./import/Translation.ts";
import { faultOfRules } from "./PolicyRules.ts";
import type { Profiles } from "./Profiles.ts";
import { BUILT_INS, TOOL_MODES } from "./Registry.ts";
import type { Path } from "./Syntax.ts";
import { unknownRestriction } from "./UnknownKeys.ts";
import { ownServer, type WrittenServer } from "./WrittenServer.ts";

export const FILE_NAME = "belay.json";

// Entries are decoded one by one, so that one that is wrong disables only itself.
const Outline = ConfigSchema.configFile(Schema.Unknown, TOOL_MODES);
const FILE_KEYS = [...Object.keys(Outline.fields), ...BUILT_INS.map(({ name }) => name)];

const PROFILE_KEYS = Object.keys(ConfigSchema.Profile.fields);
const JOURNAL_KEYS = Object.keys(ConfigSchema.JournalEntry.fields);

/** The keys that a file may leave to another. */
export type Preferences = Pick<
  typeof Outline.Type,
  "toolMode" | "results" | "pinTools" | "journal"
>;

/** What one file says, whatever its dialect. */
export interface ConfigFile {
  readonly document: ConfigDocument;
  /** Undefined for belay's own. */
  readonly dialect: Dialect | undefined;
  /** What `${workspaceFolder}` means in it. */
  readonly workspace: string;
  readonly containers: ReadonlyArray<Path>;
  readonly servers: ReadonlyArray<WrittenServer>;
  /** It is in belay's own format, and so may have entries for built-in capabilities. */
  readonly isOwn: boolean;
  readonly policy: ReadonlyArray<PolicyRule>;
  readonly profiles: Profiles;
  readonly limits: Partial<LimitValues>;
  readonly preferences: Preferences;
  readonly warnings: ReadonlyArray<string>;
}

export const contextOf = (
  document: ConfigDocument,
  sources: ConfigContext,
  consulted = new Set<string>(),
) => ({ document, sources, consulted, sideFiles: new Map(), settings: new Map() });

/** Reads a file that the user did not name, in this client's dialect. */
export const readFoundFile = (
  path: string,
  sources: ConfigContext,
  dialect?: Dialect,
): Result.Result<ConfigFile, string> =>
  Result.flatMap(ConfigDocument.readFound(path), (document) =>
    readConfigFile(document, sources, undefined, dialect),
  );

/** Each other file that is looked for is added to `consulted`. */
export const readConfigFile = (
  document: ConfigDocument,
  sources: ConfigContext,
  consulted = new Set<string>(),
  dialect = detectDialect(document, sources),
): Result.Result<ConfigFile, string> =>
  Result.gen(function* () {
    const workspace = dialect === undefined ? sources.cwd : workspaceOf(document.path, sources);
    const containers = containersOf(document, dialect, workspace);
    const repeated = [
      document.repeatedKey([], 2),
      document.repeatedKey(["policy"], 2),
      document.repeatedKey(["profiles"], 2),
      ...containers.map((at) => document.repeatedKey(at, 1)),
    ].find(Boolean);
    if (repeated !== undefined) return yield* Result.fail(repeated);
    // Only to say what is wrong: another client's file may hold megabytes that are not belay's business.
    for (const at of [[], ...containers].filter((path) => document.keysAt(path).length === 0))
      yield* document.decode(Schema.Record(Schema.String, Schema.Unknown), at);

    const context = contextOf(document, { ...sources, cwd: workspace }, consulted);
    const servers = containers.flatMap((container) =>
      document
        .keysAt(container)
        .map((name) => ({ name, at: [...container, name] }))
        .filter(({ at }) => !isSetting(document, at))
        .map(({ name, at }) =>
          dialect === undefined
            ? ownServer(document, name, at)
            : translateServer(dialect, context, name, at),
        ),
    );
    const isBare = containers[0]?.length === 0;
    const isOwn = dialect === undefined && !isBare;
    const rest = yield* isOwn ? readOutline(document) : readStrayPolicy(document);
    const fault = [
      faultOfRules(document, ["policy"], rest.policy),
      ...Object.entries(rest.profiles).map(([name, { policy = [] }]) =>
        faultOfRules(document, ["profiles", name, "policy"], policy),
      ),
    ].find(Boolean);
    if (fault !== undefined) return yield* Result.fail(fault);
    return { document, dialect, workspace, containers, servers, isOwn, ...rest };
  });

/** Keys that stand among servers and are none. */
const isSetting = (document: ConfigDocument, at: Path): boolean => {
  const key = at.join(".");
  if (["$schema", "mcp.timeout", "mcp.inputs"].includes(key)) return true;
  return key === "mcp.servers" && typeof document.valueAt([...at, "type"]) !== "string";
};

type Rest = Result.Result<
  Pick<ConfigFile, "policy" | "profiles" | "limits" | "preferences" | "warnings">,
  string
>;

const readOutline = (document: ConfigDocument): Rest => {
  const version = document.valueAt(["version"]);
  if (typeof version === "number" && version > ConfigSchema.FORMAT_VERSION) {
    return Result.fail(
      `${document.where(["version"])}: this file is in format ${version}, which needs a newer belay`,
    );
  }
  const restriction =
    unknownRestriction(document, [], FILE_KEYS) ??
    unknownRestriction(document, ["journal"], JOURNAL_KEYS) ??
    document
      .keysAt(["profiles"])
      .flatMap((name) =>
        document.unknownKeys(
          ["profiles", name],
          PROFILE_KEYS,
          ", and without it the profile would show more than was meant",
        ),
      )[0];
  if (restriction !== undefined) return Result.fail(restriction);
  return Result.map(document.decode(Outline, []), ({ policy = [], limits = {}, ...rest }) => ({
    policy,
    profiles: rest.profiles ?? {},
    limits,
    preferences: Struct.pick(rest, ["toolMode", "results", "pinTools", "journal"]),
    warnings: [
      ...document.unknownKeys([], FILE_KEYS),
      ...document.unknownKeys(["limits"], Object.keys(DEFAULT_LIMITS)),
      ...document.unknownKeys(["journal"], JOURNAL_KEYS),
      ...document.unknownKeys(["results"], Object.keys(ConfigSchema.ResultsEntry.fields)),
    ],
  }));
};

/** Rules for belay hold in another client's file too. The rest of that file is the client's business. */
const readStrayPolicy = (document: ConfigDocument): Rest =>
  Result.map(
    Array.isArray(document.valueAt(["policy"]))
      ? document.decode(Schema.Array(ConfigSchema.PolicyRule), ["policy"])
      : Result.succeed([]),
    (policy) => ({ policy, profiles: {}, limits: {}, preferences: {}, warnings: [] }),
  );

/** The entry of this name, unless it is missing or wrong. */
export const entryNamed = (file: ConfigFile | undefined, name: string): ServerEntry | undefined => {
  const entry = file?.servers.find((server) => server.name === name)?.entry;
  return entry && Result.getOrUndefined(entry);
};
