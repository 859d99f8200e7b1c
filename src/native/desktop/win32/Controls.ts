import { sha256 } from "../../../internal/Digest.ts";
import { afterInput, refused } from "../../../protocol/Worker.ts";
import { filledText, library, wide } from "../../Ffi.ts";
import { MAX_TEXT, type Part } from "./Part.ts";
import {
  ask,
  asLabel,
  classOf,
  controlIdOf,
  inputStateOf,
  isEnabled,
  isVisible,
  parentOf,
  post,
  rectangleOf,
  styleOf,
  threadOf,
  trySend,
  user32,
  WM,
} from "./User32.ts";

// The standard controls, which answer messages from any process.

const getBaseClass = user32("int RealGetWindowClassW(intptr_t, void*, int)");
const attachInput = user32("int AttachThreadInput(uint32_t, uint32_t, int)");
const setFocus = user32("intptr_t SetFocus(intptr_t)");
const getOwnThread = library("kernel32.dll")("uint32_t GetCurrentThreadId()");

const EDIT = {
  multiline: 4,
  password: 0x20,
  readOnly: 0x800,
  getMask: 0xd2,
  setSelection: 0xb1,
  replace: 0xc2,
};
const BUTTON = { getCheck: 0xf0, click: 0xf5, kinds: 0xf, isDefault: [1, 13, 15] };
const BUTTON_ROLES: Readonly<Record<number, string>> = {
  2: "checkbox",
  3: "checkbox",
  4: "radio",
  5: "checkbox",
  6: "checkbox",
  7: "group",
  9: "radio",
};
const STATIC = { kinds: 0x1f, ofText: [0, 1, 2, 11, 12, 13], noPrefix: 0x80 };
const LISTS = {
  combobox: {
    count: 0x146,
    chosen: 0x147,
    text: 0x148,
    length: 0x149,
    choose: 0x14e,
    notices: [9, 1],
    drawn: 0x30,
    hasStrings: 0x200,
  },
  listbox: {
    count: 0x18b,
    chosen: 0x188,
    text: 0x189,
    length: 0x18a,
    choose: 0x186,
    notices: [1],
    drawn: 0x30,
    hasStrings: 0x40,
  },
};
const MULTIPLE = { styles: 0x808, isSelected: 0x187, select: 0x185 };
const SCROLL = {
  vertical: 0x200000,
  horizontal: 0x100000,
  end: 8,
  linesInClick: 3,
  mostClicks: 100,
};
const MOST_OPTIONS = 500;
/** An application that has not answered by then is busy with the action, or showing its dialog. */
const ACTION_MS = 300;

type Details = Pick<Part, "role" | "name"> & Partial<Part>;

const kindOf = (control: number): string | undefined => {
  const base = filledText(256, (text, length) => getBaseClass(control, text, length));
  const known =
    /^(?:WindowsForms\d+\.)?(button|static|combobox|listbox|edit|richedit)(?:\d\w*|D2D\w*)?(?:\.|$)/i;
  return (known.exec(base) ?? known.exec(classOf(control)))?.[1]?.toLowerCase();
};

const textOf = (control: number): string =>
  filledText(Math.min(MAX_TEXT, ask(control, WM.getTextLength)), (text, length) =>
    ask(control, WM.getText, length, text),
  ).replace(/\r\n?/g, "\n");

/** Tells a control's parent what the control would have told it. */
const notify = (control: number, notice: number): void =>
  post(parentOf(control), WM.command, (notice << 16) | (controlIdOf(control) & 0xffff), control);

const edit = (control: number, name: string): Details => {
  const style = styleOf(control);
  const multiline = (style & EDIT.multiline) !== 0;
  const password = (style & EDIT.password) !== 0 || ask(control, EDIT.getMask) !== 0;
  const editable = (style & EDIT.readOnly) === 0;
  // As if typed, so that it can be undone and the application knows that it has changed.
  const replace = (text: string, isWhole: boolean): void => {
    if (!editable) throw refused("the field is read-only");
    if (text.includes("\0")) throw refused("the text holds a null character");
    if (!multiline && /[\r\n]/.test(text)) throw refused("the field takes one line");
    if (isWhole) ask(control, EDIT.setSelection, 0, -1);
    if (trySend(control, EDIT.replace, 1, wide(text.replace(/\r?\n/g, "\r\n"))) === undefined)
      throw afterInput("the application was told, and did not answer");
  };
  return {
    role: "textbox",
    name,
    value: password ? undefined : textOf(control),
    states: { editable, multiline, password },
    setValue: (value) => replace(value, true),
    insertText: (text) => replace(text, false),
  };
};

