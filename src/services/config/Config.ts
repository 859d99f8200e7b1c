import { join, resolve } from "node:path";
import * as Result from "effect/Result";
import { sha256 } from "../../internal/Digest.ts";
import { asSentence } from "../../internal/Format.ts";
import { isPresent, realPath } from "../../native/files/Files.ts";
import type { UserFolders } from "../../native/files/UserFolders.ts";
import { noteSecret } from "../../native/KnownSecrets.ts";
import { ConfigError } from "../../protocol/Errors.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import { doubtRule, nameOfRule, type PolicyRule } from "../runtime/Policy.ts";
import type { BuiltInConfig } from "./BuiltIn.ts";
import { Capabilities } from "./Capabilities.ts";
import { type ConfigContext, expandHome } from "./ConfigContext.ts";
import { ConfigDocument } from "./ConfigDocument.ts";
import { type ConfigFile, FILE_NAME, type Preferences, readConfigFile } from "./ConfigFile.ts";

import { credentialsInherited } from "./Credentials.ts";
import {
  admits,
  mergeProfiles,
  misspeltServers,
  narrowed,
  noSuchProfile,
  profileNamed,
  type MergedProfile,
  type MergedProfiles,
} from "./Profiles.ts";
import { type Enforced, expandRules } from "./PolicyRules.ts";
import { NO_PROJECT, restraintsOf, type ProjectFile, readProject } from "./ProjectFile.ts";
import { BUILT_INS } from "./Registry.ts";
import type { ServerConfig } from "./ServerConfig.ts";
import { Variables } from "./Variables.ts";

/** Hashes of the paths that the belays above this one are serving. */
const ANCESTORS = "BELAY_SERVING";

export type CapabilityConfig = ServerConfig | BuiltInConfig;

export interface Config {
  readonly path: string;
  /** Whether that file exists and is empty. */
  readonly isBlank: boolean;
  /** Every file whose appearance, change or removal could change this configuration. */
  readonly files: ReadonlyArray<string>;
  /** Variables for every local server, by which a belay among them knows what is above it. */
  readonly lineage: Readonly<Record<string, string>>;
  /** belay's own, then servers in the file's order. A failure says what is wrong with the entry. */
  readonly servers: ReadonlyMap<string, Result.Result<CapabilityConfig, string>>;
  /** Entries that are kept and not connected, with why. */
  readonly skipped: ReadonlyMap<string, string>;
  /** The name of every entry, also of those that are off, or that the profile leaves out. */
  readonly names: ReadonlyArray<string>;
  readonly policy: ReadonlyArray<PolicyRule>;
  readonly profiles: MergedProfiles;
  /** The one in use, by which `servers` and `skipped` are already narrowed. */
  readonly profile: MergedProfile;
  readonly limits: Partial<LimitValues>;
  readonly preferences: Preferences;
  readonly warnings: ReadonlyArray<string>;
  /** The values in it, and in the variables and files that it refers to, that no log may show. */
  readonly secrets: ReadonlyArray<string>;
  /** For each server, equal as long as its entry is in the same file and turns the same things off. */
  readonly restrictions: ReadonlyMap<string, string>;
}

export interface Sources extends ConfigContext {
  /** From `--config`. */
  readonly named: string | undefined;
  /** From `--profile`. */
  readonly profile?: string | undefined;
  readonly folders: UserFolders;
}

export const namedPath = (sources: Sources): string | undefined => {
  const named = sources.named ?? (sources.environment.BELAY_CONFIG || undefined);
  return named === undefined ? undefined : resolve(sources.cwd, expandHome(named, sources));
};

/** The named file, or else the user's. */
export const mainPath = (sources: Sources): string =>
  namedPath(sources) ?? join(sources.folders.config, FILE_NAME);

export const projectPath = ({ cwd }: Sources): string => join(cwd, FILE_NAME);

