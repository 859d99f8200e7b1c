import { mkdirSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, extname, sep } from "node:path";
import * as Result from "effect/Result";
import { orNothing } from "../../internal/OrNothing.ts";
import { fileStats, isOrdinaryFile, isPresent } from "../files/Files.ts";
import { foldersAbove, followLinks, isWithin } from "../files/Links.ts";

/** What a sandboxed process may do with files. All paths are full. */
export interface Grants {
  readonly home: string;
  /** The user chose these, and a link among them must not lead out of the project that has it. */
  readonly read: ReadonlyArray<string>;
  readonly write: ReadonlyArray<string>;
  readonly project: string;
  readonly installation: ReadonlyArray<string>;
  /** These win over all of the above. */
  readonly denyRead: ReadonlyArray<string>;
  readonly denyWrite: ReadonlyArray<string>;
  /** Hidden, and never to be replaced: the sandbox is refused where that cannot be made sure. */
  readonly guarded: ReadonlyArray<string>;
  /** Files that the configuration refers to. None may be written, and only the server's own read. */
  readonly referred: ReadonlyArray<{ readonly path: string; readonly isItsOwn: boolean }>;
  /** What belay keeps for this server inside its own hidden folders. */
  readonly exempt: ReadonlyArray<Rule>;
}

export interface Rule {
  readonly path: string;
  readonly access: "none" | "read" | "write";
}

export interface FileAccess {
  /** By real paths. A later one wins, and each comes after the folders above it. */
  readonly rules: ReadonlyArray<Rule>;
  /** The links that lead to those paths, where no rule shows them. */
  readonly links: ReadonlyMap<string, string>;
  /** What is denied within what is granted, whether it exists or not. */
  readonly denied: ReadonlyArray<string>;
}

const SYSTEM =
  `/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /snap /run/current-system /sys/devices/system/cpu
  /var/lib/ca-certificates /System /Library/Frameworks /Library/Developer /private/var/db/timezone`.split(
    /\s+/,
  );

/** Root owns the system's secrets, and so could read them with no privilege at all. */
const unreadableToOthers = (path: string): ReadonlyArray<string> => {
  const stats = fileStats(path);
  if (stats === undefined || (stats.mode & 0o004) === 0) return stats ? [path] : [];
  const entries = stats.isDirectory()
    ? orNothing(() => readdirSync(path, { withFileTypes: true }))
    : [];
  return (entries ?? []).flatMap((entry) =>
    entry.isSymbolicLink() ? [] : unreadableToOthers(`${path}/${entry.name}`),
  );
};

const real = (paths: ReadonlyArray<string>): ReadonlyArray<string> =>
  paths.flatMap((path) => followLinks(path)?.target ?? []);

const inAny = (folders: ReadonlyArray<string>, path: string): boolean =>
  folders.some((folder) => isWithin(folder, path));

const depthOf = ({ path }: Rule): number => path.split(sep).filter(Boolean).length;

export const accessAt = (rules: ReadonlyArray<Rule>, path: string): Rule["access"] =>
  rules.findLast((rule) => isWithin(rule.path, path))?.access ?? "none";

const linkLeadingOut = (grants: Grants, home: string): string | undefined => {
  const [project = ""] = real([grants.project]);
  const changeable = [...(isWithin(project, home) ? [] : [project]), ...real(grants.write)];
  return [...grants.read, ...grants.write].flatMap((path) => {
    const { links = [], target = "" } = followLinks(path) ?? {};
    return links
      .filter((link) =>
        changeable.some((folder) => isWithin(folder, link) && !isWithin(folder, target)),
      )
      .map(
        (link) =>
          `${link} is a link that leads out of its folder. If that is meant, give the sandbox ${target}`,
      );
  })[0];
};

/**
 * Saving a file replaces it, which uncovers it, and an editor leaves copies beside it. So belay's
 * files are safe only where their folder is closed too.
 */
