// Bundling drops licence files, so a package that is packed gets their texts in one file.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { packagesImportedIn, root } from "./project.mjs";

const NEVER_BUNDLED = ["playwright-core", "@crowecawcaw/xa11y", "@napi-rs/keyring"];

const locate = (name, from) => {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  if (dirname(from) === from) throw new Error(`${name} is not installed. Run: npm ci`);
  return locate(name, dirname(from));
};

const folders = new Set(
  packagesImportedIn(join(root, "src"), /\.tsx?$/)
    .filter((name) => !NEVER_BUNDLED.includes(name))
    .map((name) => locate(name, root)),
);
const notices = new Set();
// The set grows meanwhile, by what each package depends on.
for (const folder of folders) {
  const read = (file) => readFileSync(join(folder, file), "utf8").trim();
  const { name, version, license, author, dependencies = {} } = JSON.parse(read("package.json"));
  for (const dependency of Object.keys(dependencies))
    if (!dependency.startsWith("@types/")) folders.add(locate(dependency, folder));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
    .map(read);
  const credit = author ? ` Its author is ${author.name ?? author}.` : "";
  const text = texts.join("\n\n") || `The package has no licence file.${credit}`;
  notices.add(`${name} ${version}${license ? ` (${license})` : ""}\n\n${text}`);
}

const heading = "The bundles in this folder are built from belay's source and from these packages.";
writeFileSync(
  join(root, "dist", "THIRD-PARTY-LICENSES.txt"),
  `${[heading, ...[...notices].toSorted()].join(`\n\n${"=".repeat(80)}\n`)}\n`,
);
