import * as Result from "effect/Result";
import { shellWord } from "../../../internal/Format.ts";
import { isOrdinaryFile, isPresent } from "../../../native/files/Files.ts";
import { ConfigError } from "../../../protocol/Errors.ts";
import { about, type Finding, nameSome } from "../../../protocol/Finding.ts";
import { type Config, namedPath, projectPath, type Sources } from "../../config/Config.ts";
import { ConfigDocument } from "../../config/ConfigDocument.ts";
import { readConfigFile } from "../../config/ConfigFile.ts";
import { holdsSecret } from "../../config/Credentials.ts";
import { notesOnSecrets } from "../../config/edit/Secrets.ts";
import { readProject } from "../../config/ProjectFile.ts";
import { readText } from "../../config/TextFile.ts";
import { modeOf } from "./Machine.ts";
import { checkPolicy, serverNames } from "./Rules.ts";

const { ok, warning, fault } = about("configuration");

const hasSecrets = (path: string, config: Config, sources: Sources): boolean => {
  if (path === config.path || path === projectPath(sources)) {
    const file = Result.flatMap(ConfigDocument.read(path), (read) => readConfigFile(read, sources));
    return (Result.getOrUndefined(file)?.servers ?? []).some(
      ({ entry }) => Result.isSuccess(entry) && notesOnSecrets(entry.success).length > 0,
    );
  }
  // An `envFile`, or what a `${file:…}` names.
  const text = Result.getOrUndefined(readText(path))?.text.trim() ?? "";
  const known = [...config.servers.values()].flatMap((server) =>
    Result.isSuccess(server) && "secrets" in server.success
      ? Object.values(server.success.secrets)
      : [],
  );
  return text !== "" && (known.includes(text) || holdsSecret(text));
};

const checkMode = (path: string, config: Config, sources: Sources): ReadonlyArray<Finding> => {
  const [mode, word] = [modeOf(path), shellWord(path)];
  const found: Array<Finding> = [];
  if (mode & 0o002)
    found.push(
      fault(
        `Any user can write to ${path}, and so choose what belay runs`,
        `To stop that, run: chmod o-w ${word}`,
      ),
    );
  if (mode & 0o004 && hasSecrets(path, config, sources))
    found.push(
      warning(
        `Any user can read ${path}, which holds a secret`,
        `To stop that, run: chmod 600 ${word}`,
      ),
    );
  return found;
};

/** What is said of a project's file that is not used. */
const projectWarnings = (config: Config, sources: Sources): ReadonlyArray<string> => {
  if (namedPath(sources) !== undefined) return [];
  const names = serverNames(config);
  const project = readProject(projectPath(sources), sources.folders, names, new Set());
  return Result.getOrUndefined(project)?.warnings ?? [];
};

const checkWarnings = (config: Config, sources: Sources): ReadonlyArray<Finding> => {
  const path = projectPath(sources);
  const ofProject = projectWarnings(config, sources);
  return config.warnings.map((message) => {
    if (!ofProject.includes(message)) return warning(message, "Correct that, or take it out.");
    return isPresent(path)
      ? warning(
          `${path} is not trusted as it is now, so it starts nothing`,
          "Read it, then run: belay trust",
        )
      : warning(
          `${path} was trusted and is gone. What it denied or replaced stays off`,
          "To end that, run: belay trust --revoke",
        );
  });
};

export const checkConfiguration = (
  loaded: Result.Result<Config, ConfigError>,
  sources: Sources,
): ReadonlyArray<Finding> => {
  const fix = "Correct that file. Until then no server can run, or be checked.";
  if (Result.isFailure(loaded)) return [fault(loaded.failure.message, fix)];
  const config = loaded.success;
  const { path, servers, skipped, files } = config;
  const project = projectPath(sources);
  const isTrusted = (): boolean => projectWarnings(config, sources).length === 0;
  const used = [path, ...(files.includes(project) && isTrusted() ? [project] : [])];
  const off = skipped.size === 0 ? "" : ` (turned off: ${nameSome([...skipped.keys()])})`;
  return [
    servers.size === 0
      ? warning(
          `No server is configured in ${path}${off}`,
          "Add one with belay add, or to take your clients' servers, run: belay import",
        )
      : ok([...new Set(used)].filter(isPresent).join(" and ") + off),
    ...checkWarnings(config, sources),
    ...checkPolicy(config),
    ...files.filter(isOrdinaryFile).flatMap((file) => checkMode(file, config, sources)),
  ];
};
