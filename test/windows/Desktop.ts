import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { library, structure } from "../../src/native/Ffi.ts";
import { inProject } from "../support/Workspace.ts";

const user32 = library("user32.dll");
const findWindow = user32("intptr_t FindWindowW(str16, str16)");
const isVisible = user32("int IsWindowVisible(intptr_t)");
const getForeground = user32("intptr_t GetForegroundWindow()");
const setForeground = user32("int SetForegroundWindow(intptr_t)");
const setPosition = user32("int SetWindowPos(intptr_t, intptr_t, int, int, int, int, uint32_t)");
const sendInput = user32("uint32_t SendInput(uint32_t, void*, int)");

export const PANEL = inProject("test/fixtures/panel-win32.cjs");

/** These tests use the real mouse and keyboard, and so run only where that is asked for. */
export const hasWindowsDesktop =
  process.platform === "win32" && Boolean(process.env.BELAY_TEST_DESKTOP);

const until = (look) => vi.waitUntil(look, { timeout: 30_000, interval: 50 });

/** What `Display` is on Linux, on the one desktop that Windows has. */
export class Desktop {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-desktop-")));
  #children = [];

  spawn(command, args, { env, ...options } = {}) {
    const child = spawn(command, args, {
      env: { ...process.env, ...env },
      stdio: "ignore",
      ...options,
    });
    const ended = once(child, "exit");
    child.end = () => (child.kill(), ended);
    this.#children.push(child);
    return child;
  }

  windowNamed = (title) =>
    until(() => isVisible(findWindow(null, title)) && findWindow(null, title));

  /** The variable that describes a panel, and its ledger. */
  describePanel(options) {
    const ledger = join(this.folder, `${randomUUID()}.jsonl`);
    return {
      env: { PANEL: JSON.stringify({ ...options, ledger }) },
      events: () =>
        existsSync(ledger)
          ? readFileSync(ledger, "utf8").split("\n").slice(0, -1).map(JSON.parse)
          : [],
    };
  }

  async openPanel(options) {
    const { env, events } = this.describePanel(options);
    const child = this.spawn(process.execPath, [PANEL], { env });
    return Object.assign(child, { events, windowId: await this.windowNamed(options.title) });
  }

  focused = () => getForeground();

  focus = (windowId) =>
    until(() => {
      setForeground(windowId);
      setPosition(windowId, 0, 0, 0, 0, 0, 0x13);
      return getForeground() === windowId;
    });

  /** Presses and releases virtual keys, as the user. */
  press(...keys) {
    const event = (flags) => (key) => structure(40, { 0: 1, 8: key, 12: flags });
    sendInput(
      2 * keys.length,
      Buffer.concat([...keys.map(event(0)), ...keys.toReversed().map(event(2))]),
      40,
    );
  }

  async stop() {
    await Promise.all(this.#children.map((child) => child.end()));
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
