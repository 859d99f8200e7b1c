import { sha256 } from "../../../internal/Digest.ts";
import { afterInput, refused } from "../../../protocol/Worker.ts";
import { handleAt, koffi, library, structure } from "../../Ffi.ts";
import { ComObject, guid } from "../../windows/Com.ts";
import { MAX_TEXT, type Part } from "./Part.ts";

// Active Accessibility, for what is not a standard control: lists, trees, tabs, toolbars, and whatever
// an application draws itself. A VARIANT is larger than a register, and so is passed by its address.

const fromWindow = library("oleacc.dll")(
  "int AccessibleObjectFromWindow(intptr_t, int, void*, void*)",
);
const getChildren = library("oleacc.dll")("int AccessibleChildren(void*, int, int, void*, void*)");
const freeString = library("oleaut32.dll")("void SysFreeString(intptr_t)");
const allocateString = library("oleaut32.dll")("intptr_t SysAllocString(str16)");

const ACCESSIBLE = "618736e0-3c3d-11cf-810c-00aa00389b71";
const CLIENT_AREA = -4;
const SLOT = {
  childCount: 8,
  name: 10,
  value: 11,
  description: 12,
  role: 13,
  state: 14,
  defaultAction: 20,
  select: 21,
  location: 22,
  act: 25,
  setValue: 27,
};
const VARIANT = { bytes: 24, value: 8, integer: 3, object: 9 };
const STATE = {
  unavailable: 1,
  selected: 2,
  focused: 4,
  checked: 0x10,
  readOnly: 0x40,
  default: 0x100,
  expanded: 0x200,
  invisible: 0x8000,
  offscreen: 0x10000,
  selectable: 0x200000,
  protected: 0x20000000,
  hasPopup: 0x40000000,
};
const TAKE = { focus: 1, selection: 2 };
const WINDOW_ROLE = 9;
const MOST_CHILDREN = 500;

const ROLES: Readonly<Record<number, string>> = {
  2: "menubar",
  3: "scrollbar",
  8: "alert",
  11: "menu",
  12: "menuitem",
  13: "tooltip",
  15: "document",
  18: "dialog",
  20: "group",
  21: "separator",
  22: "toolbar",
  23: "status",
  24: "table",
  25: "columnheader",
  26: "rowheader",
  28: "row",
  29: "cell",
  30: "link",
  33: "list",
  34: "listitem",
  35: "tree",
  36: "treeitem",
  37: "tab",
  38: "tabpanel",
  40: "img",
  41: "text",
  42: "textbox",
  43: "button",
  44: "checkbox",
  45: "radio",
  46: "combobox",
  47: "combobox",
  48: "progressbar",
  51: "slider",
  52: "spinbutton",
  56: "button",
  57: "button",
  60: "tablist",
  62: "button",
};

const variantOf = (child: number): Buffer =>
  structure(VARIANT.bytes, { 0: VARIANT.integer, [VARIANT.value]: child });

/** Reads windows' accessible objects, and holds them until `release`. */
export class Msaa {
  readonly #held: Array<ComObject> = [];

