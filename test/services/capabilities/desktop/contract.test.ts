import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { Display } from "../../../support/Display.mjs";
import { ALL, clickOn, perform, typeInto } from "./support/Cases.ts";
import { backendContract } from "./support/Contract.ts";
import { chord, openPanel, text, WorkerClient } from "./support/WorkerClient.ts";

/** What a backend turns down, with nothing sent. Every other case has to work. */
const REFUSALS = {
  x11: {
    "gtk4 ticks a check box": ["not-applicable", /click/],
  },
  portable: {
    "gtk4 ticks a check box": ["not-applicable", /cannot press/],
    "gtk3 inserts into text": ["not-applicable", /cannot insert/],
    "gtk4 inserts into text": ["not-applicable", /cannot insert/],
    "gtk3 scrolls": ["not-applicable", /cannot scroll/],
    "gtk4 scrolls": ["not-applicable", /cannot scroll/],
    "gtk3 captures a covered window": ["refused", /cannot capture a window/],
    "gtk4 captures a covered window": ["refused", /cannot capture a window/],
    "qt captures a covered window": ["refused", /cannot capture a window/],
    "gtk3 captures the screen while it is excluded": ["refused", /an excluded application/],
    "gtk3 types what is not on the keyboard": ["refused", /cannot type "é"/],
    "gtk3 presses the back button": ["refused", /cannot press the back button/],
  },
};

let display, user, document;
const apps = {};

describe.skipIf(!inject("hasDesktop"))("the backends", () => {
  beforeAll(async () => {
    display = await Display.start();
    document = join(display.folder, "note.txt");
    writeFileSync(document, "old\n");
    // An animated scroll would run on into the next case's part of the ledger.
    for (const version of [3, 4]) {
      const folder = join(display.folder, `.config/gtk-${version}.0`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, "settings.ini"), "[Settings]\ngtk-enable-animations=false\n");
    }
    [apps.gtk3, apps.gtk4, apps.qt] = await Promise.all([
      openPanel(display, { gtk: 3, title: "Three" }),
      openPanel(display, { gtk: 4, title: "Four" }),
      display.open("featherpad", [document]),
    ]);
    apps.qt.events = () => [readFileSync(document, "utf8")];
    user = await openPanel(display, { gtk: 3, app: "users-own" });
    display.run(
      "xdotool",
      "windowmove",
      user.windowId,
      0,
      0,
      "windowsize",
      user.windowId,
      1280,
      880,
    );
  }, 90_000);
  afterAll(() => display?.stop());

  describe.each([
    ["x11", "Green"],
    ["portable", "Blue"],
  ])("%s", (backend, colour) => {
    let worker;
    const windows = {};
    beforeAll(() => void (worker = new WorkerClient(display, backend)));

    const behindUser = async (toolkit) => {
      const window = (windows[toolkit] ??= await worker.windowOf(apps[toolkit]));
      if (display.focused() !== user.windowId) {
        await display.focus(user.windowId);
        await expect.poll(() => worker.windowOf(user)).toMatchObject({ isFocused: true });
      }
      return { display, user, worker, window, backend, colour, app: apps[toolkit] };
    };

    backendContract(ALL, behindUser, REFUSALS[backend]);

    test("qt takes text and saves it, and the user has the focus back", async () => {
      const it = await behindUser("qt");
      const { userWindowId } = await perform(it, { role: "textbox" }, "SetValue", {
        value: `é漢 ${backend}`,
      });
      await worker.ask("restore", { pid: it.window.pid, userWindowId });
      const inputs = [...chord("Control_L", "End"), text(" typed"), ...chord("Control_L", "s")];
      expect(await typeInto(it, { role: "textbox" }, inputs)).toEqual({
        ok: true,
        foreground: "restored",
        userWindowId,
      });
      await expect.poll(() => it.app.events()[0].trim()).toBe(`é漢 ${backend} typed`);
      expect(display.focused()).toBe(user.windowId);
    });

    test("a menu that input opens stays open, and the focus goes back after it", async () => {
      const it = await behindUser("gtk3");
      const { window } = it;
      const opened = await clickOn(it, { name: "Amount" }, "right");
      expect(opened).toMatchObject({ ok: true, foreground: "refused" });
      expect((await worker.element(window, { name: "Select All" })).states).not.toContain("hidden");
      expect(await worker.ask("input", { window, inputs: chord("Escape") })).toMatchObject({
        foreground: "restored",
      });
      expect(display.focused()).toBe(user.windowId);
    });

    test("a revision tells programs apart", async () => {
      const [three, four, qt] = await Promise.all(
        ALL.map(async (each) =>
          worker.ask("revision", { window: await worker.windowOf(apps[each]) }),
        ),
      );
      expect(three.revision).toMatch(/^[0-9a-f]{64}$/);
      expect(four).toEqual(three);
      expect(qt.revision).not.toBe(three.revision);
    });
  });
});
