import { createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

// A double click does one thing, though its first half may put another button under the pointer.

/** How long a button ignores presses after it has appeared or moved under the pointer. */
export const SETTLING_MS = 600;

interface Presses {
  /** Whether the last press is too recent for a button that asks this to take one. */
  readonly mustWait: (verb: string) => boolean;
  readonly note: (verb: string, isByPointer: boolean) => void;
}

export const Pressing = createContext<Presses>({ mustWait: () => false, note: () => {} });

const dropRepeat = (event: MouseEvent | KeyboardEvent): void => {
  const isRepeat = "repeat" in event ? event.repeat && event.key === "Enter" : event.detail > 1;
  if (!isRepeat || !(event.target instanceof Element) || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
};

export const usePresses = (): Presses => {
  const [last, setLast] = useState<{ readonly verb: string; readonly isByPointer: boolean }>();
  // The system may allow a double click longer, and a key may be held down.
  useEffect(() => {
    addEventListener("click", dropRepeat, true);
    addEventListener("keydown", dropRepeat, true);
  }, []);
  useEffect(() => {
    const timer = setTimeout(() => setLast(undefined), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [last]);
  return {
    // The emergency stop never moves, and waits only for itself.
    mustWait: (verb) => last?.verb === verb || (last?.isByPointer === true && verb !== "halt"),
    note: (verb, isByPointer) => setLast({ verb, isByPointer }),
  };
};
