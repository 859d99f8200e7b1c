import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { click, WorkerClient } from "../services/capabilities/desktop/support/WorkerClient.ts";
import { Display } from "../support/Display.mjs";

// Chromium, and so every Electron application, counts clicks by their times, and in its own way.

const PAGE = `<!doctype html><title>ready</title>
<body style="height: 100vh" onclick="document.title = event.screenX + ' ' + event.detail">`;

let display, chromium;
const title = () => display.run("xdotool", "getwindowname", chromium.windowId);

beforeAll(async () => {
  display = await Display.start();
  const page = join(display.folder, "page.html");
  writeFileSync(page, PAGE);
  chromium = await display.open("chromium", [
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
    "--password-store=basic",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--window-position=0,0",
    "--window-size=1200,800",
    `--app=${pathToFileURL(page)}`,
  ]);
  await vi.waitUntil(() => title() === "ready", { timeout: 30_000 });
});
afterAll(() => display?.stop());

test.each(["x11", "portable"])("Chromium counts the clicks of the %s backend", async (backend) => {
  const worker = new WorkerClient(display, backend);
  for (let round = 0; round < 18; round++) {
    const [x, count] = [200 + 20 * round, 1 + (round % 3)];
    await worker.ask("input", { inputs: click({ x, y: 400 }, "left", count) });
    await expect.poll(title).toBe(`${x} ${count}`);
  }
  await worker.process.end();
});
