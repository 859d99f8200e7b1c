import { isDeepStrictEqual } from "node:util";
import * as Result from "effect/Result";
import { sha256 } from "../../../internal/Digest.ts";
import { isPresent } from "../../../native/files/Files.ts";
import { loadConfig, namedPath, type Sources } from "../Config.ts";
import { type ConfigFile, readConfigFile } from "../ConfigFile.ts";
import type { Profile } from "../ConfigSchema.ts";
import { DIALECTS } from "../import/Dialects.ts";
import type { Client } from "../import/Locations.ts";
import { admits, noSuchProfile, profileNamed } from "../Profiles.ts";
import type { ServerConfig } from "../ServerConfig.ts";
import type { Path } from "../Syntax.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import { findClientFiles, MANAGED_FILE, openClientFile, pointerIn } from "./ClientFiles.ts";
import { adjusted, profileChanges } from "./ClientProfiles.ts";
import { applyChanges, save } from "./Edit.ts";
import type { Change } from "./TextEdits.ts";
import {
  backUp,
  type InstallRecord,
  latestOf,
  readRecord,
  takenFrom,
  writeRecord,
} from "./InstallRecord.ts";
import { openOwn, writeTypedChanges } from "./OwnFile.ts";
import { POINTER_NAME, pointerFor, profileOf, type Starting } from "./Pointer.ts";
import { judgeEntries } from "./Staying.ts";

export interface Installation {
  readonly path: string;
  readonly changed: boolean;
  readonly backup: string | null;
  readonly profile: string | null;
  /** Taken out of the client's file, because belay serves them. */
  readonly moved: ReadonlyArray<string>;
  readonly kept: ReadonlyArray<{ readonly name: string; readonly why: string }>;
  /** belay's servers that the client did not have, and does not get. */
  readonly leftOut: ReadonlyArray<string>;
  readonly notes: ReadonlyArray<string>;
}

export interface Options {
  readonly path: string;
  readonly program: Starting["program"];
  /** How long belay waits for a call that has no timeout and makes no progress. */
  readonly silenceMs: number;
  /** A further reason to leave a server with its client, found by asking over the network. */
  readonly objection: (name: string, server: ServerConfig) => string | undefined;
  readonly all: boolean;
  readonly dryRun: boolean;
}

/** Where the entry that starts belay is, or goes. */
const placeOfPointer = (
  client: Client,
  file: ConfigFile,
  earlier: WrittenServer | undefined,
): Result.Result<Path, string> => {
  const { container } = DIALECTS[client];
  const namesake = file.servers.find(({ name }) => name === POINTER_NAME);
  if (file.containers[0]?.length === 0)
    return Result.fail(
      `${file.document.path} has its servers outside "${container.join(".")}". Move them there, and try again`,
    );
  if (earlier !== undefined) return Result.succeed(earlier.at);
  if (namesake !== undefined)
    return Result.fail(
      namesake.explain({
        at: [],
        problem: `another server is named "${POINTER_NAME}". Rename or remove it`,
      }),
    );
  const isNested =
    client === "opencode" && file.containers.some((at) => at.join() === "mcp,servers");
  return Result.succeed([...(isNested ? ["mcp", "servers"] : container), POINTER_NAME]);
};

/** All that a client would see through belay here, or will once it is turned on or trusted. */
const everythingOf = (
  own: ConfigFile,
  sources: Sources,
): Result.Result<ReadonlyArray<string>, string> =>
  Result.gen(function* () {
    const isNamed = namedPath(sources) !== undefined;
    const project = isNamed ? undefined : Result.getOrUndefined(openOwn("project", sources));
    const written = [own, project].flatMap((file) => file?.servers.map(({ name }) => name) ?? []);
    if (isNamed && !isPresent(own.document.path)) return written;
    const config = yield* Result.mapError(loadConfig(sources), ({ message }) => message);
    return [...new Set([...config.servers.keys(), ...written])];
  });

/** What the client runs itself from files that are not edited. A project's are often a team's. */
const serversElsewhere = (client: Client, edited: string, sources: Sources) =>
  findClientFiles(client, sources)
    .filter(
      ({ path, scope }) =>
        path !== edited && (scope === "project" || DIALECTS[client].mergesEntries),
    )
    .map(({ path, content }) => ({
      path,
      names: (Result.getOrUndefined(content)?.servers ?? []).map(({ name }) => name),
    }))
    .filter(({ names }) => names.length > 0);

