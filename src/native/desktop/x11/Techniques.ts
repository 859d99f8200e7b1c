import * as Effect from "effect/Effect";
import { notApplicable, refused, Technique } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import type { Application } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import type { Call, Target } from "./DbusCodec.ts";
import * as Nodes from "./Nodes.ts";
import * as Roles from "./Roles.ts";

// Works out the calls that make up a technique. Nothing here changes an application.

/** The actions that mean a click, best first. */
const CLICKS = ["click", "press", "toggle", "showmenu", "jump", "check", "uncheck", "activate"];
const MAX_ANCESTORS = 30;
const WHEEL = { lines: 3, px: 50 };

export interface Order {
  readonly target: Target;
  readonly call: Call<boolean>;
}

type Plan = Attempt<ReadonlyArray<Order>>;

const order = ({ target }: Nodes.Node, call: Call<boolean>): Order => ({ target, call });

const act = (node: Nodes.Node, names: ReadonlyArray<string>): Array<Order> | undefined => {
  const index = names.map((name) => node.facts.actions.indexOf(name)).find((at) => at >= 0);
  return index === undefined ? undefined : [order(node, Atspi.doAction(index))];
};

/** Selects only this item, as a click does. `holder` is its container, if that is not its parent. */
const select = Effect.fnUntraced(function* (
  app: Application,
  item: Nodes.Node,
  holder?: Nodes.Node,
) {
  const parent = holder ?? (yield* Nodes.parentOf(app, item));
  const index = (yield* app.bus.call(item.target, Atspi.indexInParent)) ?? -1;
  if (parent && index >= 0 && Nodes.offers(parent, "Table")) {
    const row = (yield* app.bus.call(parent.target, Atspi.rowAt(index))) ?? -1;
    const others = (yield* app.bus.call(parent.target, Atspi.selectedRows)) ?? [];
    const unselecting = others.filter((other) => other !== row).map(Atspi.unselectRow);
    if (row >= 0) return [Atspi.selectRow(row), ...unselecting].map((call) => order(parent, call));
  } else if (parent && index >= 0 && Nodes.offers(parent, "Selection")) {
    const clearing = Atspi.has(parent.states, "multiselectable") ? [Atspi.clearSelection] : [];
    return [...clearing, Atspi.selectChild(index)].map((call) => order(parent, call));
  }
  return yield* notApplicable("it cannot be selected in the background");
});

/** Whether it is a spreadsheet cell. Setting its number would replace its text, with no undo. */
const isOfSheet = (node: Nodes.Node): boolean =>
  node.role === "cell" && Nodes.offers(node, "Value") && Nodes.isEditable(node);

const press = (app: Application, node: Nodes.Node): Plan => {
  if (isOfSheet(node)) return Effect.succeed([order(node, Atspi.grabFocus)]);
  if (Roles.isItem(node.role)) {
    // Qt's `toggle` adds to the selection, and GTK's ticks a cell's check box.
    const own = act(node, app.toolkit === "qt" ? ["press"] : ["click", "press", "toggle"]);
    return own ? Effect.succeed(own) : select(app, node);
  }
  // A field's `activate` is Enter, which presses the default button.
  const orders = Roles.holdsText(node.role) ? undefined : act(node, CLICKS);
  return orders ? Effect.succeed(orders) : notApplicable("it has no action for a click");
};

/** Clicks an element. Qt's trees react to clicks but not to selection, so they need real input. */
const click = Effect.fnUntraced(function* (app: Application, node: Nodes.Node) {
  const isItem = app.toolkit === "qt" && Roles.isItem(node.role);
  if (isItem && (yield* Nodes.parentOf(app, node))?.role === "tree")
    return yield* notApplicable("the tree takes no click in the background");
  return yield* press(app, node);
});

const choose = Effect.fnUntraced(function* (
  app: Application,
  node: Nodes.Node,
  option: Nodes.Node,
) {
  if (Nodes.isDisabled(option)) return yield* refused("the option is disabled");
  if (node.role !== "combobox") return yield* press(app, option);
  // Qt would only move the highlight in its closed list.
  if (!Nodes.offers(node, "Selection") || app.toolkit === "gtk4")
    return yield* notApplicable("the combo box takes no choice in the background");
  return yield* select(app, option, node);
});

const rangeOf = Effect.fnUntraced(function* ({ bus }: Application, { target }: Nodes.Node) {
  const [now, least, most, step] = yield* Effect.forEach(
    [Atspi.number, Atspi.minimum, Atspi.maximum, Atspi.increment],
    (call) => bus.call(target, call),
  );
  return { now: now ?? 0, least: least ?? -Infinity, most: most ?? Infinity, step: step ?? 0 };
});

const editable = (node: Nodes.Node): Attempt<void> => {
  if (!Nodes.offers(node, "EditableText"))
    return notApplicable("it takes no text in the background");
  return Nodes.isEditable(node) ? Effect.void : refused("the field is read-only");
};

/** Qt counts in UTF-16. The others count a position in characters, though a length in bytes. */
const positions = ({ toolkit }: Application, text: string): number =>
  toolkit === "qt" ? text.length : Array.from(text).length;

