import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inflateSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { perform } from "../services/capabilities/desktop/support/Cases.ts";
import { backendContract } from "../services/capabilities/desktop/support/Contract.ts";
import { text, WorkerClient } from "../services/capabilities/desktop/support/WorkerClient.ts";
import { click, desktopClient, shows } from "../support/Desktop.ts";
import { inProject, isWine, Workspace } from "../support/Workspace.ts";
import { Desktop, hasWindowsDesktop, PANEL } from "./Desktop.ts";

const [SHIFT, CONTROL, ALT, ESCAPE] = [0x10, 0x11, 0x12, 0x1b];
const WHOLE_SCREEN = [0, 0, 1280, 860];

let display, user, panel, worker;

describe.runIf(hasWindowsDesktop)("win32", () => {
  beforeAll(async () => {
    display = new Desktop();
    panel = await display.openPanel({ title: "Panel" });
    user = await display.openPanel({ title: "The user works here", at: WHOLE_SCREEN });
    worker = new WorkerClient(display, "win32");
  }, 90_000);
  afterAll(() => display.stop());

  const behindUser = async () => {
    const window = await worker.windowOf(panel);
    await display.focus(user.windowId);
    return { display, user, worker, window, backend: "win32", colour: "Green", app: panel };
  };

  backendContract(["win32"], behindUser, {
    // Wine draws no window for another process.
    ...(isWine && { "win32 captures a covered window": ["refused", /blank picture/] }),
  });

  const serve = async (settings, env) => {
    const workspace = new Workspace().configure({ desktop: { enabled: true, env, ...settings } });
    const belay = await desktopClient(workspace);
    onTestFinished(async () => {
      const { windows } = await worker.ask("windows");
      for (const pid of launched.splice(0))
        if (windows.some((each) => each.pid === pid)) process.kill(pid);
    });
    const launched = [];
    const launch = async (app) => {
      const answer = await belay.use("launch", { app });
      launched.push(
        ...Array.from(answer.text.matchAll(/pid (\d+), proof/g), ([, pid]) => Number(pid)),
      );
      return answer;
    };
    return { ...belay, workspace, launch };
  };

  test("what only MSAA shows is read and pressed, and its password is not", async () => {
    const it = await behindUser();
    expect(await perform(it, { name: "Drawn" }, "Press")).toMatchObject({ ok: true });
    await expect.poll(() => panel.events().at(-1)).toEqual({ type: "click", name: "Drawn" });
    expect((await worker.element(it.window, { name: "Drawn secret" })).states).toContain(
      "password",
    );
    for (const name of ["Drawn secret", "Secret"])
      expect(
        (await perform(it, { name, role: "textbox" }, "SetValue", { value: "x" })).failure,
      ).toBe("refused");
  });

  test("a window is refused under another process's name, and so is another window's element", async () => {
    const it = await behindUser();
    const users = await worker.windowOf(user);
    const { handle } = await worker.element(users, { name: "Count" });
    const answers = [
      await worker.ask("tree", { window: { ...it.window, pid: users.pid }, withBounds: false }),
      await worker.ask("perform", { window: it.window, handle, technique: { _tag: "Press" } }),
    ];
    expect([answers.map(({ failure }) => failure), user.events()]).toEqual([
      ["refused", "refused"],
      [],
    ]);
  });

  test("a window in front is captured, and an excluded one is black", async () => {
    const { window } = await behindUser();
    await display.focus(panel.windowId);
    const shades = async (args) => {
      const png = Buffer.from((await worker.ask("capture", args)).png ?? "", "base64");
      return (
        png.length && new Set(inflateSync(png.subarray(41, -16)).subarray(300_000, 900_000)).size
      );
    };
    await expect.poll(() => shades({ window })).toBeGreaterThan(2);
    expect([(await shades({})) > 2, await shades({ excludedApps: ["node"] })]).toEqual([true, 1]);
  });

  test("real input gives way to the user, and the stop keys stop it", async () => {
    const { window } = await behindUser();
    const own = new WorkerClient(display, "win32");
    const { handle } = await own.element(window, { name: "Amount", role: "textbox" });
    const before = panel.events().length;
    const typing = own.ask("input", { window, focus: handle, inputs: [text("x".repeat(2000))] });
    await expect.poll(() => panel.events().length).toBeGreaterThan(before + 3);
    display.press(SHIFT);
    expect(await typing).toMatchObject({ failure: "after-input", reason: "the user took over" });

    display.press(CONTROL, ALT, SHIFT, ESCAPE);
    await expect.poll(() => existsSync(own.stopFile)).toBe(true);
    expect((await own.ask("input", { window, inputs: [text("x")] })).failure).toBe("stopped");
    await Promise.all([own.process.end(), worker.process.end()]);
    worker = new WorkerClient(display, "win32");
  });

  // Wine lets only its own process read a menu, so this panel is a thread of the worker's.
  test("a menu item is chosen in the background, unless its menu disables it as it opens", async () => {
    const { env, events } = display.describePanel({ title: "Menus" });
    const script = `new (require("worker_threads").Worker)(${JSON.stringify(PANEL)}); import(require("url").pathToFileURL(${JSON.stringify(inProject("dist/worker.js"))}))`;
    const { use, look, act } = await serve(
      { worker: { command: process.execPath, args: ["-e", script] } },
      env,
    );
    await use("windows");
    const id = await display.windowNamed("Menus");
    await display.focus(user.windowId);
    const menu = (name) => ({ kind: "menu", path: `Tools > ${name}`, fallback: false });
    await look(id);
    expect((await act(menu("Locked"))).text).toContain("The item is disabled");
    await look(id);
    await act(menu("Count it"));
    await expect.poll(events).toEqual([{ type: "click", name: "Count it" }]);
    expect(display.focused()).toBe(user.windowId);
  });

  test("twenty actions with no effect earn no ✓, and one with an effect does", async () => {
    await behindUser();
    const fresh = await display.openPanel({ title: "Fresh" });
    onTestFinished(fresh.end);
    const { look, act } = await serve();
    await look(fresh.windowId);
    for (let count = 0; count < 20; count++) {
      const step = click(
        "Nothing",
        count % 2 ? shows("Counted") : undefined,
        count % 2 ? { timeoutMs: 100 } : {},
      );
      expect((await act(step)).text).not.toContain("✓");
      await look(fresh.windowId);
    }
    expect(fresh.events()).toHaveLength(20);
    expect((await act(click("Count", shows("Counted")))).text).toContain("✓");
  });

  describe.runIf(isWine)("Wine's Notepad", () => {
    const WORDS = "Déjà vu, señor\n漢字とかな";
    const UTF8 = "Unicode (UTF-8)";
    const field = { role: "textbox" };
    const hasValue = (selector, equals) => ({ selector, field: "value", equals });
    const written = async () => {
      await behindUser();
      const belay = await serve();
      expect((await belay.launch("notepad")).text).toMatch(/✓.*proof: process/s);
      await display.focus(user.windowId);
      await belay.look();
      const step = { kind: "typeText", focus: field, text: WORDS, fallback: false };

      expect((await belay.act({ ...step, expect: hasValue(field, WORDS) })).text).toContain("✓");
      expect(display.focused()).toBe(user.windowId);
      return belay;
    };

    test("takes text while it is covered, and saves it through its menu and dialog", async () => {
      const { act, use, workspace } = await written();
      const path = workspace.path("naïve 漢.txt");
      const [name, encoding] = [
        { ...field, name: "File name:" },
        { role: "combobox", name: "Encoding:" },
      ];
      await act({ kind: "key", key: "alt+f" });
      const { text: report } = await act(
        { kind: "key", key: "a", expect: { selector: name, exists: true }, timeoutMs: 10_000 },
        {
          kind: "setValue",
          selector: name,
          value: path,
          expect: hasValue(name, path),
          fallback: false,
        },
        {
          kind: "select",
          selector: encoding,
          option: UTF8,
          expect: hasValue(encoding, UTF8),
          fallback: false,
        },
        click("Save", shows("naïve 漢.txt - Notepad"), { fallback: false, timeoutMs: 10_000 }),
      );

      expect(report).toMatch(/✓ .*click/);
      expect(readFileSync(path, "utf8")).toBe(`\ufeff${WORDS.replace("\n", "\r\n")}`);
      expect(display.focused()).toBe(user.windowId);
      expect((await use("window", { action: "close" })).text).toContain("Closed");
    });

    test("asks before it closes unsaved", async () => {
      const { use } = await written();
      expect((await use("window", { action: "close" })).text).toContain("prompted");
    });

    test("opens a document and a folder with proof, outlives belay, and is no way to run a command", async () => {
      const { launch, client, workspace } = await serve();
      writeFileSync(join(display.folder, "a, note.txt"), "words");
      mkdirSync(join(display.folder, "things"));
      writeFileSync(workspace.path("run.cmd"), "echo ran> ran");
      expect((await launch(join(display.folder, "a, note.txt"))).text).toContain(
        "proof: application",
      );
      expect((await launch(join(display.folder, "things"))).text).toContain("proof:");
      for (const app of ["cmd", workspace.path("run.cmd")])
        expect((await launch(app)).text).toContain("refused");
      client.child.kill();
      await client.child.ended;
      await sleep(1000);
      await display.windowNamed("a, note.txt - Notepad");
    });
  });
});