const button = (control: number): Details => {
  const kind = styleOf(control) & BUTTON.kinds;
  const role = BUTTON_ROLES[kind] ?? "button";
  const name = asLabel(textOf(control));
  if (role === "group") return { role, name };
  // A click would also take the focus, which a plain button can do without.
  if (role === "button")
    return {
      role,
      name,
      states: { default: BUTTON.isDefault.includes(kind) },
      press: () => notify(control, 0),
    };
  return {
    role,
    name,
    states: { checked: ask(control, BUTTON.getCheck) === 1 },
    press: () => void trySend(control, BUTTON.click, 0, 0, ACTION_MS),
  };
};

const list = (control: number, role: keyof typeof LISTS, name: string): Details | undefined => {
  const messages = LISTS[role];
  const style = styleOf(control);
  if (style & messages.drawn && !(style & messages.hasStrings)) return undefined;
  const isMultiple = role === "listbox" && (style & MULTIPLE.styles) !== 0;
  const [count, chosen] = [ask(control, messages.count), ask(control, messages.chosen)];
  // The item may have grown since it was measured, and the message takes no length.
  const textAt = (at: number): string =>
    filledText(ask(control, messages.length, at) + 4096, (text) =>
      ask(control, messages.text, at, text),
    );
  const choose = (at: number): void => {
    if (isMultiple) ask(control, MULTIPLE.select, 0, -1);
    if (isMultiple) ask(control, MULTIPLE.select, 1, at);
    else ask(control, messages.choose, at);
    for (const notice of messages.notices) notify(control, notice);
  };
  const option = (at: number): Part => {
    const text = textAt(at);
    const selected = isMultiple ? ask(control, MULTIPLE.isSelected, at) > 0 : at === chosen;
    return {
      handle: `${control} ${at} ${sha256(text).slice(0, 8)}`,
      role: "option",
      name: text,
      states: { selected, hidden: role === "combobox" },
      bounds: undefined,
      children: () => [],
      press: () => choose(at),
      select: () => choose(at),
    };
  };
  return {
    role,
    name,
    value: role === "combobox" ? textOf(control) || (chosen < 0 ? "" : textAt(chosen)) : undefined,
    states: { partial: count > MOST_OPTIONS },
    children: () => Array.from({ length: Math.min(count, MOST_OPTIONS) }, (_, at) => option(at)),
  };
};

const label = (control: number): Details | undefined => {
  const style = styleOf(control);
  if (!STATIC.ofText.includes(style & STATIC.kinds)) return undefined;
  const text = textOf(control);
  return {
    role: "text",
    name: style & STATIC.noPrefix ? text.trim() : text.replace(/&(.)/g, "$1").trim(),
  };
};

/** Undefined for any other control, which is never sent a message for its text. `name` is the label before it. */
export const standardControl = (control: number, name: string): Details | undefined => {
  const kind = kindOf(control);
  if (kind === "edit" || kind === "richedit") return edit(control, name);
  if (kind === "combobox" || kind === "listbox") return list(control, kind, name);
  if (kind === "button") return button(control);
  if (kind === "static") return label(control);
  // MSAA would give the text of a masked field of another class as its name.
  return ask(control, EDIT.getMask) === 0 ? undefined : edit(control, name);
};

const scroller = (control: number): Part["scroll"] => {
  if (!(styleOf(control) & (SCROLL.vertical | SCROLL.horizontal))) return undefined;
  return ({ x, y }) => {
    for (const [message, clicks] of [
      [WM.horizontalScroll, x],
      [WM.verticalScroll, y],
    ] as const) {
      const lines = Math.min(Math.abs(clicks), SCROLL.mostClicks) * SCROLL.linesInClick;
      for (let line = 0; line < lines; line++) post(control, message, Number(clicks > 0));
      if (lines > 0) post(control, message, SCROLL.end);
    }
  };
};

/** What every control has, whatever its class. */
export const anyControl = (control: number): Omit<Part, "role" | "name" | "children"> => {
  const id = controlIdOf(control);
  return {
    handle: String(control),
    // Some toolkits give each control its own handle for an id, which changes from run to run.
    automationId: id > 0 && id < 0xffff ? String(id) : undefined,
    bounds: rectangleOf(control),
    states: {
      disabled: !isEnabled(control),
      hidden: !isVisible(control),
      focused: inputStateOf(control).focus === control,
    },
    scroll: scroller(control),
    focus: () => {
      const threads = [getOwnThread(), threadOf(control)];
      attachInput(...threads, 1);
      setFocus(control);
      attachInput(...threads, 0);
    },
  };
};
