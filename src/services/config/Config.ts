import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { UserFolders } from "../../native/UserFolders.ts";
import { isObject } from "../../protocol/Json.ts";
import { DEFAULT_LIMITS, type LimitValues } from "../../protocol/Limits.ts";
import { asSentence } from "../../protocol/Wording.ts";
import type { PolicyRule } from "../runtime/Policy.ts";
import { ConfigDocument, ConfigError } from "./ConfigDocument.ts";
import * as ConfigSchema from "./ConfigSchema.ts";
import {
  isBelayItself,
  resolveServer,
  type ServerConfig,
  type Surroundings,
} from "./ServerConfig.ts";
import { expandHome } from "./Variables.ts";

const FILE_NAME = "belay.json";

/** Hashes of the paths that the belays above this one are serving. */
const ANCESTORS = "BELAY_SERVING";

// Entries are decoded one by one, so that one that is wrong disables only itself.
const Outline = ConfigSchema.configFile(Schema.Unknown);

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
}

export interface Sources extends Surroundings {
  /** From `--config`. */
  readonly named: string | undefined;
  readonly folders: UserFolders;
}

/** Reads the named file, or else the user's. A project's file that was only found starts nothing. */
export const loadConfig = (sources: Sources): Result.Result<Config, ConfigError> => {
  const named = sources.named ?? (sources.environment.BELAY_CONFIG || undefined);
  if (named !== undefined) return loadFile(resolve(sources.cwd, expandHome(named)), sources);

  const path = join(sources.folders.config, FILE_NAME);
  const found = join(sources.cwd, FILE_NAME);
  const notes =
    found !== path && existsSync(found)
      ? [
          `${found} is not used, because a file that was only found could run anything. To use it, pass --config ${FILE_NAME}.`,
        ]
      : [];
  const config = existsSync(path) ? loadFile(path, sources) : Result.succeed(emptyConfig(path));
  return Result.map(config, (loaded) => ({ ...loaded, warnings: [...notes, ...loaded.warnings] }));
};

const emptyConfig = (path: string): Config => ({
  path,
  files: [path],
  lineage: {},
  servers: new Map(),
  skipped: new Map(),
  policy: [],
  limits: {},
  warnings: [],
});

const loadFile = (path: string, surroundings: Surroundings): Result.Result<Config, ConfigError> =>
  Result.gen(function* () {
    const document = yield* ConfigDocument.read(path);
    const { policy = [], limits = {} } = yield* Result.mapError(
      decodeOutline(document),
      (problem) => new ConfigError({ message: asSentence(problem) }),
    );
    const warnings = [
      ...document.unknownKeys([], Object.keys(Outline.fields)),
      ...document.unknownKeys(["limits"], Object.keys(DEFAULT_LIMITS)),
      ...policy.flatMap((_rule, index) =>
        document.unknownKeys(["policy", index], Object.keys(ConfigSchema.PolicyRule.fields)),
      ),
    ];

    // However belay's own entry is disguised, the belay that it starts finds its file here.
    const ancestors = surroundings.environment[ANCESTORS]?.split(",") ?? [];
    const realPath = Result.getOrElse(
      Result.try(() => realpathSync(path)),
      () => path,
    );
    const identity = createHash("sha256").update(realPath).digest("hex").slice(0, 16);
    if (ancestors.includes(identity)) {
      return {
        ...emptyConfig(path),
        warnings: [`${path} lists belay itself. This inner belay offers nothing.`],
      };
    }

    const lineage = { [ANCESTORS]: [...ancestors, identity].join(",") };
    const servers = new Map<string, Result.Result<ServerConfig, string>>();
    const skipped = new Map<string, string>();
    const maxServers = limits.servers ?? DEFAULT_LIMITS.servers;
    for (const name of document.keysAt(["mcpServers"])) {
      const at = ["mcpServers", name];
      const written = document.valueAt(at);
      const skip = (why: string): void => {
        skipped.set(name, why);
        warnings.push(`${document.where(at)}: "${name}" is skipped: ${why}.`);
      };
      if (isObject(written) && written.enabled === false) {
        skipped.set(name, '"enabled" is false');
        continue;
      }
      warnings.push(...document.unknownKeys(at, Object.keys(ConfigSchema.ServerEntry.fields)));
      const server = resolveServer(document, at, surroundings);
      if (name === "") skip("a server needs a name");
      else if (servers.size >= maxServers) skip(`it passes the limit "servers" (${maxServers})`);
      else if (
        Result.isSuccess(server) &&
        "command" in server.success &&
        isBelayItself(server.success, path)
      )
        skip("it is belay itself");
      else servers.set(name, server);
    }
    return { path, files: [path], servers, skipped, policy, limits, warnings, lineage };
  });

const decodeOutline = (document: ConfigDocument): Result.Result<typeof Outline.Type, string> => {
  const version = document.valueAt(["version"]);
  if (typeof version === "number" && version > ConfigSchema.FORMAT_VERSION) {
    return Result.fail(
      `${document.where(["version"])}: this file is in format ${version}, which needs a newer belay`,
    );
  }
  const repeated = document.repeatedKey([], 2) ?? document.repeatedKey(["policy"], 2);
  return repeated === undefined ? document.decode(Outline, []) : Result.fail(repeated);
};
