import * as Effect from "effect/Effect";
import type { Element } from "../../../protocol/Elements.ts";
import { refused, type Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";
import type { Applications } from "./Applications.ts";
import * as Atspi from "./Atspi.ts";
import { describe } from "./Describe.ts";
import * as Frames from "./Frames.ts";
import { handleOf } from "./Nodes.ts";
import { areaOf, outlinesOf, popupsOf } from "./Outlines.ts";
import type { Server } from "./Server.ts";
import { walk } from "./Walk.ts";

const rootOf = (window: Window, frame: Frames.Frame | undefined, withBounds: boolean): Element => ({
  handle: frame ? handleOf(frame.node.target) : String(window.id),
  depth: 0,
  role:
    window.ownerId !== undefined || ["dialog", "alert"].includes(frame?.node.role ?? "")
      ? "dialog"
      : "window",
  name: window.title.trim(),
  ...(!frame && {
    description: "Its application tells accessibility tools nothing of this window",
  }),
  states: [],
  actions: [],
  ...(withBounds && { bounds: { ...window.bounds, x: 0, y: 0 } }),
});

export const make = (
  server: Server,
  applications: Applications,
  windows: Attempt<ReadonlyArray<Window>>,
): Backend["tree"] =>
  Effect.fnUntraced(function* (window, withBounds) {
    const [frames, outlines, popups] = yield* Effect.all(
      [
        Effect.flatMap(applications(window.pid), Effect.forEach(Frames.framesOf)),
        outlinesOf(server, window.id),
        popupsOf(server, window.id),
      ],
      { concurrency: "unbounded" },
    );
    const siblings = Effect.map(windows, (all) => all.filter(({ pid }) => pid === window.pid));
    const frame = yield* Frames.frameOf(window, outlines, frames.flat(), siblings);
    const root = rootOf(window, frame, withBounds);
    if (!frame) return { elements: [root], isComplete: false };

    const { application } = frame;
    const menus = frames
      .flat()
      .filter(
        (each) =>
          popups.length > 0 &&
          each !== frame &&
          each.application === application &&
          Frames.isPopup(each) &&
          Atspi.has(each.node.states, "showing"),
      );
    const targets = [frame, ...menus].map(({ node }) => node.target);
    const { branches, isComplete } = yield* walk(application, targets, withBounds);
    const [own, ...open] = branches;
    if (!own) return yield* refused("the window has just closed: list the windows again");
    const popovers =
      withBounds && application.toolkit === "gtk4"
        ? yield* Effect.orElseSucceed(
            Effect.forEach(popups, (id) => areaOf(server, id)),
            () => [],
          )
        : [];
    const origin = outlines.visible;
    const elements = describe(
      application,
      [...own.children, ...open.filter((menu) => menu?.children.some(Boolean))],
      frame.extents,
      withBounds ? Frames.placer(frame, outlines) : undefined,
      popovers.map((area) => ({ ...area, x: area.x - origin.x, y: area.y - origin.y })),
    );
    return { elements: [root, ...elements], isComplete };
  });
