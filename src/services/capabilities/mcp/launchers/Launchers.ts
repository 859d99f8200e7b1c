import { basename, delimiter, join } from "node:path";
import * as Schema from "effect/Schema";
import { isPresent, readStored } from "../../../../native/files/Files.ts";
import { foldersAbove } from "../../../../native/files/Links.ts";
import type { Launch } from "../../../../native/process/Launch.ts";

// What belay knows of each package launcher. Whatever it does not know here is left to the launcher.

/** What a launcher gave the probe, which it ran in place of a package's program. */
export interface Probed {
  /** The probe's second argument, which for a shell is its command. */
  readonly line: string;
  readonly env: Launch["env"];
}

/** A command line that runs a package from a registry. */
export interface PackageRun {
  /** The launcher's arguments that install the package if need be, and then run `probe`. */
  readonly probeArgs: (probe: string) => ReadonlyArray<string>;
  /** The name of the program that the launcher would have run. Undefined if there is any doubt. */
  readonly programOf: (probed: Probed) => string | undefined;
  /** The program's own arguments. */
  readonly args: ReadonlyArray<string>;
  /** Whether every package has an exact version. */
  readonly isPinned: boolean;
}

export interface Launcher {
  /** The file that the command has to lead to. A wrapper of the same name may do more, and stays. */
  readonly file: RegExp;
  readonly parse: (launch: Launch) => PackageRun | undefined;
  /** Whether it is quick enough to be asked at every start. */
  readonly isQuick?: true;
  /**
   * For a launcher that updates a package in place, which must not happen under a running server:
   * the flag that makes it fail if there is an update.
   */
  readonly withoutInstalling?: string;
}

const REGISTRY_SPEC = /^((?:@[\w.-]+\/)?\w[\w.-]*)(?:@([\w.*^~<>=|+ -]+))?$/;
const EXACT_VERSION = /^\d+\.\d+\.\d+([-+][\w.+-]+)?$/;
const ARCHIVE = /\.(tgz|tar|tar\.gz|whl|zip|py)$/i;
const PROGRAM_NAME = /^\w[\w.+-]*$/;

interface CommandLine {
  readonly flags: ReadonlyArray<string>;
  /** The values of the flag that names packages. With none, `word` is the package. */
  readonly packages: ReadonlyArray<string>;
  readonly word: string;
  readonly rest: ReadonlyArray<string>;
}

/** Splits at the first word that is no flag. Undefined for a flag that is not known. */
const split = (
  args: ReadonlyArray<string>,
  known: { readonly switches: RegExp; readonly options: RegExp; readonly packages: RegExp },
): CommandLine | undefined => {
  const packages: Array<string> = [];
  let at = 0;
  for (; args[at]?.startsWith("-") && args[at] !== "--"; at++) {
    const [, flag = "", joined] = /^([^=]*)(?:=(.*))?$/s.exec(args[at] ?? "") ?? [];
    if (known.packages.test(flag)) packages.push(joined ?? args[++at] ?? "");
    else if (known.options.test(flag)) at += joined === undefined ? 1 : 0;
    else if (!known.switches.test(args[at] ?? "")) return undefined;
  }
  const [word, ...rest] = args.slice(args[at] === "--" ? at + 1 : at);
  if (word === undefined) return undefined;
  const isSound = (packages.length > 0 ? packages : [word]).every(
    (spec) => REGISTRY_SPEC.test(spec.replace(/==(?=\d)/, "@")) && !ARCHIVE.test(spec),
  );
  // npm would take `true` after a switch for its value.
  return isSound && !/^(true|false|null)$/.test(word)
    ? { flags: args.slice(0, at), packages, word, rest }
    : undefined;
};

const nameIn = (spec: string): string => spec.replace(/(?!^)(@|==).*/, "");

const isPinned = ({ packages, word }: CommandLine): boolean =>
  (packages.length > 0 ? packages : [word]).every((spec) =>
    EXACT_VERSION.test(REGISTRY_SPEC.exec(spec)?.[2] ?? ""),
  );

/** The folder of the package's programs, which a launcher puts first on the PATH. */
const binFolderOf = ({ env }: Probed): string => env.PATH?.split(delimiter)[0] ?? "";

const provided = (name: string | undefined, probed: Probed): string | undefined =>
  name !== undefined && PROGRAM_NAME.test(name) && isPresent(join(binFolderOf(probed), name))
    ? name
    : undefined;

const Manifest = Schema.Struct({
  bin: Schema.Union([Schema.String, Schema.Record(Schema.String, Schema.String)]),
});

/** A package's only program, or the one that is named after it. */
const defaultProgram = (spec: string, probed: Probed): string | undefined => {
  const name = nameIn(spec);
  const bin = readStored(join(binFolderOf(probed), "..", name, "package.json"), Manifest)?.bin;
  const names = typeof bin === "string" ? [basename(name)] : Object.keys(bin ?? {});
  return names.length === 1 ? names[0] : names.find((each) => each === basename(name));
};

