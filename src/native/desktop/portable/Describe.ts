import type { Element, State } from "../../../protocol/Elements.ts";
import { isLinux } from "../../Platform.ts";
import type { Snapshot } from "./Library.ts";

const MAX_TEXT = 64 * 1024;
/** Where GTK 3 says that an element is when it is out of view. */
const OUT_OF_VIEW = -(2 ** 31);

/** The roles whose ARIA name is not simply xa11y's name without underscores. */
const ROLES: Record<string, string> = {
  image: "img",
  radio_button: "radio",
  split_group: "group",
  static_text: "text",
  tab_group: "tablist",
  table_cell: "cell",
  table_row: "row",
  text_area: "textbox",
  text_field: "textbox",
  unknown: "generic",
  web_area: "document",
};

const WINDOW_ACTIONS = new Set(
  "activate close enter_fullscreen maximize minimize move_to resize_to restore".split(" "),
);

export const roleOf = ({ role }: Snapshot): string => ROLES[role] ?? role.replaceAll("_", "");

export const isPassword = ({ raw, value, role }: Snapshot): boolean =>
  raw.atspi_role === "password text" ||
  [raw.ax_role, raw.ax_subrole].includes("AXSecureTextField") ||
  raw.class_name === "PasswordBox" ||
  (role === "text_field" && /^[●•]+$/.test(value ?? ""));

export const isGtk4 = ({ stableId }: Snapshot): boolean =>
  stableId?.includes("/a11y/") === true && !stableId.startsWith("/org/a11y/");

/** GTK 4 gives a masked field's text in the clear, and xa11y shows nothing that tells it from another. */
const mayBePassword = (element: Snapshot): boolean =>
  isPassword(element) || (element.role === "text_field" && isGtk4(element));

/** An element's actions. `press` is left out for text fields, where it means Enter. */
export const actionsOf = (element: Snapshot): ReadonlyArray<string> =>
  element.actions.filter(
    (action) =>
      !WINDOW_ACTIONS.has(action) && !(action === "press" && roleOf(element) === "textbox"),
  );

export const isOutOfView = ({ bounds }: Snapshot): boolean => bounds?.x === OUT_OF_VIEW;

const valueOf = (element: Snapshot, role: string): string | undefined => {
  if (mayBePassword(element) || role === "text") return undefined;
  // xa11y gives null for a field that is empty.
  return (element.value ?? (role === "textbox" ? "" : undefined))?.slice(0, MAX_TEXT);
};

export const describe = (
  element: Snapshot,
  isHidden: boolean,
): Omit<Element, "handle" | "depth" | "bounds"> => {
  const role = roleOf(element);
  const flags: ReadonlyArray<readonly [State, boolean]> = [
    ["disabled", !element.enabled],
    ["focused", element.focused],
    ["checked", element.checked === "on"],
    ["selected", element.selected],
    ["expanded", element.expanded === true],
    ["editable", element.editable],
    ["multiline", element.role === "text_area"],
    ["password", isPassword(element)],
    ["hidden", isHidden],
    ["offscreen", !isHidden && isOutOfView(element)],
  ];
  const name = element.name ?? (role === "text" ? element.value : null) ?? "";
  return {
    role,
    name: name.trim().slice(0, MAX_TEXT),
    // On Linux it is an address, which changes from run to run.
    automationId: (!isLinux && element.stableId) || undefined,
    description: element.description || undefined,
    value: valueOf(element, role),
    states: flags.flatMap(([state, isOn]) => (isOn ? [state] : [])),
    actions: actionsOf(element),
  };
};
