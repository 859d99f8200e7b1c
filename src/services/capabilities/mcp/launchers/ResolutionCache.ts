import { readFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import * as Schema from "effect/Schema";
import { sha256 } from "../../../../internal/Digest.ts";
import { orNothing } from "../../../../internal/OrNothing.ts";
import { replaceFile } from "../../../../native/files/AtomicFile.ts";
import { fileStamp, isOrdinaryFile, readStored, realPath } from "../../../../native/files/Files.ts";
import { foldersAbove } from "../../../../native/files/Links.ts";
import type { Launch } from "../../../../native/process/Launch.ts";
import { holdsSecret, isSecretUnder } from "../../../config/Credentials.ts";

const KEPT_PLACES = 32;

/** The variables that npm and pnpm read, or set from their own value. */
const READ_BY_LAUNCHERS =
  /^(PATH|HOME|CI|PREFIX|DESTDIR|EDITOR|VISUAL|(NO_|FORCE_)?COLOR|INIT_CWD|(NODE|NPM|PNPM|COREPACK)(_.*)?|XDG_.*_HOME|.*_PROXY)$/i;

/** In each folder above the working one, these decide whether a project's copy wins. */
const PROJECT_FILES =
  "package.json pnpm-workspace.yaml node_modules node_modules/.bin node_modules/.package-lock.json".split(
    " ",
  );

/** What a launcher would run. */
export const Resolution = Schema.Struct({
  program: Schema.String,
  cwd: Schema.String,
  /** The variables that the launcher sets, or with null removes. */
  env: Schema.Record(Schema.String, Schema.NullOr(Schema.String)),
});

export type Resolution = typeof Resolution.Type;

const Entry = Schema.Struct({
  ...Resolution.fields,
  /** Hashes: of the working folder and the variables, and of all the files that the result rests on. */
  place: Schema.String,
  state: Schema.String,
  /** When it was first used since the launcher was last asked for an update. */
  uncheckedSinceMs: Schema.optional(Schema.Finite),
});

type Entry = typeof Entry.Type;

const CacheFile = Schema.Struct({ version: Schema.Literal(1), entries: Schema.Array(Entry) });

/** npm takes its variables in any case, and does not pass on again what it got from one. */
const npmVariable = (
  name: string,
  ...sources: ReadonlyArray<Resolution["env"]>
): ReadonlyArray<string> =>
  sources
    .flatMap(Object.entries)
    .flatMap(([key, value]) => (key.toLowerCase() === `npm_config_${name}` && value) || []);

/** Every file that npm or pnpm may take settings from. */
const settingsFiles = (
  { command, cwd, env }: Launch,
  set: Resolution["env"],
): ReadonlyArray<string> => {
  const { HOME = "/", XDG_CONFIG_HOME = join(HOME, ".config"), PATH = "", PREFIX = [] } = env;
  const nodes = PATH.split(delimiter)
    .map((folder) => join(folder, "node"))
    .filter(isOrdinaryFile);
  const prefixes = [
    PREFIX,
    npmVariable("prefix", env, set),
    nodes.map((node) => join(realPath(node), "../..")),
    "/",
  ].flat();
  return [
    ...[HOME, ...foldersAbove(cwd)].map((folder) => join(folder, ".npmrc")),
    ...["userconfig", "globalconfig"].flatMap((name) => npmVariable(name, env, set)),
    ...prefixes.map((prefix) => join(prefix, "etc/npmrc")),
    join(realPath(command), "../../npmrc"),
    ...["rc", "config.yaml"].map((name) => join(XDG_CONFIG_HOME, "pnpm", name)),
  ].map((path) => resolve(cwd, path));
};

const npmSettings = (launch: Launch, set: Resolution["env"]): string =>
  settingsFiles(launch, set)
    .map((path) => isOrdinaryFile(path) && orNothing(() => readFileSync(path, "utf8")))
    .join("\n");

/** The values of the variables that those settings refer to, which are mostly tokens. */
const referredValues = (launch: Launch, set: Resolution["env"]): ReadonlyArray<string> =>
  Array.from(
    npmSettings(launch, set).matchAll(/\$\{(\w+)/g),
    ([, name = ""]) => launch.env[name] ?? "",
  );

/** Whether the user has npm run programs through a shell of their own, which may be there to confine them. */
export const hasScriptShell = (launch: Launch, set: Resolution["env"]): boolean =>
  /script[-_]shell/i.test(Object.keys(launch.env).join() + npmSettings(launch, set));

/** Where one command line resolved, in each place that it was started from. Other belays write it too. */
export class ResolutionCache {
  readonly path: string;
  readonly #launch: Launch;
  readonly #place: string;

  /** `launch` has the launcher's full path, and the arguments of its probe. */
  constructor(folder: string, launch: Launch) {
    const variables = Object.entries(launch.env).filter(([name]) => READ_BY_LAUNCHERS.test(name));
    this.path = join(
      folder,
      `${sha256(JSON.stringify([launch.command, launch.args])).slice(0, 32)}.json`,
    );
    this.#launch = launch;
    this.#place = sha256(JSON.stringify([launch.cwd, variables.map(String).toSorted()]));
  }

  /** The entry for this place, unless a file that it rests on has changed. */
  find(): Entry | undefined {
    const entry = this.#read().find(({ place }) => place === this.#place);
    return entry?.state === (entry && this.#stateOf(entry)) ? entry : undefined;
  }

  /** Whether the package is in the launcher's own cache, as another place has found. */
  isInstalled(): boolean {
    return this.#read().some(
      ({ program }) => /\/(_npx|dlx)\//.test(program) && isOrdinaryFile(program),
    );
  }

  add(found: Resolution): void {
    // A launcher may pass a credential on from its settings, which must not be copied here.
    const referred = referredValues(this.#launch, found.env).filter(Boolean);
    const isSecretAddress = (value: string): boolean =>
      value.includes("://") &&
      (holdsSecret(value) ||
        /:\/\/[^/\s]*@/.test(value) ||
        referred.some((part) => value.includes(part)));
    const isSecret = Object.entries(found.env).some(
      ([name, value]) => value && (isSecretUnder(name, value) || isSecretAddress(value)),
    );
    const entry = { ...found, place: this.#place, state: this.#stateOf(found) };
    const others = this.#read().filter(({ place }) => place !== this.#place);
    this.#write((isSecret ? others : [entry, ...others]).slice(0, KEPT_PLACES));
  }

  /** Changes the entries that lead to this program, in every place. Undefined removes one. */
  update(program: string, change: (entry: Entry) => Entry | undefined): void {
    this.#write(
      this.#read().flatMap((entry) => (entry.program === program ? (change(entry) ?? []) : entry)),
    );
  }

  #stateOf({ program, env }: Resolution): string {
    const launch = this.#launch;
    const files = [
      launch.command,
      program,
      dirname(program),
      ...settingsFiles(launch, env),
      ...foldersAbove(launch.cwd).flatMap((folder) =>
        PROJECT_FILES.map((name) => join(folder, name)),
      ),
      ...npmVariable("global_prefix", env).flatMap((prefix) => [
        join(prefix, "bin"),
        join(prefix, "lib/node_modules"),
      ]),
    ];
    return sha256(JSON.stringify([files.map(fileStamp), referredValues(launch, env)]));
  }

  #read(): ReadonlyArray<Entry> {
    return readStored(this.path, CacheFile)?.entries ?? [];
  }

  // If it cannot be written, the launcher is asked again at the next start.
  #write(entries: ReadonlyArray<Entry>): void {
    orNothing(() =>
      replaceFile(this.path, JSON.stringify({ version: 1, entries }), { flush: false }),
    );
  }
}
