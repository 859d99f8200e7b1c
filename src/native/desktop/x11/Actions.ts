import * as Effect from "effect/Effect";
import { afterInput, refused, type Technique, type Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";
import type { Application, Applications } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import * as Bus from "./Bus.ts";
import * as Nodes from "./Nodes.ts";
import { type Order, plan } from "./Techniques.ts";

/** Clicks the middle of an element with the real mouse. False if it is not in view. */
export type ClickOn = (window: Window, handle: string) => Attempt<boolean>;

export const makeClickOn = (backend: Pick<Backend, "tree" | "isExposedAt" | "devices">): ClickOn =>
  Effect.fnUntraced(function* (window, handle) {
    const { elements } = yield* backend.tree(window, true);
    const element = elements.find((each) => each.handle === handle);
    if (!element?.bounds || element.states.includes("offscreen")) return false;
    const { x, y, width, height } = element.bounds;
    const point = { x: window.bounds.x + x + width / 2, y: window.bounds.y + y + height / 2 };
    if (!(yield* backend.isExposedAt(window, point))) return false;
    yield* backend.devices.move(point);
    yield* backend.devices.click("left", 1);
    return true;
  });

/** An application that has not answered by then is busy with the action, or showing its dialog. */
const ANSWER_MS = 300;
/** These toolkits show a button as pressed for a moment, and two presses within it make one click. */
const PRESSED_MS = { gtk3: 0, gtk4: 320, qt: 150, other: 0 };
const FOCUS = { tries: 150, everyMs: 10 };

/** Whether the text has no NUL and no lone surrogate. D-Bus drops a connection that sends either. */
const isSendable = (technique: Technique): boolean =>
  Object.values(technique).every((field) => !/[\0\p{Surrogate}]/u.test(String(field)));

/**
 * GTK 3 runs an action inside the connection's handler. If that opens a dialog with its own main
 * loop, the connection is deaf until the dialog closes, so each action gets one of its own.
 */
const lineTo = Effect.fnUntraced(function* ({ bus, directAddress }: Application) {
  if (directAddress === undefined) return bus;
  return yield* Bus.connect(directAddress);
});

const send = Effect.fnUntraced(function* (application: Application, orders: ReadonlyArray<Order>) {
  const line = yield* lineTo(application);
  let isTaken = true;
  yield* line
    .pipeline((ask) => {
      for (const { target, call } of orders) {
        ask(target, call, (answer) => {
          const isOptional = /^(SetCaretOffset|ClearSelection|RemoveRowSelection)$/.test(
            call.member,
          );
          if (!isOptional && (answer === undefined || answer === false)) isTaken = false;
        });
      }
    })
    .pipe(Effect.timeoutOption(ANSWER_MS), Effect.ignore);
  if (!isTaken) return yield* afterInput("the application was told, and reported a failure");
}, Effect.scoped);

export const make = (
  applications: Applications,
  clickOn: ClickOn,
): Pick<Backend, "perform" | "focus"> => {
  let pressed: { readonly handle: string; readonly untilMs: number } | undefined;

  const resolve = Effect.fnUntraced(function* (window: Window, handle: string) {
    const own = yield* applications(window.pid);
    const target = Nodes.parseHandle(handle, own);
    const application = own.find(({ root }) => root.name === target?.name);
    if (!target || !application)
      return yield* refused("the element is not of this window's application: look again");
    application.facts.delete(target.path);
    const [node] = yield* Nodes.readAll(application, [target]);
    if (!node) return yield* refused("the element has gone: look again");
    if (node.facts.isPassword) return yield* refused("it is a password field: ask the user");
    return { application, node };
  });

  return {
    perform: Effect.fnUntraced(function* (window, handle, technique) {
      if (!isSendable(technique))
        return yield* refused("the text holds a null character or half a surrogate pair");
      const restMs = pressed?.handle === handle ? pressed.untilMs - performance.now() : 0;
      if (restMs > 0) yield* Effect.sleep(restMs);
      const { application, node } = yield* resolve(window, handle);
      if (Nodes.isDisabled(node)) return yield* refused("the element is disabled");
      const nodeOf = (other: string): Attempt<Nodes.Node> =>
        Effect.map(resolve(window, other), (found) => found.node);
      yield* send(application, yield* plan(application, node, technique, nodeOf));
      if (node.role === "button")
        pressed = { handle, untilMs: performance.now() + PRESSED_MS[application.toolkit] };
    }),

    focus: Effect.fnUntraced(function* (window, handle) {
      const { application, node } = yield* resolve(window, handle);
      const { bus } = application;

      if (Atspi.has(node.states, "focused")) return;
      const caret =
        Nodes.offers(node, "Text") && node.role !== "cell"
          ? yield* bus.call(node.target, Atspi.caret)
          : undefined;
      // GTK 4 cannot be asked. A click does no harm to a text box.
      const needsClick = application.toolkit === "gtk4" && node.role === "textbox";
      const isAsked = yield* needsClick
        ? clickOn(window, handle)
        : bus.call(node.target, Atspi.grabFocus);
      for (let tries = 0; isAsked && tries < FOCUS.tries; tries++) {
        const states = yield* bus.call(node.target, Atspi.states);
        if (states && Atspi.has(states, "focused")) {
          // Taking the focus has moved the caret, or selected all the text.
          if (caret !== undefined && caret >= 0)
            yield* bus.call(node.target, Atspi.setCaret(caret));
          return;
        }
        yield* Effect.sleep(FOCUS.everyMs);
      }
      return yield* refused("the element did not take the focus: click it first");
    }),
  };
};
