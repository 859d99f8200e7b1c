import * as Effect from "effect/Effect";
import type { Window } from "../../../protocol/Worker.ts";
import type { Attempt, Backend } from "../Backend.ts";

/** Clicks the middle of an element with the real mouse. False if it is not in view. */
export type ClickOn = (window: Window, handle: string) => Attempt<boolean>;

export const make = (backend: Pick<Backend, "tree" | "isExposedAt" | "devices">): ClickOn =>
  Effect.fnUntraced(function* (window, handle) {
    const { elements } = yield* backend.tree(window, true);
    const element = elements.find((each) => each.handle === handle);
    if (!element?.bounds || element.states.includes("offscreen")) return false;
    const { x, y, width, height } = element.bounds;
    const point = { x: window.bounds.x + x + width / 2, y: window.bounds.y + y + height / 2 };
    if (!(yield* backend.isExposedAt(window, point))) return false;
    yield* backend.devices.move(point);
    yield* backend.devices.button("left", true);
    yield* backend.devices.button("left", false);
    return true;
  });
