import { inflateSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { toCapture } from "../../../../src/native/desktop/Png.ts";
import { Display } from "../../../support/Display.mjs";
import { inProject } from "../../../support/Workspace.ts";
import { chord, openPanel, text, WorkerClient } from "./support/WorkerClient.ts";

// What the contract of both backends does not ask for.

let display, worker, widgets, first, second, gtk4, qt;

const windows = async () => (await worker.ask("windows")).windows;
const tree = (window) => worker.ask("tree", { window, withBounds: false });
const find = async (window, fields) =>
  (await tree(window)).elements.find((element) =>
    Object.entries(fields).every(([key, value]) => element[key] === value),
  );
const perform = async (window, fields, technique = { _tag: "Press" }) => {
  const { handle } = await worker.element(window, fields);
  return worker.ask("perform", { window, handle, technique });
};
const titled = async (title) => {
  await expect.poll(async () => (await windows()).map((each) => each.title)).toContain(title);
  return (await windows()).find((each) => each.title === title);
};

describe.skipIf(!inject("hasDesktop"))("the X11 backend", () => {
  beforeAll(async () => {
    display = await Display.start();
    worker = new WorkerClient(display, "x11");
    [widgets, gtk4, qt] = await Promise.all([
      display.open("/usr/bin/python3", [inProject("test/fixtures/widgets.py")]),
      openPanel(display, { gtk: 4 }),
      display.open("featherpad", [], { env: { QT_SCALE_FACTOR: "2" } }),
    ]);
    const twins = async () => (await windows()).filter(({ title }) => title === "Twin");
    await vi.waitUntil(async () => (await twins()).length === 2, { timeout: 30_000 });
    [first, second] = (await twins()).toSorted((one, other) => one.id - other.id);
    gtk4.window = await worker.windowOf(gtk4);
    qt.window = await worker.windowOf(qt);
  }, 60_000);

  afterAll(() => display?.stop());

  test.each([
    [{ DISPLAY: "" }, /no X display: set DISPLAY/],
    [{ DISPLAY: "nonsense" }, /cannot be opened/],
  ])("says what is wrong with %o", async (env, reason) => {
    const lost = new WorkerClient(display, "x11", env);
    onTestFinished(() => lost.process.end());
    expect((await lost.ask("windows")).reason).toMatch(reason);
  });

  test("finds the accessibility bus through the session bus, and says if there is none", async () => {
    const [, address] = /"(.*)"/.exec(display.run("xprop", "-root", "AT_SPI_BUS"));
    display.run("xprop", "-root", "-remove", "AT_SPI_BUS");
    const nowhere = { DBUS_SESSION_BUS_ADDRESS: `unix:path=${display.folder}/none` };
    const others = [{}, nowhere].map((env) => new WorkerClient(display, "x11", env));
    onTestFinished(async () => {
      display.run("xprop", "-root", "-f", "AT_SPI_BUS", "8s", "-set", "AT_SPI_BUS", address);
      for (const other of others) await other.process.end();
    });
    const [found, lost] = await Promise.all(others.map((other) => other.ask("windows")));
    expect(found.ok).toBe(true);
    expect(lost.reason).toMatch(/no accessibility bus: install at-spi2-core/);

    // A handle means the same to another worker.
    const { handle } = await worker.element(first, { name: "Bold" });
    await others[0].ask("perform", { window: first, handle, technique: { _tag: "Press" } });
    await expect.poll(async () => (await find(first, { handle })).states).toContain("checked");
  });

  test("tells apart two windows of one process with one title and size", async () => {
    const owners = () =>
      Promise.all([first, second].map(async (each) => (await find(each, { role: "text" }))?.name));
    await expect.poll(owners).toEqual(["First", "Second"]);
    for (const { id } of [first, second]) display.run("xdotool", "windowmove", id, 40, 40);
    const places = async () =>
      new Set(
        (await windows()).filter(({ pid }) => pid === widgets.pid).map(({ bounds }) => bounds.x),
      );
    await expect.poll(places).toHaveLength(1);
    await expect.poll(owners).toEqual(["First", "Second"]);
  });

  test("reads a huge table around the part in view, and says that it is not all", async () => {
    await perform(second, { role: "table" }, { _tag: "Scroll", x: 0, y: 2000 });
    const inView = async () =>
      (await tree(second)).elements
        .filter(({ role, states }) => role === "cell" && !states.includes("offscreen"))
        .map(({ name }) => Number(name.slice("Line ".length)));
    await expect.poll(async () => (await inView())[0]).toBeGreaterThan(2000);
    expect((await inView()).length).toBeLessThan(10);
    const { elements } = await tree(second);
    const partial = elements.filter(({ states }) => states.includes("partial"));
    expect([partial, elements.length < 500]).toMatchObject([[{ role: "table" }], true]);
    expect(elements.at(-1).name).toBe("Pop");
    expect((await tree(first)).isComplete).toBe(true);
  });

  test("a click on a row or a tab selects it, and shows what was hidden", async () => {
    await perform(first, { name: "Line 2" });
    expect((await find(first, { name: "Line 2" })).states).toContain("selected");
    expect((await find(first, { name: "Behind" })).states).toEqual(["hidden"]);
    await perform(first, { name: "Back" });
    await expect
      .poll(async () => (await find(first, { name: "Behind" })).states)
      .not.toContain("hidden");
    expect((await find(first, { name: "Line 20" })).states).toEqual(["hidden"]);
  });

  test("stops reading a field once it hides its text", async () => {
    const code = { role: "textbox", name: "Code" };
    expect((await find(first, code)).value).toBe("4711");
    await perform(first, { name: "Conceal" });
    await expect.poll(async () => (await find(first, code)).states).toContain("password");
    expect(await find(first, code)).not.toHaveProperty("value");
  });

  test("refuses the handle of another application", async () => {
    const { handle } = await worker.element(gtk4.window, { name: "Nothing" });
    const result = await worker.ask("perform", {
      window: first,
      handle,
      technique: { _tag: "Press" },
    });
    expect(result.reason).toMatch(/not of this window/);
  });

  test("reads and acts through dialogs that run main loops inside one another", async () => {
    await perform(first, { name: "Nest" });
    const outer = await titled("Nested 1");
    await perform(outer, { name: "Deeper" });
    await perform(await titled("Nested 2"), { name: "Done" });
    await perform(outer, { name: "Done" });
    await expect.poll(async () => (await windows()).filter(({ ownerId }) => ownerId)).toEqual([]);
  });

  test("a context menu is part of its own window only", async () => {
    await perform(first, { name: "Pop" });
    await expect.poll(() => find(first, { name: "Popped" })).toMatchObject({ role: "menuitem" });
    expect(await find(second, { name: "Popped" })).toBeUndefined();
    display.run("xdotool", "key", "Escape");
    await expect.poll(() => find(first, { name: "Popped" })).toBeUndefined();
  });

  test("two quick presses of a GTK 4 button are two clicks", async () => {
    await perform(gtk4.window, { name: "Count" });
    await perform(gtk4.window, { name: "Count" });
    await expect.poll(() => find(gtk4.window, { name: "Count 2" })).toBeDefined();
  });

  test("types more foreign characters than there are spare keys, and leaves the keymap as it was", async () => {
    const keymap = () => display.run("xkbcomp", display.env.DISPLAY, "-").split("xkb_symbols")[1];
    const { window } = qt;
    const { handle } = await worker.element(window, { role: "textbox" });
    await worker.ask("input", { window, inputs: chord("Caps_Lock") });
    const before = keymap();
    const foreign = Array.from({ length: 45 }, (_, index) => String.fromCodePoint(0x4e00 + index));
    const words = `aB Éé 😀 ${foreign.join("")} 一`;
    const inputs = [text(words), ...chord("Caps_Lock")];
    expect(await worker.ask("input", { window, focus: handle, inputs })).toMatchObject({
      ok: true,
    });
    await expect.poll(async () => (await find(window, { handle })).value).toBe(words);
    // Keys that are left borrowed by a slow machine go back with the next input.
    await worker.ask("release");
    expect([before.length > 1000, keymap()]).toEqual([true, before]);
  });

  test("a hung application is neither empty nor pictured as what covers it", async () => {
    await display.focus(second.id);
    const other = new WorkerClient(display, "x11");
    process.kill(widgets.pid, "SIGSTOP");
    onTestFinished(() => process.kill(widgets.pid, "SIGCONT"));
    const results = await Promise.all([tree(first), other.ask("capture", { window: first })]);
    expect(results.map(({ reason }) => reason)).toEqual([
      expect.stringMatching(/does not answer/),
      expect.stringMatching(/does not redraw/),
    ]);
    expect((await tree(gtk4.window)).isComplete).toBe(true);
  });
});

test("a wide picture is made smaller by averaging", () => {
  // Columns of blue, blue and red, as X stores them.
  const data = Buffer.alloc(3072 * 3 * 4, Buffer.from([240, 0, 0, 0, 240, 0, 0, 0, 0, 0, 240, 0]));
  const { png, ...size } = toCapture({ width: 3072, height: 3, data });
  expect(size).toEqual({ width: 2048, height: 2, scale: 1.5 });
  const file = Buffer.from(png, "base64");
  const row = inflateSync(file.subarray(file.indexOf("IDAT") + 4));
  expect([...row.subarray(1, 7)]).toEqual([0, 0, 240, 160, 0, 80]);
});
