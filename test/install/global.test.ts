import {
  cpSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { inProject } from "../support/Workspace.ts";
import { commitAll, Installation } from "./Installation.mjs";

/** A package with belay's repair and no dependencies, so that npm needs no registry and no build. */
const setUp = () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-global-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  const installed = new Installation(folder);
  const clone = join(folder, "clone");
  for (const name of ["scripts/project.mjs", "scripts/repair-global.mjs"])
    cpSync(inProject(name), join(clone, name));
  const scripts = { prepare: "node scripts/repair-global.mjs" };
  writeFileSync(
    join(clone, "package.json"),
    JSON.stringify({ name: "small", version: "1.0.0", scripts }),
  );
  return {
    clone,
    target: join(installed.prefix, "lib/node_modules/small"),
    install: (what) =>
      installed.run(["npm", "install", "--global", "--offline", "--no-audit", what]),
  };
};

test("a global install from a git URL leaves a folder, not a link to npm's deleted clone", async () => {
  const { clone, target, install } = setUp();
  await install(commitAll(clone));
  expect(lstatSync(target).isDirectory()).toBe(true);
  expect(readdirSync(target)).toEqual(["package.json", "scripts"]);
});

test("a global install from a user's own clone stays a link to it", async () => {
  const { clone, target, install } = setUp();
  await install(clone);
  expect(realpathSync(target)).toBe(clone);
});
