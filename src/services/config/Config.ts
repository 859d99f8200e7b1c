import { dirname, join, resolve } from "node:path";
import * as Data from "effect/Data";
import * as Result from "effect/Result";
import type { UserFolders } from "../../native/UserFolders.ts";
import { sha256 } from "../../protocol/Digest.ts";
import { DEFAULT_LIMITS, type LimitValues } from "../../protocol/Limits.ts";
import { asSentence } from "../../protocol/Wording.ts";
import type { PolicyRule } from "../runtime/Policy.ts";
import { ConfigDocument } from "./ConfigDocument.ts";
import { type ConfigFile, FILE_NAME, readConfigFile } from "./ConfigFile.ts";
import { isBelayItself, resolveServer, type ServerConfig } from "./ServerConfig.ts";
import { isOrdinaryFile, isPresent, readText, realPath } from "./TextFile.ts";
import { Trust } from "./Trust.ts";
import { expandHome, type Surroundings, Variables } from "./Variables.ts";
import type { WrittenServer } from "./WrittenServer.ts";

/** Hashes of the paths that the belays above this one are serving. */
const ANCESTORS = "BELAY_SERVING";

export class ConfigError extends Data.TaggedError("ConfigError")<{ readonly message: string }> {}

export interface Config {
  readonly path: string;
  /** Every file whose appearance, change or removal could change this configuration. */
  readonly files: ReadonlyArray<string>;
  /** Variables for every local server, by which a belay among them knows what is above it. */
  readonly lineage: Readonly<Record<string, string>>;
  /** In the file's order. A failure says what is wrong with the entry. */
  readonly servers: ReadonlyMap<string, Result.Result<ServerConfig, string>>;
  /** Entries that are kept and not connected, with why. */
  readonly skipped: ReadonlyMap<string, string>;
  readonly policy: ReadonlyArray<PolicyRule>;
  readonly limits: Partial<LimitValues>;
  readonly warnings: ReadonlyArray<string>;
  /** The project's file was trusted, has changed since, and is left out. */
  readonly hasLapsedProject: boolean;
}

export interface Sources extends Surroundings {
  /** From `--config`. */
  readonly named: string | undefined;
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
    const warnings: Array<string> = [];
    const documents = isNamed || isPresent(path) ? [yield* ConfigDocument.read(path)] : [];
    const hasProject = !isNamed && realPath(projectPath(sources)) !== realPath(path);
    const project = hasProject ? yield* readProject(sources, consulted, warnings) : "absent";
    if (typeof project !== "string") documents.push(project);

    const files = yield* Result.all(
      documents.map((document) => readConfigFile(document, sources, consulted)),
    );
    const merged = merge(files, sources, consulted);
    return {
      ...merged,
      hasLapsedProject: project === "lapsed",
      path,
      files: [...consulted],
      warnings: [...warnings, ...merged.warnings],
    };
  }).pipe(Result.mapError((problem) => new ConfigError({ message: asSentence(problem) })));

/** A file that is not trusted is not even parsed, so that it cannot stop belay either. */
const readProject = (
  sources: Sources,
  consulted: Set<string>,
  warnings: Array<string>,
): Result.Result<ConfigDocument | "absent" | "untrusted" | "lapsed", string> => {
  const path = projectPath(sources);
  const trust = new Trust(path, sources.folders);
  consulted.add(path).add(trust.recordPath);
  if (!isPresent(path)) return Result.succeed("absent");
  const file = isOrdinaryFile(path) ? Result.getOrUndefined(readText(path)) : undefined;
  const standing = trust.of(file?.text ?? "");
  if (file !== undefined && standing === "trusted") return ConfigDocument.parse(path, file);
  const why =
    standing === "unknown"
      ? "a file that was only found could run anything"
      : "it has changed since it was trusted";
  warnings.push(`${path} is not used, because ${why}. Read it, then run: belay trust`);
  return Result.succeed(standing === "unknown" ? "untrusted" : "lapsed");
};

/** A later file's server replaces an earlier one's. The earlier file's rules and limits come first. */
const merge = (
  files: ReadonlyArray<ConfigFile>,
  sources: Sources,
  consulted: Set<string>,
): Omit<Config, "path" | "files" | "hasLapsedProject"> => {
  const policy = files.flatMap((file) => file.policy);
  const limits = files.reduce<Partial<LimitValues>>(
    (earlier, file) => ({ ...file.limits, ...earlier }),
    {},
  );
  const warnings: Array<string> = [];

  // However belay's own entry is disguised, the belay that it starts finds its file here.
  const ancestors = new Set(sources.environment[ANCESTORS]?.split(","));
  const written = new Map<string, [ConfigFile, WrittenServer]>();
  for (const file of files) {
    const identity = sha256(realPath(file.document.path)).slice(0, 16);
    if (ancestors.has(identity)) {
      warnings.push(`${file.document.path} lists belay itself. This inner belay offers nothing.`);
      continue;
    }
    ancestors.add(identity);
    warnings.push(...file.warnings);
    for (const server of file.servers) written.set(server.name, [file, server]);
  }

  const servers = new Map<string, Result.Result<ServerConfig, string>>();
  const skipped = new Map<string, string>();
  const maxServers = limits.servers ?? DEFAULT_LIMITS.servers;
  for (const [name, [file, { entry, off, notes, explain }]] of written) {
    const skip = (why: string): void => {
      skipped.set(name, why);
      warnings.push(explain({ at: [], problem: `"${name}" is skipped: ${why}.` }));
    };
    if (off !== undefined) {
      skipped.set(name, off);
      continue;
    }
    warnings.push(...notes);
    const { path } = file.document;
    const surroundings = { ...sources, cwd: file.workspace };
    const variables = new Variables(surroundings, dirname(path), consulted);
    const server = Result.flatMap(entry, (own) =>
      Result.mapError(resolveServer(own, variables, surroundings), explain),
    );
    const known = Result.getOrElse(server, () => Result.getOrUndefined(entry)) ?? {};
    const isItself =
      "command" in known && isBelayItself(known, { path, home: sources.folders.config });
    if (name === "") skip("a server needs a name");
    else if (servers.size >= maxServers) skip(`it passes the limit "servers" (${maxServers})`);
    else if (isItself) skip("it is belay itself");
    else servers.set(name, server);
  }
  const lineage = ancestors.size === 0 ? {} : { [ANCESTORS]: [...ancestors].join(",") };
  return { servers, skipped, policy, limits, warnings, lineage };
};
