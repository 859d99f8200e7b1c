import { join, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Result from "effect/Result";
import { isPresent, linkTarget, realPath } from "../../../native/files/Files.ts";
import { checkedServerOf } from "../CheckedServers.ts";
import { mainPath, projectPath, type Sources } from "../Config.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import { type ConfigFile, readConfigFile } from "../ConfigFile.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { UNKNOWN_CLIENT } from "../import/Dialects.ts";
import { Trust } from "../Trust.ts";
import { ownServer } from "../WrittenServer.ts";
import { applyChanges, openForEdit, save } from "./Edit.ts";
import type { Change } from "./TextEdits.ts";
import { stowSecrets, withSecrets } from "./Secrets.ts";
import { withoutSharing } from "./Sharing.ts";

export type Scope = "user" | "project";

export const pathOf = (scope: Scope, sources: Sources): string =>
  scope === "user" ? mainPath(sources) : projectPath(sources);

/** `"disabled"` makes a file look like a client's, though belay takes that key too. */
const readsAsOwn = ({ document, dialect, containers, servers }: ConfigFile): boolean =>
  dialect === UNKNOWN_CLIENT &&
  containers.length === 1 &&
  servers.every(({ name, at, entry }) => {
    const own = ownServer(document, name, at);
    const meaning = (one: typeof entry): unknown => JSON.parse(JSON.stringify(Result.merge(one)));
    return own.notes.length === 0 && isDeepStrictEqual(meaning(own.entry), meaning(entry));
  });

/** One of belay's own files, to be edited. */
export const openOwn = (scope: Scope, sources: Sources): Result.Result<ConfigFile, string> =>
  Result.gen(function* () {
    const path = pathOf(scope, sources);
    // A repository could otherwise have its servers written into any file of the user's.
    if (scope === "project" && !linkTarget(path).startsWith(join(realPath(sources.cwd), sep)))
      return yield* Result.fail(
        `${path} is a link that leads out of the project, so it is not edited`,
      );
    const isFound = scope === "project" && isPresent(path);
    const document = yield* isFound ? ConfigDocument.readFound(path) : openForEdit(path);
    const file = yield* readConfigFile(document, sources);
    if (file.dialect === undefined) return file;
    if (readsAsOwn(file)) return { ...file, isOwn: file.containers[0]?.length === 1 };
    return yield* Result.fail(
      `${path} is in the format of ${file.dialect.title}, and only belay's own files are edited. To copy its servers, run: belay import --from FILE`,
    );
  });

/** The changes that set each entry, after moving its secrets to private files. Undefined removes an entry. */
export const entryChanges = (
  { containers: [container = []] }: ConfigFile,
  entries: ReadonlyMap<string, ServerEntry | undefined>,
  { folders }: Sources,
): Result.Result<ReadonlyArray<Change>, string> =>
  Result.gen(function* () {
    const changes = [];
    for (const [name, entry] of entries)
      changes.push({
        at: [...container, name],
        value: entry && (yield* stowSecrets(name, entry, folders)),
      });
    return changes;
  });

/** Saves the changes, and returns the edited document. */
export const writeChanges = (
  { document }: ConfigFile,
  changes: ReadonlyArray<Change>,
): Result.Result<ConfigDocument, string> =>
  Result.flatMap(applyChanges(document, changes), (edited) =>
    Result.map(save(document, edited), () => edited),
  );

type Typed = Result.Result<{ readonly awaitsTrust: boolean }, string>;

export const writeTypedEntry = (
  file: ConfigFile,
  name: string,
  entry: ServerEntry | undefined,
  sources: Sources,
): Typed =>
  Result.flatMap(entryChanges(file, new Map([[name, entry]]), sources), (changes) =>
    writeTypedChanges(file, changes, sources),
  );

/** An edit that the user typed: a project's file that was trusted, or is new, stays trusted. */
export const writeTypedChanges = (
  file: ConfigFile,
  changes: ReadonlyArray<Change>,
  sources: Sources,
): Typed =>
  Result.gen(function* () {
    const path = projectPath(sources);
    const trust = new Trust(path, sources.folders);
    const isProjects = realPath(file.document.path) === realPath(path);
    // A new file in place of one that was trusted would lift that one's rules.
    const wasTrusted = isPresent(path)
      ? trust.covers(file.document.file.text)
      : trust.record() === undefined;
    const edited = changes.length === 0 ? undefined : yield* writeChanges(file, changes);
    if (edited && isProjects && wasTrusted)
      yield* trust.grant(yield* readConfigFile(edited, sources));
    return { awaitsTrust: isProjects && !wasTrusted };
  });

/** Whether the client passes variables to this server that belay's entry neither passes nor declines. */
export const lacksVariables = (mine: ServerEntry, theirs: ServerEntry): boolean =>
  Boolean(theirs.inheritEnv) &&
  (mine.inheritEnv === undefined ||
    (mine.inheritEnv === "no-secrets" && theirs.inheritEnv === true)) &&
  (checkedServerOf(mine)?.variables.some((name) => mine.env?.[name] === undefined) ?? true);

/** Whether two entries start the same server and offer the same tools. Tuning, sharing and the way to sign in may differ. */
export const isSameServer = (one: ServerEntry, other: ServerEntry, sources: Sources): boolean => {
  const essence = (written: ServerEntry): unknown => {
    const entry = withoutSharing(withSecrets(written, sources.folders), sources);
    const { command, args = [], env = {}, envFile, cwd, enabled = true } = entry;
    const tools = [entry.includeTools?.toSorted(), entry.excludeTools?.toSorted() ?? []];
    const { clientId, scopes } = entry.oauth || {};
    const remote = [entry.url, entry.headers ?? {}, entry.headersHelper, clientId, scopes];
    return [command, args, env, envFile, cwd, remote, enabled, tools, entry.sandbox || false];
  };
  return isDeepStrictEqual(essence(one), essence(other));
};
