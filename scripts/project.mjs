import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

export const stampPath = join(root, "dist", ".sources");

/** Changes whenever the build would. */
export const hashSources = () => {
  const sources = readdirSync(join(root, "src"), { recursive: true }).map((name) =>
    join("src", name),
  );
  const hash = createHash("sha256");
  for (const name of [
    ...sources.toSorted(),
    "package.json",
    "tsconfig.json",
    "tsconfig.build.json",
    "scripts/build.mjs",
  ]) {
    if (statSync(join(root, name)).isFile())
      hash.update(name).update(readFileSync(join(root, name)));
  }
  return hash.digest("hex");
};

/** Output goes to stderr, because under `npm start -- serve` stdout carries protocol only. */
export const runOrExit = (command, args, options = {}) => {
  const { status } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2], ...options });
  if (status !== 0) process.exit(status ?? 1);
};

/** The packages that the files under `folder` import, of those whose names match `files`. */
export const packagesImportedIn = (folder, files) => {
  const imports =
    /(?:^(?:import|export) [^;"]*from |^import |(?:import(?:\.meta\.resolve)?|createRequire\(import\.meta\.url\))\()"((?:@[^/"]+\/)?\w[^/"]*)/gm;
  const names = readdirSync(folder, { recursive: true })
    .filter((name) => files.test(name))
    .flatMap((name) => [...readFileSync(join(folder, name), "utf8").matchAll(imports)])
    .map((match) => match[1]);
  return [...new Set(names)].filter((name) => !name.startsWith("node:")).toSorted();
};
