import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const until = async (what, look) => {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(30)) {
    const found = look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}`);
};

const firstLine = async (stream) => (await once(createInterface({ input: stream }), "line"))[0];

/** A private X display with a window manager, a session bus and an accessibility bus. */
export class Display {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-display-")));
  /** All that a program needs to use it, and nothing of the user's own desktop. */
  env = {
    PATH: process.env.PATH,
    HOME: this.folder,
    XDG_RUNTIME_DIR: join(this.folder, "run"),
    LANG: "C.UTF-8",
    QT_LINUX_ACCESSIBILITY_ALWAYS_ON: "1",
    GSK_RENDERER: "cairo",
    GSETTINGS_BACKEND: "memory",
    GIO_USE_VFS: "local",
    GTK_USE_PORTAL: "0",
  };
  #children = new Set();

  static async start() {
    const display = new Display();
    const { env } = display;
    mkdirSync(env.XDG_RUNTIME_DIR, { mode: 0o700 });
    const printing = { stdio: ["ignore", "pipe", "ignore"] };
    const screen = [
      "-screen",
      "0",
      "1280x900x24",
      "-nolisten",
      "tcp",
      "-noreset",
      "-displayfd",
      "1",
    ];
    env.DISPLAY = `:${await firstLine(display.spawn("Xvfb", screen, printing).stdout)}`;
    const bus = [
      "--session",
      "--nofork",
      "--print-address",
      `--address=unix:dir=${env.XDG_RUNTIME_DIR}`,
    ];
    env.DBUS_SESSION_BUS_ADDRESS = await firstLine(
      display.spawn("dbus-daemon", bus, printing).stdout,
    );
    display.spawn("/usr/libexec/at-spi-bus-launcher", ["--launch-immediately"]);
    display.spawn("openbox");
    await until("the window manager and the accessibility bus", () => {
      const properties = display.run("xprop", "-root");
      return properties.includes("_NET_SUPPORTING_WM_CHECK(") && properties.includes("AT_SPI_BUS");
    });
    return display;
  }

  spawn(command, args = [], { env, ...options } = {}) {
    const child = spawn(command, args, {
      cwd: this.folder,
      env: { ...this.env, ...env },
      stdio: "ignore",
      detached: true,
      ...options,
    });
    child.ended = once(child, "exit");
    child.end = async () => {
      this.#children.delete(child);
      // The X server removes its lock and socket only if it is asked to go.
      try {
        process.kill(-child.pid, command === "Xvfb" ? "SIGTERM" : "SIGKILL");
      } catch {
        // It has gone already.
      }
      await child.ended;
    };
    this.#children.add(child);
    return child;
  }

  /** What a command prints, or nothing if it fails. */
  run(command, ...args) {
    try {
      const options = { env: this.env, encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] };
      return execFileSync(command, args.map(String), options).trim();
    } catch {
      return "";
    }
  }

  /** Starts an application, and gives its process once it has a window, with that as `windowId`. */
  async open(command, args = [], options = {}) {
    const child = this.spawn(command, args, options);
    const isOwn = (id) => this.run("xdotool", "getwindowpid", id) === String(child.pid);
    child.windowId = await until(`a window of ${command}`, () => this.windowIds().find(isOwn));
    return child;
  }

  windowIds() {
    return (
      this.run("xprop", "-root", "_NET_CLIENT_LIST")
        .match(/0x[0-9a-f]+/g)
        ?.map(Number) ?? []
    );
  }

  focused() {
    return Number(this.run("xdotool", "getactivewindow"));
  }

  /** Where a window's inside begins on the screen. */
  cornerOf(windowId) {
    const geometry = this.run("xwininfo", "-id", windowId);
    return ["X", "Y"].map((axis) =>
      Number(new RegExp(`Absolute upper-left ${axis}: +(\\d+)`).exec(geometry)[1]),
    );
  }

  async focus(windowId) {
    await until("the focus", () => {
      this.run("xdotool", "windowactivate", windowId);
      return this.focused() === windowId;
    });
  }

  async stop() {
    for (const child of [...this.#children].toReversed()) await child.end();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
