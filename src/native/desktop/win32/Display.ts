import { orNothing } from "../../../internal/OrNothing.ts";
import type { Bounds } from "../../../protocol/Elements.ts";
import { user32 } from "./User32.ts";

export const systemMetric = user32("int GetSystemMetrics(int)");
const setProcessAwareness = user32("int SetProcessDpiAwarenessContext(intptr_t)");
const setAwareness = user32("intptr_t SetThreadDpiAwarenessContext(intptr_t)");
const awarenessOf = user32("intptr_t GetWindowDpiAwarenessContext(intptr_t)");

const PER_MONITOR = { first: -3, second: -4 };

/** Without this, Windows gives made-up coordinates on a scaled display. */
export const useRealPixels = (): void => {
  for (const set of [setProcessAwareness, setAwareness])
    orNothing(() => set(PER_MONITOR.second) || set(PER_MONITOR.first));
};

/** Measures in the pixels that a window's own application believes in. */
export const asOwnerSees = <A>(window: number, measure: () => A): A => {
  const before = orNothing(() => setAwareness(awarenessOf(window)));
  try {
    return measure();
  } finally {
    if (before) setAwareness(before);
  }
};

/** The primary display, whose corner is where coordinates begin. */
export const screenBounds = (): Bounds => ({
  x: 0,
  y: 0,
  width: systemMetric(0),
  height: systemMetric(1),
});

export const allDisplays = (): Bounds => {
  const [x = 0, y = 0, width = 1, height = 1] = [76, 77, 78, 79].map((index) =>
    systemMetric(index),
  );
  return { x, y, width, height };
};
