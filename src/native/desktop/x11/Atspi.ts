import type { Call, Target } from "./DbusCodec.ts";

// The calls of AT-SPI that belay makes.

/** A bus name and a path. */
export type Reference = readonly [name: string, path: string];
export type Extents = readonly [x: number, y: number, width: number, height: number];
export type StateBits = readonly [low: number, high: number];

export const ROOT_PATH = "/org/a11y/atspi/accessible/root";
export const targetOf = ([name, path]: Reference): Target => ({ name, path });

export const isNull = ([name, path]: Reference): boolean => !name || path.endsWith("/null");

const PREFIX = "org.a11y.atspi.";
const PROPERTIES = "org.freedesktop.DBus.Properties";

const method = <A>(
  kind: string,
  member: string,
  signature = "",
  ...body: Array<string | number>
): Call<A> => ({ interface: kind.includes(".") ? kind : PREFIX + kind, member, signature, body });

const get = <A>(kind: string, name: string): Call<A> =>
  method(PROPERTIES, "Get", "ss", PREFIX + kind, name);

export const hello = method<string>("org.freedesktop.DBus", "Hello");
export const pidOf = (name: string): Call<number> =>
  method("org.freedesktop.DBus", "GetConnectionUnixProcessID", "s", name);

export const toolkitName = get<string>("Application", "ToolkitName");
export const toolkitVersion = get<string>("Application", "Version");
export const directAddress = method<string>("Application", "GetApplicationBusAddress");

/** Qt 5 crashes on this call. */
export const properties = method<Array<[name: string, value: unknown]>>(
  PROPERTIES,
  "GetAll",
  "s",
  `${PREFIX}Accessible`,
);
export const name = get<string>("Accessible", "Name");
export const description = get<string>("Accessible", "Description");
export const accessibleId = get<string>("Accessible", "AccessibleId");
export const childCount = get<number>("Accessible", "ChildCount");
export const parent = get<Reference>("Accessible", "Parent");
export const children = method<Array<Reference>>("Accessible", "GetChildren");
export const childAt = (index: number): Call<Reference> =>
  method("Accessible", "GetChildAtIndex", "i", index);
export const indexInParent = method<number>("Accessible", "GetIndexInParent");
export const role = method<number>("Accessible", "GetRole");
export const states = method<StateBits>("Accessible", "GetState");
export const interfaces = method<Array<string>>("Accessible", "GetInterfaces");
export const relations = method<Array<[kind: number, Array<Reference>]>>(
  "Accessible",
  "GetRelationSet",
);
export const LABELLED_BY = 2;
export const CONTROLLER_FOR = 3;

export const extents = (from: "screen" | "window"): Call<Extents> =>
  method("Component", "GetExtents", "u", from === "screen" ? 0 : 1);
export const childAtPoint = (x: number, y: number): Call<Reference> =>
  method("Component", "GetAccessibleAtPoint", "iiu", x, y, 1);
export const grabFocus = method<boolean>("Component", "GrabFocus");

export const actionCount = get<number>("Action", "NActions");
export const actionName = (index: number): Call<string> => method("Action", "GetName", "i", index);
export const doAction = (index: number): Call<boolean> => method("Action", "DoAction", "i", index);

export const characterCount = get<number>("Text", "CharacterCount");
export const caret = get<number>("Text", "CaretOffset");
export const text = (end: number): Call<string> => method("Text", "GetText", "ii", 0, end);
export const firstGlyph = method<[text: string, start: number, end: number]>(
  "Text",
  "GetStringAtOffset",
  "iu",
  0,
  0,
);
export const selectionCount = method<number>("Text", "GetNSelections");
export const setCaret = (at: number): Call<boolean> => method("Text", "SetCaretOffset", "i", at);
export const selection = method<[start: number, end: number]>("Text", "GetSelection", "i", 0);
export const setText = (contents: string): Call<boolean> =>
  method("EditableText", "SetTextContents", "s", contents);
export const insertText = (at: number, contents: string, length: number): Call<boolean> =>
  method("EditableText", "InsertText", "isi", at, contents, length);
export const deleteText = (start: number, end: number): Call<boolean> =>
  method("EditableText", "DeleteText", "ii", start, end);

export const number = get<number>("Value", "CurrentValue");
export const minimum = get<number>("Value", "MinimumValue");
export const maximum = get<number>("Value", "MaximumValue");
export const increment = get<number>("Value", "MinimumIncrement");
export const setNumber = (value: number): Call<boolean> =>
  method(PROPERTIES, "Set", "ssv", `${PREFIX}Value`, "CurrentValue", value);

export const selectedChild = method<Reference>("Selection", "GetSelectedChild", "i", 0);
export const selectChild = (index: number): Call<boolean> =>
  method("Selection", "SelectChild", "i", index);
export const clearSelection = method<boolean>("Selection", "ClearSelection");
export const selectedRows = method<Array<number>>("Table", "GetSelectedRows");
export const unselectRow = (row: number): Call<boolean> =>
  method("Table", "RemoveRowSelection", "i", row);
export const cellAt = (row: number, column: number): Call<Reference> =>
  method("Table", "GetAccessibleAt", "ii", row, column);
export const rowAt = (index: number): Call<number> => method("Table", "GetRowAtIndex", "i", index);
export const selectRow = (row: number): Call<boolean> =>
  method("Table", "AddRowSelection", "i", row);

const STATES = {
  active: 1,
  checked: 4,
  defunct: 6,
  editable: 7,
  enabled: 8,
  expanded: 10,
  focused: 12,
  multiline: 17,
  multiselectable: 18,
  pressed: 20,
  selectable: 22,
  selected: 23,
  sensitive: 24,
  showing: 25,
  vertical: 29,
  visible: 30,
  default: 39,
  checkable: 41,
  readOnly: 43,
};

export const has = (bits: StateBits, state: keyof typeof STATES): boolean => {
  const bit = STATES[state];
  return ((bit < 32 ? bits[0] >>> bit : bits[1] >>> (bit - 32)) & 1) === 1;
};

export type Interface = "Action" | "EditableText" | "Selection" | "Table" | "Text" | "Value";

export const offers = (names: ReadonlyArray<string>, kind: Interface): boolean =>
  names.includes(PREFIX + kind);
