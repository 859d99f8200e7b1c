// Runs the tests with Windows Node under Wine, on a private display. Arguments go to vitest.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";

import * as fs from "node:fs";
import { join } from "node:path";
import { Display } from "../support/Display.mjs";
import { ensurePackages } from "../support/packages.mjs";
import { CACHE, ensure, folderOf, withConda } from "../support/ThirdParty.mjs";
import { root } from "../../scripts/project.mjs";

const NODE = ["nodejs=22", "--platform=win-64"];
const SOURCES = [
  "dist",
  "src",
  "test",
  "examples",
  "docs",
  "scripts",
  "README.md",
  "belay.schema.json",
  "vitest.config.ts",
];
const MANIFESTS = ["package.json", "package-lock.json"];

if (!ensurePackages(["wine", "wine64", "binutils-mingw-w64-x86-64"]))
  throw new Error("These tests need those packages.");
ensure(NODE, withConda);

const lock = [
  "belay for Windows",
  hash("sha256", fs.readFileSync(join(root, "package-lock.json"))),
];
const project = folderOf(lock);
ensure(lock, (folder) => {
  for (const name of MANIFESTS) fs.cpSync(join(root, name), join(folder, name));
  const flags = ["--os=win32", "--cpu=x64", "--ignore-scripts", "--no-audit", "--loglevel=error"];
  execFileSync("npm", ["ci", ...flags], { cwd: folder, stdio: ["ignore", "ignore", "inherit"] });
});
for (const name of SOURCES) {
  fs.rmSync(join(project, name), { recursive: true, force: true });
  fs.cpSync(join(root, name), join(project, name), { recursive: true });
}

const display = await Display.start();
const prefix = join(CACHE, "wine");
const env = {
  HOME: prefix,
  WINEPREFIX: prefix,
  WINEARCH: "win64",
  WINEDEBUG: "-all",
  WINEDLLOVERRIDES: "mscoree,mshtml,winemenubuilder.exe=",
  WINEPATH: "C:\\node",
  BELAY_TEST_DESKTOP: "1",
  NO_COLOR: "1",
};
const run = async (command, args, options) =>
  (await display.spawn(command, args, { env, ...options }).ended)[0];

// Wine gives no Unix pipe to a program as its output, so that goes through a file.
const logPath = join(display.folder, "log");
const log = fs.openSync(logPath, "w");
const reader = fs.openSync(logPath, "r");
const passOn = () => process.stdout.write(fs.readFileSync(reader));
const following = setInterval(passOn, 200);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => run("wineserver", ["-k"]));
fs.mkdirSync(prefix, { recursive: true });
try {
  if (!fs.existsSync(join(prefix, "drive_c/node"))) {
    await run("wineboot", ["-i"]);
    await run("wine", ["winecfg", "-v", "win10"]);
    // In a desktop of its own, Wine decides what is on top and has the focus, and not the window manager.
    const explorer = String.raw`HKCU\Software\Wine\Explorer`;
    await run("wine", ["reg", "add", explorer, "/v", "Desktop", "/d", "Default", "/f"]);
    await run("wine", [
      "reg",
      "add",
      `${explorer}\\Desktops`,
      "/v",
      "Default",
      "/d",
      "1280x900",
      "/f",
    ]);
    await run("wine", ["reg", "add", String.raw`HKCR\.txt`, "/ve", "/d", "txtfile", "/f"]);
    await run("wine", [
      "reg",
      "add",
      String.raw`HKCU\Control Panel\Desktop`,
      "/v",
      "LogPixels",
      "/t",
      "REG_DWORD",
      "/d",
      "144",
      "/f",
    ]);
    await run("wineserver", ["-w"]);
  }
  // Addons in Rust, as vitest's and xa11y are, want a function that Wine 8 has under its older name.
  const definition = join(display.folder, "random.def");
  fs.writeFileSync(definition, "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n");
  const library = join(prefix, "drive_c/windows/system32/bcryptprimitives.dll");
  execFileSync("x86_64-w64-mingw32-ld", ["--shared", "--entry=0", "-o", library, definition]);
  fs.rmSync(join(prefix, "drive_c/node"), { force: true });
  fs.symlinkSync(folderOf(NODE), join(prefix, "drive_c/node"));
  const args = ["node", "node_modules/vitest/vitest.mjs", "run", ...process.argv.slice(2)];
  process.exitCode = (await run("wine", args, { cwd: project, stdio: ["ignore", log, log] })) ?? 1;
} finally {
  await run("wineserver", ["-k"]);
  await run("wineserver", ["-w"]);
  clearInterval(following);
  passOn();
  await display.stop();
}
