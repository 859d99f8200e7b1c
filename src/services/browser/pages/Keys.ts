import type { Chord } from "../../verify/Chord.ts";

const NAMES = new Map(
  Object.entries({
    Control_L: "Control",
    Shift_L: "Shift",
    Alt_L: "Alt",
    Super_L: "Meta",
    Return: "Enter",
    KP_Enter: "NumpadEnter",
    BackSpace: "Backspace",
    space: "Space",
    Prior: "PageUp",
    Next: "PageDown",
    Up: "ArrowUp",
    Down: "ArrowDown",
    Left: "ArrowLeft",
    Right: "ArrowRight",
  }),
);

const SAME = /^([!-~]|F([1-9]|1[0-2])|Escape|Tab|Delete|Insert|Home|End)$/;

/** Undefined if it has a key that a page cannot be sent. No other name gets by, since the guard knows only these. */
export const toPlaywright = (chord: Chord): string | undefined => {
  const keys = chord.map((key) => NAMES.get(key) ?? (SAME.test(key) ? key : undefined));
  return keys.includes(undefined) ? undefined : keys.join("+");
};