  /** Undefined if the window has no object. */
  clientOf(window: number): Part | undefined {
    const object = this.#hold(
      ComObject.from((pointer) => fromWindow(window, CLIENT_AREA, guid(ACCESSIBLE), pointer)),
    );
    return object && this.#part(object, 0, () => String(window));
  }

  release(): void {
    for (const object of this.#held.splice(0)) object.release();
  }

  #hold(object: ComObject | undefined): ComObject | undefined {
    if (object !== undefined) this.#held.push(object);
    return object;
  }

  #part(object: ComObject, child: number, handleFor: (key: string) => string): Part | undefined {
    const text = (slot: number): string | undefined => {
      const pointer = structure(8);
      if (object.call(slot, variantOf(child), pointer) < 0 || handleAt(pointer) === 0)
        return undefined;
      const found = koffi().decode.string16(pointer.readBigUInt64LE());
      freeString(handleAt(pointer));
      return found.slice(0, MAX_TEXT);
    };
    const integer = (slot: number): number | undefined => {
      const answer = structure(VARIANT.bytes);
      const isGiven =
        object.call(slot, variantOf(child), answer) >= 0 &&
        answer.readUInt16LE() === VARIANT.integer;
      return isGiven ? answer.readInt32LE(VARIANT.value) : undefined;
    };
    const told = (result: number): void => {
      if (result < 0) throw afterInput("the application was told, and reported a failure");
    };

    const kind = integer(SLOT.role) ?? 0;
    // A window of its own is read as one.
    if (kind === WINDOW_ROLE) return undefined;
    const role = ROLES[kind] ?? "generic";
    const flags = integer(SLOT.state);
    const has = (flag: number): boolean => ((flags ?? 0) & flag) !== 0;
    const name = text(SLOT.name)?.trim() ?? "";
    const handle = handleFor(`${role} ${role === "text" ? "" : name}`);
    // A field that does not say what it is may be for a password.
    const password = has(STATE.protected) || (flags === undefined && role === "textbox");
    const editable = role === "textbox" && !has(STATE.readOnly);
    const place = [0, 1, 2, 3].map(() => structure(4));
    object.call(SLOT.location, ...place, variantOf(child));
    const [x = 0, y = 0, width = 0, height = 0] = place.map((each) => each.readInt32LE());
    const count = structure(4);
    if (child === 0) object.call(SLOT.childCount, count);

    const select = (): void =>
      told(object.call(SLOT.select, TAKE.focus | TAKE.selection, variantOf(child)));
    const act = (): void => object.start(SLOT.act, variantOf(child));
    // An item's own action is that of a double click, and a field's may be Enter.
    const isItem = /^(listitem|treeitem|row|cell)$/.test(role) && has(STATE.selectable);
    const hasAction = role !== "textbox" && Boolean(text(SLOT.defaultAction));
    const setValue = (value: string): void => {
      if (!editable) throw refused("the field is read-only");
      const given = allocateString(value);
      const result = object.call(SLOT.setValue, variantOf(child), given);
      freeString(given);
      told(result);
    };
    return {
      handle,
      role,
      name,
      description: text(SLOT.description) || undefined,
      value: password || /^(text|document|link)$/.test(role) ? undefined : text(SLOT.value),
      bounds: width > 0 ? { x, y, width, height } : undefined,
      states: {
        password,
        editable,
        disabled: has(STATE.unavailable),
        selected: has(STATE.selected),
        focused: has(STATE.focused),
        checked: has(STATE.checked),
        default: has(STATE.default),
        expanded: has(STATE.expanded),
        hidden: has(STATE.invisible) && !has(STATE.offscreen),
        offscreen: has(STATE.offscreen),
        submenu: role === "menuitem" && has(STATE.hasPopup),
        partial: count.readInt32LE() > MOST_CHILDREN,
      },
      children: () =>
        this.#childrenOf(object, Math.min(count.readInt32LE(), MOST_CHILDREN), handle),
      press: isItem ? select : hasAction ? act : undefined,
      select: has(STATE.selectable) ? select : undefined,
      setValue: role === "textbox" ? setValue : undefined,
      focus: () => void object.call(SLOT.select, TAKE.focus, variantOf(child)),
    };
  }

  /** A handle holds the name, so that it cannot slip to a neighbour. */
  *#childrenOf(parent: ComObject, count: number, above: string): Iterable<Part> {
    if (count <= 0) return;
    const [variants, found] = [structure(count * VARIANT.bytes), structure(4)];
    getChildren(parent.address, 0, count, variants, found);
    const children = Array.from({ length: found.readInt32LE() }, (_, at) => {
      const variant = variants.subarray(at * VARIANT.bytes);
      if (variant.readUInt16LE() !== VARIANT.object)
        return [parent, variant.readInt32LE(VARIANT.value)] as const;
      const given = this.#hold(
        ComObject.from((pointer) => variant.copy(pointer, 0, VARIANT.value)),
      );
      return [this.#hold(given?.as(ACCESSIBLE)), 0] as const;
    });
    const counts = new Map<string, number>();
    const handleFor = (key: string): string => {
      counts.set(key, (counts.get(key) ?? 0) + 1);
      return sha256(`${above} ${key} ${counts.get(key)}`).slice(0, 16);
    };
    for (const [object, child] of children) {
      const part = object && this.#part(object, child, handleFor);
      if (part !== undefined) yield part;
    }
  }
}
