import * as Result from "effect/Result";
import { sha256 } from "../../../internal/Digest.ts";
import { isPresent, linkTarget, removeFile } from "../../../native/files/Files.ts";
import type { Sources } from "../Config.ts";
import { ConfigDocument } from "../ConfigDocument.ts";
import { type ConfigFile, entryNamed } from "../ConfigFile.ts";
import type { Profile } from "../ConfigSchema.ts";
import type { Dialect } from "../import/Dialect.ts";
import { DIALECTS } from "../import/Dialects.ts";
import type { Client } from "../import/Locations.ts";
import { admits, profileNamed } from "../Profiles.ts";
import { readText } from "../TextFile.ts";
import { openClientFile, pointerIn } from "./ClientFiles.ts";
import { applyChanges, save } from "./Edit.ts";
import type { Change } from "./TextEdits.ts";
import { exportEntry, standsFor } from "./Exporting.ts";
import {
  backUp,
  backupsOf,
  type InstallRecord,
  readRecord,
  type Taken,
  writeRecord,
} from "./InstallRecord.ts";
import { openOwn, writeTypedChanges } from "./OwnFile.ts";
import { profileOf } from "./Pointer.ts";

export interface Uninstallation {
  readonly path: string;
  readonly changed: boolean;
  readonly backup: string | null;
  /** The client's own servers, put back. */
  readonly restored: ReadonlyArray<string>;
  /** belay's servers that the client saw, and that were copied to it. */
  readonly added: ReadonlyArray<string>;
  /** belay's servers that the client saw, and that `--all` would copy. */
  readonly offered: ReadonlyArray<string>;
  readonly notes: ReadonlyArray<string>;
}

interface Options {
  readonly path: string;
  readonly all: boolean;
  readonly dryRun: boolean;
}

type Restored = { readonly value: unknown; readonly note?: string };

/** The entry to put back: the server as belay has it now, if the client can express that. */
const restore = (
  { name, at, value }: Taken,
  own: ConfigFile | undefined,
  client: { readonly dialect: Dialect; readonly document: ConfigDocument },
  sources: Sources,
): Restored => {
  const mine = entryNamed(own, name);
  const place = { ...client, at };
  const asItWas = (why: string): Restored => ({
    value,
    note: `"${name}" is back as it was before belay, though ${why}.`,
  });
  if (mine === undefined) return asItWas("belay no longer has it, or cannot read its entry");
  if (mine.enabled === false) return asItWas("it was turned off in belay");
  if (standsFor(value, mine, place, sources)) return { value };
  const edited = exportEntry(mine, value, place, sources);
  if (edited === undefined && mine.sandbox)
    return asItWas("it had a sandbox in belay, which does not come with it");
  return edited === undefined
    ? asItWas(
        `its entry in ${own?.document.path} has changed since, in a way that could not be carried over`,
      )
    : { value: edited, note: `"${name}" has the changes that were made to it in belay.` };
};

/** The file as it was before the first install, if nothing else has changed it. Null if there was none. */
const originalOf = (
  document: ConfigDocument,
  { untouched }: InstallRecord,
): ConfigDocument | null | undefined => {
  if (untouched?.after !== sha256(document.file.text)) return undefined;
  if (untouched.before === null) return null;
  const text = backupsOf(document.path)
    .map((backup) => Result.getOrUndefined(readText(backup)))
    .find((one) => one !== undefined && sha256(one.text) === untouched.before);
  return text && Result.getOrUndefined(ConfigDocument.parse(document.path, text));
};

/** Whether a profile is as `install` made it. One that the user has added to is kept. */
const isAsMade = (profile: Profile | undefined): boolean =>
  profile !== undefined && Object.keys(profile).every((key) => key === "excludeServers");

