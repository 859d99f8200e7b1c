import { chord, click, middleOf, text } from "./WorkerClient.ts";

export const PANELS = ["gtk3", "gtk4", "win32"];
export const ALL = ["gtk3", "gtk4", "qt"];

export const perform = async ({ worker, window }, fields, _tag, rest) => {
  const { handle } = await worker.element(window, fields);
  return worker.ask("perform", { window, handle, technique: { _tag, ...rest } });
};
export const typeInto = async ({ worker, window }, fields, inputs) => {
  const { handle } = await worker.element(window, fields);
  return worker.ask("input", { window, focus: handle, inputs });
};
export const clickOn = async ({ worker, window }, fields, button, count) => {
  const { bounds } = await worker.element(window, fields);
  return worker.ask("input", { window, inputs: click(middleOf(bounds), button, count) });
};

// Each sends one request, and names the last entry that the application's ledger then gains.
export const CASES = [
  {
    name: "presses a button",
    on: PANELS,
    send: (it) => perform(it, { name: "Count" }, "Press"),
    entry: () => ({ type: "click", name: "Count" }),
  },
  {
    name: "ticks a check box",
    on: PANELS,
    send: (it) => perform(it, { role: "checkbox" }, "Press"),
    entry: () => ({ type: "click", name: "Agree" }),
  },
  {
    name: "sets text",
    on: PANELS,
    send: (it) => perform(it, { name: "Amount" }, "SetValue", { value: `é漢 ${it.backend}` }),
    entry: ({ backend }) => ({ name: "Amount", text: `é漢 ${backend}` }),
  },
  {
    name: "inserts into text",
    on: PANELS,
    prepare: (it) => perform(it, { name: "Amount" }, "SetValue", { value: "a" }),
    send: (it) => perform(it, { name: "Amount" }, "InsertText", { text: "ü" }),
    entry: () => ({ name: "Amount", text: "aü" }),
  },
  {
    name: "selects an option",
    on: ["gtk3", "win32"],
    send: async (it) => {
      const { handle } = await it.worker.element(it.window, { name: it.colour });
      return perform(it, { role: "combobox" }, "Select", { option: handle });
    },
    entry: ({ colour }) => ({ type: "select", text: colour }),
  },
  {
    name: "scrolls",
    on: PANELS,
    send: (it) => perform(it, { name: "Rows" }, "Scroll", { x: 0, y: 1 }),
    entry: () => ({ type: "scroll" }),
  },
  {
    name: "clicks with the real mouse",
    on: ["gtk3", "win32"],
    send: (it) => clickOn(it, { name: "Nothing" }),
    entry: () => ({ type: "click", name: "Nothing" }),
  },
  {
    name: "double-clicks",
    on: ["gtk3", "win32"],
    send: (it) => clickOn(it, { name: "Canvas" }, "left", 2),
    entry: () => ({ type: "button-release", button: 1, clicks: 2 }),
  },
  {
    name: "drags",
    on: ["gtk3", "win32"],
    send: async ({ worker, window }) => {
      const { x, y } = (await worker.element(window, { name: "Canvas" })).bounds;
      const [move, press, release] = click({ x: x + 10, y: y + 10 });
      const inputs = [move, press, { _tag: "Move", to: { x: x + 90, y: y + 30 } }, release];
      return worker.ask("input", { window, inputs });
    },
    entry: () => ({ type: "button-release", x: 90, y: 30 }),
  },
  {
    name: "turns the wheel",
    on: ["gtk3", "win32"],
    send: async ({ worker, window }) => {
      const [move] = click(middleOf((await worker.element(window, { name: "Rows" })).bounds));
      return worker.ask("input", { window, inputs: [move, { _tag: "Wheel", x: 0, y: 1 }] });
    },
    entry: () => ({ type: "scroll" }),
  },
  {
    name: "presses the back button",
    on: ["gtk3", "win32"],
    send: (it) => clickOn(it, { name: "Canvas" }, "back"),
    entry: () => ({ type: "button-release", button: 8 }),
  },
  {
    name: "types over a selection",
    on: ["gtk3", "win32"],
    send: (it) => typeInto(it, { name: "Amount" }, [...chord("Control_L", "a"), text("Aa 1!")]),
    entry: () => ({ name: "Amount", text: "Aa 1!" }),
  },
  {
    name: "types what is not on the keyboard",
    on: ["gtk3", "win32"],
    send: (it) => typeInto(it, { name: "Amount" }, [...chord("Control_L", "a"), text("aé漢")]),
    entry: () => ({ name: "Amount", text: "aé漢" }),
  },
  {
    name: "captures the screen",
    on: ["gtk3", "win32"],
    send: ({ worker }) => worker.ask("capture"),
    result: () => ({ width: 1280, height: 900, scale: 1 }),
  },
  {
    name: "captures the screen while it is excluded",
    on: ["gtk3", "win32"],
    send: ({ worker }) => worker.ask("capture", { excludedApps: ["panel"] }),
  },
  {
    name: "captures a covered window",
    on: [...ALL, "win32"],
    send: ({ worker, window }) => worker.ask("capture", { window }),
    result: ({ window: { bounds } }) => ({ width: bounds.width, height: bounds.height, scale: 1 }),
  },
];
