// Takes the README's pictures of the dashboard, from a real daemon with real servers at work.
// Usage: node scripts/screenshot.mjs [CHROMIUM]
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { root } from "./project.mjs";

const cwd = join(tmpdir(), "shop");
// It fails if the folder is there, which is then not this script's to remove.
mkdirSync(cwd);
const env = { ...process.env, BELAY_HOME: join(cwd, ".belay"), BELAY_CONFIG: "config.json" };
const cli = join(root, "dist/cli.cjs");
const belay = (...args) =>
  new Promise((resolve) =>
    execFile(process.execPath, [cli, ...args], { cwd, env }, (_error, stdout) => resolve(stdout)),
  );
const call = (session, ...args) => belay("call", ...args, "--session", session);
const official = (name, ...args) => ({
  command: process.execPath,
  args: [join(root, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

writeFileSync(join(cwd, "prices.csv"), "rope,89\nhelmet,64\n");
writeFileSync(
  join(cwd, "config.json"),
  JSON.stringify({
    mcpServers: {
      files: official("filesystem", cwd),
      memory: { ...official("memory"), env: { MEMORY_FILE_PATH: join(cwd, "memory.json") } },
      demo: official("everything"),
    },
    browser: { enabled: true },
    policy: [
      { tools: "files.write_*", action: "ask" },
      { tools: "files.move_*", action: "deny" },
    ],
  }),
);

const shop = createServer((_request, response) => response.end("Ropes and helmets"));
await once(shop.listen(0, "127.0.0.1"), "listening");
const ui = spawn(process.execPath, [cli, "ui", "--no-open", "--json"], { cwd, env });
const browser = await chromium.launch({ executablePath: process.argv[2] ?? "/usr/bin/chromium" });
try {
  const { url } = JSON.parse(await once(ui.stdout, "data"));
  const token = (await belay("token", "create", "me", "--role", "admin")).trim();
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(`${url}#token=${token}`);

  await call("tester", "browser.open", `url=http://127.0.0.1:${shop.address().port}/`);
  await belay("restart", "demo");
  for (let round = 0; round < 3; round++) {
    await call("editor", "files.read_text_file", "path=prices.csv");
    await call("reviewer", "memory.search_nodes", "query=prices");
    await call("tester", "browser.look");
    await call("editor", "files.list_directory", "path=.");
  }
  await call("reviewer", "demo.trigger-long-running-operation", "duration=1.5", "steps=1");
  await call("editor", "files.move_file", "source=prices.csv", "destination=old.csv");
  await call("reviewer", "files.read_text_file", "path=stock.csv");
  await call("editor", "files.read_text_file", "path=prices.csv");
  void call("tester", "demo.trigger-long-running-operation", "duration=60", "steps=1");
  void call("editor", "files.write_file", "path=prices.csv", "content=rope,79\nhelmet,64\n");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await sleep(2500);

  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({
      path: join(root, `docs/dashboard-${colorScheme}.png`),
      fullPage: true,
    });
  }
} finally {
  await browser.close();
  ui.kill();
  shop.close();
  await belay("daemon", "stop");
  rmSync(cwd, { recursive: true, force: true, maxRetries: 5 });
}
