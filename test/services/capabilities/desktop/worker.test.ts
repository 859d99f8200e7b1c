import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname } from "node:path";
import {
  afterAll,
  afterEach,
  beforeAll,
  describe,
  expect,
  inject,
  onTestFinished,
  test,
} from "vitest";
import { MAX_REQUEST_BYTES } from "../../../../src/protocol/Worker.ts";
import { Display } from "../../../support/Display.mjs";
import {
  click,
  heldOn,
  keyDown,
  middleOf,
  openPanel,
  text,
  wait,
  WorkerClient,
} from "./support/WorkerClient.ts";

let display, panel, user, worker, window, canvas;
const others = [];

const another = (backend, env) => {
  others.push(new WorkerClient(display, backend, env));
  return others.at(-1);
};

/** Types on the canvas, and gives the keys that it has got since. */
const typing = (client, inputs) => {
  const before = panel.typed().length;
  const result = client.ask("input", { window, focus: canvas.handle, inputs });
  return { result, typed: () => panel.typed().slice(before) };
};

const pullStop = ({ stopFile }) => {
  mkdirSync(dirname(stopFile), { recursive: true });
  writeFileSync(stopFile, "");
};

const holding = async (client, inputs = [keyDown("Shift_L")]) => {
  const result = client.ask("input", { inputs: [...inputs, wait(60_000)] });
  await expect.poll(() => heldOn(display)).toHaveLength(inputs.length);
  return { result };
};