/** For launchers that run any command beside the packages that `packageFlag` names. */
const besidePackage = (
  line: CommandLine,
  words: (flags: ReadonlyArray<string>) => ReadonlyArray<string>,
  packageFlag: string,
  defaultOf: typeof defaultProgram,
): PackageRun => {
  const { flags, packages, word, rest } = line;
  const isNamed = packages.length > 0;
  return {
    probeArgs: (probe) => [...words(isNamed ? flags : [...flags, `${packageFlag}=${word}`]), probe],
    programOf: (probed) => provided(isNamed ? word : defaultOf(word, probed), probed),
    args: rest,
    isPinned: isPinned(line),
  };
};

const NPM_FLAGS = {
  switches:
    /^(-y|-q|-s|--(yes(=true|=false)?|quiet|silent|offline|prefer-o(ff|n)line|no-install|ignore-scripts))$/,
  options: /^--(registry|loglevel|cache)$/,
  packages: /^--package$/,
};

// npm runs a program through its script shell, so the probe learns its very choice by being that shell.
const throughScriptShell = (verb: ReadonlyArray<string>, line: CommandLine): PackageRun => ({
  probeArgs: (probe) => [...verb, ...line.flags, `--script-shell=${probe}`, "--", line.word],
  programOf: (probed) => /^(["']?)(\w[\w.+-]*)\1$/.exec(probed.line)?.[2],
  args: line.rest,
  isPinned: isPinned(line),
});

const npx: Launcher = {
  file: /\/npm\/bin\/npx-cli\.js$/,
  withoutInstalling: "--yes=false",
  parse: ({ args }) => {
    const line = split(args, { ...NPM_FLAGS, packages: /^(-p|--package)$/ });
    return line && throughScriptShell([], line);
  },
};

const npm: Launcher = {
  ...npx,
  file: /\/npm\/bin\/npm-cli\.js$/,
  parse: ({ args: [verb = "", ...args] }) => {
    const line = /^(exec|x)$/.test(verb) ? split(args, NPM_FLAGS) : undefined;
    if (line === undefined || args[line.flags.length] === "--")
      return line && throughScriptShell([verb], line);
    // Until a `--`, npm takes the flags after the package for its own too.
    const end = [...line.rest, "--"].indexOf("--");
    if (line.rest.slice(0, end).some((word) => word.startsWith("-"))) return undefined;
    return throughScriptShell([verb], { ...line, rest: line.rest.toSpliced(end, 1) });
  },
};

const pnpm: Launcher = {
  file: /\/(pnpm\/(bin\/)?pnpm(\.[cm]js)?|corepack\/dist\/pnpm\.js)$/,
  parse: ({ args }) => {
    const known = { switches: /^(-s|--silent)$/, options: /^--registry$/, packages: /^--package$/ };
    const verb = args.indexOf("dlx");
    const line = verb === -1 ? undefined : split(args.toSpliced(verb, 1), known);
    return line === undefined || verb > line.flags.length || line.rest[0] === "--"
      ? undefined
      : besidePackage(line, (flags) => [...flags, "dlx"], "--package", defaultProgram);
  },
};

const bunx: Launcher = {
  file: /\/bunx?(\.exe)?$/,
  isQuick: true,
  parse: ({ args, cwd, env }) => {
    const line = split(args, { switches: /^(-y|--silent)$/, options: /^$/, packages: /^$/ });
    if (line === undefined || line.rest[0] === "--") return undefined;
    // It prefers a copy in the project or on the PATH, by rules that a probe does not go through.
    const name = nameIn(line.word);
    const modules = foldersAbove(cwd).map((folder) => join(folder, "node_modules"));
    const bins = [
      ...modules.map((each) => join(each, ".bin")),
      ...(env.PATH?.split(delimiter) ?? []),
    ];
    const hasCopy =
      modules.some((each) => isPresent(join(each, name))) ||
      bins.some((each) => isPresent(join(each, basename(name))));
    return hasCopy ? undefined : besidePackage(line, (flags) => flags, "--package", defaultProgram);
  },
};

const uvx: Launcher = {
  file: /\/uvx$/,
  isQuick: true,
  parse: ({ args }) => {
    const line = split(args, {
      switches: /^(-q|--(quiet|offline|native-tls))$/,
      options: /^(-p|--(python|index|default-index|index-url))$/,
      packages: /^--from$/,
    });
    return line && besidePackage(line, (flags) => flags, "--from", nameIn);
  },
};

export const LAUNCHERS: Readonly<Record<string, Launcher>> = { npx, npm, pnpm, bunx, uvx };
