import { lstatSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join, parse, sep } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";
import { isLinux, isWindows } from "../Platform.ts";
import { realPath } from "./Files.ts";

const MOST_LINKS = 40;
const LONGEST_PATH = 4096;
/** What these lead to depends on the process that looks. */
const OF_THE_LOOKER = /^\/(proc\/(self|thread-self|\d+)|dev\/fd)$/;

const stepsOf = (path: string): ReadonlyArray<string> =>
  path
    .slice(parse(path).root.length)
    .split(isWindows ? /[\\/]/ : "/")
    .toReversed();

export interface Followed {
  readonly target: string;
  /** The links that were passed, in order. */
  readonly links: ReadonlyArray<string>;
}

/**
 * Where a full path leads, as the system follows it. Unlike `realpath`, it also takes a path or a link
 * whose end is still to be made. Undefined if there is no telling.
 */
export const followLinks = (path: string): Followed | undefined =>
  orNothing(() => {
    if (!isAbsolute(path) || path.length > LONGEST_PATH) return undefined;
    const steps = [...stepsOf(path)];
    const links: Array<string> = [];
    let target = parse(path).root;
    for (let step = steps.pop(); step !== undefined; step = steps.pop()) {
      const next = join(target, step);
      if (OF_THE_LOOKER.test(next) || links.length > MOST_LINKS) return undefined;
      if (lstatSync(next, { throwIfNoEntry: false })?.isSymbolicLink() === true) {
        const link = readlinkSync(next);
        links.push(next);
        steps.push(...stepsOf(link));
        if (isAbsolute(link)) target = parse(link).root;
      } else target = next;
    }
    return { target, links };
  });

/** A path as the system compares it. The usual file systems of macOS and Windows ignore case. */
export const comparablePath = (path: string): string =>
  isLinux ? path : path.normalize().toLowerCase();

/** Whether a path is a folder or lies in it, by their names alone. Both are full and normalised. */
export const isWithin = (folder: string, path: string): boolean => {
  const [outer, inner] = [comparablePath(folder), comparablePath(path)];
  return inner === outer || inner.startsWith(outer.endsWith(sep) ? outer : outer + sep);
};

const upFrom = (folder: string): ReadonlyArray<string> =>
  dirname(folder) === folder ? [folder] : [...upFrom(dirname(folder)), folder];

/** The folders from the root down to this one, as a process in it sees them. */
export const foldersAbove = (folder: string): ReadonlyArray<string> => upFrom(realPath(folder));

/** A package manager's folder for one version, and its link to the current one. */
const VERSIONED: ReadonlyArray<readonly [RegExp, string]> = [
  [/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/"],
  [/^(\/snap\/[^/]+)\/[^/]+\//, "$1/current/"],
  [/(\\scoop\\apps\\[^\\]+)\\[^\\]+\\/i, "$1\\current\\"],
];

/** A path to the same file that outlasts an upgrade by Homebrew, Snap or Scoop. */
export const lastingPath = (path: string): string =>
  VERSIONED.map(([versioned, link]) => path.replace(versioned, link)).find(
    (other) => other !== path && realPath(other) === realPath(path),
  ) ?? path;