/** Reads the named file alone, or else the user's and, once it is trusted, the project's. */
export const loadConfig = (sources: Sources): Result.Result<Config, ConfigError> =>
  Result.gen(function* () {
    const path = mainPath(sources);
    const isNamed = namedPath(sources) !== undefined;
    const consulted = new Set([path]);
    const read = (document: ConfigDocument): Result.Result<ConfigFile, string> =>
      readConfigFile(document, sources, consulted);
    const files = isNamed || isPresent(path) ? [yield* read(yield* ConfigDocument.read(path))] : [];
    const isBlank = files[0]?.document.file.text.trim() === "";
    const names = files.flatMap(({ servers }) => servers.map(({ name }) => name));
    const hasProject = !isNamed && realPath(projectPath(sources)) !== realPath(path);
    const project = hasProject
      ? yield* readProject(projectPath(sources), sources.folders, names, consulted)
      : NO_PROJECT;
    if (project.trusted !== undefined) files.push(yield* read(project.trusted));
    const rules = yield* Result.all([
      ...files.map(({ document, workspace, ...written }) =>
        expandRules(
          written,
          new Variables({ ...sources, cwd: workspace }, workspace, consulted),
          (at) => document.where(at),
        ),
      ),
      restraintsOf(project, projectPath(sources), sources),
    ]);
    const merged = merge(files, project, rules, sources, consulted);
    [...credentialsInherited(sources.environment), ...merged.secrets].forEach(noteSecret);
    const config = { ...merged, path, isBlank, files: [...consulted] };
    if (sources.profile === undefined) return config;
    const profile = profileNamed(config.profiles, sources.profile);
    if (profile === undefined)
      return yield* Result.fail(noSuchProfile(config.profiles, sources.profile, path));
    const skipped = new Map([...config.skipped].filter(([name]) => admits(profile, name)));
    return { ...narrowed(config, profile), skipped };
  }).pipe(Result.mapError((problem) => new ConfigError({ message: asSentence(problem) })));

/** A later file's server replaces an earlier one's. The earlier file's rules, limits and preferences come first. */
const merge = (
  files: ReadonlyArray<ConfigFile>,
  project: ProjectFile,
  rules: ReadonlyArray<Enforced>,
  sources: Sources,
  consulted: Set<string>,
): Omit<Config, "path" | "isBlank" | "files"> => {
  const policy = rules.flatMap((file) => file.policy);
  const latestFirst = files.toReversed();
  const limits: Partial<LimitValues> = Object.assign({}, ...latestFirst.map((file) => file.limits));
  const preferences: Preferences = Object.assign(
    {},
    ...latestFirst.map((file) => file.preferences),
  );
  const warnings = [...project.warnings];

  // However belay's own entry is disguised, the belay that it starts finds its file here.
  const ancestors = new Set(sources.environment[ANCESTORS]?.split(","));
  const used: Array<ConfigFile> = [];
  for (const file of files) {
    const identity = sha256(realPath(file.document.path)).slice(0, 16);
    if (ancestors.has(identity)) {
      warnings.push(`${file.document.path} lists belay itself. This inner belay offers nothing.`);
      continue;
    }
    ancestors.add(identity);
    warnings.push(...file.warnings);
    used.push(file);
  }
  const ownDocuments = used.filter(({ isOwn }) => isOwn).map(({ document }) => document);

  const capabilities = new Capabilities(sources, consulted, limits.servers);
  for (const builtIn of BUILT_INS) {
    const document = ownDocuments.findLast((own) => own.valueAt([builtIn.name]) !== undefined);
    if (document !== undefined) capabilities.addBuiltIn(builtIn, document);
  }
  capabilities.addServers(used, project.withheld);
  const { servers, skipped, restrictions, secrets } = capabilities;
  const names = [...servers.keys(), ...skipped.keys()];
  const profiles = mergeProfiles(rules.map((file) => file.profiles));
  return {
    servers,
    skipped,
    names,
    policy,
    profiles,
    profile: {},
    limits,
    preferences,
    warnings: [...warnings, ...capabilities.warnings, ...misspeltServers(profiles, names)],
    lineage: ancestors.size === 0 ? {} : { [ANCESTORS]: [...ancestors].join(",") },
    restrictions,
    secrets: [...secrets],
  };
};

/** The rules of the policy and of every profile. */
export const everyRule = ({ policy, profiles }: Config): ReadonlyArray<PolicyRule> => [
  ...policy,
  ...Object.values(profiles).flatMap(({ policies = [] }) => policies.flat()),
];

/** Its own warnings, and those of rules that seem to match none of its entries or of the `others`. */
export const warningsOf = (
  config: Config,
  others: ReadonlyArray<string> = [],
): ReadonlyArray<string> => [
  ...config.warnings,
  ...everyRule(config).flatMap((rule) => {
    const doubt = doubtRule(rule, [...config.names, ...others]);
    return doubt === undefined
      ? []
      : `The policy rule "${nameOfRule(rule)}" seems to match nothing: ${doubt}.`;
  }),
];
