import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, beforeEach, inject, onTestFinished } from "vitest";
import { Display } from "./Display.mjs";
import { toolsOf } from "./Tools.ts";
import { descendantsOf, inProject, processTable, Workspace } from "./Workspace.ts";

export const button = (name) => ({ role: "button", name });
export const shows = (name) => ({ selector: { name }, exists: true });
export const valueOf = (name, equals) => ({ selector: { name }, field: "value", equals });
export const click = (name, expect, more) => ({
  kind: "click",
  selector: button(name),
  expect,
  ...more,
});

/** The pixels of a picture, as ffmpeg reads it: red, green and blue for each. */
export const pixelsOf = (base64) =>
  execFileSync("ffmpeg", ["-v", "error", "-i", "-", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"], {
    input: Buffer.from(base64, "base64"),
    maxBuffer: 2 ** 28,
  });

/** A client of `belay serve`, with the desktop's tools as functions. */
export const desktopClient = async (workspace, options) => {
  const client = await workspace.serve(options);
  const use = toolsOf(client, "desktop");
  return {
    client,
    use,
    look: (window, more) => use("look", { window, ...more }),
    act: (...steps) => use("act", { steps }),
    workerPid: () =>
      processTable().find(
        ({ pid, args }) => /worker\.js/.test(args) && descendantsOf(client.child.pid).includes(pid),
      )?.pid,
  };
};

/** One display for the tests of a file. Each test gets its own workspace and applications. */
export const useDesktop = () => {
  let display;
  beforeAll(async () => {
    if (inject("hasDesktop")) display = await Display.start();
  }, 60_000);
  beforeEach(({ skip }) => skip(!inject("hasDesktop")));
  afterAll(() => display?.stop());

  return async (settings = {}, options = {}) => {
    const workspace = new Workspace().configure({ desktop: { enabled: true, ...settings } });
    workspace.env = {
      ...display.env,
      BELAY_HOME: workspace.env.BELAY_HOME,
      BELAY_CONFIG: workspace.configPath,
    };
    const open = async (...command) => {
      const child = await display.open(...command);
      onTestFinished(child.end);
      return child;
    };
    const panel = (more = {}, spawning = {}) =>
      open(
        "/usr/bin/python3",
        [
          inProject("test/fixtures/panel.py"),
          JSON.stringify({ ledger: workspace.path("ledger"), ...more }),
        ],
        spawning,
      );
    /** Puts a focused window over another, and gives its id. */
    const cover = async (windowId) => {
      const { windowId: above } = await open("zenity", [
        "--info",
        "--title=Cover",
        "--text=The user works here",
        "--width=1200",
        "--height=800",
      ]);
      display.run("xdotool", "windowmove", "--sync", windowId, 200, 200);
      await display.focus(above);
      return above;
    };
    const clicks = () => workspace.ledger("click").map(({ name }) => name);
    return {
      display,
      workspace,
      open,
      panel,
      cover,
      clicks,
      ...(await desktopClient(workspace, options)),
    };
  };
};
