import { sha256 } from "../../../internal/Digest.ts";
import { refused } from "../../../protocol/Worker.ts";
import { filledText, structure } from "../../Ffi.ts";
import type { Part } from "./Part.ts";
import { ask, asLabel, classOf, filledBounds, post, user32, WM } from "./User32.ts";
import { MENU_CLASS, popupsOf } from "./Windows.ts";

const getMenu = user32("intptr_t GetMenu(intptr_t)");
const getCount = user32("int GetMenuItemCount(intptr_t)");
const getSubMenu = user32("intptr_t GetSubMenu(intptr_t, int)");
const getId = user32("uint32_t GetMenuItemID(intptr_t, int)");
const getState = user32("uint32_t GetMenuState(intptr_t, uint32_t, uint32_t)");
const getString = user32("int GetMenuStringW(intptr_t, uint32_t, void*, int, uint32_t)");
const getItemRect = user32("int GetMenuItemRect(intptr_t, intptr_t, uint32_t, void*)");
const getInfo = user32("int GetMenuInfo(intptr_t, void*)");

const BY_POSITION = 0x400;
const ITEM = { disabled: 3, checked: 8, separator: 0x800 };
const INFO = { bytes: 40, mask: 4, style: 8, wantsStyle: 0x10, notifiesByPosition: 0x8000000 };
const GET_MENU_OF_POPUP = 0x1e1;

const nameAt = (menu: number, at: number): string =>
  asLabel(filledText(512, (text, length) => getString(menu, at, text, length, BY_POSITION)));

const isDisabledAt = (menu: number, at: number): boolean =>
  (getState(menu, at, BY_POSITION) & ITEM.disabled) !== 0;

/** A window's menu bar and its open menus. */
export const menusOf = (window: number): ReadonlyArray<Part> => {
  const bar = getMenu(window);
  const open = new Set(
    popupsOf(window).flatMap((popup) =>
      classOf(popup) === MENU_CLASS ? ask(popup, GET_MENU_OF_POPUP) : [],
    ),
  );

  const choose = (menu: number, at: number, name: string, position: number): void => {
    // An application brings a menu up to date only as it opens.
    if (menu !== bar) ask(window, WM.initMenuPopup, menu, position);
    if (nameAt(menu, at) !== name || isDisabledAt(menu, at)) throw refused("the item is disabled");
    const info = structure(INFO.bytes, { 0: INFO.bytes, [INFO.mask]: INFO.wantsStyle });
    getInfo(bar, info);
    if (info.readUInt32LE(INFO.style) & INFO.notifiesByPosition)
      post(window, WM.menuCommand, at, menu);
    else post(window, WM.command, getId(menu, at));
  };

  function* itemsOf(menu: number, position: number): Iterable<Part> {
    const isShown = menu === bar || open.has(menu);
    for (let at = 0; at < getCount(menu); at++) {
      const inner = getSubMenu(menu, at);
      const state = getState(menu, at, BY_POSITION);
      if (inner === 0 && state & ITEM.separator) continue;
      const name = nameAt(menu, at);
      yield {
        handle: `menu ${menu} ${at} ${sha256(name).slice(0, 8)}`,
        role: "menuitem",
        name,
        states: {
          disabled: isDisabledAt(menu, at),
          checked: (state & ITEM.checked) !== 0,
          submenu: inner !== 0,
          expanded: open.has(inner),
          hidden: !isShown,
        },
        bounds: isShown
          ? filledBounds((rectangle) => getItemRect(menu === bar ? window : 0, menu, at, rectangle))
          : undefined,
        children: () => (inner === 0 ? [] : itemsOf(inner, at)),
        // An open menu has the keyboard, and would stay open.
        press: inner === 0 && open.size === 0 ? () => choose(menu, at, name, position) : undefined,
      };
    }
  }

  const below = (menu: number): ReadonlyArray<number> =>
    Array.from({ length: Math.max(0, getCount(menu)) }, (_, at) => getSubMenu(menu, at));
  const nested = new Set([bar, ...open].flatMap(below));
  return [bar, ...open]
    .filter((menu) => getCount(menu) > 0 && !nested.has(menu))
    .map((menu) => ({
      handle: `menu ${menu}`,
      role: menu === bar ? "menubar" : "menu",
      name: "",
      states: {},
      bounds: undefined,
      children: () => itemsOf(menu, 0),
    }));
};
