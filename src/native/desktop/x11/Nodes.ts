import * as Effect from "effect/Effect";
import { keepNewest } from "../../../internal/Collections.ts";
import type { Attempt } from "../Backend.ts";
import type { Application } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import { type Ask, untilAllAnswered } from "./Bus.ts";
import type { Target } from "./DbusCodec.ts";
import * as Roles from "./Roles.ts";

const MAX_REMEMBERED = 20_000;
const MAX_ACTIONS = 8;
/** What GTK draws in place of a hidden character. */
const BULLETS = /^[●•∙✱✺*]$/;

/** What is kept between readings, for as long as an element's states stay as they were. */
export interface Facts {
  readonly states: Atspi.StateBits;
  role: number;
  isPassword: boolean;
  automationId: string;
  interfaces: ReadonlyArray<string>;
  /** Action names by index, in lower case. An action that belay does not offer is empty. */
  readonly actions: Array<string>;
}

/** An element as its application reports it. */
export interface Node {
  readonly target: Target;
  readonly name: string;
  readonly description: string;
  readonly childCount: number;
  readonly states: Atspi.StateBits;
  readonly role: string;
  readonly facts: Facts;
}

/**
 * GTK 4 lists the application's commands, such as `default.activate`, which would press a button
 * without naming it. Qt's `SetFocus` takes the user's focus.
 */
const offered = (action = ""): string =>
  action.includes(".") || action === "SetFocus" ? "" : action.toLowerCase();

const learn = (
  ask: Ask,
  { toolkit }: Application,
  target: Target,
  facts: Facts,
  then: (isRead: boolean) => void,
): void => {
  let isRead = true;
  const need = untilAllAnswered(ask, () => then(isRead));
  const readActions = (count: number): void => {
    for (let index = 0; index < Math.min(count, MAX_ACTIONS); index++)
      need(target, Atspi.actionName(index), (action) => (facts.actions[index] = offered(action)));
  };
  if (toolkit === "qt" || toolkit === "other")
    need(target, Atspi.accessibleId, (id) => (facts.automationId = id ?? ""));
  need(target, Atspi.role, (number) => {
    if (number === undefined) return void (isRead = false);
    facts.role = number;
    facts.isPassword = number === Roles.ROLE.password;
    const role = Roles.ariaRole(number);
    if (Roles.isInert(role) && toolkit !== "other") return;
    need(target, Atspi.interfaces, (names = []) => {
      facts.interfaces = names;
      if (role !== "text" && Atspi.offers(names, "Action"))
        need(target, Atspi.actionCount, (count) => readActions(count ?? 0));
      // GTK 4 gives an entry that hides its text the ordinary role, and the text to whoever asks.
      const mayHide = toolkit === "gtk4" && role === "textbox" && !facts.isPassword;
      if (mayHide && !Atspi.has(facts.states, "multiline")) {
        need(
          target,
          Atspi.firstGlyph,
          (glyph) => (facts.isPassword = BULLETS.test(glyph?.[0] ?? "")),
        );
      }
    });
  });
};

/** Reads one element. `then` gets undefined if it has gone. */
export const read = (
  ask: Ask,
  application: Application,
  target: Target,
  then: (node: Node | undefined) => void,
): void => {
  const { toolkit, facts: remembered } = application;
  let name: string | undefined;
  let description = "";
  let automationId: string | undefined;
  let childCount = 0;
  if (toolkit === "gtk3" || toolkit === "gtk4") {
    ask(target, Atspi.properties, (all = []) => {
      for (const [key, value] of all) {
        if (key === "Name") name = String(value);
        else if (key === "Description") description = String(value);
        else if (key === "AccessibleId") automationId = String(value);
        else if (key === "ChildCount") childCount = Number(value);
      }
    });
  } else {
    ask(target, Atspi.name, (its) => (name = its));
    ask(target, Atspi.description, (its) => (description = its ?? ""));
    ask(target, Atspi.childCount, (its) => (childCount = its ?? 0));
  }
  // An application answers in order, so the rest is there by now.
  ask(target, Atspi.states, (states) => {
    if (!states || Atspi.has(states, "defunct")) return then(undefined);
    const finish = (facts: Facts): void => {
      if (name === undefined) return then(undefined);
      facts.automationId = automationId ?? facts.automationId;
      const role = Roles.ariaRole(facts.role);
      // A text box may become a password field at any time, with no change of state.
      if (role !== "textbox") remembered.set(target.path, facts);
      then({ target, name, description, childCount, states, role, facts });
    };
    const old = remembered.get(target.path);
    if (old?.states[0] === states[0] && old.states[1] === states[1]) return finish(old);
    if (remembered.size >= MAX_REMEMBERED) remembered.clear();
    const facts: Facts = {
      states,
      role: 0,
      isPassword: false,
      automationId: "",
      interfaces: [],
      actions: [],
    };
    learn(ask, application, target, facts, (isRead) => (isRead ? finish(facts) : then(undefined)));
  });
};

/** Reads these elements in order, skipping any that have gone. */
export const readAll = (
  application: Application,
  targets: ReadonlyArray<Target>,
): Attempt<Array<Node>> =>
  Effect.suspend(() => {
    const nodes: Array<Node | undefined> = [];
    return application.bus
      .pipeline((ask) =>
        targets.forEach((target, index) =>
          read(ask, application, target, (node) => (nodes[index] = node)),
        ),
      )
      .pipe(Effect.map(() => nodes.filter((node) => node !== undefined)));
  });

export const childrenOf = (application: Application, target: Target): Attempt<Array<Node>> =>
  Effect.flatMap(application.bus.call(target, Atspi.children), (references = []) =>
    readAll(application, references.map(Atspi.targetOf)),
  );

export const parentOf = Effect.fnUntraced(function* (application: Application, { target }: Node) {
  const parent = yield* application.bus.call(target, Atspi.parent);
  if (!parent || parent[0] !== target.name || parent[1] === Atspi.ROOT_PATH) return undefined;
  return (yield* readAll(application, [Atspi.targetOf(parent)]))[0];
});

export const offers = (node: Node, kind: Atspi.Interface): boolean =>
  Atspi.offers(node.facts.interfaces, kind);

export const isDisabled = ({ states }: Node): boolean =>
  !Atspi.has(states, "sensitive") && !Atspi.has(states, "enabled");

export const isEditable = ({ states }: Node): boolean =>
  Atspi.has(states, "editable") && !Atspi.has(states, "readOnly");

/** A bus name is never given twice, so a handle cannot come to mean another element. */
export const handleOf = ({ name, path }: Target): string => name + path;

/** A stable handle for an element that is recreated at each reading: its parent's handle and a key. */
export const lastingHandle = (
  { latest }: Application,
  holder: string,
  key: string,
  target: Target,
): string => {
  const handle = `${holder}#${key}`;
  latest.delete(handle);
  keepNewest(latest.set(handle, target), MAX_REMEMBERED);
  return handle;
};

export const parseHandle = (
  handle: string,
  applications: ReadonlyArray<Application>,
): Target | undefined => {
  const [, name, path] = /^(:[\d.]+)((?:\/\w+)+)$/.exec(handle) ?? [];
  return name && path
    ? { name, path }
    : applications.map(({ latest }) => latest.get(handle)).find(Boolean);
};
