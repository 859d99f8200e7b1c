import { expect, test } from "vitest";
import { CASES, PANELS, perform } from "./Cases.ts";
import { chord, click, labelsLast, text } from "./WorkerClient.ts";

/**
 * What every backend has to do. `behindUser` gives a toolkit's application, covered by the user's window.
 * `refusals` names the cases that this backend turns down, with nothing sent.
 */
export const backendContract = (toolkits, behindUser, refusals) => {
  const panels = toolkits.filter((toolkit) => PANELS.includes(toolkit));
  const cases = CASES.flatMap((each) =>
    each.on
      .filter((toolkit) => toolkits.includes(toolkit))
      .map((toolkit) => ({ ...each, toolkit, title: `${toolkit} ${each.name}` })),
  );
  const isRefused = ({ title }) => title in refusals;

  test.each(cases.filter((each) => !isRefused(each)))("$title", async (each) => {
    const it = await behindUser(each.toolkit);
    await each.prepare?.(it);
    const before = it.app.events().length;
    const answer = await each.send(it);
    expect(answer, answer.reason).toMatchObject({ ok: true, ...each.result?.(it) });
    const gained = () => it.app.events().slice(before).slice(-1);
    await expect.poll(gained).toMatchObject(each.entry ? [each.entry(it)] : []);
    expect(it.display.focused()).toBe(it.user.windowId);
    expect(it.user.events()).toEqual([]);
  });

  test.each(cases.filter(isRefused))("refuses: $title", async (each) => {
    const it = await behindUser(each.toolkit);
    const [failure, reason] = refusals[each.title];
    await each.prepare?.(it);
    const before = it.app.events();
    expect(await each.send(it)).toMatchObject({ failure, reason: expect.stringMatching(reason) });
    // The application answers this after whatever it was sent.
    await it.worker.ask("tree", { window: it.window, withBounds: false });
    expect(it.app.events()).toEqual(before);
    expect(it.display.focused()).toBe(it.user.windowId);
  });

  test.each(panels)("%s has a tree with states, and no password", async (toolkit) => {
    const it = await behindUser(toolkit);
    const { window } = it;
    const tree = await it.worker.ask("tree", { window, withBounds: false });
    const named = (name) =>
      tree.elements.toSorted(labelsLast).find((element) => element.name === name);
    expect(tree.isComplete).toBe(true);
    expect(tree.elements[0]).toMatchObject({ depth: 0, role: "window", name: window.title });
    expect(named("Saved").role).toBe("text");
    expect(named("Off")).toMatchObject({ role: "button", states: ["disabled"] });
    expect(named("Amount").states).toContain("editable");
    expect(named("Secret")).not.toHaveProperty("value");
    expect(JSON.stringify(tree)).not.toContain("hunter2");
  });

  test.each(panels)("%s is sent nothing that would do harm or nothing", async (toolkit) => {
    const it = await behindUser(toolkit);
    const before = it.app.events().length;
    const gone = { window: it.window, handle: "gone", technique: { _tag: "Press" } };
    const results = [
      await perform(it, { name: "Off" }, "Press"),
      await perform(it, { name: "Fixed" }, "SetValue", { value: "x" }),
      await perform(it, { name: "Count" }, "Action", { action: "fly" }),
      await it.worker.ask("perform", gone),
      await it.worker.ask("input", {
        window: it.window,
        inputs: [text("a"), ...chord("NoSuchKey")],
      }),
      await it.worker.ask("input", { window: it.window, inputs: click({ x: -5, y: 5 }) }),
    ];
    expect(results.map(({ failure }) => failure)).toEqual(results.map(() => "refused"));
    // Its own action is Enter, which would press "Pay now".
    expect(await perform(it, { name: "Amount" }, "Press")).toMatchObject({
      failure: "not-applicable",
    });
    await perform(it, { name: "Nothing" }, "Press");
    const gained = () => it.app.events().slice(before);
    await expect.poll(gained).toEqual([{ type: "click", name: "Nothing" }]);
  });

  test("a dialog is listed with its owner, and is closed", async () => {
    const it = await behindUser(panels[0]);
    await perform(it, { name: "Ask" }, "Press");
    const find = async () =>
      (await it.worker.ask("windows")).windows.find(({ title }) => title === "Question");
    await expect.poll(find).toMatchObject({ ownerId: it.window.id, isModal: true });
    expect(await it.worker.ask("close", { window: await find() })).toMatchObject({ ok: true });
    await expect.poll(find).toBeUndefined();
    await expect.poll(() => it.app.events().at(-1)).toEqual({ type: "click", name: "Fine" });
  });
};
