// Installs belay in each way that docs/install.md gives, and uses it.
// Usage: npm run test:install [-- [--way WAY]... [NODE]...], where NODE is one more node to run on.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { root } from "../../scripts/project.mjs";
import { ensurePackages } from "../support/packages.mjs";
import { PLAIN_CHECKS, SCREEN_CHECKS } from "./Checks.mjs";
import { commitAll, Installation } from "./Installation.mjs";

const pack = async (installed) => `./${await installed.run(["npm", "pack", "--silent", root])}`;

/** The URL of a repository that holds the checkout as it is now, committed or not. */
const repository = (installed) => {
  const cwd = join(installed.app, "../repository");
  const listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  for (const name of execFileSync("git", listing, { cwd: root, encoding: "utf8" }).split("\0"))
    if (name && existsSync(join(root, name))) cpSync(join(root, name), join(cwd, name));
  return commitAll(cwd);
};

/** Node looks for no import among global packages, so the app gets a link to belay's own folder. */
const linkLibrary = ({ app, prefix }) => {
  const belay = join(prefix, "lib/node_modules/belay-runtime");
  symlinkSync(join(belay, "node_modules"), join(app, "node_modules"));
  symlinkSync(belay, join(app, "node_modules/belay-runtime"));
};

const WAYS = {
  "tarball-local": async (installed) => installed.run(["npm", "install", await pack(installed)]),
  "tarball-global": async (installed) => {
    await installed.run(["npm", "install", "--global", await pack(installed)]);
    linkLibrary(installed);
  },
  "git-local": (installed) => installed.run(["npm", "install", repository(installed)]),
  "git-global": async (installed) => {
    const url = repository(installed);
    // The second time is an upgrade.
    for (let time = 1; time <= 2; time++) {
      await installed.run(["npm", "install", "--global", url]);
      await installed.run(["npm", "ls", "--global", "--all"]);
      await installed.belay("--version");
    }
    linkLibrary(installed);
  },
};

const uninstall = async (installed) => {
  await installed.run(["npm", "uninstall", "--global", "belay-runtime"]);
  for (const name of ["bin", "lib/node_modules"])
    assert.deepEqual(readdirSync(join(installed.prefix, name)), []);
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { way: { type: "string", multiple: true, default: Object.keys(WAYS) } },
});
const nodes = [
  process.execPath,
  ...positionals.map((path) => resolve(process.env.INIT_CWD ?? ".", path)),
];
const refuse = (message) => {
  console.error(message);
  process.exit(2);
};
if (!values.way.every((way) => Object.hasOwn(WAYS, way)))
  refuse(`--way is one of: ${Object.keys(WAYS).join(", ")}`);
for (const node of nodes)
  if (!node.endsWith("/node") || !existsSync(node))
    refuse(`${node} is no Node. Give the path of a program named node.`);
const checks = { ...PLAIN_CHECKS, ...(ensurePackages() && SCREEN_CHECKS) };

const passes = async (label, work) => {
  try {
    await work();
    console.log(`ok      ${label}`);
    return true;
  } catch (error) {
    console.log(`FAILED  ${label}\n${error.message}`);
    process.exitCode = 1;
    return false;
  }
};

for (const node of nodes)
  for (const way of values.way) {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-install-")));
    const installed = new Installation(folder, node);
    const cell = `Node ${await installed.run(["node", "--version"])}, ${way}`;
    if (await passes(`${cell}: install`, () => WAYS[way](installed)))
      for (const [name, check] of Object.entries({
        ...checks,
        ...(way.endsWith("-global") && { uninstall }),
      }))
        await passes(`${cell}: ${name}`, () => check(installed));
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