/** Puts a client's servers back, and takes belay out. */
export const uninstallFrom = (
  client: Client,
  { path, all, dryRun }: Options,
  sources: Sources,
): Result.Result<Uninstallation, string> =>
  Result.gen(function* () {
    const dialect = DIALECTS[client];
    const file = yield* openClientFile(client, path, sources);
    const { document } = file;
    // A belay that is broken is the likeliest to be taken out, so its file is not needed.
    const own = Result.getOrUndefined(openOwn("user", sources));
    const pointer = pointerIn(file, sources);
    const record = yield* readRecord(file, own, sources);
    const unchanged = { path, changed: false, backup: null };
    if (record === undefined)
      return { ...unchanged, restored: [], added: [], offered: [], notes: [] };

    const isFree = ({ at }: Pick<Taken, "at">): boolean => document.valueAt(at) === undefined;
    const back = record.taken
      .filter(isFree)
      .map((taken) => ({ ...taken, ...restore(taken, own, { dialect, document }, sources) }));

    const profileName = pointer === undefined ? record.profile : profileOf(pointer);
    const profile = profileName === undefined ? {} : profileNamed(own?.profiles ?? {}, profileName);
    const has = new Set([...file.servers, ...record.taken].map(({ name }) => name));
    const container = (pointer?.at.slice(0, -1) ?? dialect.container).map(String);
    const seen = (own?.servers ?? [])
      .filter(({ name, off }) => off === undefined && !has.has(name))
      .filter(
        ({ name }) => record.offered?.includes(name) ?? admits(profile ?? { servers: [] }, name),
      )
      .map(({ name }) => {
        const [entry, at] = [entryNamed(own, name), [...container, name]];
        if (entry === undefined || entry.onlyIn !== undefined)
          return { name, at, value: undefined };
        const value = exportEntry(entry, undefined, { dialect, document, at }, sources);
        return { name, at, value };
      });
    const writable = seen.filter(({ value }) => value !== undefined);
    const [added, offered] = all ? [writable, []] : [[], writable.map(({ name }) => name)];
    const unwritable = seen.filter(({ value }) => value === undefined).map(({ name }) => name);

    const changes: ReadonlyArray<Change> = [
      ...back,
      ...added,
      ...(pointer === undefined ? [] : [{ at: pointer.at, value: undefined }]),
    ];
    const isAsTaken =
      added.length === 0 &&
      back.every(({ value, name }) =>
        record.taken.some((one) => one.name === name && one.value === value),
      );
    // The old text has its comments and order, which the entries alone do not.
    const original = isAsTaken ? originalOf(document, record) : undefined;
    const edited = original ?? (yield* applyChanges(document, changes));

    const writes = changes.length > 0 && !dryRun;
    const backup = writes && original === undefined && isPresent(path) ? yield* backUp(path) : null;
    if (writes) yield* save(document, edited);
    if (writes && original === null) yield* removeFile(linkTarget(path));
    if (!dryRun) {
      yield* writeRecord(
        path,
        offered.length === 0 ? undefined : { version: 1, taken: [], offered },
        sources,
      );
      const made = record.profile;
      if (own !== undefined && made !== undefined && isAsMade(profileNamed(own.profiles, made))) {
        const at = Object.keys(own.profiles).length === 1 ? ["profiles"] : ["profiles", made];
        yield* writeTypedChanges(own, [{ at, value: undefined }], sources);
      }
    }
    return {
      path,
      changed: changes.length > 0,
      backup,
      restored: [...new Set(back.map(({ name }) => name))],
      added: added.map(({ name }) => name),
      offered,
      notes: [
        ...back.flatMap(({ note }) => note ?? []),
        ...record.taken
          .filter((taken) => !isFree(taken))
          .map(({ name }) => `"${name}" is left as ${dialect.title} has it now.`),
        ...(unwritable.length === 0
          ? []
          : [
              `${dialect.title} also saw these through belay, and their entries cannot be written for it: ${unwritable.join(", ")}.`,
            ]),
      ],
    };
  });
