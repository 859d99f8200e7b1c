import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import {
  hasNoLauncher,
  howStarted,
  PACKAGE,
  RegistryWorkspace,
  writePackage,
} from "../support/Registry.ts";
import { launcherFolder } from "./install.mjs";

const ARGS = ["--flag", "two words", "$HOME", ""];

const open = async (launcher, ...line) =>
  (await RegistryWorkspace.open([launcherFolder(launcher)])).publish("1.0.0").use(...line);

const expectAsDirect = async (workspace) => {
  const [first, later] = [await workspace.throughBelay(), await workspace.throughBelay()];
  const direct = await workspace.directly();
  expect([first, later, direct].map(hasNoLauncher)).toEqual([true, true, false]);
  expect(direct.args).toEqual(ARGS);
  expect([first, later].map(howStarted)).toEqual([direct, direct].map(howStarted));
};

test.each([
  ["pnpm10", "pnpm", "dlx", PACKAGE],
  ["pnpm10", "pnpm", `--package=${PACKAGE}@1.0.0`, "dlx", "packaged-mcp"],
  ["pnpm12", "pnpm", "dlx", `${PACKAGE}@^1`],
  ["bun", "bunx", PACKAGE],
  ["bun", "bunx", `${PACKAGE}@1.0.0`],
])("%s: a program gets what %s %s would give it", async (...line) => {
  await expectAsDirect(await open(...line, ...ARGS));
});

test.each(["pnpm10", "pnpm12"])(
  "%s installs an update in the background, for the next start",
  async (pnpm) => {
    const workspace = await open(pnpm, "pnpm", "dlx", PACKAGE);
    // Otherwise pnpm itself keeps what it has for a day.
    Object.assign(workspace.env, {
      npm_config_dlx_cache_max_age: "0",
      pnpm_config_dlx_cache_max_age: "0",
    });
    await workspace.throughBelay();
    workspace.publish("1.1.0");
    // pnpm 12 does not ask the registry again at once either.
    const cache = workspace.path("user/.cache/pnpm");
    for (const name of readdirSync(cache))
      if (name !== "dlx") rmSync(`${cache}/${name}`, { recursive: true });
    expect((await workspace.throughBelay()).version).toBe("1.0.0");
    await expect.poll(() => workspace.downloads).toBe(2);
    await expect.poll(async () => (await workspace.throughBelay()).version).toBe("1.1.0");
  },
);

const expectSandboxed = async (workspace) => {
  workspace.configure({
    mcpServers: { p: { ...workspace.line, inheritEnv: true, sandbox: true } },
  });
  const { file, args, parent } = await workspace.throughBelay();
  expect([args, parent.includes("bwrap"), file.endsWith("main.cjs")]).toEqual([ARGS, true, true]);
};

test.each([
  ["pnpm10", "pnpm", "dlx"],
  ["pnpm12", "pnpm", "dlx"],
  ["bun", "bunx"],
])(
  "%s installs and runs a package in a sandbox",
  async (...line) => {
    await expectSandboxed(await open(...line, PACKAGE, ...ARGS));
  },
  60_000,
);

test("bunx stays where a project has its own copy", async () => {
  const workspace = await open("bun", "bunx", PACKAGE);
  writePackage(workspace.path(`project/node_modules/${PACKAGE}`), "0.5.0");
  mkdirSync(workspace.path("project/node_modules/.bin"));
  symlinkSync(`../${PACKAGE}/main.cjs`, workspace.path("project/node_modules/.bin/packaged-mcp"));
  expect(howStarted(await workspace.throughBelay())).toEqual(
    howStarted(await workspace.directly()),
  );
});

test.each([["packaged"], ["packaged@1.0"], ["--from", "packaged==1.0", "packaged"]])(
  "a program gets what uvx %s would give it",
  async (...words) => {
    const workspace = await open("uv", "uvx", ...words, ...ARGS);
    const server = workspace.path("published/1.0.0/package/main.cjs");
    const files = {
      "packaged.py": `import os, sys\ndef main(): os.execvp("node", ["node", "${server}", *sys.argv[1:]])`,
      "packaged-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: packaged\nVersion: 1.0\n",
      "packaged-1.0.dist-info/WHEEL":
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      "packaged-1.0.dist-info/entry_points.txt": "[console_scripts]\npackaged = packaged:main\n",
      "packaged-1.0.dist-info/RECORD": "",
    };
    const cwd = workspace.path("wheels");
    mkdirSync(`${cwd}/packaged-1.0.dist-info`, { recursive: true });
    for (const [name, text] of Object.entries(files)) writeFileSync(`${cwd}/${name}`, text);
    const wheel = ["packaged-1.0-py3-none-any.whl", "packaged.py", "packaged-1.0.dist-info"];
    execFileSync("python3", ["-m", "zipfile", "-c", ...wheel], { cwd });
    Object.assign(workspace.env, { UV_NO_INDEX: "1", UV_OFFLINE: "1", UV_FIND_LINKS: cwd });
    await expectAsDirect(workspace);
    // Its index is a folder, which no package may read while it is installed, so the launcher stays.
    workspace.configure({
      mcpServers: {
        p: { ...workspace.line, inheritEnv: true, sandbox: { read: [cwd, dirname(server)] } },
      },
    });
    expect((await workspace.throughBelay()).args).toEqual(ARGS);
  },
);
