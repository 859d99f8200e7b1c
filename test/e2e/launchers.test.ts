import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { expect, test } from "vitest";
import {
  hasNoLauncher,
  howStarted,
  PACKAGE,
  RegistryWorkspace,
  writePackage,
} from "../support/Registry.ts";

const open = async (...line) => (await RegistryWorkspace.open()).publish("1.0.0").use(...line);

const ODD_ARGS = ["--yes", "two words", "$HOME", "it's", "", "--", "*"];

const cacheText = (workspace) => {
  const folder = workspace.path("home/cache/catalogs/launchers");
  const names = readdirSync(folder).filter((name) => name.endsWith(".json"));
  return names.map((name) => readFileSync(`${folder}/${name}`, "utf8")).join();
};

/** npm writes a log for each of its runs. */
const npmRuns = (workspace) => readdirSync(workspace.path("user/.npm/_logs")).length;

test.each([
  ["npx", "-y", PACKAGE, ...ODD_ARGS],
  ["npx", "--yes", "-p", `${PACKAGE}@1.0.0`, "packaged-mcp", ...ODD_ARGS],
  ["npm", "exec", "--yes", `${PACKAGE}@latest`, "word", "--", ...ODD_ARGS],
])(
  "a program gets what %s %s %s would give it, and the launcher does not stay",
  async (...line) => {
    const workspace = await open(...line);
    workspace.setNpmrc("node-options=--max-old-space-size=333\n");
    writeFileSync(workspace.path("project/package.json"), '{"name":"mine","config":{"port":"8"}}');
    const [first, later] = [await workspace.throughBelay(), await workspace.throughBelay()];
    const direct = await workspace.directly();
    expect([first, later, direct].map(hasNoLauncher)).toEqual([true, true, false]);
    expect(direct.args.slice(-ODD_ARGS.length)).toEqual(ODD_ARGS);
    expect(howStarted(first)).toEqual(howStarted(direct));
    expect(howStarted(later)).toEqual(howStarted(direct));
  },
);

test("a pinned package needs its launcher once, until the cache is cleared, and status says what runs", async () => {
  const workspace = await open("npx", "-y", `${PACKAGE}@1.0.0`);
  workspace.publish("2.0.0");
  await workspace.throughBelay();
  expect((await workspace.throughBelay()).version).toBe("1.0.0");
  expect(npmRuns(workspace)).toBe(1);
  expect((await workspace.run("status")).stdout).toMatch(
    /"p" runs \/.*\/packaged-mcp without npx\./,
  );

  rmSync(workspace.path("user/.npm"), { recursive: true });
  expect(hasNoLauncher(await workspace.throughBelay())).toBe(true);
  expect(workspace.downloads).toBe(2);
});

test("an update within the range is found in the background, and never installed under a running server", async () => {
  const workspace = await open("npx", "-y", `${PACKAGE}@^1`);
  await workspace.throughBelay();
  workspace.publish("1.1.0").publish("2.0.0");
  const { version, file } = await workspace.throughBelay();
  expect(version).toBe("1.0.0");
  await expect.poll(() => cacheText(workspace)).not.toContain("packaged-mcp");
  expect(readFileSync(file.replace("main.cjs", "package.json"), "utf8")).toContain("1.0.0");
  expect((await workspace.throughBelay()).version).toBe("1.1.0");
});

test("a package that is current stays cached, and one whose check is overdue waits for its launcher", async () => {
  const workspace = await open("npx", "-y", PACKAGE);
  await workspace.throughBelay();
  await workspace.throughBelay();
  await expect.poll(() => npmRuns(workspace)).toBe(2);
  await expect.poll(() => cacheText(workspace)).not.toContain("uncheckedSinceMs");
  const folder = workspace.path("home/cache/catalogs/launchers");
  const [name] = readdirSync(folder).filter((each) => each.endsWith(".json"));
  const { version, entries } = JSON.parse(cacheText(workspace));
  expect(entries).toHaveLength(1);

  const overdue = [{ ...entries[0], uncheckedSinceMs: Date.now() - 3_600_000 }];
  writeFileSync(`${folder}/${name}`, JSON.stringify({ version, entries: overdue }));
  workspace.publish("2.0.0");
  expect((await workspace.throughBelay()).version).toBe("2.0.0");
});

test("a project's own copy wins as soon as it is there, in that project alone", async () => {
  const workspace = await open("npx", "-y", PACKAGE);
  expect((await workspace.throughBelay()).version).toBe("1.0.0");
  writeFileSync(workspace.path("project/package.json"), "{}");
  writePackage(workspace.path(`project/node_modules/${PACKAGE}`), "0.5.0");
  mkdirSync(workspace.path("project/node_modules/.bin"));
  symlinkSync(`../${PACKAGE}/main.cjs`, workspace.path("project/node_modules/.bin/packaged-mcp"));
  expect((await workspace.throughBelay()).version).toBe("0.5.0");
  expect((await workspace.throughBelay(workspace.path("user"))).version).toBe("1.0.0");
});