const fileLeftOpen = (grants: Grants, rules: ReadonlyArray<Rule>): string | undefined => {
  const write = real(grants.write);
  const replaceable = grants.guarded.flatMap((path) => {
    const { links = [], target = "" } = followLinks(path) ?? {};
    return [
      ...links.filter((link) => accessAt(rules, link) === "write"),
      ...(isOrdinaryFile(target) && write.includes(dirname(target)) ? [target] : []),
    ];
  });
  if (replaceable.length > 0)
    return `it could replace belay's ${replaceable[0]}. Move that, or give the sandbox a "write" list without its folder`;

  const closed = real([
    ...grants.denyRead,
    ...grants.guarded.filter((path) => !isOrdinaryFile(path)),
  ]);
  const open = grants.referred.find(({ path, isItsOwn }) => {
    const { links = [], target = "" } = followLinks(path) ?? {};
    const isWritable = [...links, target].some((each) => accessAt(rules, each) === "write");
    return (
      !inAny(closed, target) && (isWritable || (!isItsOwn && accessAt(rules, target) === "read"))
    );
  });
  return (
    open &&
    `it could reach ${open.path}, which belay reads secrets or settings from. Move that out of the folders that it is granted, or put it in "denyRead"`
  );
};

const byDepth = (all: ReadonlyArray<Rule>): ReadonlyArray<Rule> =>
  all.filter(({ path }) => isPresent(path)).toSorted((one, other) => depthOf(one) - depthOf(other));

/** Fails with why these grants cannot be kept to. */
export const planAccess = (grants: Grants): Result.Result<FileAccess, string> => {
  const [home = ""] = real([grants.home]);
  const refusal = linkLeadingOut(grants, home);
  if (refusal !== undefined) return Result.fail(refusal);

  const hidden = real([...grants.guarded, ...grants.denyRead]);
  const readOnly = real(grants.denyWrite);
  const write = real(grants.write).filter((path) => !inAny(hidden, path));
  const missing = write.filter((path) => !isPresent(path));
  const file = missing.find((path) => extname(path) !== "");
  if (file !== undefined)
    return Result.fail(`${file} does not exist. Create it, or let the server write its folder`);
  for (const path of missing) orNothing(() => mkdirSync(path, { recursive: true }));
  const granted = [...SYSTEM, ...grants.installation, ...grants.read].filter(isPresent);
  const read = real(granted).filter((path) => !inAny(hidden, path));

  const rules: Array<Rule> = [];
  const wanted = byDepth([
    ...(home === sep ? [] : [{ path: home, access: "none" } as const]),
    ...write.map((path): Rule => ({ path, access: inAny(readOnly, path) ? "read" : "write" })),
    ...read.map((path): Rule => ({ path, access: "read" })),
  ]);
  // To read adds to what may be written, and takes nothing from it.
  for (const rule of wanted)
    if (rule.access !== "read" || accessAt(rules, rule.path) === "none") rules.push(rule);

  const open = readOnly.find((path) => !isPresent(path) && accessAt(rules, path) === "write");
  if (open !== undefined)
    return Result.fail(
      `${open} does not exist, and so cannot be kept from being written. Create it, or take it out of "denyWrite"`,
    );
  const exposed = fileLeftOpen(grants, rules);
  if (exposed !== undefined) return Result.fail(exposed);

  const guardedFolders = real(grants.guarded).filter(isOrdinaryFile).map(dirname);
  const secret = [...hidden, ...(process.getuid?.() === 0 ? unreadableToOthers("/etc") : [])];
  const limits = [
    ...[...readOnly, ...guardedFolders]
      .filter((path) => accessAt(rules, path) === "write" && !inAny(hidden, path))
      .map((path): Rule => ({ path, access: "read" })),
    ...[...new Set(secret)]
      .filter((path) => accessAt(rules, path) !== "none" && !inAny(hidden, dirname(path)))
      .map((path): Rule => ({ path, access: "none" })),
  ].filter(({ path }) => isPresent(path));
  // A folder that has a rule cannot be renamed, which would free the name of a protected one below it.
  const pins = limits
    .flatMap(({ path }) => foldersAbove(dirname(path)))
    .filter(
      (path) =>
        accessAt(rules, path) === "write" &&
        !inAny(
          limits.map((limit) => limit.path),
          path,
        ),
    )
    .map((path): Rule => ({ path, access: "write" }));
  const exempt = grants.exempt.map((rule) => ({ ...rule, path: real([rule.path])[0] ?? "" }));
  const all = byDepth([...rules, ...pins, ...limits, ...exempt]);

  const links = [...granted, ...grants.write, grants.home, ...grants.exempt.map(({ path }) => path)]
    .flatMap((path) => followLinks(path)?.links ?? [])
    .filter((link) => accessAt(all, link) === "none");
  const denied = [
    ...secret.filter((path) => accessAt(rules, path) !== "none"),
    ...readOnly.filter((path) => accessAt(rules, path) === "write"),
  ];
  return Result.succeed({
    denied,
    rules: all,
    links: new Map(links.map((link) => [link, readlinkSync(link)])),
  });
};