const setValue = Effect.fnUntraced(function* (
  app: Application,
  node: Nodes.Node,
  value: string,
): Effect.fn.Return<ReadonlyArray<Order>, Effect.Error<Plan>> {
  if (isOfSheet(node)) return yield* notApplicable("a cell takes its value as keys");
  if (Nodes.offers(node, "Value")) {
    const number = value.trim() === "" ? Number.NaN : Number(value);
    const { least, most } = yield* rangeOf(app, node);
    if (number >= least && number <= most) return [order(node, Atspi.setNumber(number))];
    return yield* refused(`it takes a number from ${least} to ${most}`);
  }
  if (node.role === "combobox") {
    const parts = yield* Nodes.childrenOf(app, node.target);
    const entry = parts.find(({ role, facts }) => role === "textbox" && !facts.isPassword);
    if (entry) return yield* setValue(app, entry, value);
  }
  yield* editable(node);
  const toEnd = order(node, Atspi.setCaret(positions(app, value)));
  if (app.toolkit !== "gtk4" || !Atspi.has(node.states, "multiline"))
    return [order(node, Atspi.setText(value)), toEnd];
  // GTK 4 takes a text that is set for one that was loaded: it cannot be undone, and is closed unsaved with no question.
  const length = Array.from((yield* app.bus.call(node.target, Atspi.text(-1))) ?? "").length;
  return [
    ...(length > 0 ? [order(node, Atspi.deleteText(0, length))] : []),
    order(node, Atspi.insertText(0, value, Buffer.byteLength(value))),
    toEnd,
  ];
});

const insertText = Effect.fnUntraced(function* (app: Application, node: Nodes.Node, text: string) {
  yield* editable(node);
  const { bus, toolkit } = app;
  const caret = (yield* bus.call(node.target, Atspi.caret)) ?? -1;
  const hasSelection = ((yield* bus.call(node.target, Atspi.selectionCount)) ?? 0) > 0;
  const range = hasSelection ? yield* bus.call(node.target, Atspi.selection) : undefined;
  const [start, end] = range ? [Math.min(...range), Math.max(...range)] : [caret, caret];
  if (start < 0) return yield* notApplicable("it does not say where its caret is");
  const length = toolkit === "qt" ? text.length : Buffer.byteLength(text);
  return [
    ...(end > start ? [order(node, Atspi.deleteText(start, end))] : []),
    order(node, Atspi.insertText(start, text, length)),
    order(node, Atspi.setCaret(start + positions(app, text))),
  ];
});

/** Qt wraps each scroll bar in a container, and GTK 4 keeps its value in a child. */
const barsOf = Effect.fnUntraced(function* (app: Application, node: Nodes.Node) {
  const bars: Array<{ readonly bar: Nodes.Node; readonly isVertical: boolean }> = [];
  if (node.childCount === 0 || node.childCount > 8) return bars;
  for (const child of yield* Nodes.childrenOf(app, node.target)) {
    const isWrapper =
      child.childCount === 1 && (child.role === "scrollbar" || app.toolkit === "qt");
    const [bar] = isWrapper ? yield* Nodes.childrenOf(app, child.target) : [child];
    if (!bar || (bar.role !== "scrollbar" && child.role !== "scrollbar")) continue;
    // Not all say which way they run, but all list the horizontal one first.
    bars.push({ bar, isVertical: Atspi.has(bar.states, "vertical") || bars.length > 0 });
  }
  return bars;
});

const scroll = Effect.fnUntraced(function* (
  app: Application,
  from: Nodes.Node,
  x: number,
  y: number,
) {
  let node: Nodes.Node | undefined = from;
  for (let up = 0; node && up < MAX_ANCESTORS; up++, node = yield* Nodes.parentOf(app, node)) {
    const orders: Array<Order> = [];
    for (const { bar, isVertical } of yield* barsOf(app, node)) {
      const clicks = isVertical ? y : x;
      const { now, least, most, step } = yield* rangeOf(app, bar);
      if (clicks === 0 || most <= least) continue;
      // Qt's bars may count lines or rows. GTK's count pixels.
      const distance = clicks * (app.toolkit === "qt" ? WHEEL.lines * (step || 1) : WHEEL.px);
      orders.push(order(bar, Atspi.setNumber(Math.min(most, Math.max(least, now + distance)))));
    }
    if (orders.length > 0) return orders;
  }
  return yield* notApplicable("it has no scroll bar for that direction");
});

export const plan = (
  app: Application,
  node: Nodes.Node,
  technique: Technique,
  resolve: (handle: string) => Attempt<Nodes.Node>,
): Plan =>
  Technique.match(technique, {
    Press: (): Plan => click(app, node),
    Action: ({ action }): Plan => {
      const orders = action === "" ? undefined : act(node, [action.toLowerCase()]);
      return orders ? Effect.succeed(orders) : refused("it has no such action: look again");
    },
    SetValue: ({ value }): Plan => setValue(app, node, value),
    InsertText: ({ text }): Plan => insertText(app, node, text),
    Select: ({ option }): Plan => Effect.flatMap(resolve(option), (its) => choose(app, node, its)),
    Scroll: ({ x, y }): Plan => scroll(app, node, x, y),
  });
