// The entry point of the script that runs in each frame. It leaves nothing on the page's globals.
import type { Obstacle, PageAgent } from "../../protocol/Page.ts";
import { aim, lift } from "./Aiming.ts";
import { controlBehind } from "./Dom.ts";
import { assign, focus } from "./Fields.ts";
import { Identities } from "./Identities.ts";
import { toMarkdown } from "./Markdown.ts";
import { walk } from "./Walk.ts";

const MAX_MARKDOWN = 4_000_000;

const identities = new Identities();

const using = <A>(id: number, use: (element: Element) => A): A | Obstacle => {
  // A new reading finds the twin that a rendering has put in its place, and nothing comes between that and its use.
  if (identities.element(id) === undefined) walk(identities, false);
  const element = identities.element(id);
  return element === undefined ? { obstacle: "It has left the page", isStale: true } : use(element);
};

const kindOf = (element: Element): "option" | "file" | "files" | "other" => {
  if (element instanceof HTMLOptionElement) return "option";
  if (!(element instanceof HTMLInputElement) || element.type !== "file") return "other";
  return element.multiple ? "files" : "file";
};

const agent: PageAgent = {
  read: (withBounds) => JSON.stringify(walk(identities, withBounds)),
  markdown: (id) =>
    toMarkdown(identities.element(id) ?? document.documentElement, (frame) =>
      identities.idOf(frame),
    ).slice(0, MAX_MARKDOWN),
  idOf: (element) => identities.idOf(element),
  element: (id) => using(id, controlBehind),
  aim: (id) => using(id, aim),
  lift: ({ id, spot }) => using(id, (frame) => lift(frame, spot)),
  focus: ({ id, replacement }) => using(id, (element) => focus(element, replacement)),
  assign: ({ id, value }) => using(id, (element) => assign(element, value)),
  kindOf: (id) => using(id, (element) => kindOf(controlBehind(element))),
};

export default agent;
