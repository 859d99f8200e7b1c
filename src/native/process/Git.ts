import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";

/** The top of the repository that a folder lies in. For a worktree, that of the main checkout. */
export const repositoryOf = (folder: string): string | undefined => {
  const mark = join(folder, ".git");
  if (!existsSync(mark))
    return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
  const main = orNothing(() => {
    const own = resolve(
      folder,
      readFileSync(mark, "utf8")
        .replace(/^gitdir:/, "")
        .trim(),
    );
    // Any folder can name a repository. Only its worktrees are named back.
    const named = resolve(own, readFileSync(join(own, "gitdir"), "utf8").trim());
    return named === mark ? dirname(dirname(own)) : undefined;
  });
  return main !== undefined && basename(main) === ".git" ? dirname(main) : folder;
};

/** Whether git ignores a path. False outside a repository, or without git. */
export const isIgnored = (path: string): boolean =>
  repositoryOf(dirname(path)) !== undefined &&
  // A repository's own settings could name a program to run as its monitor.
  spawnSync("git", ["-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--", path], {
    cwd: dirname(path),
    stdio: "ignore",
    timeout: 10_000,
  }).status === 0;
