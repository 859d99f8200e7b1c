import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { hashSources, root, runOrExit, stampPath } from "./project.mjs";

const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : undefined);

const { dependencies, devDependencies } = JSON.parse(read(join(root, "package.json")));
const isInstalled = Object.entries({ ...dependencies, ...devDependencies }).every(
  ([name, version]) =>
    JSON.parse(read(join(root, "node_modules", name, "package.json")) ?? "{}").version === version,
);

if (!isInstalled) {
  console.error("Installing dependencies...");
  // As `prepare`, this inherits the flags of the npm that runs it, and must not be run again by this one.
  const here = ["--global=false", "--location=project", "--dry-run=false", "--ignore-scripts"];
  const all = ["--include=dev", "--include=optional"];
  const quietly = ["--no-audit", "--no-fund", "--loglevel=error"];
  runOrExit("npm", ["ci", ...here, ...all, ...quietly], { shell: process.platform === "win32" });
}
if (read(stampPath) !== hashSources()) {
  console.error("Building...");
  runOrExit(process.execPath, ["scripts/build.mjs"]);
}