/** Points a client's user-level file at belay, in place of the servers that belay has taken over. */
export const installInto = (
  client: Client,
  options: Options,
  sources: Sources,
): Result.Result<Installation, string> =>
  Result.gen(function* () {
    if (client === "claude-code" && isPresent(MANAGED_FILE))
      return yield* Result.fail(
        `${MANAGED_FILE} decides Claude Code's servers. Ask its administrator to add belay`,
      );
    const { path, all } = options;
    const dialect = DIALECTS[client];
    const file = yield* openClientFile(client, path, sources);
    const { document } = file;
    const own = yield* openOwn("user", sources);
    const everything = yield* everythingOf(own, sources);
    const earlier = pointerIn(file, sources);
    const at = yield* placeOfPointer(client, file, earlier);
    const stored = yield* readRecord(file, own, sources);
    const record = stored?.offered === undefined ? stored : undefined;

    // An entry that is there keeps the profile that it has, or its lack of one.
    const wanted = earlier === undefined ? client : profileOf(earlier);
    const existing = wanted === undefined ? undefined : profileNamed(own.profiles, wanted);
    const isKept = wanted === client;
    if (wanted !== undefined && !isKept && existing === undefined)
      return yield* Result.fail(noSuchProfile(own.profiles, wanted, own.document.path));

    const judged = judgeEntries(client, { file, own }, earlier, options.silenceMs, sources);
    const verdicts = judged.map((verdict) => ({
      ...verdict,
      why: Result.match(verdict.served, {
        onFailure: (why) => why,
        onSuccess: (server) =>
          isKept || admits(existing ?? {}, verdict.name)
            ? options.objection(verdict.name, server)
            : `the profile "${wanted}" leaves it out`,
      }),
    }));
    const moved = verdicts.filter(({ why }) => why === undefined);
    const movedEntries = moved.flatMap(({ entries }) => entries);
    const kept = verdicts.flatMap(({ name, why }) => (why === undefined ? [] : [{ name, why }]));
    const elsewhere = serversElsewhere(client, path, sources);
    const taken = latestOf([
      ...(record?.taken ?? []),
      ...movedEntries.map((one) => takenFrom(document, one)),
    ]);

    // What the client runs itself it must not get a second time, nor another server under that name.
    const staying = [...kept.map(({ name }) => name), ...elsewhere.flatMap(({ names }) => names)];
    const isTaken = (name: string): boolean => taken.some((one) => one.name === name);
    const isFirst = record === undefined || existing === undefined;
    const excluded = everything.filter(
      (name) =>
        kept.some((one) => one.name === name) ||
        (!isTaken(name) && (staying.includes(name) || (isFirst && !all))),
    );
    const movedNames = moved.map(({ name }) => name);
    const profile: Profile = isKept
      ? adjusted(all ? {} : (existing ?? {}), movedNames, excluded)
      : (existing ?? {});
    const isSpared =
      isKept && existing === undefined && excluded.length === 0 && (all || !own.isOwn);
    const name = isSpared ? undefined : wanted;
    const ownChanges = isKept && !isSpared ? profileChanges(own, client, profile) : [];
    if (ownChanges.length > 0 && !own.isOwn)
      return yield* Result.fail(
        `${own.document.path} is a bare map of servers, which cannot hold the client's profile. Move them under "mcpServers", and try again`,
      );

    const served = own.servers.filter((server) => admits(profile, server.name));
    const starting = { program: options.program, moved: movedEntries, served, profile: name };
    const pointer = pointerFor(dialect, document.valueAt(at), starting, sources);
    const isCurrent = isDeepStrictEqual(pointer, structuredClone(document.valueAt(at)));
    const changes: ReadonlyArray<Change> = [
      ...(isCurrent ? [] : [{ at, value: pointer }]),
      ...movedEntries.map((server) => ({ at: server.at, value: undefined })),
    ];
    const edited = yield* applyChanges(document, changes);
    const installed = pointerIn(
      yield* readConfigFile(edited, sources, undefined, dialect),
      sources,
    );
    if (installed?.off !== undefined)
      return yield* Result.fail(
        `${dialect.title} would not start belay: ${installed.off}. Allow "${installed.name}" there, and try again`,
      );

    const changed = changes.length + ownChanges.length > 0;
    const writes = changed && !options.dryRun;
    const backup = writes && changes.length > 0 && isPresent(path) ? yield* backUp(path) : null;
    if (writes) {
      const now = isPresent(path) ? sha256(document.file.text) : null;
      const { untouched } = record ?? { untouched: { before: now, after: now } };
      // It is still as it was before, too, if an install stopped short of it.
      const isUntouched = untouched?.after === now || untouched?.before === now;
      const before = isUntouched ? untouched.before : undefined;
      const next: InstallRecord = {
        version: 1,
        taken,
        profile: record?.profile ?? (existing === undefined ? name : undefined),
        untouched: before === undefined ? undefined : { before, after: sha256(edited.file.text) },
      };
      // The client's file comes last, so that wherever this stops, the client has its servers.
      yield* writeRecord(path, next, sources);
      yield* writeTypedChanges(own, ownChanges, sources);
      if (changes.length > 0) yield* save(document, edited);
    }
    return {
      path,
      changed,
      backup,
      profile: name ?? null,
      moved: movedNames,
      kept,
      leftOut: everything.filter((one) => !admits(profile, one) && !staying.includes(one)),
      notes: [
        ...movedEntries.flatMap(({ notes }) => notes),
        ...moved.flatMap(({ notes }) => notes),
        ...elsewhere.map(
          (other) =>
            `${dialect.title} still starts these itself, from ${other.path}: ${other.names.join(", ")}. For belay to serve them, take them out of that file${name === undefined ? "" : `, and out of "excludeServers" in the profile "${name}"`}.`,
        ),
        ...(own.servers.length === 0
          ? [`${own.document.path} has no servers yet. Run belay import or belay add.`]
          : []),
      ],
    };
  });