describe.skipIf(!inject("hasDesktop"))("the worker", () => {
  beforeAll(async () => {
    display = await Display.start();
    worker = new WorkerClient(display, "x11");
    [panel, user] = await Promise.all([
      openPanel(display, { gtk: 3, app: "vault" }),
      openPanel(display, { gtk: 3, app: "users-own" }),
    ]);
    window = await worker.windowOf(panel);
    canvas = await worker.element(window, { name: "Canvas" });
  }, 90_000);
  afterEach(async () => {
    await Promise.all(others.splice(0).map((each) => each.process.end()));
    worker.stopFile += "-next";
  });
  afterAll(() => display?.stop());

  test("answers each malformed request, and goes on", async () => {
    const refusal = (reason) => ({ failure: "refused", reason: expect.stringMatching(reason) });
    for (const [line, requestId, reason] of [
      ["{", null, /not JSON/],
      ["null", null, /malformed/],
      ['{"requestId":7}', 7, /malformed.*operation/],
      [`"${"x".repeat(MAX_REQUEST_BYTES)}"`, null, /larger than/],
    ]) {
      expect(await worker.write(line)).toMatchObject({ requestId, result: refusal(reason) });
    }
    expect(await worker.ask("toString")).toMatchObject(refusal(/no operation/));
    expect(await worker.ask("tree", { window })).toMatchObject(refusal(/withBounds/));
    expect(await worker.ask("windows")).toMatchObject({ ok: true });
  });

  test("refuses each request with the cause when its backend cannot start", async () => {
    const blind = another("x11", { DISPLAY: "" });
    const refusal = { failure: "refused", reason: expect.stringMatching(/display/i) };
    expect([await blind.ask("windows"), await blind.ask("pointer")]).toMatchObject([
      refusal,
      refusal,
    ]);
  });

  test("refuses a window whose identity has changed", async () => {
    for (const change of [{ pid: user.pid }, { app: "other" }, { id: 1 }]) {
      expect(await worker.ask("close", { window: { ...window, ...change } })).toMatchObject({
        failure: "refused",
      });
    }
    expect(display.windowIds()).toContain(panel.windowId);
  });

  test("hides an excluded application, by its name or its program's, and sends it nothing", async () => {
    const listed = async (...excludedApps) =>
      (await worker.ask("windows", { excludedApps })).windows.map(({ pid }) => pid);
    expect(await listed("VAUL")).toEqual([user.pid]);
    expect(await listed("panel.py")).toEqual([]);

    await display.focus(panel.windowId);
    const before = panel.events();
    for (const [operation, args] of [
      ["tree", { window, withBounds: false }],
      ["capture", { window }],
      ["revision", { window }],
      ["close", { window }],
      ["perform", { window, handle: canvas.handle, technique: { _tag: "Press" } }],
      ["input", { window, inputs: [text("a")] }],
      ["input", { inputs: [text("a")] }],
      ["input", { inputs: click(middleOf(window.bounds)) }],
    ]) {
      expect(await worker.ask(operation, { ...args, excludedApps: ["vault"] })).toMatchObject({
        failure: "refused",
        reason: expect.stringContaining("excluded"),
      });
    }
    expect(panel.events()).toEqual(before);
  });

  test("the stop halts typing midway, and then only reading works", async () => {
    await display.focus(user.windowId);
    const { result, typed } = typing(worker, [text("a".repeat(5000))]);
    await expect.poll(typed).toMatch(/^aaa/);
    pullStop(worker);
    const { charactersSent, ...rest } = await result;
    expect(rest).toMatchObject({ failure: "after-input", foreground: "restored" });
    expect(charactersSent).toBeLessThan(5000);
    await expect.poll(typed).toHaveLength(charactersSent);

    for (const [operation, args] of [
      ["perform", { handle: canvas.handle, technique: { _tag: "Press" } }],
      ["input", { inputs: [text("a")] }],
      ["close", {}],
      ["launch", { app: "galculator", cwd: display.folder, env: display.env }],
    ]) {
      expect(await worker.ask(operation, { window, ...args })).toMatchObject({
        failure: "stopped",
      });
    }
    expect(await worker.ask("tree", { window, withBounds: false })).toMatchObject({ ok: true });
  });

  test("takes a stop file that cannot be looked at for a stop, as belay does", async () => {
    const loop = `${dirname(worker.stopFile)}-loop`;
    symlinkSync(loop, loop);
    const result = await worker.ask("input", { inputs: [wait(1)], stopFile: `${loop}/stop` });
    expect(result).toMatchObject({ failure: "stopped" });
  });

  test("stops typing when another window takes the focus", async () => {
    await display.focus(panel.windowId);
    const { result, typed } = typing(worker, [text("a".repeat(5000))]);
    await expect.poll(typed).toMatch(/^aaa/);
    await display.focus(user.windowId);
    expect(await result).toMatchObject({
      failure: "after-input",
      reason: expect.stringContaining("lost the focus"),
    });
  });

  test("a point from a capture of an application scaled by 2 hits its element", async () => {
    const scaled = await openPanel(display, { gtk: 3, rows: 1 }, { GDK_SCALE: "2" });
    const large = await worker.windowOf(scaled);
    const { bounds } = await worker.element(large, { name: "Nothing" });
    const { width, scale } = await worker.ask("capture", { window: large });
    expect(width * scale).toBeCloseTo(large.bounds.width);
    const unscaled = await worker.element(window, { name: "Nothing" });
    expect(bounds.width / unscaled.bounds.width).toBeCloseTo(2, 1);
    await worker.ask("input", { window: large, inputs: click(middleOf(bounds)) });
    await expect.poll(scaled.events).toEqual([{ type: "click", name: "Nothing" }]);

    // xa11y has its places at half their size, and no place is better than a wrong one.
    const portable = another("portable");
    const unplaced = await portable.element(await portable.windowOf(scaled), { name: "Nothing" });
    expect(unplaced).not.toHaveProperty("bounds");
    await scaled.end();
  });

  test("a double click is one on a display that is slow to answer", async () => {
    let delayMs = 0;
    const relay = createServer((near) => {
      const far = connect(`/tmp/.X11-unix/X${display.env.DISPLAY.slice(1)}`);
      near.on("error", () => {}).pipe(far);
      far.on("error", () => {}).on("data", (data) => setTimeout(() => near.write(data), delayMs));
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void relay.close());
    await once(relay, "listening");
    const remote = another("x11", { DISPLAY: `127.0.0.1:${relay.address().port - 6000}` });
    await display.focus(panel.windowId);
    const { x, y } = middleOf(canvas.bounds);
    const to = { x: window.bounds.x + x, y: window.bounds.y + y };
    await remote.ask("input", { inputs: [{ _tag: "Move", to }] });

    // A few such round trips outlast the 400 ms in which GTK wants the second press.
    delayMs = 130;
    expect(await remote.ask("input", { inputs: click(to, "left", 2) })).toMatchObject({ ok: true });
    await expect
      .poll(() => panel.events().at(-1))
      .toMatchObject({ type: "button-release", clicks: 2 });
  });

  test("one process holds the token, until it is killed", async () => {
    await display.focus(panel.windowId);
    await typing(worker, []).result;
    // This backend cannot see the user, so only the token can hold it back.
    const [holder, rival] = [another("portable"), another("portable", { BELAY_HOME: "/other" })];
    await holding(holder);
    const { result, typed } = typing(worker, [text("a")]);
    expect(await rival.ask("release")).toEqual({ ok: true });
    expect(heldOn(display)).toHaveLength(1);
    expect(await result).toMatchObject({ failure: "deferred" });

    const queued = rival.ask("input", { inputs: [text("b")] });
    await holder.process.end();
    expect(await queued).toMatchObject({ ok: true });
    // In lower case: the dead holder's Shift has been released.
    await expect.poll(typed).toBe("b");
  });

  test("gives way to a user who takes over, and does not start while they are busy", async () => {
    await display.focus(user.windowId);
    const { result, typed } = typing(worker, [text("a"), wait(60_000), text("b")]);
    await expect.poll(typed).toBe("a");
    const fidget = "mousemove 5 5 sleep 0.05 mousemove 9 9 sleep 0.05 ".repeat(300);
    const hand = display.spawn("xdotool", fidget.trim().split(" "));
    try {
      expect(await result).toMatchObject({
        failure: "after-input",
        charactersSent: 1,
        foreground: "kept-by-user",
      });
      expect(await typing(worker, [text("c")]).result).toMatchObject({ failure: "user-active" });
    } finally {
      await hand.end();
    }
    expect(typed()).toBe("a");
  });

  test.each(["x11", "portable"])("%s releases what a killed worker left down", async (backend) => {
    const [killed, next] = [another(backend), another(backend)];
    await holding(killed, [keyDown("Shift_L"), keyDown("Control_L")]);
    await killed.process.end();
    expect(heldOn(display)).toHaveLength(2);
    expect(await next.ask("release")).toEqual({ ok: true });
    await expect.poll(() => heldOn(display)).toEqual([]);
  });

  test.each([
    ["the end of its input", "portable", (child) => child.stdin.end()],
    ["SIGINT", "portable", (child) => child.kill("SIGINT")],
    ["SIGTERM", "x11", (child) => child.kill("SIGTERM")],
  ])("on %s it releases what is down, and exits", async (_, backend, end) => {
    const client = another(backend);
    await holding(client);
    end(client.process);
    expect(await client.process.ended).toEqual([0, null]);
    await expect.poll(() => heldOn(display)).toEqual([]);
  });

  test("the hotkey makes the stop file", async () => {
    await worker.ask("windows");
    expect(existsSync(worker.stopFile)).toBe(false);
    display.run("xdotool", "key", "ctrl+alt+shift+Escape");
    await expect.poll(() => existsSync(worker.stopFile)).toBe(true);
  });
});
