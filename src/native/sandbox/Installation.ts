import { basename, delimiter, dirname, extname, join, relative, resolve, sep } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";
import { isOrdinaryFile, isPresent, namesIn, readBytes, realPath } from "../files/Files.ts";
import { foldersAbove, followLinks, isWithin } from "../files/Links.ts";
import type { Launch } from "../process/Launch.ts";

const INTERPRETER =
  /^(node|nodejs|tsx|bun|deno|python[\d.]*|ruby|perl|php|java|dotnet|(ba|da|z)?sh)$/;
const SCRIPT = /\.([cm]?[jt]s|py|rb|pl|php|jar|dll|sh)$/;
const MANIFESTS = ["package.json", "pyproject.toml", "Gemfile"];
/** Of a prefix such as ~/.local or ~/.cargo, whose other parts hold the user's data. */
const OF_A_PREFIX = ["bin", "lib", "lib64", "libexec", "ssl", "conf", "pyvenv.cfg"];
/** Of a version manager, such as pyenv or asdf. */
const OF_A_MANAGER = [
  "shims",
  "bin",
  "libexec",
  "pyenv.d",
  "plugins",
  "versions",
  "installs",
  "version",
];
const OF_A_PACKAGE = ["src", "lib", "dist", "build", ".venv"];
const MOST_INTERPRETERS = 4;
const MOST_FILES = 100;

interface Surroundings {
  readonly home: string;
  /** What the server may have changed in an earlier run. */
  readonly writable: ReadonlyArray<string>;
}

const headOf = (file: string): string => orNothing(() => readBytes(file, 0, 1024).toString()) ?? "";

const isPackage = (folder: string): boolean =>
  MANIFESTS.some((name) => isPresent(join(folder, name)));

/** The rest of what was installed with a program in one of the usual `bin` folders. */
const prefixOf = (file: string, home: string): ReadonlyArray<string> => {
  const prefix = dirname(dirname(file));
  const parts = { bin: OF_A_PREFIX, shims: OF_A_MANAGER }[basename(dirname(file))];
  return Array.isArray(parts) && !isWithin(prefix, home) && !isPackage(prefix)
    ? parts.map((part) => join(prefix, part))
    : [];
};

/** A script's own code. Its project may hold anything, so what is hidden there or in other folders is left out. */
const codeOf = (file: string, home: string): ReadonlyArray<string> => {
  const folder = dirname(file);
  const root = foldersAbove(folder).findLast((each) => !isWithin(each, home) && isPackage(each));
  if (root === undefined) {
    const siblings = isWithin(folder, home)
      ? []
      : namesIn(folder).filter((name) => SCRIPT.test(name) && extname(name) === extname(file));
    return siblings.slice(0, MOST_FILES).map((name) => join(folder, name));
  }
  const [top = ""] = relative(root, file).split(sep);
  const own =
    root === folder
      ? namesIn(root)
          .filter((name) => !name.startsWith("."))
          .slice(0, MOST_FILES)
      : [top];
  return [...own, ...MANIFESTS, ...OF_A_PACKAGE].map((name) => join(root, name));
};

const isNoLink = (path: string): boolean => realPath(path) === path;

const modulesOf = (file: string): ReadonlyArray<string> =>
  foldersAbove(dirname(file)).map((folder) => join(folder, "node_modules"));

/** What a Python has outside its own prefix: the one that its environment was made from, and the user's packages. */
const pythonsOf = (file: string, home: string): ReadonlyArray<string> => {
  const settings = join(file, "../../pyvenv.cfg");
  const base = isOrdinaryFile(settings)
    ? /^home *= *(\/.*?)\s*$/m.exec(headOf(settings))?.[1]
    : undefined;
  return base === undefined
    ? [join(home, ".local/lib")]
    : prefixOf(join(realPath(base), "python"), home);
};

/** The name or path of the program that a script's first line asks for. */
const interpreterOf = (file: string): string | undefined => {
  const [first, ...rest] = /^#!\s*(.*)/.exec(headOf(file))?.[1]?.split(/\s+/) ?? [];
  return first?.endsWith("/env") === true ? rest.find((word) => /^[^-=]+$/.test(word)) : first;
};

const locate = (command: string, { env, cwd }: Launch): string | undefined =>
  (command.includes("/") ? [cwd] : (env.PATH?.split(delimiter) ?? []))
    .map((folder) => resolve(cwd, folder, command))
    .find(isOrdinaryFile);

/** What a command needs to read in order to run: its files, its interpreter's, and those of a script that it is given. */
export const installationOf = (
  launch: Launch,
  { home, writable }: Surroundings,
): ReadonlyArray<string> => {
  const isWritable = (path: string): boolean => writable.some((folder) => isWithin(folder, path));
  const needsOf = (
    file: string | undefined,
    depth: number,
    wasSteered: boolean,
  ): ReadonlyArray<string> => {
    const { target, links = [] } = (file === undefined ? undefined : followLinks(file)) ?? {};
    if (file === undefined || target === undefined || depth > MOST_INTERPRETERS) return [];
    // A link or a first line that the server could have written must not open the user's files to it.
    const isSteered = wasSteered || [...links, target].some(isWritable);
    const prefixes = [...links, target].flatMap((each) => prefixOf(each, home));
    const isInPrefix = prefixes.some((folder) => isWithin(folder, target));
    const interpreter = interpreterOf(target);
    return [
      ...prefixes,
      ...(isSteered && !isInPrefix ? [] : [file]),
      ...[...(isSteered || isInPrefix ? [] : codeOf(target, home)), ...modulesOf(target)].filter(
        (path) => !isWritable(path) && (!isSteered || isNoLink(path)),
      ),
      ...(basename(file).startsWith("python") ? pythonsOf(file, home) : []),
      ...needsOf(interpreter && locate(interpreter, launch), depth + 1, isSteered),
    ];
  };
  const script = INTERPRETER.test(basename(launch.command))
    ? launch.args
        .map((word) => resolve(launch.cwd, word))
        .find((path) => SCRIPT.test(path) && isOrdinaryFile(path))
    : undefined;
  return [locate(launch.command, launch), script].flatMap((file) => needsOf(file, 0, false));
};
