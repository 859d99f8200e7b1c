import * as Effect from "effect/Effect";
import type { Dialog } from "playwright-core";
import type { Element } from "../../../../protocol/Elements.ts";
import { type Reading, toNodes } from "../../steps/Node.ts";
import { Unreadable } from "../../steps/Surface.ts";
import { withoutPasswords } from "./Activity.ts";
import type { PageStopped, Tab } from "./Tab.ts";

const made = (handle: string, depth: number, role: string, name: string): Element => ({
  handle,
  depth,
  role,
  name,
  states: [],
  actions: [],
});

/** The pop-ups and downloads that a page has caused, as elements that a postcondition can name. */
const offspringOf = ({ id, popups, downloads }: Tab): ReadonlyArray<Element> => [
  ...popups
    .filter(({ hasEnded }) => !hasEnded)
    .map((popup) => ({
      ...made(`${id} ${popup.id}`, 1, "popup", popup.id),
      description: withoutPasswords(popup.page.url()),
    })),
  ...downloads.flatMap(({ name, path, state }, index) => {
    if (path !== undefined) return { ...made(`${id} ${path}`, 1, "download", name), value: path };
    return state === "running"
      ? []
      : made(`${id} lost ${index}`, 1, "status", `The download ${name}: ${state}`);
  }),
];

/** The reading while a dialog is open. The page cannot be read then, so its last reading is used. */
const readDialog = ({ id, lastReading }: Tab, dialog: Dialog): Reading => {
  const front = toNodes([
    made(`${id} dialog`, 0, "dialog", dialog.type()),
    made(`${id} question`, 1, "text", dialog.message()),
  ]);
  return {
    front,
    all: [...front, ...(lastReading?.all ?? [])],
    isComplete: lastReading?.isComplete === true,
    place: `${id} dialog`,
    heading: `the dialog of page ${id}, which waits for a "dialog" step`,
  };
};

export const asUnreadable = ({ kind, reason }: PageStopped): Unreadable =>
  new Unreadable({ reason, isGone: kind === "closed" || kind === "lost", isLost: kind === "lost" });

export const readTab = (
  tab: Tab,
  withBounds: boolean,
  css: ReadonlyArray<string> = [],
): Effect.Effect<Reading, Unreadable> =>
  Effect.matchEffect(
    tab.run(() => tab.frames.read({ withBounds, css })),
    {
      onFailure: (stopped) =>
        stopped.kind === "dialog" && tab.dialog !== undefined
          ? Effect.succeed(readDialog(tab, tab.dialog))
          : Effect.fail(asUnreadable(stopped)),
      onSuccess: ({ elements, isComplete, unready, fault }) => {
        if (fault !== undefined) return new Unreadable({ reason: fault, isGone: false });
        tab.unready = unready;
        const all = toNodes([...elements, ...offspringOf(tab)]);
        tab.lastReading = {
          front: all,
          all,
          isComplete,
          place: all[0]?.handle ?? "",
          heading: `page ${tab.id}`,
        };
        return Effect.succeed(tab.lastReading);
      },
    },
  );
