// Installs other people's programs, once, into a folder outside the project.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Not in the home folder, where PostgreSQL, which will not run as root, could not read root's copy.
export const CACHE =
  process.env.BELAY_REAL_CACHE ?? join(tmpdir(), `belay-real-${process.getuid()}`);

export const folderOf = (packages) =>
  join(CACHE, createHash("sha256").update(packages.join()).digest("hex").slice(0, 12));

/** Where a program is on the PATH, or "". */
export const locate = (name) =>
  spawnSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" }).stdout.trim();

export const run = (command, args) => {
  if (!locate(command)) throw new Error(`These tests need ${command} on the PATH.`);
  execFileSync(command, args, { cwd: CACHE, stdio: ["ignore", "ignore", "inherit"] });
};

export const withConda = (folder, packages) => {
  const flags = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
  run("micromamba", ["create", "--prefix", folder, ...flags, ...packages]);
};

export const ensure = (packages, install) => {
  mkdirSync(CACHE, { recursive: true, mode: 0o755 });
  if (lstatSync(CACHE).uid !== process.getuid())
    throw new Error(`${CACHE} is another user's. Set BELAY_REAL_CACHE to a folder of your own.`);
  const folder = folderOf(packages);
  if (existsSync(join(folder, "installed"))) return;
  console.error(`Installing into ${folder}: ${packages.join(" ")}`);
  rmSync(folder, { recursive: true, force: true });
  install(folder, packages);
  writeFileSync(join(folder, "installed"), packages.join("\n"));
};