test("below a workspace, a program runs in the folder that npm would choose", async () => {
  const workspace = await open("npx", "-y", PACKAGE);
  const below = workspace.path("project/app/src");
  mkdirSync(below, { recursive: true });
  writeFileSync(workspace.path("project/package.json"), '{"workspaces":["app"]}');
  writeFileSync(workspace.path("project/app/package.json"), '{"name":"app"}');
  const started = await workspace.throughBelay(below);
  expect(hasNoLauncher(started)).toBe(true);
  expect(howStarted(started)).toEqual(howStarted(await workspace.directly(below)));
});

test("first starts at the same time install once, and the package's own scripts run", async () => {
  const workspace = (await RegistryWorkspace.open()).use("npx", "-y", PACKAGE);
  const postinstall = `echo >> ${workspace.path("installs")} && npx -c "touch built"`;
  workspace.publish("1.0.0", { scripts: { postinstall } });
  workspace.setNpmrc("dangerously-allow-all-scripts=true\n");
  const folders = ["project", "project", "user"].map((name) => workspace.path(name));
  const all = await Promise.all(folders.map((cwd) => workspace.throughBelay(cwd)));
  expect(all.map((each) => each.isBuilt && hasNoLauncher(each))).toEqual([true, true, true]);
  expect([workspace.downloads, readFileSync(workspace.path("installs"), "utf8")]).toEqual([
    1,
    "\n",
  ]);
});

test("a wrapper named npx, a script shell and an unknown flag each keep the launcher", async () => {
  const workspace = await open("npx", "--foreground-scripts", "-y", PACKAGE);
  expect(hasNoLauncher(await workspace.throughBelay())).toBe(false);
  expect((await workspace.run("status")).stdout).toContain('"p" runs behind npx.');

  const wrapper = (name, program) => {
    const script = `#!/bin/sh\nexport WRAPPED=${name}\nexec ${program} "$@"\n`;
    writeFileSync(workspace.path(`user/${name}`), script, { mode: 0o755 });
    return workspace.path(`user/${name}`);
  };
  workspace.use(wrapper("npx", "npx"), "-y", PACKAGE);
  expect(hasNoLauncher(await workspace.throughBelay())).toBe(false);

  workspace.use("npx", "-y", PACKAGE);
  expect(hasNoLauncher(await workspace.throughBelay())).toBe(true);
  workspace.setNpmrc(`script-shell=${wrapper("confine", "sh")}\n`);
  expect((await workspace.throughBelay()).env.WRAPPED).toBe("confine");

  workspace.setNpmrc("");
  writeFileSync(workspace.path("npm.ini"), `script-shell=${wrapper("global", "sh")}\n`);
  workspace.env.NPM_CONFIG_GLOBALCONFIG = workspace.path("npm.ini");
  expect((await workspace.throughBelay()).env.WRAPPED).toBe("global");
});

test("what the launcher refuses stays refused, in its own words", async () => {
  const workspace = await open("npx", "-y", "@test/missing");
  expect((await workspace.run("list p")).stderr).toContain("404");
  workspace.use("npx", PACKAGE).setNpmrc("yes=false\n");
  expect((await workspace.run("list p")).stderr).toContain("npx canceled");
  expect(workspace.downloads).toBe(0);
});

test("a credential that the launcher passes on is not stored, and a damaged cache is replaced", async () => {
  const workspace = await open("npx", "-y", PACKAGE);
  workspace.setNpmrc("https-proxy=http://ann:hunter2000@127.0.0.1:1\nnoproxy=127.0.0.1\n");
  expect((await workspace.throughBelay()).env.npm_config_https_proxy).toContain("hunter2000");
  expect(cacheText(workspace)).not.toContain("hunter2000");
  workspace.env.PASS = "hunter3000";
  workspace.setNpmrc("init-author-url=https://example.com/${PASS}/\n");
  expect((await workspace.throughBelay()).env.npm_config_init_author_url).toContain("hunter3000");
  expect(cacheText(workspace)).not.toContain("hunter3000");

  workspace.setNpmrc("");
  const folder = workspace.path("home/cache/catalogs/launchers");
  for (const name of readdirSync(folder).filter((each) => each.endsWith(".json")))
    writeFileSync(`${folder}/${name}`, "{");
  const { file, ...started } = await workspace.throughBelay();
  expect([hasNoLauncher(started), existsSync(file)]).toEqual([true, true]);
  expect(cacheText(workspace)).toContain("packaged-mcp");
});
